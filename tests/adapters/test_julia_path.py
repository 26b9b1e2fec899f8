"""The whole Julia path, on real Julia and a fixture: Pkg, the launcher, the sandbox, targets."""

import json
from pathlib import Path

import pytest

FIXTURE = Path(__file__).parents[1] / "fixtures/julia"
RUN = ("run", FIXTURE, "--from", FIXTURE, "--jobs", "1")
RIGHT = ("example/borrowed", "example/checks", "screen/history", "target/stale", "wait/existing")

pytestmark = [
    pytest.mark.slow,
]


@pytest.fixture(scope="module")
def finished(conform_once, julia_packages):
    return conform_once(*RUN, *(f"--scenario={name}" for name in RIGHT))


def test_what_it_does_right_passes(finished):
    assert finished.status == 0, finished.stdout
    assert {cell["scenario"]: cell["outcome"] for cell in finished.run["cells"]} == dict.fromkeys(
        RIGHT, "pass"
    )
    assert {"target.stale", "run.output", "mcp.output-schema"} <= finished.clauses("pass")


MORE_ROWS_THAN_A_CAPTURE_KEEPS = """
title = "A capture of a pane with a long history"

[[steps]]
tmux = ["new-session", "-d", "-s", "work", "sleep", "86400"]
as = "work"

[[steps]]
feed = { pane = "work", text = "row {{n}}\\n", times = 150 }

[[steps]]
op = "capture"
args = { pane = "work" }
"""


def test_a_capture_keeps_the_last_rows_and_says_so_and_passes(conform, julia_packages, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/long.toml").write_text(MORE_ROWS_THAN_A_CAPTURE_KEEPS)
    done = conform(*RUN, "--scenario", "mine/long.toml")
    assert done.status == 0, done.stdout
    assert "capture.text" in done.clauses("pass")
    wire = done.recording("mine/long").servers[0].wire
    (reply,) = (line.text for line in wire if "row 150" in line.text)
    capture = json.loads(reply)["result"]["structuredContent"]
    # It keeps 100 rows by default, and the last is the blank one that holds the cursor.
    assert capture["text"].splitlines() == [*(f"row {n}" for n in range(52, 151)), ""]
    assert capture["truncated"] is True


def test_what_it_lacks_is_unsupported(finished):
    assert {"split.effect", "run.status"} <= finished.clauses("unsupported")


def test_its_dependency_came_through_the_registry(finished):
    assert finished.run["subjects"][0]["dependencies"]["FixtureJSON"] == "1.0.0"


def test_it_is_never_shown_as_the_port(finished):
    assert f"julia-fixture 0.0.0-fixture (local checkout {FIXTURE}" in finished.stdout
    (badge,) = (finished.folder / "badges").iterdir()
    assert (badge.name, "not a port" in badge.read_text()) == ("julia-fixture.svg", True)
