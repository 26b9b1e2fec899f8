"""How long steps tell the user that they are under way."""

import json
import os
import sys
import time
from collections.abc import Callable

from harness.support.text import printable

Progress = Callable[[str], None]
_QUIET_SECONDS = 15
EVENTS_VARIABLE = "CONFORM_EVENTS"  # set by a parent of ours that wants data, not sentences
EVENT_MARK = "\x1e"  # starts an event's line; `printable` escapes it in any other line


def to_stderr(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")
    sys.stderr.flush()


def tell_parent(**event: object) -> None:
    """Send an event as a line of JSON, if the process that started us has asked for events."""
    if os.environ.get(EVENTS_VARIABLE):
        sys.stderr.write(EVENT_MARK + json.dumps(event) + "\n")
        sys.stderr.flush()


def silent(message: str) -> None:
    """A `Progress` that shows nothing."""


class StatusLine:
    """Shows a status that changes often: in place on a terminal, and now and then in a log."""

    def __init__(self) -> None:
        self._last_logged = time.monotonic()
        self._width = 0  # of what the terminal's line holds

    def show(self, line: str, is_last: bool = False) -> None:
        if sys.stderr.isatty():
            if is_last:  # leave the terminal's line blank for what comes next
                line = ""
            self._overwrite(line)
        elif time.monotonic() - self._last_logged > _QUIET_SECONDS:
            self._last_logged = time.monotonic()
            to_stderr(line)

    def say(self, message: str) -> None:
        """Print a line that stays, in the place of the status."""
        if self._width:
            self._overwrite("")
        to_stderr(message)

    def _overwrite(self, line: str) -> None:
        sys.stderr.write(f"\r{line.ljust(self._width)}\r")
        self._width = len(line)
