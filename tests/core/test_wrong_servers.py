"""Servers that lie or misbehave: each fails for the right reason, and harms nothing else."""

import socket
from pathlib import Path

import pytest

from harness.contract.clauses import clauses
from harness.model.recording import load_recording

pytestmark = pytest.mark.long

# Each fault is a port of its own in one run, beside a sound one.
LIES = {
    "pretends-to-kill": ("example/checks", "kill.effect", "is still there"),
    "alters-text": ("example/borrowed", "capture.text", "is not the pane's text"),
    "wrong-pane": ("example/checks", "reply.subject", "split names pane"),
    "wrong-status": ("example/checks", "run.status", "exits 0, and run reported 1"),
    "banner": ("example/checks", "mcp.stdout-only", "no message (not JSON"),
    "answers-twice": ("example/borrowed", "mcp.response-id", "twice"),
}
MISBEHAVIOUR = {
    "crashes-at-start": ("fail", "server.answers", "exited with status 1"),
    "never-reads": ("fail", "server.answers", "no reply to initialize"),
    "never-answers": ("fail", "server.answers", "no reply to list_panes"),
    "ignores-eof": ("warn", "lifecycle.exit", "still running"),
    "floods-stdout": ("fail", "server.bounded", "lines on stdout"),
    "endless-line": ("fail", "server.bounded", "a line longer than"),
    "pages-for-ever": ("fail", "server.bounded", "pages of list_panes"),
    "deep-json": ("fail", "mcp.stdout-only", "nested deeper"),
    "remote-ref": ("fail", "mcp.output-schema", "leads nowhere"),
    "cyclic-ref": ("fail", "mcp.output-schema", "back to itself"),
    "pathological-pattern": ("fail", "mcp.output-schema", "s of CPU"),
}
HARMLESS = ["sound", "floods-stderr", "leaves-daemons"]


def findings(done, port, *outcomes):
    return [
        (result["scenario"], result["clause"], finding["summary"])
        for result in done.having(*outcomes)
        if result["port"] == port
        for finding in result.get("findings", [])
    ]


@pytest.fixture(scope="module")
def liars(conform_once, fixture_port):
    ports = [fixture_port(fault, name=fault) for fault in LIES]
    return conform_once("run", *ports, "--scenario", "example/*", "--jobs", 2)


@pytest.mark.parametrize("fault", LIES)
def test_a_lie_fails_on_its_own_clause(liars, fault):
    scenario, clause, words = LIES[fault]
    assert liars.status == 1
    found = findings(liars, fault, "fail")
    assert any((s, c) == (scenario, clause) and words in text for s, c, text in found), found


def test_a_wrong_id_blocks_later_steps_instead_of_failing_them(liars):
    mine = [result for result in liars.having("fail", "blocked") if result["port"] == "wrong-pane"]
    assert {r["clause"] for r in mine if r["outcome"] == "fail"} == {"reply.subject"}
    assert "run.output" in {r["clause"] for r in mine if r["outcome"] == "blocked"}


def test_a_banner_stays_text_in_the_terminal(liars):
    assert "\x1b" not in liars.stdout
    assert "\\u001b[1mserver" in liars.stdout


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@pytest.fixture(scope="module")
def hostile(conform_once, fixture_port, listener):
    """Without a sandbox, where leftovers and fetched schemas would be easiest."""
    env = {"REFERENCE_REF": f"http://127.0.0.1:{listener.getsockname()[1]}/schema"}
    impatient = {
        "never-reads": {"startup_seconds": 2},
        **{fault: {"call_seconds": 4} for fault in ("never-answers", "ignores-eof")},
    }
    ports = [
        fixture_port(fault != "sound" and fault, name=fault, env=env, **impatient.get(fault, {}))
        for fault in [*MISBEHAVIOUR, *HARMLESS]
    ]
    return conform_once("run", *ports, "--scenario", "example/borrowed", "--isolation", "none")


@pytest.mark.parametrize("fault", MISBEHAVIOUR)
def test_misbehaviour_ends_in_a_finding(hostile, fault):
    outcome, clause, words = MISBEHAVIOUR[fault]
    found = findings(hostile, fault, outcome)
    assert any(c == clause and words in text for _, c, text in found), found
    assert all(clauses()[c].authority != "harness" for _, c, _ in found)


@pytest.mark.parametrize("fault", HARMLESS)
def test_the_other_cells_are_whole(hostile, fault):
    assert [cell["outcome"] for cell in hostile.run["cells"] if cell["port"] == fault] == ["pass"]


def test_no_schema_is_fetched(hostile, listener):
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_nothing_is_left_running_or_on_disk(hostile):
    seen = []
    for cell in hostile.run["cells"]:
        recording = load_recording(hostile.folder / cell["recording"])
        assert not Path(recording.places["home"]).parent.exists()
        seen += [process for state in recording.states for process in state.processes]
    assert sum(process.command == "sleep 3600" for process in seen) >= 2, "the daemons did start"
    for process in seen:
        cmdline = Path(f"/proc/{process.pid}/cmdline")
        assert not cmdline.exists() or process.command[:20] not in cmdline.read_text().replace(
            "\0", " "
        )


def test_a_server_that_never_starts_does_not_cost_a_deadline_for_every_cell(conform, fixture_port):
    port = fixture_port("never-reads", startup_seconds=0.5)
    done = conform("run", port, "--scenario", "screen/width-*", "--jobs", 1)
    assert sorted(cell["outcome"] for cell in done.run["cells"]) == [
        "blocked",
        "blocked",
        "fail",
        "fail",
    ]
    assert done.status == 1


OVER_THE_SESSIONS_VARIABLE = """
title = "One pane's variable is not the next one's, though their session has that name too"
world = "plain"

[[steps]]
tmux = ["set-environment", "-t", "{{target.session}}", "MINE", "of its session"]

[[steps]]
op = "split"
args = { pane = "target", environment = { MINE = "of one pane" } }

[[steps]]
op = "split"
args = { pane = "target" }
"""


def test_a_variable_that_is_handed_on_does_not_pass_for_the_sessions(
    conform, fixture_port, tmp_path
):
    (tmp_path / "case.toml").write_text(OVER_THE_SESSIONS_VARIABLE)
    ports = [fixture_port(), fixture_port("keeps-a-panes-variables", name="keeps")]
    done = conform("run", *ports, "--scenario", "case.toml", "--jobs", 1)
    failed = {(result["port"], result["clause"]) for result in done.having("fail")}
    assert failed == {("keeps", "create.environment")}


# It keeps a CPU busy past the four seconds that it is given, as a starved server seems to.
COMPUTES_AT_EXIT = """
import time
until = time.monotonic() + 5
while time.monotonic() < until:
    pass
"""


def test_a_server_that_is_still_computing_gets_more_time_to_exit(conform, fixture_port):
    port = fixture_port()
    with (port / "server/__main__.py").open("a") as main:
        main.write(COMPUTES_AT_EXIT)
    done = conform("run", port, "--scenario", "example/borrowed", "--call-timeout", "4")
    assert "lifecycle.exit" in done.clauses("pass")
