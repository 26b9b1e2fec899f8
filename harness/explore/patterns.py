"""Short runs of moves around one operation, each of which shows one kind of bad memory.

Moves that are drawn one by one seldom line up so. An exploration deals these from a shuffled deck,
and so tries each of them, in whatever state the earlier ones have left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from harness.contract.calls import Choice, all_choices, example_choices
from harness.contract.operations import Operation, operations
from harness.contract.worlds import PLAIN, worlds
from harness.explore.moves import Move, can_be_done_outside, starting_worlds
from harness.explore.tables import changes, in_case, unusual_cases

# The counts that a pattern may add to its first move's, for ordinary values that differ.
COUNTS_IN_A_PATTERN = 20
# Servers mostly find a target in one place, so a few operations can stand for all.
_OPERATIONS_IN_A_SAMPLE = 4
_CALLS_ON_A_NEW_THING = 6
_PATTERNS_IN_A_ROW = 10  # of one world


@dataclass(frozen=True)
class Pattern:
    operation: str
    # Given a plain call of the operation, the moves. The first is a call too.
    make: Callable[[Move, str, Random], list[Move]]
    detail: str = ""  # names of arguments, operations, cases, worlds or changes
    world: str = PLAIN  # to begin in. Any that is not closed will do for the plain one

    @property
    def is_one_call(self) -> bool:
        return self.make is _one_call


def deck(mapped: list[str], random: Random) -> list[Pattern]:
    offered = [in_case(name) for name in mapped]
    patterns = list(_about_targets(offered, random))
    for operation in offered:
        own = [*_about_arguments(operation, offered), *_about_memory(operation, offered)]
        patterns += _spread_over_worlds(operation, own, random)
    random.shuffle(patterns)
    rows = []
    for world in starting_worlds():
        there = [each for each in patterns if each.world == world]
        for start in range(0, len(there), _PATTERNS_IN_A_ROW):
            rows.append(there[start : start + _PATTERNS_IN_A_ROW])
    random.shuffle(rows)
    return [pattern for row in rows for pattern in row]


def _spread_over_worlds(operation: Operation, own: list[Pattern], random: Random) -> list[Pattern]:
    """Each world that matters to the operation gets one of its patterns, while they last."""
    left = random.sample(own, len(own))
    placed = []
    for name in random.sample(starting_worlds(), len(starting_worlds())):
        world = worlds()[name]
        if name == PLAIN or not world.matters(operation):
            continue
        if left and not world.is_closed and world.outcome_of(operation) == "success":
            placed.append(replace(left.pop(), world=name))
        elif world.shown_by or operation.kind in ("create", "remove"):
            placed.append(Pattern(operation.name, _one_call, world=name))
    return placed + left


def _about_arguments(operation: Operation, offered: list[Operation]) -> Iterator[Pattern]:
    name = operation.name
    for argument in operation.argument_trials:
        if _choices_for(operation, argument):
            yield Pattern(name, _vary_an_argument, argument)
    options = _every_option(operation).examples
    for other in offered:
        if other.name != name and any(_is_optional(other, each) for each in options):
            yield Pattern(name, _hand_arguments_on, other.name)
    for case in unusual_cases(name):
        yield Pattern(name, _around_a_case, case)
    has_more_to_leave = operation.kind == "input" or options
    can_miss = operation.targets and worlds()["gone"].admits(operation) and not operation.is_batch
    if can_miss and has_more_to_leave:
        yield Pattern(name, _after_a_miss)


def _about_memory(operation: Operation, offered: list[Operation]) -> Iterator[Pattern]:
    name = operation.name
    yield Pattern(name, _read_around_changes if operation.kind == "read" else _write_again)
    if "buffer" in operation.arguments["required"]:
        yield Pattern(name, _without_its_preparation)
    for other in offered:
        if _is_a_setting(operation) and _bears_on(other, operation):
            yield Pattern(name, _read_after_a_write, other.name)
        elif other.name != name and _share_a_command(operation, other):
            yield Pattern(name, _take_turns, other.name)


def _about_targets(offered: list[Operation], random: Random) -> Iterator[Pattern]:
    def sample(suitable: list[Operation]) -> list[Operation]:
        return random.sample(suitable, min(len(suitable), _OPERATIONS_IN_A_SAMPLE))

    targeted = [each for each in offered if each.targets and not each.trial.only_in]
    for operation in sample(targeted):
        yield Pattern(operation.name, _before_and_after_it_goes)
    for change in [each for each in changes().values() if each.address]:
        suitable = [each for each in targeted if _entity_of(each) == change.of]
        for operation in suitable if change.address == "name" else sample(suitable):
            yield Pattern(operation.name, _after_its_address_moves, change.name)
    for maker in [each for each in offered if each.kind == "create"]:
        users = [each.name for each in targeted if _entity_of(each) == maker.about]
        random.shuffle(users)
        # Those that make the same kind of thing share the work.
        users = users[: len(users) // sum(_makes_the_same(maker, each) for each in offered)]
        for start in range(0, len(users), _CALLS_ON_A_NEW_THING):
            names = users[start : start + _CALLS_ON_A_NEW_THING]
            yield Pattern(maker.name, _on_what_it_made, " ".join(names))
    for world in worlds().values():
        admitted = [each for each in targeted if world.leave and world.admits(each)]
        affected = [each for each in admitted if world.outcome_of(each) != "success"]
        for operation in affected or sample(admitted):
            yield Pattern(operation.name, _in_and_out_of_a_world, world.name)


def _makes_the_same(maker: Operation, other: Operation) -> bool:
    return other.kind == "create" and other.about == maker.about


def _entity_of(operation: Operation) -> str:
    return next(iter(operation.targets.values()), "")


def _is_optional(operation: Operation, argument: str) -> bool:
    return argument in operation.argument_trials and argument not in operation.arguments["required"]


def _choices_for(operation: Operation, argument: str) -> list[Choice]:
    """Its other examples, or else the values that suit it."""
    examples = [each for each in example_choices(operation) if _leads_with(each, argument)]
    return examples or [each for each in all_choices(operation) if each.varied == argument]


def _leads_with(choice: Choice, argument: str) -> bool:
    return list(choice.examples)[:1] == [argument]


def _every_option(operation: Operation) -> Choice:
    examples = {}
    for name, trial in operation.argument_trials.items():
        if _is_optional(operation, name) and trial.examples and not trial.other_arguments:
            examples[name] = trial.examples[0]
    return Choice(examples)


def _is_a_setting(operation: Operation) -> bool:
    return str(operation.tmux[0]) in ("show-options", "show-environment")


def _bears_on(write: Operation, read: Operation) -> bool:
    if not can_be_done_outside(write) or (write.kind == "remove" and not read.is_listing):
        return False
    if str(read.tmux[0]).startswith("show-"):  # as show-options reads what set-option writes
        is_alike = write.tmux[0] == str(read.tmux[0]).replace("show-", "set-").removesuffix("s")
        return is_alike and "value" in write.argument_trials
    return write.about == read.about and not str(write.tmux[0]).startswith("set-")


def _share_a_command(one: Operation, other: Operation) -> bool:
    """Whether both change the same thing about a target, so that one may undo the other."""
    are_changes = one.kind == other.kind == "change" and can_be_done_outside(other)
    are_usual = not one.trial.only_in and not other.trial.only_in
    is_the_same = one.tmux[0] == other.tmux[0]
    return are_changes and are_usual and is_the_same and not str(one.tmux[0]).startswith("set-")


def _numbered(moves: list[Move]) -> list[Move]:
    """Each with ordinary values of its own."""
    return [replace(move, count=count) for count, move in enumerate(moves, moves[0].count)]


def _a_change(call: Move, random: Random) -> Move:
    """One that leaves the call's target in being, and little about it as it was."""
    operation = operations()[call.name]
    entity = _entity_of(operation) if operation.about == "pane" else operation.about
    suitable = [each for each in changes().values() if each.of == entity or not entity]
    chosen = random.choice([each for each in suitable if not each.address])
    return replace(call, kind="change", name=chosen.name)


def _one_call(call: Move, _: str, random: Random) -> list[Move]:
    return [replace(call, choice=random.choice([Choice(), *example_choices(in_case(call.name))]))]


def _vary_an_argument(call: Move, argument: str, random: Random) -> list[Move]:
    """Is an argument carried over to a later call, or is a call taken for an earlier one?"""
    operation = in_case(call.name)
    choices = _choices_for(operation, argument)
    moves = [replace(call, choice=each) for each in random.sample(choices, min(2, len(choices)))]
    without = replace(call, choice=Choice(operation.argument_trials[argument].other_arguments))
    if operation.kind == "create":  # two things may not have one name
        return _numbered([*moves, without])
    if argument in operation.arguments["required"]:
        return [*moves, without]
    if len(moves) == 1:
        return [without, *moves, without] if operation.kind == "read" else [*moves, without]
    return [moves[0], without, moves[1], without, *moves]


def _hand_arguments_on(call: Move, other: str, random: Random) -> list[Move]:
    """Is an argument carried over to another tool that takes it too?"""
    options = _every_option(in_case(call.name)).examples
    given = {name: options[name] for name in options if _is_optional(in_case(other), name)}
    return _numbered([replace(call, choice=Choice(given)), replace(call, name=other)])


def _around_a_case(call: Move, case: str, random: Random) -> list[Move]:
    """Does a call that failed leave something for the next, or get the answer of the last?"""
    operation = in_case(call.name, case)
    failing = replace(call, case=case, choice=_every_option(operation))
    if operation.kind == "create":
        return _numbered([failing, call])
    return [call, failing, replace(call, count=call.count + 1)]


def _after_a_miss(call: Move, _: str, random: Random) -> list[Move]:
    """Does a call on a target that never was leave something for the next?"""
    astray = replace(call, is_astray=True, choice=_every_option(in_case(call.name)))
    return _numbered([astray, call])


def _write_again(call: Move, _: str, random: Random) -> list[Move]:
    """Is a write skipped because the server believes that it has been done, or aimed as before?"""
    operation = in_case(call.name)
    beside = replace(call, target=call.near, near=call.target)
    if operation.kind == "remove":
        return [call, call, beside]
    if operation.kind == "create":
        return _numbered([call, _a_change(call, random), call, call])
    if not can_be_done_outside(operation):
        return [call, call, _a_change(call, random), call, beside]
    undone = replace(beside, kind="outside")
    for argument in operation.arguments["required"]:
        if choices := _choices_for(operation, argument):
            undone = replace(call, kind="outside", choice=random.choice(choices))
    if "value" in operation.argument_trials:
        undone = replace(call, kind="outside", count=call.count + 1)
    if not operation.trial.rearranges:
        return [call, undone, call, beside] if operation.targets else [call, undone, call]
    return [call, undone, call, _a_change(call, random), call]


def _take_turns(call: Move, other: str, random: Random) -> list[Move]:
    """Does the server go by its own account of what another tool, or the user, can change?"""
    examples = [Choice(), *example_choices(in_case(call.name))]
    theirs = replace(call, name=other)
    moves = [call, replace(theirs, kind="outside"), call]
    if len(in_case(other).argument_trials) < len(in_case(call.name).argument_trials):
        for choice in random.sample(examples, min(len(examples), 5)):
            moves += [replace(theirs, target=call.near), replace(call, choice=choice)]
    return moves


def _read_around_changes(call: Move, _: str, random: Random) -> list[Move]:
    """Is a read answered from memory, after the user has changed much or little?"""
    read = in_case(call.name)
    related = [each for each in operations().values() if _bears_on(each, read)]
    # With another count, what the read is to find in tmux is set anew.
    asks_for_its_value = any(trial.takes for trial in read.argument_trials.values())
    again = [call if asks_for_its_value else replace(call, count=call.count + n) for n in (1, 2)]
    moves = [call]
    if related:
        other = random.choice(related).name
        moves.append(replace(call, kind="outside", name=other, count=call.count + 3))
    moves.append(again[0])
    if _is_a_setting(read):
        return [*moves, replace(again[1], target=call.near, near=call.target)]
    return [*moves, _a_change(call, random), again[1]]


def _read_after_a_write(call: Move, write: str, random: Random) -> list[Move]:
    """Does what the server has written for one owner pass for another's?"""
    scope = random.choice([Choice(), *_choices_for(in_case(write), "scope")])
    return _numbered([call, replace(call, name=write, choice=scope), call])


def _without_its_preparation(call: Move, _: str, random: Random) -> list[Move]:
    """Is a buffer taken to hold what the server put in it?"""
    overwritten = replace(call, kind="outside", name="load_buffer", count=call.count + 1)
    return [call, overwritten, replace(call, left_out=frozenset({0})), call]


def _in_and_out_of_a_world(call: Move, world: str, random: Random) -> list[Move]:
    """Does a call that was refused, or what the server saw then, come back later?"""
    enter, leave = replace(call, kind="enter", name=world), replace(call, kind="leave", name=world)
    moves = [call, enter, call]
    if worlds()[world].shown_by in ("synchronized", "zoomed"):  # these hold for a whole window
        moves += [replace(call, kind="change", name="neighbour-replaced"), call]
    return _numbered([*moves, leave, call])


def _before_and_after_it_goes(call: Move, _: str, random: Random) -> list[Move]:
    """Is a target taken to be there, since it was?"""
    removal = f"kill_{_entity_of(operations()[call.name])}"
    return [call, replace(call, kind="outside", name=removal), call]


def _on_what_it_made(call: Move, names: str, random: Random) -> list[Move]:
    """Does the server take a thing of its own making to be as it made it?"""
    entity = operations()[call.name].about
    made = replace(call, target=f"made{call.count}", near=call.target)
    suitable = [name for name, each in changes().items() if each.of == entity and not each.address]
    moves = [call]
    for name in random.sample(suitable, min(2, len(suitable))):
        moves.append(replace(made, kind="change", name=name))
    for name in names.split():
        if operations()[name].kind != "remove":
            choice = random.choice([Choice(), _every_option(in_case(name))])
            moves.append(replace(made, name=name, choice=choice))
    return _numbered([*moves, replace(made, name=f"kill_{entity}")])


def _after_its_address_moves(call: Move, change: str, random: Random) -> list[Move]:
    """Is a name, an index or a window taken to stand for what it did, once it is another's?"""
    addressed = replace(call, address=changes()[change].address)
    again = replace(addressed, target=call.far, near=call.target, far=call.target)
    return _numbered([addressed, replace(call, kind="change", name=change), again])
