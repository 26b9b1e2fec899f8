"""An argument is judged when calls that differ in it were, with its default among them."""

import pytest
from made_up import CELL
from msgspec.structs import replace

from harness.evidence.sent import sent_in
from harness.judge import new_result
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.keys import StoredCase
from harness.model.recording import Line
from harness.model.results import StoredCall
from harness.model.wire import Exchange
from harness.runs.coverage import UNREAD_FIELD, coverage_of

ITEM = {"properties": {"keys": {}, "enter": {"default": True}}, "required": ["keys"]}
ROW = {"properties": {"id": {}, "age": {}}}
TOOLS = {
    "tool": {
        "inputSchema": {
            "properties": {"pane": {}, "zoom": {"default": False}, "items": {"items": ITEM}},
            "required": ["pane"],
        },
        "outputSchema": {"properties": {"panes": {"items": ROW}, "total": {}}},
    }
}
LISTING = MappedCall("tool", rows="$.panes[*]", result={"pane": "$.id"})


def covered_by(*calls, unjudged=None):
    exchanges = []
    for arguments in calls:
        request = {"method": "tools/call", "params": {"name": "tool", "arguments": arguments}}
        exchanges.append(Exchange(request, Line("client", ""), 0))
    result = replace(
        new_result(CELL, 1, "listing.complete", "pass"),
        tools={"tool": []},
        sent=sent_in(exchanges, TOOLS),
        calls=[StoredCall(step=0, operation="list_panes", tool="tool", case=StoredCase())],
    )
    mappings = {"list_panes": OperationMapping([LISTING])}
    surface = Surface(operations=mappings, unjudged=unjudged or {})
    return coverage_of(TOOLS, surface, "3.6a", [result]).tools["tool"]


@pytest.mark.parametrize(
    ("zooms", "reach"),
    [
        ([{"zoom": True}, {}], "judged"),
        ([{"zoom": True}, {"zoom": False}], "judged"),
        ([{"zoom": True}, {"zoom": True}], "called"),
        ([{"zoom": False}, {}], "called"),
        ([{"zoom": 1}, {"zoom": 2}], "called"),
        ([{}, {}], "never"),
    ],
)
def test_an_optional_argument_needs_its_default_and_another_value(zooms, reach):
    assert covered_by(*[{"pane": "%1"} | each for each in zooms]).arguments["zoom"] == reach


def test_a_required_argument_needs_two_values():
    same = covered_by({"pane": "%1"}, {"pane": "%1"})
    assert same.reasons["pane"] == "every judged call gave it the same value"
    assert covered_by({"pane": "%1"}, {"pane": "%2"}).arguments["pane"] == "judged"


def test_the_keys_inside_a_list_are_arguments_of_their_own():
    items = [{"keys": "a", "enter": False}, {"keys": "b", "enter": False}]
    tool = covered_by({"pane": "%1", "items": items}, {"pane": "%1"})
    assert tool.keys == {"items[].keys": "judged", "items[].enter": "called"}
    assert tool.reasons["items[].enter"] == "no judged call left it out"


def test_a_field_that_no_mapping_reads_is_not_judged_and_says_why():
    tool = covered_by({"pane": "%1"}, unjudged={"*.reply.panes[].age": "tmux does not know it"})
    assert [path for path, reach in tool.fields.items() if reach == "judged"] == [
        "reply.panes[].id"
    ]
    assert tool.reasons["reply.panes[].age"] == "tmux does not know it"
    assert tool.reasons["reply.total"] == UNREAD_FIELD


@pytest.mark.parametrize(
    ("fields", "reach"), [({"result": {}}, "judged"), ({"result": {}, "lines": {}}, "called")]
)
def test_reading_the_text_judges_a_result_only_if_it_has_one_field(fields, reach):
    tools = {"tool": {"outputSchema": {"properties": fields}}}
    reading = MappedCall("tool", payload="text", result={"text": "$"})
    result = replace(
        new_result(CELL, 1, "capture.text", "pass"),
        tools={"tool": []},
        calls=[StoredCall(step=0, operation="capture", tool="tool", case=StoredCase())],
    )
    surface = Surface(operations={"capture": OperationMapping([reading])})
    covered = coverage_of(tools, surface, "3.6a", [result]).tools["tool"]
    assert set(covered.fields.values()) == {reach}
