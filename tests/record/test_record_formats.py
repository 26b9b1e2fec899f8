"""Changes to a snapshot are sorted by harm, and the site's files are spelt as JavaScript would."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.model.recording import recording_from_json
from harness.support.paths import PORTS
from harness.transcripts.record import compare, stored
from harness.transcripts.record.javascript import sort_keys, stringify
from harness.transcripts.record.layout import transcript_json
from harness.transcripts.record.snapshot_changes import snapshot_changes

SCHEMA = {
    "type": "object",
    "required": ["pane"],
    "properties": {
        "pane": {"type": "string"},
        "title": {"type": "string", "description": "a"},
        "lines": {"type": "integer", "maximum": 100},
        "side": {"enum": ["left", "right"]},
    },
}
PROTOCOL = {
    "serverInfo": {"version": "1"},
    "capabilities": {"tools": {}},
    "tools": [
        {
            "name": "capture",
            "annotations": {"readOnlyHint": True},
            "inputSchema": SCHEMA,
            "outputSchema": SCHEMA,
        }
    ],
    "prompts": [{"name": "help", "arguments": [{"name": "topic"}]}],
}
GONE = object()


def breaks(path, value):
    new = json.loads(json.dumps(PROTOCOL))
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    holder = new
    for key in parents:
        holder = holder[key]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    (change,) = snapshot_changes(copy.deepcopy(PROTOCOL), new)
    return change.breaking


@pytest.mark.parametrize(
    ("path", "value", "as_input", "as_output"),
    [
        ("required", ["pane", "lines"], True, False),
        ("required", [], False, True),
        ("properties.extra", {"type": "string"}, False, False),
        ("properties.title", GONE, True, True),
        ("properties.title.type", "integer", True, True),
        ("properties.title.description", "b", False, False),
        ("properties.lines.maximum", 50, True, False),
        ("properties.lines.type", "number", False, True),
        ("properties.side.enum", ["left", "right", "up"], False, True),
        ("properties.pane.pattern", "^%", True, False),
        ("additionalProperties", False, True, False),
    ],
)
def test_a_schema_change_breaks_by_its_direction(path, value, as_input, as_output):
    assert breaks(f"tools.0.inputSchema.{path}", value) is as_input
    assert breaks(f"tools.0.outputSchema.{path}", value) is as_output


@pytest.mark.parametrize(
    ("path", "value", "breaking"),
    [
        ("tools", [], True),
        ("tools", [*PROTOCOL["tools"], {"name": "new"}], False),
        ("tools.0.outputSchema", GONE, True),
        ("tools.0.description", "new", False),
        ("tools.0.annotations.readOnlyHint", False, True),
        ("capabilities.tools", GONE, True),
        ("capabilities.logging", {}, False),
        ("serverInfo.version", "2", False),
        ("prompts.0.arguments.0.required", True, True),
        ("prompts.0.arguments", [{"name": "topic"}, {"name": "tone"}], False),
        ("prompts.0.arguments", [], True),
    ],
)
def test_other_changes(path, value, breaking):
    assert breaks(path, value) is breaking


@pytest.mark.parametrize(
    ("number", "spelt"),
    [
        (30.0, "30"),
        (2**63 - 1, "9223372036854776000"),
        (0.000001, "0.000001"),
        (1e-7, "1e-7"),
        (1e21, "1e+21"),
        (-0.0, "0"),
    ],
)
def test_numbers_pass_through_doubles(number, spelt):
    assert stringify(number) == spelt


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_no_double_is_changed(number):
    assert float(stringify(number)) == number


def test_keys_are_ordered_as_on_the_site():
    keys = ["_meta", "$schema", "a_b", "aB", "resources", "resourceTemplates"]
    assert list(sort_keys(dict.fromkeys(sorted(keys)))) == keys
    assert stringify({"é": [], "10": {}, "9": [1]}) == (
        '{\n  "9": [\n    1\n  ],\n  "10": {},\n  "é": []\n}'
    )


def test_a_stored_surface_may_spell_out_a_default():
    fresh = json.loads((PORTS / "py/transcripts/example/borrowed.json").read_text())
    old = copy.deepcopy(fresh)
    (call,) = old["surface"]["operations"]["list_panes"]["calls"]
    call["arguments"] = {}
    old["surface"]["launch"]["borrows_tmux"] = False
    assert compare.changes(old, fresh) == []
    call["payload"] = "text"
    assert 'calls[0].payload: removed "text"' in "\n".join(compare.changes(old, fresh))


@pytest.mark.parametrize("port", ["py", "rs"])
def test_a_transcript_is_written_with_the_keys_of_the_committed_ones_in_their_order(port):
    paths = sorted((PORTS / port / "transcripts/example").glob("*.json"))
    assert paths
    for path in paths:
        committed = json.loads(path.read_text())
        del committed["recorded"], committed["rewrites"]
        written = transcript_json(copy.deepcopy(recording_from_json(committed)))
        assert json.dumps(written, indent=1) == json.dumps(committed, indent=1)


@pytest.mark.parametrize("port", ["py", "rs"])
def test_committed_transcripts_count_and_hold_no_prose(port):
    folder = PORTS / port / "transcripts"
    assert stored.transcripts_in(folder) == ["example/borrowed.json", "example/checks.json"]
    for name in (stored.SNAPSHOT, *stored.transcripts_in(folder)):
        stored.validate(json.loads((folder / name).read_text()), folder / name)
    protocol = json.loads((folder / stored.SNAPSHOT).read_text())["protocol"]
    assert " " not in json.dumps(protocol, separators=(",", ":"))
