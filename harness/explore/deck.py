"""The shuffled deck of patterns that an exploration works through."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from harness.contract.operations import Operation
from harness.contract.worlds import PLAIN, worlds
from harness.explore import patterns
from harness.explore.moves import starting_worlds
from harness.explore.operation_facts import (
    bears_on,
    choices_for,
    entity_of,
    every_option,
    is_optional,
    may_undo_each_other,
    reads_a_setting,
)
from harness.explore.patterns import Pattern
from harness.explore.tables import changes, in_case, unusual_cases

# Servers mostly find a target in one place, so a few operations can stand for all.
_OPERATIONS_IN_A_SAMPLE = 4
_CALLS_ON_A_NEW_THING = 6
_PATTERNS_IN_A_BATCH = 10  # of one world, so that a world need not be made for each
_TRIES_OF_A_PATTERN = 3
_PATTERNS_UNTIL_ANOTHER_TRY = 15  # by then tmux is in another state


class PatternDeck:
    """Deals every pattern for the operations that an adapter maps, and then shuffles anew.

    Explorers with the same `seed` have the same deck. Each begins at its own `start`, from 0 to 1.
    """

    def __init__(self, mapped: list[str], seed: int, start: float, random: Random) -> None:
        self._mapped = mapped
        self._random = random  # for the shuffles after the first
        self._patterns = deque(shuffled_patterns(mapped, Random(seed)))
        self._patterns.rotate(-int(start * len(self._patterns)))
        self._times_put_back: Counter[Pattern] = Counter()

    def peek(self) -> Pattern:
        if not self._patterns:
            self._patterns.extend(shuffled_patterns(self._mapped, self._random))
            self._times_put_back.clear()
        return self._patterns[0]

    def deal(self) -> Pattern:
        self.peek()
        return self._patterns.popleft()

    def put_back(self, pattern: Pattern) -> None:
        """Try later, and in any world, a pattern that did not suit tmux as it stood."""
        pattern = replace(pattern, world=PLAIN)
        self._times_put_back[pattern] += 1
        if self._times_put_back[pattern] < _TRIES_OF_A_PATTERN:
            self._patterns.insert(_PATTERNS_UNTIL_ANOTHER_TRY, pattern)


def shuffled_patterns(mapped: list[str], random: Random) -> list[Pattern]:
    """Every pattern for these operations, in batches that each have one world."""
    offered = [in_case(name) for name in mapped]
    unordered = list(_about_targets(offered, random))
    for operation in offered:
        own = [*_about_arguments(operation, offered), *_about_memory(operation, offered)]
        unordered += _spread_over_worlds(operation, own, random)
    random.shuffle(unordered)
    batches = []
    for world in starting_worlds():
        there = [pattern for pattern in unordered if pattern.world == world]
        for start in range(0, len(there), _PATTERNS_IN_A_BATCH):
            batches.append(there[start : start + _PATTERNS_IN_A_BATCH])
    random.shuffle(batches)
    ordered = []
    for batch in batches:
        ordered += batch
    return ordered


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
            placed.append(Pattern(operation.name, patterns.one_call, world=name))
    return placed + left


def _about_arguments(operation: Operation, offered: list[Operation]) -> Iterator[Pattern]:
    """The patterns that find an argument, or a failure, which is carried over to a later call."""
    name = operation.name
    for argument in operation.argument_trials:
        if choices_for(operation, argument):
            yield Pattern(name, patterns.vary_an_argument, argument)
    options = every_option(operation).examples
    for other in offered:
        if other.name != name and any(is_optional(other, each) for each in options):
            yield Pattern(name, patterns.hand_arguments_on, other.name)
    for case in unusual_cases(name):
        yield Pattern(name, patterns.around_a_case, case)
    may_leave_something = operation.kind == "input" or options
    can_miss = operation.targets and worlds()["gone"].admits(operation) and not operation.is_batch
    if can_miss and may_leave_something:
        yield Pattern(name, patterns.after_a_miss)


def _about_memory(operation: Operation, offered: list[Operation]) -> Iterator[Pattern]:
    """The patterns that find a server which goes by what it remembers, and not by tmux."""
    name = operation.name
    if operation.kind == "read":
        yield Pattern(name, patterns.read_around_changes)
    else:
        yield Pattern(name, patterns.write_again)
    if "buffer" in operation.required_arguments:
        yield Pattern(name, patterns.without_its_preparation)
    for other in offered:
        if reads_a_setting(operation) and bears_on(other, operation):
            yield Pattern(name, patterns.read_after_a_write, other.name)
        elif other.name != name and may_undo_each_other(operation, other):
            yield Pattern(name, patterns.take_turns, other.name)


def _about_targets(offered: list[Operation], random: Random) -> Iterator[Pattern]:
    """The patterns that find a target which is taken to be as it was."""
    targeted = [each for each in offered if each.targets and not each.trial.only_in]
    for operation in _sample(targeted, random):
        yield Pattern(operation.name, patterns.before_and_after_it_goes)
    yield from _about_addresses(targeted, random)
    makers = [each for each in offered if each.kind == "create"]
    yield from _about_new_things(makers, targeted, random)
    yield from _about_passing_states(targeted, random)


def _about_addresses(targeted: list[Operation], random: Random) -> Iterator[Pattern]:
    for change in changes().values():
        if not change.address:
            continue
        suitable = [each for each in targeted if entity_of(each) == change.of]
        if change.address != "name":
            suitable = _sample(suitable, random)
        for operation in suitable:
            yield Pattern(operation.name, patterns.after_its_address_moves, change.name)


def _about_new_things(
    makers: list[Operation], targeted: list[Operation], random: Random
) -> Iterator[Pattern]:
    makers_of = Counter(maker.about for maker in makers)
    for maker in makers:
        users = [each.name for each in targeted if entity_of(each) == maker.about]
        random.shuffle(users)
        # Operations that make the same kind of thing share the work.
        users = users[: len(users) // makers_of[maker.about]]
        for start in range(0, len(users), _CALLS_ON_A_NEW_THING):
            names = users[start : start + _CALLS_ON_A_NEW_THING]
            yield Pattern(maker.name, patterns.on_what_it_made, " ".join(names))


def _about_passing_states(targeted: list[Operation], random: Random) -> Iterator[Pattern]:
    for world in worlds().values():
        if not world.leave:
            continue
        admitted = [each for each in targeted if world.admits(each)]
        chosen = [each for each in admitted if world.outcome_of(each) != "success"]
        if not chosen:
            chosen = _sample(admitted, random)
        for operation in chosen:
            yield Pattern(operation.name, patterns.in_and_out_of_a_world, world.name)


def _sample(suitable: list[Operation], random: Random) -> list[Operation]:
    return random.sample(suitable, min(len(suitable), _OPERATIONS_IN_A_SAMPLE))
