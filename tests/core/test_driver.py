"""The driver, when a server leaves odd files or closes its stdout."""

import os
import shutil
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox
from harness.support.progress import silent

CAPTURE = """
title = "A capture"

[[steps]]
tmux = ["new-session", "-d", "-s", "work"]
as = "work"

[[steps]]
op = "capture"
args = { pane = "work" }
"""


def findings(done):
    found = []
    for result in done.having("fail", "warn", "error"):
        found += result.get("findings", [result])
    return found


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "strays"),
    [
        ("leaves-a-fifo", ["<home>/witness/fifo"]),
        (
            "leaves-unreadable-files",
            ["<home>/witness/locked-file", "<project>/locked-file", "<project>/locked-folder"],
        ),
    ],
)
def test_what_cannot_be_read_is_a_stray_file(conform, fixture_port, bwrap, fault, strays):
    (conform.folder / "capture.toml").write_text(CAPTURE)
    done = conform("run", fixture_port(fault), "--scenario", "capture.toml", "--isolation", "bwrap")
    assert done.having("error") == []
    said = str([finding["summary"] for finding in findings(done)])
    for stray in strays:
        assert f"{stray} was left behind" in said


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("closes-stdout", "the server closed its stdout"),
        ("crashes", "the server exited with status 70"),
    ],
)
def test_a_closed_stdout_is_told_from_a_crash_and_no_deadline_is_awaited(
    conform, fixture_port, fault, cause
):
    port = fixture_port(fault, call_seconds=600)
    process = conform.start("run", port, "--scenario", "example/borrowed", "--isolation", "none")
    done = conform.finish(process, seconds=300)
    assert done.status == 1
    assert [each["summary"] for each in findings(done)] == [f"no reply to list_panes: {cause}"]


@pytest.fixture
def sandbox():
    """With no isolation, so that the test can stand in for a server in the same folders."""
    target = Target(find_port("reference"))
    with Sandbox(backend_named("none").prepare(target, DEFAULT_TMUX, silent)) as started:
        yield started


def test_a_server_that_was_told_to_stop_may_close_its_stdout_first(sandbox):
    command = ["sh", "-c", "cat; exec sleep 86400 >&-"]
    server = sandbox.driver.start(command=command, env={})
    sandbox.driver.send(server=server, texts=[], notes={}, then_eof=True)
    sandbox.driver.await_process(server=server, command="sleep 86400")
    collected = sandbox.driver.collect(server=server, seconds=0)
    assert collected["exit_status"] is None
    assert collected["closed_stdout"] is False


@pytest.fixture
def outside(tmp_path):
    """A folder that is not the sandbox's."""
    (tmp_path / "precious").write_text("not the harness's")
    return tmp_path


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.mark.parametrize("name", ["project", "witness", "bin"])
def test_a_link_in_place_of_a_folder_is_not_followed(sandbox, outside, name):
    folder = Path(sandbox.places["home"], name)
    before = sandbox.driver.state()
    shutil.rmtree(folder)
    folder.symlink_to(outside)
    state = sandbox.driver.state()
    assert str(folder) in state["other_files"]
    assert "precious" not in str(state)
    sandbox.driver.reset(keep_tmux=False)
    assert contents(outside) == {"precious": "not the harness's"}
    assert sandbox.driver.state() == before


@pytest.mark.parametrize("kind", ["link", "fifo", "folder"])
def test_what_is_in_place_of_a_fixture_is_seen_and_replaced(sandbox, outside, kind):
    fixture = Path(sandbox.places["home"], ".shrc")
    before = sandbox.driver.state()
    fixture.unlink()
    if kind == "link":
        fixture.symlink_to(outside / "precious")
    elif kind == "fifo":
        os.mkfifo(fixture)
    else:
        fixture.mkdir()
    was = before["other_files"][str(fixture)]
    assert sandbox.driver.state()["other_files"][str(fixture)] != was
    sandbox.driver.reset(keep_tmux=False)
    assert sandbox.driver.state()["other_files"][str(fixture)] == was
    assert contents(outside) == {"precious": "not the harness's"}


def test_a_hard_link_in_place_of_a_fixture_is_replaced_and_not_written_through(sandbox):
    fixture = Path(sandbox.places["home"], ".shrc")
    was = sandbox.driver.state()["other_files"][str(fixture)]
    other_name = Path(sandbox.places["tmp"], "other-name")
    other_name.write_text("the server's")
    fixture.unlink()
    fixture.hardlink_to(other_name)
    assert sandbox.driver.state()["other_files"][str(fixture)] != was
    sandbox.driver.reset(keep_tmux=False)
    assert sandbox.driver.state()["other_files"][str(fixture)] == was
    assert other_name.read_text() == "the server's"


def test_a_link_among_the_witnesses_is_a_stray_and_is_not_read(sandbox, outside):
    link = Path(sandbox.places["home"], "witness/args")
    link.symlink_to(outside / "precious")
    state = sandbox.driver.state()
    assert state["witness"] == {}
    assert str(link) in state["other_files"]


def test_a_link_in_place_of_the_socket_does_not_lead_to_another_tmux(sandbox):
    with Sandbox(sandbox.environment) as other:
        other.driver.tmux(words=["new-session", "-d", "-s", "other", "sleep", "86400"])
        Path(sandbox.places["socket"]).symlink_to(other.places["socket"])
        assert sandbox.driver.state()["rows"] == []
        sandbox.driver.reset(keep_tmux=False)
        assert [row["session_name"] for row in other.driver.state()["rows"]] == ["other"]
