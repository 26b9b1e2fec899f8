"""Read the entries of contracts/operations.toml. A slip there would judge a server wrongly."""

# msgspec gives each instance its own copy of an empty default.
# ruff: noqa: RUF012

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec

from harness.contract.trials import ARGUMENT_TRIAL_KEYS, Edge, OperationTrial, keys_of
from harness.model.stored import Record, from_json
from harness.model.tmux import ENTITIES, Entity
from harness.model.wire import strings_in
from harness.support.errors import did_you_mean
from harness.support.files import Json
from harness.support.schemas import invalid_key

OperationKind = Literal["read", "create", "change", "remove", "input"]
Template = list[str | list[str]]  # an inner list is left out unless all its values are given
WordsByValue = dict[str, list[str]]  # the words of a tmux command for each value

# In a template: {name}, {name|filter} or {name or other}. tmux's own formats have a # in front.
PLACEHOLDER = re.compile(r"(?<!#)\{(?P<name>\w+)(?: or (?P<other>\w+))?(?:\|(?P<filter>\w+))?\}")


class Definition(Record, frozen=True, kw_only=True):
    """One entry under [operations], as it is written. docs/operations.md explains each key."""

    summary: str
    clause: str = ""
    kind: OperationKind
    about: Entity = "pane"
    listing: bool = False
    targets: dict[str, Entity] = {}
    required: list[str] = []
    optional: list[str] = []
    hints: list[str] = []
    arguments: dict[str, Json] = {}
    fields: dict[str, Json] = {}
    result: list[str]
    summary_fields: list[str] = []
    known_as: list[str] = []
    tmux: Template
    words: dict[str, WordsByValue] = {}
    variants: dict[str, WordsByValue] = {}
    conventions: list[str] = []
    expect: list[str] = []
    changes_text: bool = False
    tmux_is_partial: bool = False
    trial: Json = {}

    @property
    def argument_names(self) -> list[str]:
        """Its arguments, other than its targets."""
        return self.required + self.optional


class OperationsFile(Record, frozen=True):
    """The whole file. The first three tables are shared by all the operations."""

    arguments: dict[str, Json]
    fields: dict[str, Json]  # a JSON Schema for each field of a result
    groups: dict[str, list[str]]  # names that stand for several fields
    operations: dict[str, Json]

    def argument_table(self, definition: Definition, argument: str) -> Json:
        """The argument's shared keys, and over them those that the operation gives it."""
        shared = self.arguments.get(argument, {})
        own = definition.arguments.get(argument, {})
        return shared | own | {"edges": shared.get("edges", {}) | own.get("edges", {})}


_DEFINITION_KEYS = keys_of(Definition)
_REQUIRED_KEYS = ("summary", "kind", "result", "tmux")
_TRIAL_KEYS = keys_of(OperationTrial)
_ARGUMENT_KEYS = (
    "type",
    "enum",
    "description",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "pattern",
    "minProperties",
    "maxProperties",
    *ARGUMENT_TRIAL_KEYS,
)


@dataclass(frozen=True)
class _Place:
    """A key in a file, for an error to name."""

    path: Path
    keys: tuple[str, ...]

    def inside(self, *keys: str) -> "_Place":
        return _Place(self.path, self.keys + keys)

    def require_known(self, given: Iterable[str], known: Collection[str], cause: str) -> None:
        """Raise InvalidFile for the first name in `given` that is not in `known`."""
        for name in given:
            if name not in known:
                advice = did_you_mean(name, known)
                raise invalid_key(self.path, self.keys, f"{cause} {name!r}", advice)


def read_definition(name: str, entry: Json, shared: OperationsFile, path: Path) -> Definition:
    """The entry as a class. Raises InvalidFile, which names `path`, if it has a slip."""
    place = _Place(path, ("operations", name))
    # This comes first because msgspec ignores an unknown key, and suggests no spelling.
    _check_keys(entry, place)
    try:
        definition = from_json(entry, Definition)
    except msgspec.ValidationError as error:
        raise invalid_key(path, place.keys, str(error), "Correct that value.") from None
    _check_arguments(definition, shared, place)
    _check_words(definition, shared, place)
    _check_placeholders(definition, place)
    _check_result(definition, shared, place)
    return definition


def _check_keys(entry: Json, place: _Place) -> None:
    place.require_known(entry, _DEFINITION_KEYS, "unknown key")
    for key in _REQUIRED_KEYS:
        if key not in entry:
            raise invalid_key(place.path, place.keys, f"it has no `{key}`", "Add it.")
    place.inside("trial").require_known(entry.get("trial", {}), _TRIAL_KEYS, "unknown key")
    place.inside("kind").require_known([entry["kind"]], get_args(OperationKind), "unknown kind")
    entities = entry.get("targets", {}).values()
    place.inside("targets").require_known(entities, ENTITIES, "no target can be a")


def _check_arguments(definition: Definition, shared: OperationsFile, place: _Place) -> None:
    taken = definition.argument_names
    own = definition.arguments
    place.require_known(taken, shared.arguments | own, "undeclared argument")
    place.inside("arguments").require_known(own, taken, "it neither requires nor takes")
    for argument, table in own.items():
        place.inside("arguments", argument).require_known(table, _ARGUMENT_KEYS, "unknown key")
        for name, edge in table.get("edges", {}).items():
            inside = place.inside("arguments", argument, "edges", name)
            inside.require_known(edge, keys_of(Edge), "unknown key")


def _check_words(definition: Definition, shared: OperationsFile, place: _Place) -> None:
    """An argument that has words must have them for each of its values, and for no other."""
    place = place.inside("words")
    place.require_known(definition.words, definition.argument_names, "unknown argument")
    for argument, words in definition.words.items():
        values = shared.argument_table(definition, argument).get("enum", ["true", "false"])
        place.inside(argument).require_known(words, values, "the argument has no value")
        place.inside(argument).require_known(values, words, "there are no words for")


def _check_placeholders(definition: Definition, place: _Place) -> None:
    used = []
    for word in strings_in(definition.tmux):
        for found in PLACEHOLDER.finditer(word):
            # In {a or b}, `a` may be a value that the port chooses, so only `b` must be known.
            used.append(found["other"] or found["name"])
    known = [*definition.argument_names, *definition.targets, *definition.variants]
    place.inside("tmux").require_known(used, known, "unknown placeholder")


def _check_result(definition: Definition, shared: OperationsFile, place: _Place) -> None:
    known = [*shared.groups, *shared.fields, *definition.fields]
    known += [*definition.argument_names, *definition.targets]
    place.inside("result").require_known(definition.result, known, "unknown field")
    place.inside("summary_fields").require_known(definition.summary_fields, known, "unknown field")
