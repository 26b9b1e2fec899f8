"""An adapter against a server's input and output schemas."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.adapters.drift import drift, reply_drift
from harness.adapters.selectors import Undecodable, pick
from harness.conductor.probes.asking import properties_of, required_by
from harness.model.adapter import MappedCall, OperationMapping

TEXT = {"type": "string"}


def record(*required, closed=True, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return schema | ({"additionalProperties": False} if closed else {})


CREATE = {
    "type": "object",
    "$defs": {"ref": record("id", id=TEXT, generation=TEXT)},
    "oneOf": [
        record("kind", "name", kind={"const": "session"}, name=TEXT),
        record(
            *("kind", "parent"),
            kind={"const": "pane"},
            parent={"$ref": "#/$defs/ref"},
            side={"anyOf": [{"enum": ["left", "below"]}, {"type": "null"}]},
        ),
    ],
}
PARENT = {"id": "{pane.id}"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"kind": "session", "name": "{name}"}, None),
        ({"kind": "pane", "parent": PARENT, "side": "{direction}"}, None),
        ({"kind": "session", "nam": "{name}"}, "has no argument 'nam'. Did you mean 'name'"),
        ({"kind": "pane", "name": "{name}"}, "has no argument 'name'"),
        ({"kind": "pane"}, "requires 'parent'"),
        ({"kind": "pane", "parent": {**PARENT, "gen": "x"}}, "has no argument 'parent.gen'"),
        ({"kind": "panes", "parent": PARENT}, "takes no kind 'panes'. Did you mean 'pane'"),
        ({"kind": "pane", "parent": PARENT, "side": "{direction|sides}"}, "takes no side 'right'"),
    ],
)
def test_a_request_is_held_to_the_nearest_alternative(arguments, said):
    tables = {"sides": {"right": "right", "below": "below"}}
    mapping = OperationMapping([MappedCall("create", arguments)], tables)
    problems = drift(mapping, {"create": {"inputSchema": CREATE}})
    assert problems[0].startswith(f"create {said}") if said else problems == []


def test_the_probe_of_bad_arguments_sees_inside_the_alternatives():
    tool = {"inputSchema": CREATE}
    assert required_by(tool) == ["kind", "name"]
    assert properties_of(tool).keys() == {"kind", "name", "parent", "side"}


ROW = record(id=TEXT, outcome={"oneOf": [{"const": "matched"}, {"enum": ["late", "gone"]}]})
REPLY = {
    "$defs": {"row": ROW},
    "oneOf": [
        record(
            rows={"type": "array", "items": {"$ref": "#/$defs/row"}},
            loose=record(closed=False, known=TEXT),
            values={"type": "object", "additionalProperties": TEXT},
        ),
        record(error={}),
    ],
}


@pytest.mark.parametrize(
    ("call", "found"),
    [
        ({"rows": "$.rows[*]", "result": {"pane": "$.id"}}, None),
        ({"within": "$.rows[?@.id == {pane.id}]", "result": {"pane": "$.id"}}, None),
        ({"result": {"layout": "$.values.anything"}}, None),
        ({"result": {"found": "$.rows[0].outcome | whole"}}, None),
        ({"payload": "json", "result": {"pane": "$.elsewhere"}}, None),
        ({"rows": "$.rows[*]", "result": {"pane": "$.ids"}}, ("Did you mean 'id'", True)),
        ({"rows": "$.row[*]", "result": {"pane": "$.id"}}, ("has no 'row'", True)),
        ({"next_page": "$.next"}, ("has no 'next'", True)),
        ({"result": {"pane": "$.rows[0].id.deeper"}}, ("has no 'deeper'", True)),
        ({"result": {"found": "$.rows[0].outcome | part"}}, ('can give ["gone"]', False)),
        ({"result": {"pane": "$.loose.unknown"}}, ("has no 'unknown'", False)),
    ],
)
def test_selectors_and_tables_are_held_to_the_output_schema(call, found):
    part = {"matched": True, "late": False, "retired": False}
    tables = {"part": part, "whole": {**part, "gone": False}}
    mapping = OperationMapping([MappedCall("t", **call)], tables)
    problems = list(reply_drift(mapping, {"t": {"outputSchema": REPLY}}))
    assert [(found[0] in each.words, each.is_certain) for each in problems] == (
        [(True, found[1])] if found else []
    )


KEYWORDS = [
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "properties",
    "required",
    "type",
    "enum",
    "const",
    "items",
    "id",
    "rows",
]
SCHEMAS = st.recursive(
    st.sampled_from([None, True, 1, "object", "#", "#/properties/id", "id", "http://x.invalid"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYWORDS), inner),
)


@given(SCHEMAS)
def test_any_schema_gets_an_answer(schema):
    call = MappedCall("t", {"id": [{"rows": 1}]}, result={"pane": "$.rows[*].id"})
    mapping = OperationMapping([call])
    tools = {"t": {"inputSchema": schema, "outputSchema": schema}}
    problems = drift(mapping, tools)
    problems += [each.words for each in reply_drift(mapping, tools)]
    assert all(problem.startswith("t") for problem in problems)


@pytest.mark.parametrize(
    ("reply", "raised"),
    [({}, None), ({"cut": False, "lost": 0}, False), ({"lost": 3}, True), ({"cut": True}, True)],
)
def test_any_reads_several_flags_and_counts(reply, raised):
    assert pick("$['cut','lost'] | any", reply, {}, {}) is raised


def test_any_does_not_take_text_for_a_flag():
    with pytest.raises(Undecodable):
        pick("$['cut','lost'] | any", {"cut": True, "lost": "no"}, {}, {})
