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
EVENT_MARK = "\x1e"  # starts such a line. `printable` keeps it out of every other


def to_stderr(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")
    sys.stderr.flush()


def tell_parent(**event: object) -> None:
    if os.environ.get(EVENTS_VARIABLE):
        sys.stderr.write(EVENT_MARK + json.dumps(event) + "\n")
        sys.stderr.flush()


def silent(message: str) -> None:
    """For callers that have nobody to tell."""


class StatusLine:
    """One line that is written over on a terminal; an occasional line in a log."""

    def __init__(self) -> None:
        self._said = time.monotonic()

    def show(self, line: str, is_last: bool = False) -> None:
        if sys.stderr.isatty():
            sys.stderr.write(f"\r{' ' * len(line) if is_last else line}\r")
        elif time.monotonic() - self._said > _QUIET_SECONDS:
            self._said = time.monotonic()
            to_stderr(line)
