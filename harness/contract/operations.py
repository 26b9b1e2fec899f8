"""The operations, from contracts/operations.toml."""

import copy
import functools
from dataclasses import dataclass
from pathlib import Path

from harness.contract.definitions import (
    Definition,
    OperationKind,
    OperationsFile,
    Template,
    WordsByValue,
    read_definition,
)
from harness.contract.trials import (
    ARGUMENT_TRIAL_KEYS,
    ArgumentTrial,
    OperationTrial,
    read_argument_trial,
    read_operation_trial,
)
from harness.model.stored import from_json
from harness.model.tmux import Entity
from harness.model.wire import strings_in
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

_PATH = CONTRACTS / "operations.toml"
TWIN_CLAUSE = "effect.exact"  # for an operation that the twin alone judges
# Only these can be judged without a twin, or tried by `conform adapt`.
FIRST_OPERATIONS = (
    "create_session",
    "new_window",
    "split",
    "kill_session",
    "kill_window",
    "kill_pane",
    "rename_session",
    "rename_window",
    "resize_pane",
    "list_sessions",
    "list_windows",
    "list_panes",
    "read_layout",
    "capture",
    "capture_history",
    "wait_for_text",
    "run",
    "send_keys",
    "press_key",
    "paste",
    "load_buffer",
    "paste_buffer",
    "wait_for_channel",
    "signal_channel",
)
# Any call may have these in its `expect`.
_COMMON_EXPECT_KEYS = ("outcome", "code", "arguments", "releases", "writes_nothing", "guarded")


@dataclass(frozen=True)
class Operation:
    """One thing that a tool can do, in words that fit every port. `operations()` has them all."""

    name: str
    summary: str
    clause: str  # the clause that judges whether it did its work
    kind: OperationKind
    about: Entity  # what it makes, lists or acts on, if that is not tmux as a whole
    targets: dict[str, Entity]  # by role
    argument_schemas: dict[str, Json]  # a JSON Schema for each argument, its targets first
    required_arguments: list[str]  # its targets among them
    result_schemas: dict[str, Json]  # one for each field of its result, or of a listing's row
    summary_schemas: dict[str, Json]  # likewise, for what a reply says of all its rows together
    tmux: Template  # the plain commands that do the same
    tmux_is_partial: bool  # they do only a part of it, so no report shows them as the same call
    words: dict[str, WordsByValue]  # by argument
    variants: dict[str, WordsByValue]  # by the convention with which an adapter chooses
    conventions: tuple[str, ...]  # all that bear on it, its variants among them
    expect: tuple[str, ...]  # the keys of a step's `expect` that it reads
    hints: tuple[str, ...]  # arguments that an adapter may leave unused
    known_as: tuple[str, ...]  # tool names that usually mean this operation
    is_listing: bool
    changes_text: bool  # it may change what its target shows, or its history
    trial: OperationTrial
    argument_trials: dict[str, ArgumentTrial]  # for each argument that is not a target

    @property
    def arguments(self) -> Json:
        """The JSON Schema of a step's whole `args`."""
        return _object_schema(self.argument_schemas, self.required_arguments)

    @property
    def result(self) -> Json:
        """The JSON Schema of its whole result, or of one row of a listing."""
        return _object_schema(self.result_schemas, [])

    @property
    def is_batch(self) -> bool:
        """Whether it makes the calls before it again."""
        return "last" in self.argument_trials

    @property
    def changes_tmux(self) -> bool:
        """Whether the twin gets its plain form. Input has no program there to go to."""
        return self.kind not in ("read", "input")

    @property
    def gives_a_name(self) -> bool:
        """Whether its `name` becomes that of a session or a window."""
        return self.about in ("session", "window") and "{name|unexpanded}" in strings_in(self.tmux)

    def takes_any_text(self, argument: str) -> bool:
        """Whether the argument is text on which none of its trial's steps or expectations rest."""
        trial = self.argument_trials[argument]
        is_prepared = trial.before or self.trial.before or self.trial.during
        is_expected = trial.expect.stated_keys or self.trial.expect.stated_keys
        is_text = self.argument_schemas[argument].get("type") == "string"
        return is_text and not is_prepared and not is_expected

    def does_in_tmux(self, word: str) -> bool:
        """Whether its plain form always has this command or flag."""
        return word in self.tmux  # this does not look into the parts that may be left out


@functools.cache
def _operations_file() -> OperationsFile:
    return from_json(read_toml(_PATH), OperationsFile)


@functools.cache
def operations() -> dict[str, Operation]:
    entries = _operations_file().operations
    return {name: _read_operation(name, entry, _PATH) for name, entry in entries.items()}


def amended(name: str, amendments: list[Json], path: Path) -> Operation:
    """The operation, with keys of its arguments and of its trial replaced by those from `path`."""
    entry = copy.deepcopy(_operations_file().operations[name])
    trial = entry.setdefault("trial", {})
    arguments = entry.setdefault("arguments", {})
    for amendment in amendments:
        trial.update(amendment.get("trial", {}))
        for argument, keys in amendment.get("arguments", {}).items():
            arguments.setdefault(argument, {}).update(keys)
    return _read_operation(name, entry, path)


def listing_of(entity: str) -> Operation:
    """The first operation that lists panes, windows or sessions."""
    for operation in operations().values():
        if operation.is_listing and operation.about == entity:
            return operation
    raise KeyError(entity)


def _read_operation(name: str, entry: Json, path: Path) -> Operation:
    shared = _operations_file()
    if "like" in entry:
        own = dict(entry)
        model = shared.operations[own.pop("like")]
        entry = model | own | {"trial": model.get("trial", {}) | own.get("trial", {})}
    definition = read_definition(name, entry, shared, path)

    schemas = {role: _target_schema(entity) for role, entity in definition.targets.items()}
    trials = {}
    for argument in definition.argument_names:
        # One table holds both the argument's JSON Schema and its trial.
        table = shared.argument_table(definition, argument)
        schemas[argument] = {key: table[key] for key in table if key not in ARGUMENT_TRIAL_KEYS}
        trials[argument] = read_argument_trial(table)

    return Operation(
        name=name,
        summary=definition.summary,
        clause=definition.clause or TWIN_CLAUSE,
        kind=definition.kind,
        about=definition.about,
        targets=definition.targets,
        argument_schemas=schemas,
        required_arguments=[*definition.targets, *definition.required],
        result_schemas=_schemas_of(definition.result, definition, schemas),
        summary_schemas=_schemas_of(definition.summary_fields, definition, schemas),
        tmux=definition.tmux,
        tmux_is_partial=definition.tmux_is_partial,
        words=definition.words,
        variants=definition.variants,
        conventions=(*definition.variants, *definition.conventions),
        expect=(*_COMMON_EXPECT_KEYS, *definition.expect),
        hints=tuple(definition.hints),
        known_as=tuple(definition.known_as),
        is_listing=definition.listing,
        changes_text=definition.kind == "input" or definition.changes_text,
        trial=read_operation_trial(definition.trial),
        argument_trials=trials,
    )


def _schemas_of(
    fields: list[str], definition: Definition, argument_schemas: dict[str, Json]
) -> dict[str, Json]:
    shared = _operations_file()
    # A reply may repeat an argument, or give a target's id under the name of its role.
    # Where one name has several meanings, the last one here wins.
    known = dict(argument_schemas)
    for role, entity in definition.targets.items():
        known[role] = shared.fields[entity]
    known |= shared.fields | definition.fields

    schemas = {}
    for name in fields:
        for field in shared.groups.get(name, [name]):
            schemas[field] = known[field]
    return schemas


def _object_schema(properties: Json, required: list[str]) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _target_schema(entity: Entity) -> Json:
    properties: Json = {"raw": {"type": "string"}}
    if entity == "pane":
        properties |= {"of": {"type": "string"}, "handle": {"enum": ["real", "made-up", "old"]}}
    return {
        "description": "The name of an earlier step, or a table for a made-up target.",
        "type": ["string", "object"],
        "additionalProperties": False,
        "minProperties": 1,
        "properties": properties,
    }
