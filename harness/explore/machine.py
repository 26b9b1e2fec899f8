"""What Hypothesis draws: a world, then calls and outside changes that build on each other."""

import contextlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import Protocol

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings, strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import FlakyStrategyDefinition
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from harness.contract.calls import Choice, all_choices, example_choices
from harness.contract.operations import Operation, operations
from harness.contract.worlds import PLAIN
from harness.explore.episode import Episode
from harness.explore.moves import Move, can_be_done_outside, enterable_worlds, starting_worlds
from harness.model.tmux import rows_with
from harness.support.paths import cache_dir

_RULES_IN_AN_EPISODE = 20
_TRIES = 8  # to find a move that suits the state
_NUMBERS = strategies.integers(0, 2**32)


class Enough(BaseException):
    """The steps or the time are used up. Hypothesis would take an Exception for a failure."""


class Session(Protocol):
    called: Counter[str]  # every operation that the adapter maps, and how often it was drawn

    def random_from(self, number: int) -> Random: ...

    def begin(self, world: str) -> Episode: ...

    def play(self, move: Move) -> bool: ...

    def end(self) -> None: ...


class Machine(RuleBasedStateMachine):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._episode: Episode | None = None
        self._target = "target"
        self._count = 0
        self._calls: list[Move] = []

    @initialize(number=_NUMBERS)
    def start(self, number: int) -> None:
        self._begin(self._session.random_from(number))

    def _begin(self, random: Random) -> None:
        world = random.choice([PLAIN] * 4 + starting_worlds())
        self._episode = self._session.begin(world)
        self._target, self._calls = "target", []

    @rule(number=_NUMBERS)
    def call(self, number: int) -> None:
        random = self._aim(number)
        self._call(random, lambda _: True)
        self._call(random, lambda _: True)

    @rule(number=_NUMBERS)
    def write_and_read_back(self, number: int) -> None:
        random = self._aim(number)
        self._call(random, lambda operation: operation.kind != "read")
        self._call(random, _is_a_read)

    @rule(number=_NUMBERS)
    def call_again(self, number: int) -> None:
        """Make an earlier call again: as it was, with other arguments, or on another target."""
        random = self._aim(number)
        self._call(random, lambda operation: operation.kind != "read")
        for move in random.sample(self._calls, min(2, len(self._calls))):
            fresh = self._new_move(random, operations()[move.name])
            varied = replace(move, choice=fresh.choice)
            for each in (varied, random.choice([move, fresh, replace(fresh, target=move.target)])):
                self._session.play(each)

    @rule(number=_NUMBERS)
    def change_between_calls(self, number: int) -> None:
        """Whatever the server remembers of the first calls is out of date for the second."""
        random = self._aim(number)
        earlier = [self._call(random, lambda _: True), self._call(random, _is_a_read)]
        self._change_from_outside(random)
        first = earlier[0]
        if first and can_be_done_outside(operations()[first.name]):  # the user does it otherwise
            other = self._new_move(random, operations()[first.name])
            self._session.play(replace(other, kind="outside", target=first.target))
        else:
            self._change_from_outside(random)
        for move in filter(None, earlier):
            self._session.play(replace(move, count=self._next_count()))

    def teardown(self) -> None:
        self._session.end()

    def _aim(self, number: int) -> Random:
        """Mostly stay on one target, since it is there that calls bear on each other."""
        assert self._episode
        random = self._session.random_from(number)
        if self._episode.is_over:
            self._session.end()
            self._begin(random)
        places, state = self._episode.places(), self._episode.player.stage.state
        living = [name for name in places if rows_with(state, "pane", places[name]["pane"])]
        if not living:
            self._session.end()
            self._begin(random)
        elif random.random() < (0.2 if self._target in living else 0.7):
            self._target = random.choice(living)
        return random

    def _next_count(self) -> int:
        self._count += 1
        return self._count

    def _new_move(self, random: Random, operation: Operation) -> Move:
        assert self._episode
        names = [name for name in self._episode.places() if name != self._target]
        examples = [Choice(), *example_choices(operation)]
        choice = random.choice(random.choice([examples, all_choices(operation)]))
        second = random.choice(names or ["other"])
        return Move("call", operation.name, self._target, second, choice, self._next_count())

    def _call(self, random: Random, suits: Callable[[Operation], bool]) -> Move | None:
        assert self._episode
        called = self._session.called
        candidates = [name for name in called if suits(operations()[name])]
        for _ in range(_TRIES if candidates else 0):
            # The rarer of two, so that every operation soon has its turn.
            name = min(random.choices(candidates, k=2), key=called.__getitem__)
            called[name] += 1
            move = self._new_move(random, operations()[name])
            # The target may run the wrong program for it, and another pane the right one.
            others = [each for each in self._episode.places() if each != move.second]
            for target in (move.target, *random.sample(others, len(others))):
                if self._session.play(replace(move, target=target)):
                    self._calls.append(replace(move, target=target))
                    return self._calls[-1]
        return None

    def _change_from_outside(self, random: Random) -> None:
        if random.random() < 0.25:
            self._session.play(Move("enter", random.choice(enterable_worlds()), self._target))
            return
        changes = list(filter(can_be_done_outside, operations().values()))
        self._session.play(replace(self._new_move(random, random.choice(changes)), kind="outside"))


def _is_a_read(operation: Operation) -> bool:
    return operation.kind == "read"


def run_machine(session: Session, number: int) -> None:
    """Until the session raises Enough. `number` is the seed."""
    set_hypothesis_home_dir(cache_dir() / "hypothesis")
    chosen = settings(
        max_examples=10**9,
        stateful_step_count=_RULES_IN_AN_EPISODE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )

    @seed(number)
    class Seeded(Machine):
        def __init__(self) -> None:
            super().__init__(session)

    # No draw depends on the server, so Hypothesis finds it flaky only that we stop mid-way.
    with contextlib.suppress(Enough, FlakyStrategyDefinition):
        run_state_machine_as_test(Seeded, settings=chosen)
