"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 12


class ConformError(Exception):
    """Something went wrong, with what to do about it."""

    exit_status = 3

    def __init__(self, message: str, next_step: str = "") -> None:
        super().__init__(message, next_step)
        self.message = message
        self.next_step = next_step

    def __str__(self) -> str:
        if not self.next_step:
            return self.message
        return f"{self.message}\nNext: {self.next_step}"


class UsageError(ConformError):
    """The command line asks for something that does not exist or makes no sense."""

    exit_status = 2


class InvalidFile(ConformError):
    """A file that users write or keep cannot be read as what it should be."""

    exit_status = 2


class InstallError(ConformError):
    """A port, a toolchain or tmux could not be installed."""


class SandboxError(ConformError):
    """A sandbox did not start, or stopped answering."""


def root_cause(error: BaseException) -> str:
    """The words of the innermost error, which libraries wrap in several of their own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choices, or lists a few when none is near."""
    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=3, cutoff=0.5):
        return f"Did you mean {' or '.join(map(repr, nearest))}?"
    if not known:
        return "There is nothing to choose from."
    if len(known) > _MOST_CHOICES_LISTED:
        known = [*known[:_MOST_CHOICES_LISTED], "..."]
    return f"Choose from: {', '.join(known)}."
