"""The operations, from contracts/operations.toml."""

import copy
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict, cast

from harness.contract.definitions import check_definition
from harness.contract.variables import fill
from harness.model.scenario import Action, Expect, ScenarioStep, step_from_json
from harness.model.stored import from_json
from harness.model.tmux import Entity
from harness.model.wire import strings_in
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

TWIN_CLAUSE = "effect.exact"  # for an operation that the twin alone judges
# Those of format 1. They alone can be judged without a twin, or tried by `conform adapt`.
FIRST_OPERATIONS = (
    *("create_session", "new_window", "split", "kill_session", "kill_window", "kill_pane"),
    *("rename_session", "rename_window", "resize_pane", "list_sessions", "list_windows"),
    *("list_panes", "read_layout", "capture", "capture_history", "wait_for_text", "run"),
    *("send_keys", "press_key", "paste", "load_buffer", "paste_buffer", "wait_for_channel"),
    "signal_channel",
)
# Any call may have these in its `expect`.
_COMMON_EXPECT_KEYS = ("outcome", "code", "arguments", "releases", "writes_nothing", "guarded")

Template = list[str | list[str]]  # an inner list is left out unless all its values are given
Choices = dict[str, list[str]]  # the words of a tmux command for each value

# How generated scenarios give one argument. `with` has other arguments that go with it.
ArgumentTrial = TypedDict(
    "ArgumentTrial",
    {
        "takes": str,
        "examples": list[object],
        "before": list[ScenarioStep],
        "expect": Expect,
        "with": Json,
        "minimum_tmux": str,
    },
    total=False,
)


class OperationTrial(TypedDict, total=False):
    """How generated scenarios call an operation. docs/operations.md explains each key."""

    before: list[ScenarioStep]
    during: list[Action]
    after: list[ScenarioStep]
    expect: Expect
    takes: str
    must_take: list[str]
    always: list[str]
    program: str
    rearranges: bool
    not_in: list[str]
    only_in: list[str]


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    clause: str  # its own: what says that it did its work
    kind: Literal["read", "create", "change", "remove", "input"]
    about: Entity  # what it makes, lists or acts on, if that is not tmux as a whole
    targets: dict[str, Entity]  # by role
    arguments: Json  # JSON Schemas
    result: Json  # for a listing, of one row
    tmux: Template  # the plain commands that do the same
    tmux_is_partial: bool  # they do only a part of it, so no report shows them as the same call
    words: dict[str, Choices]  # by argument
    variants: dict[str, Choices]  # by the convention with which an adapter chooses
    conventions: tuple[str, ...]  # all that bear on it, its variants among them
    expect: tuple[str, ...]  # the keys that it reads
    hints: tuple[str, ...]  # arguments that an adapter may leave unused
    known_as: tuple[str, ...]  # tool names that usually mean this operation
    is_listing: bool
    changes_text: bool  # it may change what its target shows, or its history
    trial: OperationTrial
    argument_trials: dict[str, ArgumentTrial]

    @property
    def is_batch(self) -> bool:
        """Whether it makes the calls before it again."""
        return "last" in self.argument_trials

    @property
    def changes_tmux(self) -> bool:
        """Whether the twin gets its plain form. Keys have no program there to go to."""
        return self.kind not in ("read", "input")

    @property
    def gives_a_name(self) -> bool:
        """Whether its `name` becomes that of a session or a window."""
        return self.about in ("session", "window") and "{name|unexpanded}" in strings_in(self.tmux)

    def does_in_tmux(self, word: str) -> bool:
        """Whether its plain form has this command or flag."""
        return word in self.tmux  # not in a part that may be left out


@functools.cache
def _definitions() -> Json:
    return read_toml(CONTRACTS / "operations.toml")


@functools.cache
def operations() -> dict[str, Operation]:
    data = _definitions()
    for name in data["operations"]:
        check_definition(name, data, CONTRACTS / "operations.toml")
    return {name: _operation(name, entry, data) for name, entry in data["operations"].items()}


def amended(name: str, amendments: list[Json], path: Path) -> Operation:
    """The operation, with keys of its arguments and of its trial replaced by those from `path`."""
    entry = {"arguments": {}, "trial": {}, **copy.deepcopy(_definitions()["operations"][name])}
    for amendment in amendments:
        entry["trial"] |= amendment.get("trial", {})
        for argument, keys in amendment.get("arguments", {}).items():
            entry["arguments"].setdefault(argument, {}).update(keys)
    check_definition(name, _definitions() | {"operations": {name: entry}}, path)
    return _operation(name, entry, _definitions())


def listing_of(entity: str) -> Operation:
    return next(each for each in operations().values() if each.is_listing and each.about == entity)


def _operation(name: str, entry: Json, shared: Json) -> Operation:
    targets: dict[str, Entity] = entry.get("targets", {})
    arguments = {role: _reference_schema(entity) for role, entity in targets.items()}
    trials: dict[str, ArgumentTrial] = {}
    for argument in (*entry.get("required", []), *entry.get("optional", [])):
        given = shared["arguments"].get(argument, {}) | entry.get("arguments", {}).get(argument, {})
        arguments[argument], trials[argument] = _schema_and_trial(given)

    # A reply may repeat an argument, or give a target's id under the name of its role.
    known_fields = {role: shared["fields"][entity] for role, entity in targets.items()}
    known_fields = arguments | known_fields | shared["fields"] | entry.get("fields", {})
    fields = {}
    for group in entry["result"]:
        for field in shared["groups"].get(group, [group]):
            fields[field] = known_fields[field]

    variants = entry.get("variants", {})
    return Operation(
        name=name,
        summary=entry["summary"],
        clause=entry.get("clause", TWIN_CLAUSE),
        kind=entry["kind"],
        about=entry.get("about", "pane"),
        targets=targets,
        arguments=_object_schema(arguments, [*targets, *entry.get("required", [])]),
        result=_object_schema(fields, []),
        tmux=entry["tmux"],
        tmux_is_partial=entry.get("tmux_is_partial", False),
        words=entry.get("words", {}),
        variants=variants,
        conventions=(*variants, *entry.get("conventions", ())),
        expect=(*_COMMON_EXPECT_KEYS, *entry.get("expect", ())),
        hints=tuple(entry.get("hints", ())),
        known_as=tuple(entry.get("known_as", ())),
        is_listing=entry.get("listing", False),
        changes_text=entry["kind"] == "input" or entry.get("changes_text", False),
        trial=cast(OperationTrial, _with_classes(entry.get("trial", {}))),
        argument_trials=trials,
    )


def _schema_and_trial(argument: Json) -> tuple[Json, ArgumentTrial]:
    schema = dict(argument)
    trial = {key: schema.pop(key) for key in ArgumentTrial.__annotations__ if key in schema}
    if schema.get("type") == "boolean":
        trial.setdefault("examples", [True, False])
    trial.setdefault("examples", schema.get("enum", ["{{value}}"]))
    return schema, cast(ArgumentTrial, _with_classes(trial))


def _with_classes(trial: Json) -> Json:
    made = dict(trial)
    for key in trial.keys() & {"before", "after"}:
        made[key] = [step_from_json(step) for step in fill(trial[key], {})]
    if "during" in trial:
        made["during"] = from_json(fill(trial["during"], {}), list[Action])
    if "expect" in trial:
        made["expect"] = from_json(trial["expect"], Expect)
    return made


def _object_schema(properties: Json, required: list[str]) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _reference_schema(entity: Entity) -> Json:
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
