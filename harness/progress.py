"""How long steps tell the user that they are under way."""

import sys
from collections.abc import Callable

from harness.text import printable

Progress = Callable[[str], None]


def to_stderr(message: str) -> None:
    sys.stderr.write(printable(message) + "\n")
    sys.stderr.flush()


def silent(message: str) -> None:
    """For callers that have nobody to tell."""
