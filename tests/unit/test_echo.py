"""The reference server takes the echo of its own typing out of a pane's text, and nothing else."""

import pytest

from harness.reference.server import echo
from harness.reference.server.tmux import ROW_TYPES, TmuxRow


@pytest.fixture(autouse=True)
def nothing_typed(monkeypatch):
    monkeypatch.setattr(echo, "_typed", {})


def pane_with_cursor_at(column):
    return TmuxRow(dict.fromkeys(ROW_TYPES) | {"pane": "%1", "generation": "1", "cursor_x": column})


@pytest.mark.parametrize(
    ("column", "typed", "shown", "left"),
    [
        (2, "make\r", "$ make\nran make", "$ \nran make"),
        (5, "make\r", "readymake", "ready"),
        (0, "make\r", "make\n$ make\nmake", "\n$ \nmake"),  # a shell that was starting
        (0, "make", "make$ make", "$ "),
        (0, "make\r", "make\nmake", "\nmake"),  # cat prints it again
        (4, "y\r", "go? y\nready", "go? \nready"),
    ],
)
def test_each_echo_goes_and_the_output_stays(column, typed, shown, left):
    echo.note_text(pane_with_cursor_at(column), typed)
    assert echo.without_echoes(shown, "%1", "1") == left


def test_a_line_is_followed_through_several_calls_and_a_backspace():
    echo.note_text(pane_with_cursor_at(2), "mx")
    echo.note_key(pane_with_cursor_at(4), "BSpace")
    echo.note_text(pane_with_cursor_at(3), "ake")
    echo.note_key(pane_with_cursor_at(6), "Enter")
    echo.note_text(pane_with_cursor_at(2), "ls")
    assert echo.without_echoes("$ make\n$ ls", "%1", "1") == "$ \n$ "


def test_a_pane_of_the_same_id_in_a_later_tmux_keeps_its_text():
    echo.note_text(pane_with_cursor_at(2), "make\r")
    assert echo.without_echoes("$ make", "%1", "2") == "$ make"
