"""The real ports' transcripts prove the adapters, and docs/ports.md says how far."""

import functools
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from corrupting import PATH, corruptions, failed_clauses

from harness.adapters.ports import find_port, port_names
from harness.adapters.support import fields_of
from harness.evidence.view import View
from harness.model.stored import to_json
from harness.report.replay import frames_of
from harness.transcripts.site import recording_of

PAGE = Path(__file__).parents[2] / "docs/ports.md"
# What a stored state has no value for, and a flag that no example gives cause to raise.
UNSEEN = {"pane_index", "dead", "path", "pid", "tty", "truncated", "attached"}
# What needs the server's environment, or the times of its messages. A transcript has neither.
UNSEEN |= {"caller", "seconds", "kept_timeout"}


@functools.cache
def noticed(path):
    """By operation and field: whether a check fails whenever the value is wrong."""
    found = defaultdict(list)
    for operation, field, changed in corruptions(json.loads(path.read_bytes())):
        # reply.ids sees a made-up id wherever it stands, and so says nothing of the adapter.
        found[operation, field].append(bool(failed_clauses(changed) - {"reply.ids"}))
    return {key: all(each) for key, each in found.items()}


def unverified_row(port, folder):
    """The port's row in the manual: the operations that its transcript shows, and what is left."""
    path = folder / f"{port}.json"
    view = View(recording_of(json.loads(path.read_bytes()), PATH))
    shown = {call.name: fields_of(call.mapping) for call in view.calls()}
    parts = []
    for name, fields in shown.items():
        if left := sorted(field for field in fields if not noticed(path).get((name, field))):
            parts.append(f"`{name}`: {', '.join(left)}")
    return f"| {port} | {', '.join(f'`{name}`' for name in shown)} | {'; '.join(parts)} |"


def test_every_file_is_accepted(conform, site_folder):
    files = sorted(site_folder.glob("*.json"))
    finished = conform("judge", *files)
    assert finished.status == 0, finished.stdout
    assert [cell["outcome"] for cell in finished.run["cells"]] == ["pass"] * len(files)
    assert {cell["port"] for cell in finished.run["cells"]} == set(port_names())
    for subject in finished.run["subjects"]:
        assert subject["origin"] == "recording"
        assert subject["surface"] == to_json(find_port(subject["port"]).surfaces[-1])


@pytest.mark.parametrize("port", port_names())
@pytest.mark.slow
def test_each_field_that_can_be_witnessed_fails_when_wrong(port, site_folder):
    path = site_folder / f"{port}.json"
    transcript, found = json.loads(path.read_bytes()), noticed(path)
    assert failed_clauses(transcript) == set()
    if "tmuxBefore" in transcript:
        owed = {(op, f) for op, f in found if f not in UNSEEN and not f.endswith("_handle")}
    else:
        owed = {("create_session", "session_name"), ("split", "pane")}
        owed |= {("run", field) for field in ("pane", "output", "exit_status", "timed_out")}
    assert len(owed) >= 6
    assert [key for key in sorted(owed) if not found[key]] == []


@pytest.mark.parametrize("port", port_names())
@pytest.mark.slow
def test_the_manual_lists_what_is_unverified(port, site_folder):
    listed = re.findall(rf"^\| {port} \| `.*", PAGE.read_text().rpartition("\n## ")[2], re.M)
    assert listed == [unverified_row(port, site_folder)]


@pytest.mark.parametrize("name", ["julia.json", "julia-pr248.json"])
def test_julias_tmux_can_be_drawn(name, site_folder):
    recording = recording_of(json.loads((site_folder / name).read_bytes()), PATH)
    assert recording.cell.scenario == "example/borrowed"
    (window,) = [frame.scene for frame in frames_of(recording) if frame.scene][-1].windows
    assert (window.session, window.tabs, window.panes[0].label) == ("[docs]", ("0:cat",), "%0 cat")
    assert window.panes[0].lines == ("2026-01-01 checks started", "2026-01-01 checks finished")


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("/home/user", "/home/someone/secret", 1, "holds a home folder"),
        ('"generation":"3f9a1c"', '"generation":"91c07be2"', 1, "holds a real generation"),
        ('"tool":"capture_pane"', '"tool":"read_pane"', 3, "does not show capture"),
    ],
)
def test_a_leak_or_a_missing_step_is_no_pass(conform, site_folder, old, new, status, said):
    text = (site_folder / "julia.json").read_text()
    assert old in text
    (conform.folder / "julia.json").write_text(text.replace(old, new))
    done = conform("judge", "julia.json")
    assert (done.status, said in done.stdout) == (status, True), done.stdout
