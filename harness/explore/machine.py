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
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN
from harness.explore.episode import Episode
from harness.explore.moves import Move, can_be_done_outside, enterable_worlds
from harness.explore.patterns import COUNTS_IN_A_PATTERN, Pattern
from harness.explore.tables import changes, in_case
from harness.model.state import rows_with
from harness.support.paths import cache_dir

_RULES_IN_AN_EPISODE = 8
_PATTERNS_IN_A_RULE = 6
_SETTINGS_WORLD = "options"
_TRIES = 8  # to find a move that suits the state
_NUMBERS = strategies.integers(0, 2**32)


class Enough(BaseException):
    """The steps or the time are used up. Hypothesis would take an Exception for a failure."""


class Session(Protocol):
    mapped: list[str]  # the operations that the adapter maps
    count: int  # the last that a move was given

    def deal(self) -> Pattern: ...

    def peek(self) -> Pattern: ...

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

    @initialize()
    def start(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self._session.end()
        self._episode = self._session.begin(self._session.peek().world)
        self._target = "target"
        # Settings go with any world, and may matter to any operation.
        if self._session.random_from(0).random() < 0.5:
            self._session.play(Move("enter", _SETTINGS_WORLD))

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
            self._begin()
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
        assert self._episode
        world = self._session.peek().world
        if not self._episode.is_still_in(world):
            self._begin()
        if world != PLAIN:
            self._target = "target"
        pattern, count = self._session.deal(), self._next_count()
        moves = self._best_moves(pattern, count, random)
        has_begun = bool(moves) and self._session.play(moves[0])
        played = [move for move in moves[1:] if has_begun and self._session.play(move)]
        if not pattern.is_one_call and not any(move.kind == "call" for move in played):
            self._session.put_back(pattern)

    def _best_moves(self, pattern: Pattern, count: int, random: Random) -> list[Move]:
        """The target may run the wrong program for the pattern, and another pane the right one."""
        assert self._episode
        living = [] if pattern.is_one_call else self._living()
        targets = [self._target, *random.sample(living, len(living))]
        calls = [self._plain_call(pattern.operation, target, random) for target in targets]
        second_best: list[Move] = []
        for call in calls if pattern.world != PLAIN else sorted(calls, key=_has_no_neighbour):
            moves = pattern.make(replace(call, count=count), pattern.detail, random)
            if self._episode.steps_for(moves[0]):
                if self._episode.steps_for(moves[-1]):
                    return moves
                second_best = second_best or moves
        return second_best

    def _plain_call(self, name: str, target: str, random: Random) -> Move:
        """With another thing of the kind that it aims at beside it, and one in another session."""
        assert self._episode
        places = self._episode.places()
        entity = next(iter(operations()[name].targets.values()), "pane")
        holder = "window" if entity == "pane" else "session"
        own = places.get(target, {})
        others = [each for each in self._living() if places[each][entity] != own.get(entity)]
        apart = [each for each in others if places[each]["session"] != own.get("session")]
        far = random.choice(apart or others or [target])
        beside = [each for each in others if places[each][holder] == own.get(holder)]
        return Move("call", name, target, random.choice(beside or [far]), far)

    def _new_move(self, random: Random, name: str) -> Move:
        operation = in_case(name)
        examples = [Choice(), *example_choices(operation)]
        choice = random.choice(random.choice([examples, all_choices(operation)]))
        call = self._plain_call(name, self._target, random)
        near = random.choice([call.near, call.far])
        return replace(call, near=near, choice=choice, count=self._next_count())

    def _call(self, random: Random) -> Move | None:
        """Any call on the target, with any value."""
        for _ in range(_TRIES):
            move = self._new_move(random, random.choice(self._session.mapped))
            if self._session.play(move):
                return move
        return None

    def _change_from_outside(self, random: Random) -> None:
        writes = [name for name, each in operations().items() if can_be_done_outside(each)]
        move = self._new_move(random, random.choice(writes))
        entering = replace(move, kind="enter", name=random.choice(enterable_worlds()))
        changing = replace(move, kind="change", name=random.choice(list(changes())))
        self._session.play(random.choice([entering, changing, replace(move, kind="outside")]))


def _has_no_neighbour(call: Move) -> bool:
    return call.near == call.far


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
