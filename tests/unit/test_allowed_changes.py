"""A call may change what it was asked to, and nothing else."""

import pytest
from editing import editing, state_after, wrong


def set_on_rows(**values):
    def change(state):
        for row in state["rows"]:
            row.update(values)

    return change


def add_session(state):
    state["rows"].append(state["rows"][0] | {"session": "$9", "window": "@9", "pane": "%9"})


def print_in_last_pane(state):
    state["screens"][state["rows"][-1]["pane"]]["joined"] = ["something new"]


@pytest.mark.parametrize(
    ("scenario", "operation", "change"),
    [
        ("effect/keys", "send_keys", set_on_rows(session_name="other")),
        ("effect/keys", "send_keys", set_on_rows(dead=True)),
        ("effect/keys", "send_keys", add_session),
        ("target/inactive-pane", "send_keys", print_in_last_pane),
        ("target/inactive-pane", "send_keys", set_on_rows(active=True)),
        ("effect/window", "rename_window", print_in_last_pane),
        ("effect/window", "kill_window", set_on_rows(window_name="other")),
        ("effect/kill-pane", "kill_pane", set_on_rows(pid=1)),
        ("effect/missing-directory-split", "split", add_session),
    ],
)
def test_what_was_not_asked_for_fails(scenario, operation, change):
    edit = editing(scenario)
    change(state_after(edit, operation))
    assert wrong(edit).get("state.unchanged") == "fail"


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
        lambda state: state["buffers"].update(new="text"),
        lambda state: state["files"].update(new=0),
        lambda state: state["settings"]["show-options -g"].append("@seen 1"),
        lambda state: state.update(clients=1),
    ],
)
def test_a_read_leaves_no_trace(change):
    edit = editing("readonly/reads")
    change(state_after(edit, "capture_history"))
    assert wrong(edit) == {"readonly.unchanged": "fail"}
