"""What Hypothesis draws: a world, then patterns, calls and changes that build on each other."""

import contextlib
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
from harness.explore.patterns import COUNTS_IN_A_PATTERN, Pattern
from harness.model.tmux import rows_with
from harness.support.paths import cache_dir

_RULES_IN_AN_EPISODE = 5
_PATTERNS_IN_A_RULE = 3
_TRIES = 8  # to find a move that suits the state
_NUMBERS = strategies.integers(0, 2**32)


class Enough(BaseException):
    """The steps or the time are used up. Hypothesis would take an Exception for a failure."""


class Session(Protocol):
    mapped: list[str]  # the operations that the adapter maps
    count: int  # the last that a move was given

    def deal(self) -> Pattern: ...

    def put_back(self, pattern: Pattern) -> None: ...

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

    @initialize(number=_NUMBERS)
    def start(self, number: int) -> None:
        self._begin(self._session.random_from(number))

    def _begin(self, random: Random) -> None:
        world = random.choice([PLAIN] * 4 + starting_worlds())
        self._episode = self._session.begin(world)
        self._target = "target"

    @rule(number=_NUMBERS)
    def patterns(self, number: int) -> None:
        random = self._session.random_from(number)
        for _ in range(_PATTERNS_IN_A_RULE):
            self._play_a_pattern(random)

    @rule(number=_NUMBERS)
    def patterns_after_a_change(self, number: int) -> None:
        random = self._session.random_from(number)
        self._aim(random)
        self._change_from_outside(random)
        self.patterns(number)

    @rule(number=_NUMBERS)
    def calls_around_patterns(self, number: int) -> None:
        """Whatever the server remembers of the first calls is out of date for the second."""
        random = self._session.random_from(number)
        self._aim(random)
        episode, earlier = self._episode, self._call(random)
        self.patterns(number)
        if earlier and episode is self._episode:
            self._session.play(replace(earlier, count=self._next_count()))

    def teardown(self) -> None:
        self._session.end()

    def _aim(self, random: Random) -> None:
        """Mostly stay on one target, since it is there that calls bear on each other."""
        assert self._episode
        if self._episode.is_over or not self._living():
            self._session.end()
            self._begin(random)
        elif self._target not in self._living() or random.random() < 0.2:
            # A target that has just gone gets one more call.
            if self._target not in self._living():
                self._call(random)
            self._target = random.choice(self._living() or ["target"])

    def _living(self) -> list[str]:
        assert self._episode
        places, state = self._episode.places(), self._episode.player.stage.state
        return [name for name in places if rows_with(state, "pane", places[name]["pane"])]

    def _next_count(self) -> int:
        """It never comes again, or a call would meet what a much earlier one left."""
        self._session.count += COUNTS_IN_A_PATTERN
        return self._session.count

    def _play_a_pattern(self, random: Random) -> None:
        self._aim(random)
        pattern, count = self._session.deal(), self._next_count()
        living = self._living()
        # The target may run the wrong program for it, and another pane the right one.
        for target in [self._target, *random.sample(living, len(living))]:
            second = self._second_to(target, operations()[pattern.operation], random)
            call = Move("call", pattern.operation, target, second, count=count)
            first, *rest = pattern.make(call, pattern.detail, random)
            if self._session.play(first):
                played = [self._session.play(move) for move in rest]
                if not played[-1]:
                    self._session.put_back(pattern)
                return
        self._session.put_back(pattern)

    def _second_to(self, target: str, operation: Operation, random: Random) -> str:
        """Another place, and if there is one, in another thing of the kind that is aimed at."""
        assert self._episode
        places, entity = self._episode.places(), next(iter(operation.targets.values()), "pane")
        others = [name for name in self._living() if name != target]
        own = places.get(target, {}).get(entity)
        apart = [name for name in others if places[name][entity] != own]
        return random.choice(apart or others or ["other"])

    def _new_move(self, random: Random, operation: Operation) -> Move:
        examples = [Choice(), *example_choices(operation)]
        choice = random.choice(random.choice([examples, all_choices(operation)]))
        second = self._second_to(self._target, operation, random)
        return Move("call", operation.name, self._target, second, choice, self._next_count())

    def _call(self, random: Random) -> Move | None:
        """Any call on the target, with any value."""
        for _ in range(_TRIES):
            move = self._new_move(random, operations()[random.choice(self._session.mapped)])
            if self._session.play(move):
                return move
        return None

    def _change_from_outside(self, random: Random) -> None:
        if random.random() < 0.25:
            self._session.play(Move("enter", random.choice(enterable_worlds()), self._target))
            return
        changes = list(filter(can_be_done_outside, operations().values()))
        self._session.play(replace(self._new_move(random, random.choice(changes)), kind="outside"))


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
