"""Cut a failing episode down to the moves that the failure needs.

Each try costs a new server, which can take seconds. Hypothesis's own shrinker takes hundreds of
tries, so the likeliest short forms are tried first, and then runs of moves are left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from harness.contract.calls import Choice
from harness.contract.worlds import PLAIN
from harness.explore.moves import Move, spare_steps

# Plays the moves on a new server. Gives those that it took to fail in the same way, or None.
Attempt = Callable[[list[Move]], list[Move] | None]


def shrink(moves: list[Move], attempt: Attempt, has_time: Callable[[], bool]) -> None:
    """`attempt` keeps what fails. The first move makes the world, and the last one fails."""
    tried = [moves]
    is_shorter = True
    while is_shorter:
        is_shorter = False
        for candidate in _simpler(moves):
            if not has_time():
                return
            if candidate in tried:
                continue
            tried.append(candidate)
            if failing := attempt(candidate):
                moves, is_shorter = failing, True
                break


def _simpler(moves: list[Move]) -> Iterator[list[Move]]:
    if len(moves) < 2:
        return
    first, *between, last = moves
    yield [first, last]
    yield [first, *between[-2:], last]
    yield [first, *(move for move in between if move.target == last.target), last]
    size = (len(between) + 1) // 2
    while size:
        for start in range(0, len(between), size):
            yield [first, *between[:start], *between[start + size :], last]
        size //= 2
    yield [Move("begin", PLAIN), *between, last]
    for index, move in enumerate(moves):
        yield [*moves[:index], replace(move, choice=Choice()), *moves[index + 1 :]]
    for index, move in enumerate(moves):
        for step in spare_steps(move):
            shorter = replace(move, left_out=move.left_out | {step})
            yield [*moves[:index], shorter, *moves[index + 1 :]]
