"""Split a command line that the user gave into words."""

import shlex
from pathlib import Path

from harness.support.errors import UsageError


def command_words(command: str, option: str = "--server") -> tuple[str, ...]:
    """A command line as words. A path to a program is one word even if it has spaces."""
    try:
        words = [command] if Path(command).is_file() else shlex.split(command)
    except OSError:  # too long to be a path
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"{option}: {error}.", "Quote it as you would for a shell.") from None
    if not words:
        raise UsageError(f"{option} is empty.", "Give the command that starts the program.")
    return tuple(words)
