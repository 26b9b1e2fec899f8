"""Short runs of moves around one operation, each of which shows one kind of bad memory.

Moves that are drawn one by one seldom line up so. An exploration deals these from a shuffled deck,
and so tries each of them, in whatever state the earlier ones have left.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from harness.contract.calls import Choice, all_choices, example_choices
from harness.contract.operations import Operation, operations
from harness.contract.worlds import worlds
from harness.explore.moves import Move, can_be_done_outside

# The counts that a pattern may add to its first move's, for ordinary values that differ.
COUNTS_IN_A_PATTERN = 3


@dataclass(frozen=True)
class Pattern:
    operation: str
    # Given a plain call of the operation, the moves. The first is a call too.
    make: Callable[[Move, str, Random], list[Move]]
    detail: str = ""  # an argument, a world, or an argument and another operation


def deck(mapped: list[str], random: Random) -> list[Pattern]:
    patterns = []
    for name in mapped:
        operation = operations()[name]
        if operation.kind == "read":
            patterns.append(Pattern(name, _read_around_changes))
        else:
            patterns.append(Pattern(name, _write_again))
        for argument in operation.argument_trials:
            if not _choices_for(operation, argument):
                continue
            patterns.append(Pattern(name, _vary_an_argument, argument))
            for other in mapped:
                if other != name and _is_optional(operations()[other], argument):
                    patterns.append(Pattern(name, _hand_an_argument_on, f"{argument} {other}"))
        for world in worlds().values():
            has_a_say = world.outcome_of(operation) != "success" or random.random() < 0.1
            if world.leave and world.admits(operation) and operation.targets and has_a_say:
                patterns.append(Pattern(name, _in_and_out_of_a_world, world.name))
        if list(operation.targets.values())[:1] == ["session"]:
            patterns.append(Pattern(name, _after_its_name_moves))
    random.shuffle(patterns)
    return patterns


def _is_optional(operation: Operation, argument: str) -> bool:
    return argument in operation.argument_trials and argument not in operation.arguments["required"]


def _choices_for(operation: Operation, argument: str) -> list[Choice]:
    """Its other examples, or else the values that suit it."""
    examples = [each for each in example_choices(operation) if _leads_with(each, argument)]
    return examples or [each for each in all_choices(operation) if each.varied == argument]


def _leads_with(choice: Choice, argument: str) -> bool:
    return list(choice.examples)[:1] == [argument]


def _vary_an_argument(call: Move, argument: str, random: Random) -> list[Move]:
    """Is an argument carried over to a later call, or is a call taken for an earlier one?"""
    operation = operations()[call.name]
    choices = _choices_for(operation, argument)
    moves = [replace(call, choice=each) for each in random.sample(choices, min(2, len(choices)))]
    moves.append(call)
    if operation.kind == "create":  # two things may not have one name
        return [replace(move, count=count) for count, move in enumerate(moves, call.count)]
    return [call, *moves] if operation.kind == "read" else moves


def _hand_an_argument_on(call: Move, detail: str, random: Random) -> list[Move]:
    """Is an argument carried over to another tool that takes it too?"""
    argument, other = detail.split()
    choice = random.choice(_choices_for(operations()[call.name], argument))
    return [replace(call, choice=choice), replace(call, name=other, count=call.count + 1)]


def _write_again(call: Move, _: str, random: Random) -> list[Move]:
    """Is a write skipped because the server believes that it has been done?"""
    operation = operations()[call.name]
    if not can_be_done_outside(operation) or operation.kind != "change":
        return [call, call, replace(call, target=call.second, second=call.target)]
    undone = replace(call, kind="outside", target=call.second, second=call.target)
    for argument in operation.arguments["required"]:
        if choices := _choices_for(operation, argument):
            undone = replace(call, kind="outside", choice=random.choice(choices))
    return [call, undone, call]


def _read_around_changes(call: Move, _: str, random: Random) -> list[Move]:
    """Is a read answered from memory, after the user or the server itself has changed things?"""
    read = operations()[call.name]
    related = [each for each in operations().values() if _bears_on(each, read)]
    # With another count, what the read is to find in tmux is set anew.
    asks_for_its_value = any(trial.get("takes") for trial in read.argument_trials.values())
    moves = [call]
    for count, writer in enumerate([replace(call, kind="outside"), call], call.count + 1):
        if related:
            moves.append(replace(writer, name=random.choice(related).name, count=count))
        moves.append(call if asks_for_its_value else replace(call, count=count))
    return moves


def _bears_on(write: Operation, read: Operation) -> bool:
    if not can_be_done_outside(write) or (write.kind == "remove" and not read.is_listing):
        return False
    if str(read.tmux[0]).startswith("show-"):  # of options, variables or hooks
        return str(write.tmux[0])[4:8] == str(read.tmux[0])[5:9]
    return write.about == read.about and not str(write.tmux[0]).startswith("set-")


def _in_and_out_of_a_world(call: Move, world: str, random: Random) -> list[Move]:
    """Does a call that was refused, or what the server saw then, come back later?"""
    enter, leave = Move("enter", world, call.target), Move("leave", world, call.target)
    inside, after = replace(call, count=call.count + 1), replace(call, count=call.count + 2)
    return [call, enter, inside, leave, after]


def _after_its_name_moves(call: Move, _: str, random: Random) -> list[Move]:
    """Is a session's name remembered, once it is another session's?"""
    by_name = replace(call, by_name=True)
    handed_on = Move("hand-on-name", "", call.target, call.second, count=call.count)
    again = replace(by_name, target=call.second, second=call.target, count=call.count + 1)
    return [by_name, handed_on, again]
