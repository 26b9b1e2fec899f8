"""Look for a short history after which a new server shows a failure again.

A history is what the server was asked before: scenarios in a run, and moves in an exploration.
Each try starts a server, so callers list a few likely histories, with the shortest first.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Shown = TypeVar("Shown")


def tails(history: list[Item], lengths: Iterable[int]) -> list[list[Item]]:
    """The end of the history at each of the lengths, the shortest first and none twice."""
    possible = {min(length, len(history)) for length in lengths}
    return [history[len(history) - length :] for length in sorted(possible)]


def first_that_fails(
    histories: Iterable[list[Item]], replay: Callable[[list[Item]], Shown | None]
) -> Shown | None:
    """Replay each history until one shows the failure, and give what `replay` gave for that one.

    `replay` gives None if the failure did not show.
    """
    for history in histories:
        shown = replay(history)
        if shown is not None:
            return shown
    return None
