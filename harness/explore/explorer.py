"""One explorer: a long-lived server, its episodes, and the shrinking of what they find."""

import functools
import sys
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

from harness.conductor.connection import Connection
from harness.conductor.play import is_fit_for_more, reset
from harness.contract.clauses import clauses
from harness.contract.worlds import PLAIN
from harness.explore.episode import Cause, Episode, Outcome
from harness.explore.machine import Enough, run_machine
from harness.explore.moves import Move
from harness.explore.patterns import Pattern, deck
from harness.explore.shrinking import histories, shrink
from harness.judge import CELL_CLAUSE
from harness.model.recording import StepLog, lost_time
from harness.model.scenario import operation_of
from harness.sandbox.session import Sandbox
from harness.scheduling.cells import sandbox_for
from harness.scheduling.prepared import PreparedSubject
from harness.support import limits

_MOST_IDLE_EPISODES = 20
_SEEDS_APART = 1_000_003  # so that the explorers of seed 1 are not those of seed 2
_TRIES_OF_A_PATTERN = 3
_CARDS_UNTIL_ANOTHER_TRY = 15  # by then tmux is in another state


@dataclass
class News:
    """What an explorer has to tell after an episode, or after a shorter form of a failure."""

    outcome: Outcome | None = None  # None for an episode that only repeats what was found
    cause: Cause | None = None
    came_back: bool = False
    steps: int = 0
    operations: Counter[str] = field(default_factory=Counter)
    worlds: Counter[str] = field(default_factory=Counter)


def _was_sent(step: StepLog) -> bool:
    """Whether it is an operation that was played, and not left out."""
    return bool(operation_of(step.spec)) and (step.status == "done" or bool(step.args))


class Explorer:
    def __init__(
        self,
        prepared: PreparedSubject,
        seed: int,
        part: float,
        steps: float,
        seconds: float,
        tell: Callable[[News], None],
    ) -> None:
        """Explorers with the same `seed` begin at different parts of one deck: `part` is 0 to 1."""
        assert prepared.subject.surface  # it was installed
        self._surface = prepared.subject.surface
        self.mapped = list(self._surface.operations)
        self._deck = deque(deck(self.mapped, Random(seed)))
        self._deck.rotate(-int(part * len(self._deck)))
        self._put_back: Counter[Pattern] = Counter()
        self.count = 0
        self._draws = 0
        self._prepared = prepared
        self._seed = seed + round(part * _SEEDS_APART)
        self._steps_left = steps
        self._deadline = time.monotonic() + seconds
        self._tell = tell
        self._sandbox: Sandbox | None = None
        self._server: Connection | None = None
        self._episode: Episode | None = None
        self._episodes = 0
        self._idle_episodes = 0
        self._episodes_before: list[list[Move]] = []  # those of the same server
        self._found: set[Cause] = set()
        self._shortest: Outcome | None = None  # of the failure that is being shrunk
        self._seen_in_tries: dict[Cause, Outcome] = {}

    def explore(self) -> None:
        try:
            run_machine(self, self._seed)
        finally:
            self._close()

    def deal(self) -> Pattern:
        self.peek()
        return self._deck.popleft()

    def peek(self) -> Pattern:
        if not self._deck:
            self._deck.extend(deck(self.mapped, self.random_from(0)))
            self._put_back.clear()
        if not self._deck:  # the adapter maps nothing
            raise Enough
        return self._deck[0]

    def put_back(self, pattern: Pattern) -> None:
        """It did not suit tmux as it stood."""
        pattern = replace(pattern, world=PLAIN)
        self._put_back[pattern] += 1
        if self._put_back[pattern] < _TRIES_OF_A_PATTERN:
            self._deck.insert(_CARDS_UNTIL_ANOTHER_TRY, pattern)

    def random_from(self, number: int) -> Random:
        """Hypothesis likes to draw a number again, and that should not give the same moves."""
        self._draws += 1
        return Random(f"{self._seed} {self._draws} {number}")

    def begin(self, world: str) -> Episode:
        # A server that never starts, or has nothing to call, would keep us going for ever.
        if self._is_enough() or self._idle_episodes >= _MOST_IDLE_EPISODES:
            raise Enough
        self._episodes += 1
        if self._sandbox and self._server:
            reset(self._sandbox, self._surface)
            self._server.begin_again([f"{self._episodes - 1} earlier episodes"])
        else:
            self._close()
            self._sandbox = sandbox_for(self._prepared)
        name = f"explore/seed-{self._seed}-{self._episodes}"
        self._episode = Episode(self._prepared, self._sandbox, name, self._server)
        self._episode.play(Move("begin", world))
        return self._episode

    def play(self, move: Move) -> bool:
        if self._is_enough():
            self.end()
            raise Enough
        if not self._episode or self._episode.is_over or not self._episode.play(move):
            return False
        self._steps_left -= 1
        return True

    def end(self) -> None:
        episode, self._episode = self._episode, None
        if not episode or sys.exc_info()[0] is KeyboardInterrupt:
            return
        outcome = episode.finish()
        calls = [operation_of(step.spec) for step in outcome.recording.steps if _was_sent(step)]
        news = News(None if outcome.causes else outcome, steps=len(outcome.moves) - 1)
        news.operations, news.worlds = Counter(calls), episode.worlds_met
        self._tell(news)
        self._idle_episodes = 0 if calls else self._idle_episodes + 1

        self._server = episode.player.stage.main or self._server
        is_fit = self._surface.launch.can_be_reused and is_fit_for_more(
            episode.player, self._server
        )
        if self._look_into(outcome) or not is_fit:
            self._close()
        else:
            self._episodes_before.append(outcome.moves)

    def _look_into(self, outcome: Outcome) -> bool:
        """Shrink each new failure, and say whether there was one."""
        is_new = False
        for cause, move in outcome.causes.items():
            if cause in self._found:
                continue
            is_new = True
            if cause.clause == CELL_CLAUSE and lost_time(outcome.recording):
                again = self._play_anew(outcome.moves)
                if cause not in again.causes:
                    if not again.causes:
                        self._tell(News(again))
                    continue
            self._shortest = outcome
            self._tell(News(outcome, cause))
            until = time.monotonic() + limits.SHRINK_SECONDS
            attempt = functools.partial(self._attempt, cause)
            for moves in histories(outcome.moves[: move + 1], self._episodes_before):
                if failing := attempt(moves):
                    shrink(failing, attempt, lambda: time.monotonic() < until)  # noqa: B023
                    break
            self._count_as_found(self._shortest, cause)
        # A try can break what the episode did not, and that is a failure too.
        for cause, seen_in in self._seen_in_tries.items():
            if cause not in self._found:
                self._tell(News(seen_in, cause, came_back=True))
                self._count_as_found(seen_in, cause)
        self._seen_in_tries.clear()
        return is_new

    def _count_as_found(self, reported: Outcome, cause: Cause) -> None:
        """One call may break several clauses. They are one failure if its report has them all."""
        for each, move in reported.causes.items():
            if move == reported.causes[cause]:
                self._found.add(each)

    def _attempt(self, cause: Cause, moves: list[Move]) -> list[Move] | None:
        outcome = self._play_anew(moves)
        if cause not in outcome.causes:
            return None
        needed = outcome.moves[: outcome.causes[cause] + 1]
        if needed != outcome.moves and cause.operation:
            return self._attempt(cause, needed)
        self._shortest = outcome
        self._tell(News(outcome, cause, came_back=True))
        return outcome.moves

    def _play_anew(self, moves: list[Move]) -> Outcome:
        with sandbox_for(self._prepared) as sandbox:
            name = f"explore/seed-{self._seed}-{self._episodes}"
            episode = Episode(self._prepared, sandbox, name, None)
            for move in moves:
                if move.kind == "begin" or not episode.is_over:
                    episode.play(move)
            outcome = episode.finish()
        for cause in outcome.causes:
            # Leaving moves out can make a step impossible, which is an error of our own making.
            if clauses()[cause.clause].authority != "harness":
                self._seen_in_tries.setdefault(cause, outcome)
        return outcome

    def _is_enough(self) -> bool:
        return self._steps_left <= 0 or time.monotonic() >= self._deadline

    def _close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self._sandbox, self._server, self._episodes_before = None, None, []
