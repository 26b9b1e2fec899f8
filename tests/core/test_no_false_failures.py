"""Behaviour that real servers showed, and that the harness must not hold against them."""

import json

import pytest

from harness.judge import judge
from harness.model.recording import recording_from_json
from harness.model.stored import to_json
from harness.mutants.base import Editor

BACKGROUND_JOB = """
title = "A job that outlives its parent is waited for"

[[steps]]
tmux = ["new-session", "-d", "-s", "work"]
as = "work"

[[steps]]
op = "run"
expect = { arguments = ["late"] }
args.pane = "work"
args.command = "( (i=0; while [ $i -lt 99999 ]; do i=$((i+1)); done; record-args late) & )"
"""


@pytest.fixture(scope="module")
def played(conform_once, fixture_port):
    names = ("effect/missing-directory-split", "run/long-output-screen")
    words = (word for name in names for word in ("--scenario", name))
    return conform_once("run", fixture_port(own_process=True), *words, "--jobs", 1)


def summaries(recording, clause):
    (result,) = (each for each in judge(recording) if each.clause == clause)
    return [finding.summary for finding in result.findings]


def test_a_surface_can_ask_for_a_process_for_each_scenario(played):
    logs = [played.recording(cell["scenario"]).servers[0] for cell in played.run["cells"]]
    assert [log.reused_after for log in logs] == [None, None]


def test_a_summary_does_not_depend_on_where_the_sandbox_is(played):
    edit = Editor(played.recording("effect/missing-directory-split"))
    with edit.message(edit.call("split").exchanges[-1].reply_line) as reply:
        reply["result"] = {"content": []}
    home = edit.recording.places["home"]
    text = json.dumps(to_json(edit.recording)).replace(home, "/a/much/deeper" * 5 + home)
    moved = recording_from_json(json.loads(text))
    (summary,) = summaries(edit.recording, "call.refused")
    assert "<project>/missing" in summary
    assert summaries(moved, "call.refused") == [summary]


@pytest.mark.parametrize(
    ("first_line", "failures"),
    [
        ("[98 lines omitted]", []),
        ("Done.", ['run cut the output of "seq 1 100" short, and does not say so']),
    ],
)
def test_a_cut_may_be_declared_in_the_text_beside_a_structured_result(played, first_line, failures):
    edit = Editor(played.recording("run/long-output-screen"))
    edit.recording.surface.conventions["cut_notice"] = "[[]* lines omitted]"
    with edit.message(edit.call("run").exchanges[-1].reply_line) as reply:
        reply["result"]["structuredContent"]["output"] = "99\n100"
        reply["result"]["content"] = [{"type": "text", "text": f"{first_line}\n99\n100"}]
    assert summaries(edit.recording, "run.output") == failures


def test_a_background_job_is_seen_to_its_end(conform, tmp_path):
    (tmp_path / "job.toml").write_text(BACKGROUND_JOB)
    done = conform("run", "reference", "--scenario", "job.toml", "--jobs", 1)
    assert done.status == 0, done.stdout
    assert "witness.arguments" in done.clauses("pass")


IN_TWO_WORLDS = {
    "convention.synchronized-keys": """
title = "Keys are not looked for in a synchronized pane that a zoom hides"
world = "synchronized"

[[steps]]
tmux = ["resize-pane", "-Z", "-t", "{{target.pane}}"]

[[steps]]
op = "press_key"
args = { pane = "target", key = "Up" }
""",
    "convention.window-focus": """
title = "A new window does not move the focus by being current elsewhere in its group"
world = "grouped"

[[steps]]
op = "new_window"
args = { session = "target", beside = "before" }
""",
    "create.environment": """
title = "A new window has its own session's variable, whichever of its group is listed last"
world = "grouped"

[[steps]]
tmux = ["rename-session", "-t", "=work", "a", ";", "set-environment", "-t", "=a", "MINE", "a's"]

[[steps]]
op = "new_window"
args = { session = "target", environment = { MINE = "of one window" } }

[[steps]]
op = "new_window"
args = { session = "target" }
""",
    "convention.keys-in-mode": """
title = "tmux gives no brackets to a paste in copy mode"
world = "brackets"

[[steps]]
tmux = ["copy-mode", "-t", "{{target.pane}}"]

[[steps]]
op = "paste"
args = { pane = "target", text = "pasted", bracket = true }
""",
}


@pytest.mark.parametrize("clause", IN_TWO_WORLDS)
def test_what_tmux_itself_does_is_not_put_down_to_the_server(conform, tmp_path, clause):
    (tmp_path / "case.toml").write_text(IN_TWO_WORLDS[clause])
    done = conform("run", "reference", "--scenario", "case.toml", "--jobs", 1)
    assert done.status == 0, done.stdout
    assert clause in done.clauses("pass")


WRAPPED_MATCH = """
title = "A search meets a line that wraps"
world = "plain"

[[steps]]
feed = { pane = "elsewhere", text = "needle LONG end\\r\\n" }

[[steps]]
op = "search"
args = { text = "needle" }
""".replace("LONG", "x" * 130)


def test_a_search_may_give_a_wrapped_line_whole(conform, tmp_path):
    (tmp_path / "wrapped.toml").write_text(WRAPPED_MATCH)
    done = conform("run", "reference", "--scenario", "wrapped.toml")
    assert "search.exact" in done.clauses("pass")
    for text, failures in ((f"needle {'x' * 130} end", 0), (f"needle {'x' * 130}", 1)):
        edit = Editor(done.recording(done.run["cells"][0]["scenario"]))
        with edit.message(edit.call("search").exchanges[-1].reply_line) as reply:
            (match,) = reply["result"]["structuredContent"]["matches"]
            match["line"] = text
        assert len(summaries(edit.recording, "search.exact")) == failures


def test_a_run_that_times_out_makes_no_error_of_the_calls_after_it(conform, fixture_port, tmp_path):
    scenario = tmp_path / "busy.toml"
    scenario.write_text("""
title = "two runs"
independent = true
steps = [
    { tmux = ["new-session", "-d"], as = "first" },
    { tmux = ["new-session", "-d"], as = "second" },
    { op = "run", args = { pane = "first", command = "sleep 60", timeout = 0.2 } },
    { op = "run", args = { pane = "second", command = "true" }, expect.writes_nothing = true },
]
""")
    done = conform("run", fixture_port(), "--scenario", scenario)
    assert done.clauses("error") == set()
    assert "state.unchanged" in done.clauses("blocked")
