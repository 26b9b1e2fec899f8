"""The driver's view of tmux: its questions, and the commands that it saw others give."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.driver import questions
from harness.model.ports import Target
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox, driver_sources
from harness.support.progress import silent

TMUXES = ["3.6a", pytest.param("3.2a", marks=pytest.mark.releases)]


@pytest.fixture
def sandbox(tmux):
    environment = backend_named("none").prepare(Target(find_port("reference")), tmux, silent)
    with Sandbox(environment) as started:
        started.driver.tmux(words=["new-session", "-d", "-s", "é日", "sleep", "86400"])
        started.driver.state()
        yield started


def as_a_server(sandbox, *words):
    """Run a tmux command as a server would. Gives the state, the trace and the trace's gap."""
    socket = ["-S", sandbox.places["socket"]]
    server = sandbox.driver.start(command=[sandbox.places["tmux"], *socket, *words], env={})
    assert sandbox.driver.collect(server=server, seconds=60)["exit_status"] is not None
    return sandbox.driver.state(traced=True), *sandbox.driver.trace()


@pytest.mark.parametrize("tmux", TMUXES)
def test_a_question_gets_the_answer_that_tmuxs_own_client_gets(sandbox):
    sandbox.driver.tmux(words=["set-buffer", "-b", "b", "tab\there\n" * 1500])
    for words in (["list-sessions"], ["list-keys"], ["save-buffer", "-b", "b", "-"], ["no-such"]):
        by_client = sandbox.driver.tmux(words=words)
        assert questions.ask(sandbox.places["socket"], words)._asdict() == by_client


@pytest.mark.parametrize("tmux", TMUXES)
def test_a_tmux_that_ignores_the_old_message_for_flags_still_answers_in_utf8(sandbox, monkeypatch):
    monkeypatch.setattr(questions, "_FLAGS", 103)  # a message that tmux no longer reads
    answer = questions.ask(sandbox.places["socket"], ["list-sessions", "-F", "#{session_name}"])
    assert answer.stdout == "é日\n"


def sessions_seen_and_clients_started(folder):
    """Read a tmux twice, through a program that writes down each use of the real client."""
    environment = backend_named("none").prepare(Target(find_port("reference")), "3.6a", silent)
    program = folder / "tmux"
    log = folder / "clients"
    program.write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$6" >>{shlex.quote(str(log))}\n'
        f'exec {shlex.quote(environment.tools.tmux)} "$@"\n'
    )
    program.chmod(0o755)
    tools = replace(environment.tools, tmux=str(program))
    with Sandbox(replace(environment, tools=tools)) as sandbox:
        sandbox.driver.tmux(words=["new-session", "-d", "-s", "first", "sleep", "86400"])
        sandbox.driver.tmux(words=["rename-session", "é日"])
        sandbox.driver.state()
        rows = sandbox.driver.state()["rows"]
    return [row["session_name"] for row in rows], log.read_text().splitlines()


def test_the_real_client_is_asked_once_where_it_agrees_with_ours(tmp_path):
    sessions, clients = sessions_seen_and_clients_started(tmp_path)
    assert sessions == ["é日"]
    assert clients.count("display-message") == 1
    assert "list-panes" not in clients
    assert "rename-session" not in clients


@pytest.mark.parametrize(
    "difference",
    [
        pytest.param("_VERSION = 9", id="another-protocol-number"),
        pytest.param("_UTF8 = 0", id="another-answer"),
        pytest.param("_HEADER = struct.Struct('>IIII')", id="tmux-hangs-up"),
    ],
)
def test_the_real_client_takes_over_where_tmux_does_not_understand_ours(
    tmp_path, monkeypatch, difference
):
    name = "harness.driver.questions"
    monkeypatch.setitem(driver_sources(), name, f"{driver_sources()[name]}\n{difference}\n")
    sessions, clients = sessions_seen_and_clients_started(tmp_path)
    assert sessions == ["é日"]
    assert "list-panes" in clients
    assert "rename-session" in clients


@pytest.mark.parametrize("tmux", TMUXES)
def test_a_command_with_no_client_process_does_what_it_does_with_one(sandbox):
    # A pane that a hook starts gets its directory and its PATH from the client.
    hook = "new-window -d 'echo \"$PWD $PATH\"; exec sleep 86400'"
    sandbox.driver.tmux(words=["set-environment", "-g", "PATH", "/usr/bin:/bin"])
    sandbox.driver.tmux(words=["set-hook", "-g", "after-rename-window", hook])
    outputs = []
    for verb in ("rename-window", "renamew"):  # an alias always gets a process
        outputs.append(sandbox.driver.tmux(words=[verb, "a", ";", "kill-pane", "-t", "%9"]))
    assert outputs[0] == outputs[1]
    assert outputs[0]["status"] == 1
    screens = sandbox.driver.state()["screens"]
    assert screens["%1"] == screens["%2"]
    assert screens["%1"]["joined"][0].startswith(sandbox.places["project"])


@pytest.mark.parametrize("tmux", ["3.6a"])
def test_a_setting_of_ours_is_seen_and_is_not_in_the_servers_trace(sandbox):
    sandbox.driver.tmux(words=["set-option", "-g", "@ours", "1"])
    state, commands, _ = as_a_server(sandbox, "has-session")
    assert "option @ours" in state["configuration"]["tmux"]
    assert commands == ["has-session"]


@pytest.mark.parametrize("tmux", TMUXES)
@pytest.mark.parametrize(
    ("words", "setting"),
    [
        (["set", "-g", "@a", "1"], "option @a"),
        (["if", "-F", "1", "setenv -g A 1"], "variable A"),
        (["bind", "-n", "F5", "next-window"], "key F5 in the table root"),
        (["select-window", "-t", ":0"], "option @hooked"),
    ],
)
def test_a_setting_is_seen_however_it_was_changed(sandbox, words, setting):
    sandbox.driver.tmux(words=["set-hook", "-g", "after-select-window", "set -g @hooked 1"])
    assert setting not in sandbox.driver.state()["configuration"]["tmux"]
    state, _, _ = as_a_server(sandbox, *words)
    assert setting in state["configuration"]["tmux"]


@pytest.mark.parametrize("tmux", ["3.6a"])
def test_the_trace_has_the_servers_commands_alone(sandbox):
    _, commands, gap = as_a_server(sandbox, "renamew", "a b", ";", "kill-pane", "-t", "%9")
    said = "# tmux said: can't find pane: %9"
    assert commands == ['rename-window "a b"', 'kill-pane -t "%9"', said]
    assert gap == ""


@pytest.mark.releases
@pytest.mark.parametrize("tmux", ["3.2a"])
def test_the_trace_says_why_an_older_tmux_has_none(sandbox):
    _, commands, gap = as_a_server(sandbox, "renamew", "a b", ";", "kill-pane", "-t", "%9")
    assert commands == []
    assert "before 3.6" in gap


def test_a_folder_that_is_mounted_under_tmp_is_not_among_the_servers_files(conform, bwrap):
    with tempfile.TemporaryDirectory(dir="/tmp") as mounted:
        Path(mounted, "the-hosts").touch()
        done = conform("run", "reference", "--mount", mounted, "--scenario", "effect/keys")
    files = done.recording("effect/keys").states[-1].other_files
    assert mounted in files
    assert f"{mounted}/the-hosts" not in files
