"""What generated scenarios need to know to call an operation. See docs/operations.md."""

# msgspec gives each instance its own copy of an empty default.
# ruff: noqa: RUF012

from typing import Any

from msgspec import field
from msgspec.structs import fields, replace

from harness.contract.variables import steps_from_tables
from harness.model.scenario import Action, Expect, ScenarioStep
from harness.model.stored import Record, from_json
from harness.support.files import Json


class OperationTrial(Record, frozen=True):
    """What goes with every generated call of one operation: its `trial` table."""

    before: list[ScenarioStep] = []
    during: list[Action] = []
    after: list[ScenarioStep] = []
    expect: Expect = Expect()
    takes: str = ""  # the kind of values that {{value}} gets in those steps
    must_take: list[str] = []  # the awkward values that a port may not refuse
    always: list[str] = []  # the optional arguments that every call gives
    program: str = ""  # what the target pane runs, in place of record-keys
    rearranges: bool = False  # it changes the layout, the focus or a pane's state
    not_in: list[str] = []  # it is not tried in these worlds
    only_in: list[str] = []  # if there are any, it is tried only in these worlds


class Edge(Record, frozen=True):
    """A value at the edge of what an argument takes, such as zero or a name that has gone."""

    given: Any
    other_arguments: Json = field(default={}, name="with")
    before: list[ScenarioStep] = []  # after those of the argument
    then: list[ScenarioStep] = []  # after those of the operation, and so just before the call
    expect: Expect = Expect(outcome="either")  # in place of the argument's
    trap: str = ""


class ArgumentTrial(Record, frozen=True):
    """How generated calls give one argument of an operation."""

    takes: str = ""  # the kind of values that it is tried with
    examples: list[Any] = []  # the first is the usual one
    # These three go with the argument, in any call that has it.
    before: list[ScenarioStep] = []
    expect: Expect = Expect()
    other_arguments: Json = field(default={}, name="with")
    minimum_tmux: str = ""
    edges: dict[str, Edge] = {}


def keys_of(kind: type[Record]) -> list[str]:
    """The keys that the TOML table for this class may have."""
    return [each.encode_name for each in fields(kind)]


ARGUMENT_TRIAL_KEYS = keys_of(ArgumentTrial)


def read_operation_trial(table: Json) -> OperationTrial:
    # A step has no tag, so msgspec cannot tell its kind. The steps are read apart from the rest.
    trial = from_json(table | {"before": [], "after": []}, OperationTrial)
    before = steps_from_tables(table.get("before", []))
    after = steps_from_tables(table.get("after", []))
    return replace(trial, before=before, after=after)


def read_argument_trial(table: Json) -> ArgumentTrial:
    """`table` is all that is said of the argument, with the keys of its JSON Schema."""
    with_examples = {"examples": _default_examples(table), **table}
    trial = from_json(with_examples | {"before": [], "edges": {}}, ArgumentTrial)
    edges = {name: _read_edge(entry) for name, entry in table.get("edges", {}).items()}
    return replace(trial, before=steps_from_tables(table.get("before", [])), edges=edges)


def _read_edge(table: Json) -> Edge:
    edge = from_json(table | {"before": [], "then": []}, Edge)
    before = steps_from_tables(table.get("before", []))
    return replace(edge, before=before, then=steps_from_tables(table.get("then", [])))


def _default_examples(schema: Json) -> list[Any]:
    if schema.get("type") == "boolean":
        return [True, False]
    return list(schema.get("enum", ["{{value}}"]))
