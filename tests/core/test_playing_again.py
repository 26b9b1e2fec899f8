"""A cell is played again after a pause, or on a new server, and nothing that was seen is lost."""

import os
import signal
import time

import pytest

from harness.support import limits

pytestmark = pytest.mark.long

CAPTURE = """title = "A capture"
[[steps]]
tmux = ["new-session", "-d", "-s", "work"]
as = "work"
[[steps]]
op = "capture"
args = { pane = "work" }
"""
FAULT = """

@fault
def planted() -> None:
    calls = []

    def misbehave(_: Json) -> Json:
        calls.append(1)
        is_later = len(calls) > 1
        {body}
        return {{}}

    _alter("capture", misbehave)
"""
TWICE = ("--scenario", "capture.toml", "--repeat", 2, "--jobs", 1)
STRAY = 'tmux("new-session", "-d", "-s", "stray", "sleep 90")'


@pytest.fixture
def planted(conform, fixture_port):
    (conform.folder / "capture.toml").write_text(CAPTURE)

    def make(*lines):
        port = fixture_port("planted")
        with (port / "server/faults.py").open("a") as faults:
            faults.write(FAULT.format(body="\n        ".join(lines)))
        return port

    return make


def test_a_known_fault_does_not_hide_a_worse_one_on_a_reused_server(conform, planted):
    port = planted('tmux("select-pane", "-t", "%0", "-T", "touched")', f"if is_later: {STRAY}")
    conform("run", port, "--scenario", "capture.toml")
    conform("baseline", "--reason", "It retitles the pane.")
    done = conform("run", port, *TWICE)
    assert done.status == 1
    assert "appeared" in done.stdout
    assert "It shows only on a server that has served" in done.stdout


@pytest.mark.slow
def test_an_error_on_a_reused_server_stands(conform, planted):
    stop = 'os.kill(int(tmux("display-message", "-p", "#{pid}")), signal.SIGSTOP)'
    done = conform("run", planted(f"if is_later: {stop}"), *TWICE)
    assert done.status == 3
    assert [cell["outcome"] for cell in done.run["cells"]] == ["pass", "error"]


def test_a_failure_that_does_not_come_back_is_seen_once_and_counts(conform, planted, tmp_path):
    mark = f'"{tmp_path}/seen"'
    port = planted(f"if is_later and not os.path.exists({mark}): os.mkdir({mark}); {STRAY}")
    done = conform("run", port, *TWICE, "--isolation=none")
    assert done.status == 1
    assert "It was seen once" in done.stdout
    assert "only on a server" not in done.stdout
    assert conform("judge", done.folder, "--out", "again").verdicts() == done.verdicts()


WAIT = """title = "A wait that times out"
[[steps]]
tmux = ["new-session", "-d"]
[[steps]]
op = "wait_for_channel"
args = { channel = "never", timeout = 3 }
expect = { found = false }
"""


def test_a_pause_of_the_harness_is_no_fault_of_the_server(conform, descendants, eventually):
    (conform.folder / "wait.toml").write_text(WAIT)
    process = conform.start("run", "reference", "--scenario", "wait.toml", "--jobs", 1)
    eventually(lambda: any("never" in each for each in descendants(process.pid).values()), 20)
    frozen = [process.pid, *descendants(process.pid)]
    send(frozen, signal.SIGSTOP)
    time.sleep(3 + limits.LATE_SECONDS + 1)  # the pause itself, long enough to look like a fault
    send(frozen, signal.SIGCONT)
    done = conform.finish(process)
    assert (done.status, "call.timely" in done.clauses("pass")) == (0, True), done.stdout


def send(pids, number):
    for pid in pids:
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            continue
