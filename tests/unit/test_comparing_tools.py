"""What differs between two listings of a tool, and what of that would break a client."""

import pytest
from msgspec.structs import replace

from harness.model.adapter import OperationMapping, Surface
from harness.model.coverage import ToolCoverage
from harness.model.results import Cell
from harness.model.subject import Subject
from harness.report.comparison.tools import difference_of
from harness.report.gaps import Unjudged, gap_of
from harness.runs.tool_signatures import signature_of

TEXT = {"type": "string"}


def listed(required=(), fields=("id",), **arguments):
    tool = {"inputSchema": {"type": "object", "properties": arguments, "required": list(required)}}
    if fields:
        tool["outputSchema"] = {"type": "object", "properties": dict.fromkeys(fields, TEXT)}
    return ToolCoverage("judged", dict.fromkeys(arguments, "judged"), signature_of(tool))


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        (listed(a=TEXT), listed(a=TEXT, b=TEXT), []),
        (listed(["a"], a=TEXT), listed(a=TEXT), []),
        (listed(a={"type": "integer"}), listed(a={"type": "number"}), []),
        (listed(a={"enum": ["x"]}), listed(a={"enum": ["x", "y"]}), []),
        (listed(), listed(fields=["id", "name"]), []),
        (listed(), listed(fields=[]), ["its result no longer has a schema"]),
        (listed(a=TEXT), listed(), ["it no longer takes a"]),
        (listed(), listed(["b"], b=TEXT), ["it now requires b"]),
        (listed(a=TEXT), listed(a={"type": "integer"}), ["a has another type"]),
        (listed(a={"default": True}), listed(a={"default": False}), ["a has another default"]),
        (listed(a={"enum": ["x", "y"]}), listed(a={"enum": ["x"]}), ['a no longer takes "y"']),
        (listed(), listed(fields=["name"]), ["it no longer returns id"]),
    ],
)
def test_a_difference_is_seen_and_only_some_break(old, new, breaks):
    difference = difference_of("tool", old, new)
    assert (difference.is_empty, difference.breaks) == (False, breaks)


def test_an_argument_that_may_be_null_is_the_same_as_an_optional_one():
    nullable = {"anyOf": [TEXT, {"type": "null"}], "default": None}
    assert difference_of("tool", listed(a=TEXT), listed(a=nullable)).is_empty


@pytest.mark.parametrize(
    ("surface", "of_cell", "gap"),
    [
        (Surface(gaps={"run": "no shell"}), {}, Unjudged.LACKS),
        (
            Surface(operations={"run": OperationMapping([], minimum_tmux="3.7")}),
            {},
            Unjudged.OLD_TMUX,
        ),
        (Surface(), {}, Unjudged.NOT_MAPPED),
        (Surface(), {"refusals": 1}, Unjudged.REFUSED),
        (Surface(), {"outcome": "blocked"}, Unjudged.NO_VERDICT),
        (Surface(), {"outcome": "known"}, None),
    ],
)
def test_the_reasons_for_no_verdict_are_told_apart(surface, of_cell, gap):
    subject = Subject("a@1", "a", "", "", True, "1", "3.6a", isolation="bwrap", surface=surface)
    key = ("a", "1", "3.6a", "2025-11-25", "run/status-3")
    cell = Cell(*key, id="", subject="a@1", title="", outcome="unsupported", gaps=1, rerun=[])
    assert gap_of(subject, replace(cell, **of_cell), {}) is gap
