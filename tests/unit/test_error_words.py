"""An error's words tell a refusal that was meant from an exception that was not."""

import pytest
from editing import editing, wrong

from harness.evidence.errors import says_it_is_missing, says_tmux_is_gone, shows_an_exception

UNEXPECTED = [
    "Unexpected error: ValueError: invalid literal for int() with base 10: ''",
    "cannot access local variable 'msg' where it is not associated with a value",
    "java.lang.NullPointerException",
    "TypeError: Cannot read properties of undefined (reading 'id')",
    "runtime error: invalid memory address or nil pointer dereference",
    "undefined method 'id' for nil",
]
MEANT = [
    "can't find pane: %999",
    "Unexpected error: can't find pane: %999",
    "ValueError: max_lines must be positive",
    "TypeError: paneId must be a string",
    "Invalid name: 'ValueError'",
]


@pytest.mark.parametrize("error", UNEXPECTED + MEANT)
def test_only_a_slip_or_a_last_resort_is_an_exception(error):
    assert shows_an_exception(error) == (error in UNEXPECTED)


@pytest.mark.parametrize(
    ("error", "says_that_it_ended"),
    [
        ("Internal error: the pane has died", True),
        ("Internal error: precision was lost", False),
        ("Internal error: nothing can be appended", False),
        ("cannot access local variable 'dead'", False),
    ],
)
def test_an_internal_error_tells_of_an_end_only_in_plain_words(error, says_that_it_ended):
    edit = editing("wait/pane-dies")
    with edit.message(edit.call("wait_for_text").exchanges[-1].reply_line) as reply:
        reply["result"] = {"content": [{"type": "text", "text": error}], "isError": True}
    assert ("wait.ended" not in wrong(edit)) == says_that_it_ended


@pytest.mark.parametrize(
    ("error", "says_so"),
    [
        ("can't find pane: %3", True),
        ("Pane not found", True),
        ("The pane has died.", True),
        ("can't find pane: %30", False),
        ("Pane not found: %4", False),
        ("tmux did not answer. The pane has died, or tmux is busy.", False),
        ("If %3 is gone, list the panes again.", False),
    ],
)
def test_only_a_plain_claim_says_that_a_pane_is_missing(error, says_so):
    assert says_it_is_missing(error, "pane", ["%3"]) == says_so


@pytest.mark.parametrize(
    ("error", "says_so"),
    [
        ("no server running on /tmp/s", True),
        ("tmux is not running", True),
        ("server exited unexpectedly", False),
        ("It timed out. Check whether tmux is gone.", False),
    ],
)
def test_only_a_plain_claim_says_that_tmux_is_gone(error, says_so):
    assert says_tmux_is_gone(error) == says_so
