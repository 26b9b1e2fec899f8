"""A call may change what it was asked to, and nothing else."""

import pytest
from editing import editing, result_of, state_after, without_twin, wrong
from msgspec.structs import replace


def set_on_rows(**values):
    def change(state):
        state.rows = [replace(row, **values) for row in state.rows]

    return change


def add_session(state):
    state.rows.append(replace(state.rows[0], session="$9", window="@9", pane="%9"))


def move_the_focus(state):
    state.rows = [replace(row, active=not row.active) for row in state.rows]


def set_an_option(state):
    state.configuration["tmux"]["option @seen"] = "1"


def print_in_last_pane(state):
    pane = state.rows[-1].pane
    state.screens[pane] = replace(state.screens[pane], joined=["something new"])


@pytest.mark.parametrize(
    ("scenario", "operation", "change"),
    [
        ("effect/keys", "send_keys", set_on_rows(session_name="other")),
        ("effect/keys", "send_keys", set_on_rows(dead=True)),
        ("effect/keys", "send_keys", add_session),
        ("target/inactive-pane", "send_keys", print_in_last_pane),
        ("target/inactive-pane", "send_keys", move_the_focus),
        ("effect/window", "rename_window", print_in_last_pane),
        ("effect/window", "kill_window", set_on_rows(session_name="other")),
        ("effect/kill-pane", "kill_pane", set_on_rows(pid=1)),
        ("effect/missing-directory-split", "split", add_session),
    ],
)
@pytest.mark.parametrize("has_twin", [True, False])
def test_what_was_not_asked_for_fails(scenario, operation, change, has_twin):
    edit = editing(scenario) if has_twin else without_twin(editing(scenario))
    change(state_after(edit, operation))
    own_clause = edit.call(operation).operation.clause
    assert "fail" in (wrong(edit).get("state.unchanged"), wrong(edit).get(own_clause))


@pytest.mark.parametrize(
    ("scenario", "operation", "change"),
    [
        ("effect/keys", "send_keys", print_in_last_pane),
        ("effect/keys", "send_keys", set_on_rows(cursor_x=5)),
    ],
)
def test_what_follows_from_the_call_passes(scenario, operation, change):
    edit = editing(scenario)
    change(state_after(edit, operation))
    assert wrong(edit) == {}


@pytest.mark.parametrize(
    "change",
    [
        lambda state: state.buffers.update(new="text"),
        lambda state: state.files.update(new=0),
        set_an_option,
    ],
)
def test_a_read_leaves_no_trace(change):
    edit = editing("readonly/reads")
    change(state_after(edit, "capture_history"))
    assert wrong(edit) == {"readonly.unchanged": "fail"}


def take(owner, name):
    return lambda state: state.configuration[owner].pop(name)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (take("tmux", "option @mine"), "tmux's option @mine was removed"),
        (take("tmux", "hook alert-bell[3]"), "hook alert-bell[3] was removed"),
        (take("tmux", "key F7 in the table root"), "in the table root was removed"),
        (take("$1", "variable DISPLAY"), "the variable DISPLAY of session $1 was removed"),
        (take("@2", "option @mine"), "the option @mine of window @2 was removed"),
        (take("%3", "option @mine"), "the option @mine of pane %3 was removed"),
        (lambda state: state.buffers.pop("mine"), "the buffer mine was removed"),
        (set_on_rows(marked=False), "marked pane was removed"),
        (set_on_rows(title="other"), "the title of pane %0 changed"),
        (set_on_rows(input_off=True), "the input of pane %0 changed"),
        (lambda state: state.other_files.update({"/tmp/x.sh": 0}), "x.sh was left behind"),
        (lambda state: state.files.pop("checks.log"), "checks.log was removed"),
    ],
)
def test_a_write_takes_nothing_of_the_users(change, words):
    edit = editing("world/plain.changes")
    change(state_after(edit, "set_mouse"))
    assert wrong(edit) == {"state.unchanged": "fail"}
    assert words in result_of(edit, "state.unchanged").findings[0].summary


def test_a_recording_with_no_twin_says_so():
    edit = without_twin(editing("effect/kill-pane"))
    assert wrong(edit) == {}
    assert result_of(edit, "kill.effect").reason == "judged without a twin"
    reads = without_twin(editing("readonly/reads"))
    assert result_of(reads, "readonly.unchanged").outcome == "unsupported"
