"""Cut a failing episode down to the moves that the failure needs.

Each try costs a new server, which can take seconds. So the likeliest short forms are tried first,
and only then are runs of moves left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from harness.contract.calls import Choice
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN
from harness.explore.moves import Move, spare_steps
from harness.explore.operation_facts import command_of
from harness.scheduling.shortening import first_that_fails, tails

_MOST_ALIKE = 30
_MOST_EPISODES = 4

# Plays the moves on a new server. Gives those that it took to fail in the same way, if it did.
Attempt = Callable[[list[Move]], list[Move] | None]


def histories(moves: list[Move], episodes_before: list[list[Move]]) -> Iterator[list[Move]]:
    """What to play on a new server to see the failure again, the shortest first."""
    yield moves
    if not episodes_before:
        return
    if moves[-1].kind == "call":
        alike = []  # earlier calls, which may have left something behind in the server
        for episode in episodes_before:
            alike += [move for move in episode if _is_alike(move, moves[-1])]
        yield [moves[0], *alike[-_MOST_ALIKE:], *moves[1:]]
    # The server may remember ids that a new tmux has given to other things.
    with_that_call = _with_a_call_of(moves[-1].name, episodes_before)
    for episode in reversed(with_that_call[-_MOST_EPISODES:]):
        yield [*episode, *moves]
    yield [*episodes_before[-1], *moves]


def _with_a_call_of(name: str, episodes: list[list[Move]]) -> list[list[Move]]:
    """The episodes that call this operation, each cut off after its last such call."""
    found = []
    for episode in episodes:
        for end in range(len(episode), 0, -1):
            move = episode[end - 1]
            if move.kind == "call" and move.name == name:
                found.append(episode[:end])
                break
    return found


def _is_alike(move: Move, call: Move) -> bool:
    """Whether both are calls, which a server would serve with much of the same code."""
    if move.kind != "call" or call.kind != "call":
        return False
    one = operations()[move.name]
    other = operations()[call.name]
    shared = one.argument_trials.keys() & other.argument_trials.keys()
    return command_of(one) == command_of(other) or bool(shared)


def shrink(moves: list[Move], attempt: Attempt, has_time: Callable[[], bool]) -> None:
    """Try simpler forms of failing moves, until none of them fails or the time is up.

    The first move makes the world, and the last one fails. `attempt` reports each form that fails.
    """
    tried = [moves]

    def untried(candidates: Iterator[list[Move]]) -> Iterator[list[Move]]:
        for candidate in candidates:
            if not has_time():
                return
            if candidate not in tried:
                tried.append(candidate)
                yield candidate

    while simpler := first_that_fails(untried(_simpler_forms(moves)), attempt):
        moves = simpler


def _simpler_forms(moves: list[Move]) -> Iterator[list[Move]]:
    if len(moves) < 2:
        return
    first, *between, last = moves
    for kept in _selections(between, last):
        yield [first, *kept, last]
    # Every move is needed, so what is left is to make each of them plainer.
    yield [Move("begin", PLAIN), *between, last]
    aimed = [_aimed_at_usual_panes(move, last) for move in [*between, last]]
    yield [first, *aimed]
    for index, move in enumerate(moves):
        yield _with_move(moves, index, replace(move, choice=Choice()))
    for index, move in enumerate(moves):
        yield _with_move(moves, index, replace(move, disturbance="", point=None))
        for earlier in range(1, move.point or 0):
            yield _with_move(moves, index, replace(move, point=earlier))
    for index, move in enumerate(moves):
        for step in spare_steps(move):
            yield _with_move(moves, index, replace(move, left_out=move.left_out | {step}))


def _selections(between: list[Move], last: Move) -> Iterator[list[Move]]:
    """Parts of the moves before the failing one that may be enough, the likeliest first."""
    yield from tails(between, (0, 2, 4, 8))  # the rest of its pattern
    yield [move for move in between if move.name == last.name]
    yield [move for move in between if move.kind != "call" or _is_alike(move, last)]
    yield [move for move in between if move.target == last.target]
    # Leave out each half, then each quarter, and so on down to single moves.
    size = (len(between) + 1) // 2
    while size:
        for start in range(0, len(between), size):
            yield between[:start] + between[start + size :]
        size //= 2


def _with_move(moves: list[Move], index: int, move: Move) -> list[Move]:
    return [*moves[:index], move, *moves[index + 1 :]]


def _aimed_at_usual_panes(move: Move, last: Move) -> Move:
    """The move, aimed at the panes that every world has, so that no step need make them."""
    names = {last.far: "elsewhere", last.near: "other", last.target: "target"}
    return replace(
        move,
        target=names.get(move.target, move.target),
        near=names.get(move.near, move.near),
        far=names.get(move.far, move.far),
    )
