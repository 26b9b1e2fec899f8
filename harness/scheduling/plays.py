"""Decide when to play a cell again: after lost time, and for a fault on a server in use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness.baseline.excusing import new_keys
from harness.baseline.layers import Baseline
from harness.driver.pauses import lost_seconds
from harness.judge import judge
from harness.model.keys import Key
from harness.model.recording import Recording, history_of, lost_time
from harness.model.results import Result, keys_in
from harness.scheduling.replays import judge_all_plays, standing_results
from harness.scheduling.shortening import first_that_fails, tails
from harness.support.errors import ConformError

_SHORTER_HISTORIES = (0, 1, 4, 16)  # how many of a kept server's last scenarios to try
_PLAYS_AFTER_LOST_TIME = 2


@dataclass(frozen=True)
class _Replay:
    """A play of the cell on a new server."""

    recording: Recording
    shown: set[Key]  # all that was wrong in it


class Plays:
    """The plays of one cell. Make one for each cell, and call `settle`.

    `on_new_server` plays the cell after the scenarios that it is given.
    """

    def __init__(
        self,
        on_new_server: Callable[[list[str]], Recording],
        baseline: Baseline,
        repeat: int,
    ) -> None:
        self._on_new_server = on_new_server
        self._baseline = baseline
        self._repeat = repeat
        self._others: list[Recording] = []  # replays, and plays that lost time
        self._seen: set[Key] = set()  # what was wrong in any play, known or not
        self._new: set[Key] = set()  # what is not known, and so must be shown again
        # Whether the server of the first play did what a new one does not, or may still be busy.
        self.suspects_the_server = False

    def settle(
        self, first_play: Callable[[], Recording], after: list[str]
    ) -> tuple[Recording, list[Result]]:
        """The cell's recording, and the results of all its plays. `after` is that of --after."""
        first = self._play_with_no_time_lost(first_play)
        if after:
            first.rerun_after = after
        # A baseline's entry for a used server applies only once a replay has shown that the
        # fault needs one. So the first play is judged without its history.
        earlier = first.earlier
        first.earlier = []
        results = self._judge_all(first)
        self._note(results)
        needs_replay = bool(earlier and self._new)
        lost_play_matters = bool(self._others and self._seen)
        if not needs_replay and not lost_play_matters:
            return first, results

        first.earlier = earlier
        rerun_after = after
        if needs_replay:
            replay = self._find_best_replay(history_of(first))
            rerun_after = []
            if replay:
                rerun_after = history_of(replay.recording)
            if replay is None or rerun_after or not self._new <= replay.shown:
                self.suspects_the_server = True
            if replay and not rerun_after and self._seen <= replay.shown:
                # A new server showed all that was seen, and its recording is the simplest.
                replay.recording.rerun_after = []
                return replay.recording, self._judge_all(replay.recording)
        first.other_plays = self._others
        first.rerun_after = rerun_after
        return first, self._judge_all(first)

    def _find_best_replay(self, served: list[str]) -> _Replay | None:
        """The shortest replay that shows the most of what is new. None if none reached the cell.

        A server is closed once its whole history has been replayed, so each cell is in at most
        one such replay.
        """
        wanted = set(self._new)
        incomplete: list[_Replay] = []

        def replay_after(history: list[str]) -> _Replay | None:
            try:
                recording = self._play_with_no_time_lost(partial(self._on_new_server, history))
            except ConformError:
                return None  # it never got to the cell, so it shows nothing
            replay = _Replay(recording, _keys_of(judge(recording, self._repeat)))
            self._others.append(recording)
            self._seen |= replay.shown
            if wanted <= replay.shown:
                return replay
            incomplete.append(replay)
            return None

        histories = tails(served, [*_SHORTER_HISTORIES, len(served)])
        if complete := first_that_fails(histories, replay_after):
            return complete
        return max(incomplete, key=lambda replay: len(replay.shown & wanted), default=None)

    def _play_with_no_time_lost(self, play: Callable[[], Recording]) -> Recording:
        """Play, and play again on a new server if the harness itself stood still meanwhile.

        If every try loses time, the judge makes an error of what the last one cannot tell.
        """
        for _ in range(_PLAYS_AFTER_LOST_TIME):
            lost_before = lost_seconds()
            try:
                recording = play()
            except ConformError:
                if lost_seconds() == lost_before:
                    raise
                continue  # the pause may be what made it fail
            if not lost_time(recording):
                return recording
            self._others.append(recording)
            self._note(standing_results(recording, self._judge_all(recording)))
            self.suspects_the_server = True  # it may still be busy with what we gave up on
            play = partial(self._on_new_server, history_of(recording))
        return play()

    def _judge_all(self, recording: Recording) -> list[Result]:
        return judge_all_plays(recording, self._repeat)

    def _note(self, results: list[Result]) -> None:
        self._seen |= _keys_of(results)
        self._new |= new_keys(results, self._baseline)


def _keys_of(results: list[Result]) -> set[Key]:
    found: set[Key] = set()
    for result in results:
        found.update(keys_in(result))
    return found
