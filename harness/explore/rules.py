"""The rules that choose an exploration's moves, from a seed and from the state of tmux."""

from dataclasses import replace
from random import Random
from typing import Protocol

from harness.contract.calls import Choice, all_choices, example_choices
from harness.contract.disturbed import points_of
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN
from harness.explore.deck import PatternDeck
from harness.explore.episode import Episode
from harness.explore.moves import Move, disturbances_for, enterable_worlds
from harness.explore.operation_facts import can_be_done_outside, entity_of
from harness.explore.patterns import COUNTS_IN_A_PATTERN, Pattern
from harness.explore.tables import changes, in_case

_RULES_IN_AN_EPISODE = 7
_PATTERNS_IN_A_RULE = 6
_SETTINGS_WORLD = "options"
_CHANCE_OF_SETTINGS = 0.5
_CHANCE_OF_ANOTHER_TARGET = 0.2
_MOST_POINTS = 4  # most calls are over by then
_TRIES = 8  # to find a move that suits the state


class MovePlayer(Protocol):
    """Plays the moves that are chosen. To end the exploration, it raises an exception."""

    def begin_episode(self, world: str) -> Episode: ...

    def play(self, move: Move) -> bool:
        """Play the move if it can be played here, and say whether it was."""

    def end_episode(self) -> None: ...


class MoveChooser:
    """Chooses moves that build on each other. Its every choice is drawn from `random`."""

    _episode: Episode  # the one that is being played

    def __init__(
        self, player: MovePlayer, mapped: list[str], deck: PatternDeck, random: Random
    ) -> None:
        """`mapped` are the operations that the adapter maps."""
        self._player = player
        self._mapped = mapped
        self._deck = deck
        self._random = random
        self._target = "target"
        self._last_count = 0

    def play_until_stopped(self) -> None:
        rules = [self._patterns, self._patterns_after_a_change, self._calls_around_patterns]
        while True:
            self._begin_episode()
            for _ in range(_RULES_IN_AN_EPISODE):
                rule = self._random.choice(rules)
                rule()
                self._play_a_disturbed_call()

    def _patterns(self) -> None:
        for _ in range(_PATTERNS_IN_A_RULE):
            self._play_a_pattern()

    def _patterns_after_a_change(self) -> None:
        self._choose_target()
        self._change_from_outside()
        self._patterns()

    def _calls_around_patterns(self) -> None:
        """Whatever the server remembers of the first call is out of date for the second."""
        self._choose_target()
        episode = self._episode
        call = self._play_any_call()
        self._patterns()
        if call and episode is self._episode:
            self._player.play(replace(call, count=self._next_count()))

    def _begin_episode(self) -> None:
        """Begin in the world that the next pattern needs."""
        self._player.end_episode()
        self._episode = self._player.begin_episode(self._deck.peek().world)
        self._target = "target"
        # Settings go with any world, and may matter to any operation.
        if self._random.random() < _CHANCE_OF_SETTINGS:
            self._player.play(Move("enter", _SETTINGS_WORLD))

    def _choose_target(self) -> None:
        """Mostly stay on one target, since it is there that calls bear on each other."""
        if self._episode.is_over or not self._episode.living_panes():
            self._begin_episode()
            return
        if self._target not in self._episode.living_panes():
            self._play_any_call()  # a target that has just gone gets one more call
        elif self._random.random() >= _CHANCE_OF_ANOTHER_TARGET:
            return
        self._target = self._random.choice(self._episode.living_panes() or ["target"])

    def _next_count(self) -> int:
        """A count never comes again, or a call would meet what a much earlier one left."""
        self._last_count += COUNTS_IN_A_PATTERN
        return self._last_count

    def _play_a_pattern(self) -> None:
        self._choose_target()
        world = self._deck.peek().world
        if not self._episode.is_still_in(world):
            self._begin_episode()
        if world != PLAIN:
            self._target = "target"  # the pane that the world is about
        pattern = self._deck.deal()
        moves = self._best_moves(pattern, self._next_count())
        made_a_second_call = False
        if moves and self._player.play(moves[0]):
            for move in moves[1:]:
                if self._player.play(move) and move.kind == "call":
                    made_a_second_call = True
        if not made_a_second_call and not pattern.is_one_call:
            self._deck.put_back(pattern)

    def _best_moves(self, pattern: Pattern, count: int) -> list[Move]:
        """The pattern's moves on a pane that suits them, or none if no pane does.

        The target may run the wrong program for the pattern, and another pane the right one.
        """
        targets = [self._target]
        if not pattern.is_one_call:
            living = self._episode.living_panes()
            targets += self._random.sample(living, len(living))
        calls = [self._plain_call(pattern.operation, target) for target in targets]
        if pattern.world == PLAIN:
            calls.sort(key=_has_no_neighbour)
        can_only_begin: list[Move] = []
        for call in calls:
            moves = pattern.make(replace(call, count=count), pattern.detail, self._random)
            if not self._episode.steps_for(moves[0]):
                continue
            if self._episode.steps_for(moves[-1]):
                return moves
            if not can_only_begin:
                can_only_begin = moves
        return can_only_begin

    def _plain_call(self, name: str, target: str) -> Move:
        """A call with no unusual value.

        Its `near` and `far` are other things of the kind that it aims at. Where possible, one is
        beside the target and the other is in another session.
        """
        places = self._episode.places()
        entity = entity_of(operations()[name]) or "pane"
        holder = "window" if entity == "pane" else "session"
        own = places.get(target, {})
        others = []
        in_other_sessions = []
        beside = []
        for pane in self._episode.living_panes():
            place = places[pane]
            if place[entity] == own.get(entity):
                continue
            others.append(pane)
            if place["session"] != own.get("session"):
                in_other_sessions.append(pane)
            if place[holder] == own.get(holder):
                beside.append(pane)
        far = self._random.choice(in_other_sessions or others or [target])
        near = self._random.choice(beside or [far])
        return Move("call", name, target, near, far)

    def _call_with_any_value(self, name: str) -> Move:
        operation = in_case(name)
        # Awkward values far outnumber the examples, so each group is drawn half of the time.
        examples = [Choice(), *example_choices(operation)]
        choices = self._random.choice([examples, all_choices(operation)])
        choice = self._random.choice(choices)
        call = self._plain_call(name, self._target)
        near = self._random.choice([call.near, call.far])
        return replace(call, near=near, choice=choice, count=self._next_count())

    def _play_any_call(self) -> Move | None:
        """Play any operation on the target, and give the move. None if no try suited it."""
        for _ in range(_TRIES):
            move = self._call_with_any_value(self._random.choice(self._mapped))
            if self._player.play(move):
                return move
        return None

    def _play_a_disturbed_call(self) -> None:
        """The calls after it show whether the server has got over it."""
        self._choose_target()
        for _ in range(_TRIES):
            call = self._plain_call(self._random.choice(self._mapped), self._target)
            operation = operations()[call.name]
            if not (disturbances := disturbances_for(operation)):
                continue
            world = self._random.choice(disturbances)
            point = self._random.choice(points_of(world, operation)[:_MOST_POINTS])
            move = replace(call, count=self._next_count(), disturbance=world.name, point=point)
            if self._player.play(move):
                return

    def _change_from_outside(self) -> None:
        writes = [name for name, each in operations().items() if can_be_done_outside(each)]
        move = self._call_with_any_value(self._random.choice(writes))
        entering = replace(move, kind="enter", name=self._random.choice(enterable_worlds()))
        changing = replace(move, kind="change", name=self._random.choice(list(changes())))
        writing = replace(move, kind="outside")
        self._player.play(self._random.choice([entering, changing, writing]))


def _has_no_neighbour(call: Move) -> bool:
    return call.near == call.far
