"""How long steps tell the user that they are under way."""

import json
import os
import sys
from collections.abc import Callable

from harness.support.text import printable

Progress = Callable[[str], None]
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
