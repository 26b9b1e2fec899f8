"""Short runs of moves around one operation, each of which shows one kind of bad memory.

Moves that are drawn one by one seldom line up so. Each public function here is the `make` of a
Pattern, and its docstring asks the question that its moves put to the server.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from harness.contract.calls import Choice, example_choices
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN, worlds
from harness.explore.moves import Move
from harness.explore.operation_facts import (
    bears_on,
    can_be_done_outside,
    choices_for,
    entity_of,
    every_option,
    is_optional,
    reads_a_setting,
)
from harness.explore.tables import changes, in_case

# The counts that a pattern may add to its first move's, for ordinary values that differ.
COUNTS_IN_A_PATTERN = 20


@dataclass(frozen=True)
class Pattern:
    """One run of moves for one operation. Its target is chosen only when it is played."""

    operation: str
    # Takes a plain call of the operation and the detail. The first move that it gives is a call.
    make: Callable[[Move, str, Random], list[Move]]
    detail: str = ""  # the argument, operations, case, world or change that `make` is to use
    world: str = PLAIN  # where to begin; for the plain one, any world that is not closed will do

    @property
    def is_one_call(self) -> bool:
        return self.make is one_call


def _numbered(moves: list[Move]) -> list[Move]:
    """Give each move a count of its own, and so ordinary values that differ from the others'."""
    return [replace(move, count=count) for count, move in enumerate(moves, moves[0].count)]


def _a_change(call: Move, random: Random) -> Move:
    """A user's change that keeps the call's target, and leaves little about it as it was."""
    operation = operations()[call.name]
    entity = entity_of(operation) if operation.about == "pane" else operation.about
    return replace(call, kind="change", name=random.choice(_changes_of(entity)))


def _changes_of(entity: str) -> list[str]:
    """The user's changes to this kind of thing, or to any if it is "", that move no address."""
    names = []
    for name, change in changes().items():
        if not change.address and entity in (change.of, ""):
            names.append(name)
    return names


def one_call(call: Move, _: str, random: Random) -> list[Move]:
    """Is one call right, in a world where a longer pattern has no place?"""
    examples = [Choice(), *example_choices(in_case(call.name))]
    return [replace(call, choice=random.choice(examples))]


def vary_an_argument(call: Move, argument: str, random: Random) -> list[Move]:
    """Is an argument carried over to a later call, or is a call taken for an earlier one?"""
    operation = in_case(call.name)
    choices = choices_for(operation, argument)
    moves = [replace(call, choice=each) for each in random.sample(choices, min(2, len(choices)))]
    without = replace(call, choice=Choice(operation.argument_trials[argument].other_arguments))
    if operation.kind == "create":  # two things may not have one name
        return _numbered([*moves, without])
    if argument in operation.required_arguments:
        return [*moves, without]
    if len(moves) > 1:
        return [moves[0], without, moves[1], without, *moves]
    if operation.kind == "read":
        return [without, *moves, without]
    return [*moves, without]


def hand_arguments_on(call: Move, other: str, random: Random) -> list[Move]:
    """Is an argument carried over to another tool that takes it too?"""
    options = every_option(in_case(call.name)).examples
    given = {name: options[name] for name in options if is_optional(in_case(other), name)}
    return _numbered([replace(call, choice=Choice(given)), replace(call, name=other)])


def around_a_case(call: Move, case: str, random: Random) -> list[Move]:
    """Does a call that failed leave something for the next, or get the answer of the last?"""
    operation = in_case(call.name, case)
    failing = replace(call, case=case, choice=every_option(operation))
    if operation.kind == "create":
        return _numbered([failing, call])
    return [call, failing, replace(call, count=call.count + 1)]


def after_a_miss(call: Move, _: str, random: Random) -> list[Move]:
    """Does a call on a target that never was leave something for the next?"""
    astray = replace(call, is_astray=True, choice=every_option(in_case(call.name)))
    return _numbered([astray, call])


def write_again(call: Move, _: str, random: Random) -> list[Move]:
    """Is a write skipped because the server believes that it has been done, or aimed as before?"""
    operation = in_case(call.name)
    beside = replace(call, target=call.near, near=call.target)
    if operation.kind == "remove":
        return [call, call, beside]
    if operation.kind == "create":
        return _numbered([call, _a_change(call, random), call, call])
    if not can_be_done_outside(operation):
        return [call, call, _a_change(call, random), call, beside]
    # The user undoes the write by making it with another value, or else on the neighbour.
    undone = replace(beside, kind="outside")
    for argument in operation.required_arguments:
        if choices := choices_for(operation, argument):
            undone = replace(call, kind="outside", choice=random.choice(choices))
    if "value" in operation.argument_trials:
        undone = replace(call, kind="outside", count=call.count + 1)
    moves = [call, undone, call]
    if operation.trial.rearranges:
        moves += [_a_change(call, random), call]
    elif operation.targets:
        moves.append(beside)
    return moves


def take_turns(call: Move, other: str, random: Random) -> list[Move]:
    """Does the server go by its own account of what another tool, or the user, can change?"""
    examples = [Choice(), *example_choices(in_case(call.name))]
    theirs = replace(call, name=other)
    moves = [call, replace(theirs, kind="outside"), call]
    if len(in_case(other).argument_trials) < len(in_case(call.name).argument_trials):
        for choice in random.sample(examples, min(len(examples), 5)):
            moves += [replace(theirs, target=call.near), replace(call, choice=choice)]
    return moves


def read_around_changes(call: Move, _: str, random: Random) -> list[Move]:
    """Is a read answered from memory, after the user has changed much or little?"""
    read = in_case(call.name)
    related = [each for each in operations().values() if bears_on(each, read)]
    asks_for_its_value = any(trial.takes for trial in read.argument_trials.values())
    if asks_for_its_value:
        second = third = call
    else:  # with another count, what the read is to find in tmux is set anew
        second = replace(call, count=call.count + 1)
        third = replace(call, count=call.count + 2)
    moves = [call]
    if related:
        other = random.choice(related).name
        moves.append(replace(call, kind="outside", name=other, count=call.count + 3))
    moves.append(second)
    if reads_a_setting(read):
        return [*moves, replace(third, target=call.near, near=call.target)]
    return [*moves, _a_change(call, random), third]


def read_after_a_write(call: Move, write: str, random: Random) -> list[Move]:
    """Does what the server has written for one owner pass for another's?"""
    scope = random.choice([Choice(), *choices_for(in_case(write), "scope")])
    return _numbered([call, replace(call, name=write, choice=scope), call])


def without_its_preparation(call: Move, _: str, random: Random) -> list[Move]:
    """Is a buffer taken to hold what the server put in it?"""
    overwritten = replace(call, kind="outside", name="load_buffer", count=call.count + 1)
    return [call, overwritten, replace(call, left_out=frozenset({0})), call]


def in_and_out_of_a_world(call: Move, world: str, random: Random) -> list[Move]:
    """Does a call that was refused, or what the server saw then, come back later?"""
    enter = replace(call, kind="enter", name=world)
    leave = replace(call, kind="leave", name=world)
    moves = [call, enter, call]
    if worlds()[world].shown_by in ("synchronized", "zoomed"):  # these hold for a whole window
        moves += [replace(call, kind="change", name="neighbour-replaced"), call]
    return _numbered([*moves, leave, call])


def before_and_after_it_goes(call: Move, _: str, random: Random) -> list[Move]:
    """Is a target taken to be there, since it was?"""
    removal = f"kill_{entity_of(operations()[call.name])}"
    return [call, replace(call, kind="outside", name=removal), call]


def on_what_it_made(call: Move, names: str, random: Random) -> list[Move]:
    """Does the server take a thing of its own making to be as it made it?"""
    entity = operations()[call.name].about
    made = replace(call, target=f"made{call.count}", near=call.target)
    suitable = _changes_of(entity)
    moves = [call]
    for name in random.sample(suitable, min(2, len(suitable))):
        moves.append(replace(made, kind="change", name=name))
    for name in names.split():
        if operations()[name].kind != "remove":
            choice = random.choice([Choice(), every_option(in_case(name))])
            moves.append(replace(made, name=name, choice=choice))
    return _numbered([*moves, replace(made, name=f"kill_{entity}")])


def after_its_address_moves(call: Move, change: str, random: Random) -> list[Move]:
    """Is a name, an index or a window taken to stand for what it did, once it is another's?"""
    addressed = replace(call, address=changes()[change].address)
    again = replace(addressed, target=call.far, near=call.target, far=call.target)
    return _numbered([addressed, replace(call, kind="change", name=change), again])
