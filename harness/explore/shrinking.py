"""Cut a failing episode down to the moves that the failure needs.

Each try costs a new server, which can take seconds. Hypothesis's own shrinker takes hundreds of
tries, so the likeliest short forms are tried first, and then runs of moves are left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from harness.contract.calls import Choice
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN
from harness.explore.moves import Move, spare_steps

_MOST_ALIKE = 30
_MOST_EPISODES = 4

# Plays the moves on a new server. Gives those that it took to fail in the same way, or None.
Attempt = Callable[[list[Move]], list[Move] | None]


def histories(moves: list[Move], episodes_before: list[list[Move]]) -> Iterator[list[Move]]:
    """What to play on a new server to see the failure again, the shortest first."""
    yield moves
    if not episodes_before:
        return
    if moves[-1].kind == "call":
        alike = []
        for episode in episodes_before:
            alike += [move for move in episode if _is_alike(move, moves[-1])]
        yield [moves[0], *alike[-_MOST_ALIKE:], *moves[1:]]
    # The server may remember ids that a new tmux has given to other things.
    for episode in _with_a_call_of(moves[-1].name, episodes_before)[-_MOST_EPISODES:][::-1]:
        yield [*episode, *moves]
    yield [*episodes_before[-1], *moves]


def _with_a_call_of(name: str, episodes: list[list[Move]]) -> list[list[Move]]:
    """Each up to its last such call."""
    found = []
    for episode in episodes:
        for end in range(len(episode), 0, -1):
            if (episode[end - 1].kind, episode[end - 1].name) == ("call", name):
                found.append(episode[:end])
                break
    return found


def _is_alike(move: Move, call: Move) -> bool:
    """Whether it is a call that a server would serve with much of the same code."""
    if move.kind != "call" or call.kind != "call":
        return False
    one, other = operations()[move.name], operations()[call.name]
    shared = one.argument_trials.keys() & other.argument_trials.keys()
    return one.tmux[0] == other.tmux[0] or bool(shared)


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
    for length in (2, 4, 8):  # the rest of its pattern
        yield [first, *between[-length:], last]
    yield [first, *(move for move in between if move.name == last.name), last]
    yield [first, *(move for move in between if move.kind != "call" or _is_alike(move, last)), last]
    yield [first, *(move for move in between if move.target == last.target), last]
    size = (len(between) + 1) // 2
    while size:
        for start in range(0, len(between), size):
            yield [first, *between[:start], *between[start + size :], last]
        size //= 2
    yield [Move("begin", PLAIN), *between, last]
    yield [first, *(_on_the_ground(move, last) for move in [*between, last])]
    for index, move in enumerate(moves):
        yield [*moves[:index], replace(move, choice=Choice()), *moves[index + 1 :]]
    for index, move in enumerate(moves):
        for step in spare_steps(move):
            shorter = replace(move, left_out=move.left_out | {step})
            yield [*moves[:index], shorter, *moves[index + 1 :]]


def _on_the_ground(move: Move, last: Move) -> Move:
    """Aimed at the panes that every world has, so that no step need make them."""
    names = {last.far: "elsewhere", last.near: "other", last.target: "target"}
    target, near, far = (names.get(each, each) for each in (move.target, move.near, move.far))
    return replace(move, target=target, near=near, far=far)
