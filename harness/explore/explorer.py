"""One explorer: a long-lived server, its episodes, and the shrinking of what they find."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from harness.conductor.connection import Connection
from harness.conductor.play import is_fit_for_more, reset
from harness.contract.clauses import clauses
from harness.explore.deck import PatternDeck
from harness.explore.episode import BrokenClause, Episode, FinishedEpisode
from harness.explore.messages import EpisodeEnded, ExplorerMessage, FailureFound, pack_episode
from harness.explore.moves import Move
from harness.explore.rules import MoveChooser
from harness.explore.shrinking import histories, shrink
from harness.judge import CELL_CLAUSE
from harness.model.recording import Recording, lost_time
from harness.model.scenario import operation_of
from harness.sandbox.session import Sandbox
from harness.scheduling.kept import sandbox_for
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.shortening import first_that_fails
from harness.support import limits

_MOST_IDLE_EPISODES = 20
_SEEDS_APART = 1_000_003  # so that the explorers of seed 1 are not those of seed 2


@dataclass(frozen=True)
class Budget:
    """The seed of an exploration, and how long it goes on for each subject."""

    seed: int
    steps: float = math.inf
    seconds: float = math.inf


class _ExplorationOver(Exception):
    """The steps or the time are used up, or there is nothing that can be played."""


class Explorer:
    """Plays the moves that a MoveChooser gives it, and passes what it finds to `tell`.

    `start` is where in the deck it begins, from 0 to 1. It differs for each explorer of a subject.
    """

    def __init__(
        self,
        prepared: PreparedSubject,
        budget: Budget,
        start: float,
        tell: Callable[[ExplorerMessage], None],
    ) -> None:
        self._prepared = prepared
        self._tell = tell
        self._own_seed = budget.seed + round(start * _SEEDS_APART)
        # With the number alone, it would repeat the draws that shuffled the deck.
        random = Random(f"moves {self._own_seed}")
        # The patterns batch and readdress their calls, which only a tool's can be.
        mappings = prepared.surface.operations
        mapped = [name for name in mappings if mappings[name].calls[0].calls_a_tool]
        deck = PatternDeck(mapped, budget.seed, start, random)
        self._chooser = MoveChooser(self, mapped, deck, random)
        self._steps_left = budget.steps
        self._deadline = time.monotonic() + budget.seconds
        self._sandbox: Sandbox | None = None
        self._server: Connection | None = None
        self._episodes_before: list[list[Move]] = []  # those of the same server
        self._episode: Episode | None = None
        self._episode_count = 0
        self._idle_episodes = 0  # in a row, with no call
        self._reported: set[BrokenClause] = set()
        self._seen_in_replays: dict[BrokenClause, FinishedEpisode] = {}

    def explore(self) -> None:
        if not self._prepared.surface.operations:
            return
        try:
            with contextlib.suppress(_ExplorationOver):
                self._chooser.play_until_stopped()
        finally:
            try:
                self.end_episode()  # after an error too, to keep what it has found
            finally:
                self._close_server()

    def begin_episode(self, world: str) -> Episode:
        # A server that never starts, or has nothing to call, would keep us going for ever.
        if self._budget_is_spent() or self._idle_episodes >= _MOST_IDLE_EPISODES:
            raise _ExplorationOver
        self._episode_count += 1
        if self._sandbox and self._server:
            reset(self._sandbox, self._prepared.surface)
            self._server.begin_again([f"{self._episode_count - 1} earlier episodes"])
        else:
            self._close_server()
            self._sandbox = sandbox_for(self._prepared)
        self._episode = Episode(self._prepared, self._sandbox, self._episode_name(), self._server)
        self._episode.play(Move("begin", world))
        return self._episode

    def play(self, move: Move) -> bool:
        if self._budget_is_spent():
            raise _ExplorationOver
        if not self._episode or self._episode.is_over or not self._episode.play(move):
            return False
        self._steps_left -= 1
        return True

    def end_episode(self) -> None:
        """Judge and report the episode under way, if there is one."""
        episode = self._episode
        if episode is None:
            return
        self._episode = None
        finished = episode.finish()
        calls = _calls_in(finished.recording)
        passed = None if finished.failures else pack_episode(finished)
        steps = len(finished.moves) - 1  # the first move only makes the world
        self._tell(EpisodeEnded(passed, steps, dict(calls), dict(episode.worlds_met)))
        if calls:
            self._idle_episodes = 0
        else:
            self._idle_episodes += 1

        self._server = episode.player.stage.main or self._server
        can_be_reused = self._prepared.surface.launch.can_be_reused
        is_fit = can_be_reused and is_fit_for_more(episode.player, self._server)
        has_a_new_failure = not finished.failures.keys() <= self._reported
        self._report_failures(finished)
        if is_fit and not has_a_new_failure:
            self._episodes_before.append(finished.moves)
        else:
            self._close_server()

    def _report_failures(self, finished: FinishedEpisode) -> None:
        for broken in finished.failures:
            if broken not in self._reported and not self._came_from_a_pause(broken, finished):
                shortest = self._report_and_shrink(broken, finished)
                self._mark_as_reported(broken, shortest)
        # A replay can break what the episode did not, and that is a failure too.
        for broken, replay in self._seen_in_replays.items():
            if broken not in self._reported:
                self._tell(FailureFound(broken, pack_episode(replay), came_back=True))
                self._mark_as_reported(broken, replay)
        self._seen_in_replays.clear()

    def _came_from_a_pause(self, broken: BrokenClause, finished: FinishedEpisode) -> bool:
        """Whether the episode erred only because the harness stood still, as a replay shows."""
        if broken.clause != CELL_CLAUSE or not lost_time(finished.recording):
            return False
        replay = self._replay(finished.moves)
        if not replay.failures:
            self._tell(EpisodeEnded(pack_episode(replay)))  # it takes the episode's place
        return broken not in replay.failures

    def _report_and_shrink(
        self, broken: BrokenClause, finished: FinishedEpisode
    ) -> FinishedEpisode:
        """Report the failure, and then each simpler form of it. Gives the last one reported."""
        self._tell(FailureFound(broken, pack_episode(finished), came_back=False))
        until = time.monotonic() + limits.SHRINK_SECONDS
        reported = finished

        def attempt(moves: list[Move]) -> list[Move] | None:
            nonlocal reported
            replay = self._replay_up_to_failure(broken, moves)
            if replay is None:
                return None
            reported = replay
            self._tell(FailureFound(broken, pack_episode(replay), came_back=True))
            return replay.moves

        up_to_failure = finished.moves[: finished.failures[broken] + 1]
        if failing := first_that_fails(histories(up_to_failure, self._episodes_before), attempt):
            shrink(failing, attempt, lambda: time.monotonic() < until)
        return reported

    def _mark_as_reported(self, broken: BrokenClause, reported: FinishedEpisode) -> None:
        """One call may break several clauses. They are one failure if its report has them all."""
        for each, move in reported.failures.items():
            if move == reported.failures[broken]:
                self._reported.add(each)

    def _replay_up_to_failure(
        self, broken: BrokenClause, moves: list[Move]
    ) -> FinishedEpisode | None:
        """A replay that ends with the call that breaks the clause. None if no call does."""
        replay = self._replay(moves)
        if broken not in replay.failures:
            return None
        needed = replay.moves[: replay.failures[broken] + 1]
        if needed != replay.moves and broken.operation:
            return self._replay_up_to_failure(broken, needed)
        return replay

    def _replay(self, moves: list[Move]) -> FinishedEpisode:
        """Play the moves on a new server."""
        with sandbox_for(self._prepared) as sandbox:
            episode = Episode(self._prepared, sandbox, self._episode_name(), None)
            for move in moves:
                if move.kind == "begin" or not episode.is_over:
                    episode.play(move)
            replay = episode.finish()
        for broken in replay.failures:
            # Leaving moves out can make a step impossible, which is an error of our own making.
            if clauses()[broken.clause].authority != "harness":
                self._seen_in_replays.setdefault(broken, replay)
        return replay

    def _episode_name(self) -> str:
        return f"explore/seed-{self._own_seed}-{self._episode_count}"

    def _budget_is_spent(self) -> bool:
        return self._steps_left <= 0 or time.monotonic() >= self._deadline

    def _close_server(self) -> None:
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = None
        self._server = None
        self._episodes_before = []


def _calls_in(recording: Recording) -> Counter[str]:
    """How often each operation was sent. A step that was left out has no arguments."""
    calls: Counter[str] = Counter()
    for step in recording.steps:
        operation = operation_of(step.spec)
        if operation and (step.status == "done" or step.args):
            calls[operation] += 1
    return calls
