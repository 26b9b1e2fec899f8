"""Whether a scenario has a twin is stated, or follows from its commands. Prose has no say."""

import json

import pytest

from harness.conductor.twin_choice import has_twin
from harness.contract.scenarios import select_scenarios
from harness.support.errors import InvalidFile

TITLE = 'title = "my tmux notes"\n'
WORK = '[[steps]]\ntmux = ["new-session", "-d", "-s", "work"]\nas = "work"\n'
TYPED = 'op = "send_keys"\nargs = { pane = "work", text = "tmux kill-pane" }'
ENTER = 'op = "press_key"\nargs = { pane = "work", key = "Enter" }'
INTERRUPT = 'op = "press_key"\nargs = { pane = "work", key = "C-c" }'


def run(command):
    return f'op = "run"\nargs = {{ pane = "work", command = {json.dumps(command)} }}'


def write_scenario(path, steps, top=""):
    path.write_text(TITLE + top + WORK + "".join(f"[[steps]]\n{step}\n" for step in steps))
    return path


@pytest.fixture
def twin_for(tmp_path):
    def choose(*steps, top=""):
        (scenario,) = select_scenarios([str(write_scenario(tmp_path / "mine.toml", steps, top))])
        return has_twin(scenario.data)

    return choose


@pytest.mark.parametrize(
    "command",
    [
        "tmux kill-pane",
        "tmux",
        "/usr/bin/tmux new-window",
        "true; tmux new-window",
        "true&&tmux new-window",
        "echo '#{pane_id}' | tmux load-buffer -",
        "A=1 exec tmux new-window",
        "if true; then tmux new-window; fi",
        "echo $(tmux new-window)",
        "sh -c 'tmux new-window'",
        "tmux wait-for go; tmux new-window",
        "tmux new-window\necho 'never closed",
    ],
)
def test_tmux_in_command_position_means_no_twin(twin_for, command):
    assert not twin_for(run(command))


@pytest.mark.parametrize(
    "command",
    [
        "echo tmux new-window",
        "echo 'one; tmux new-window'",
        "man tmux | head",
        "libtmux new-window",
        "tmux wait-for go",
        "# tmux new-window",
        "echo it's tmux here",
    ],
)
def test_tmux_elsewhere_in_a_command_keeps_the_twin(twin_for, command):
    assert twin_for(run(command))


@pytest.mark.parametrize(
    "steps",
    [
        ['tmux = ["new-window", "-d", "-n", "x", "tmux kill-pane"]'],
        ['tmux = ["select-pane", "-m", ";", "splitw", "tmux", "kill-pane"]'],
        ['tmux = ["send-keys", "-t", "{{work.pane}}", "tmux kill-pane", "Enter"]'],
        ['op = "split"\nargs = { pane = "work", command = "tmux kill-pane" }'],
        ['op = "respawn"\nargs = { pane = "work", command = "tmux kill-pane" }'],
        ['op = "send_keys"\nargs = { pane = "work", text = "tmux kill-pane", enter = true }'],
        ['op = "paste"\nargs = { pane = "work", text = "tmux kill-pane\\n" }'],
        [TYPED, ENTER],
        [TYPED, 'tmux = ["send-keys", "-t", "{{work.pane}}", "Enter"]'],
        [INTERRUPT, run("tmux kill-pane")],
        ['op = "list_panes"\nduring = [{ tmux = ["new-window", "tmux kill-pane"] }]'],
        ['file = { path = "go.sh", text = "cd /\\ntmux kill-pane" }'],
        ['file = { path = "go", text = "#!/bin/sh\\n# it\'s short\\ntmux kill-pane" }'],
        ['tool = "run_command"\narguments = { command = "tmux kill-pane" }'],
        ['tool = "open"\nexpect = { same_as = ["new-window", "tmux kill-pane"] }'],
    ],
)
def test_each_way_to_give_a_pane_a_command_counts(twin_for, steps):
    assert not twin_for(*steps)


@pytest.mark.parametrize(
    "step",
    [
        'op = "set_title"\nargs = { pane = "work", title = "my tmux notes" }',
        'op = "rename_window"\nargs = { window = "work", name = "tmux notes" }',
        'op = "load_buffer"\nargs = { name = "held", text = "tmux notes\\n" }',
        'op = "list_panes"\ncaption = "tmux lists them"',
        'tmux = ["new-window", "-n", "tmux notes"]',
        'feed = { pane = "work", text = "tmux notes\\n" }',
        'file = { path = "notes.txt", text = "tmux notes\\n" }',
        'tool = "set_title"\narguments = { title = "tmux notes" }',
        TYPED,
    ],
)
def test_text_that_is_never_run_keeps_the_twin(twin_for, step):
    assert twin_for(step)


def test_a_scenario_may_state_its_choice(twin_for):
    assert twin_for(run("tmux list-panes"), top="twin = true\n")
    assert not twin_for(run("true"), top="twin = false\n")
    with pytest.raises(InvalidFile, match="twin: 'no' is not of type 'boolean'"):
        twin_for(top='twin = "no"\n')


def test_every_scenario_of_ours_has_a_twin_unless_its_tmux_has_no_pane():
    without = [each.id for each in select_scenarios([]) if not has_twin(each.data)]
    assert without == ["restart/no-sessions"]


def test_a_run_follows_the_choice(conform, tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    titled = ['op = "set_title"\nargs = { pane = "work", title = "my tmux notes" }']
    derived = write_scenario(folder / "derived.toml", titled)
    stated = write_scenario(folder / "stated.toml", ['op = "list_panes"'], "twin = false\n")
    done = conform("run", "reference", "--scenario", derived, "--scenario", stated)
    assert done.status == 0
    assert done.recording("mine/derived").twin
    assert done.recording("mine/stated").twin is None
