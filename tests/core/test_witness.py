"""The driver's view of tmux: its questions, and the commands that it saw others give."""

import tempfile
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.driver import questions
from harness.model.ports import Target
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox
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


@pytest.mark.parametrize("tmux", TMUXES)
def test_the_trace_has_the_servers_commands_alone_or_says_why_not(sandbox, tmux):
    _, commands, gap = as_a_server(sandbox, "renamew", "a b", ";", "kill-pane", "-t", "%9")
    if tmux == "3.6a":
        said = "# tmux said: can't find pane: %9"
        assert (commands, gap) == (['rename-window "a b"', 'kill-pane -t "%9"', said], "")
    else:
        assert (commands, "before 3.6" in gap) == ([], True)


def test_a_folder_that_is_mounted_under_tmp_is_not_among_the_servers_files(conform, bwrap):
    with tempfile.TemporaryDirectory(dir="/tmp") as mounted:
        Path(mounted, "the-hosts").touch()
        done = conform("run", "reference", "--mount", mounted, "--scenario", "effect/keys")
    files = done.recording("effect/keys")["states"][-1]["other_files"]
    assert mounted in files
    assert f"{mounted}/the-hosts" not in files
