"""Decide when to play a cell again: after lost time, and for a fault on a server in use."""

from collections.abc import Callable
from functools import partial

from harness.baseline.excusing import new_keys
from harness.baseline.layers import Baseline
from harness.driver.pauses import lost_seconds
from harness.judge import judge
from harness.model.keys import Key
from harness.model.recording import Recording, history_of, lost_time
from harness.model.results import Result, keys_in
from harness.scheduling.replays import judge_all_plays, standing_results
from harness.support.errors import ConformError

_SHORTER_HISTORIES = (0, 1, 4, 16)  # how many of a kept server's last scenarios to try
_PLAYS_AFTER_LOST_TIME = 2


class Plays:
    """The plays of one cell. `on_new_server` plays it after the scenarios that it is given."""

    def __init__(
        self,
        on_new_server: Callable[[list[str]], Recording],
        baseline: Baseline,
        repeat: int,
    ) -> None:
        self._on_new_server = on_new_server
        self._baseline = baseline
        self._repeat = repeat
        self._others: list[Recording] = []
        self._seen: set[Key] = set()  # in any play, known or not
        self._new: set[Key] = set()  # those of them that must be shown again
        self.suspects_the_server = False  # the first one did what a new server does not

    def settle(
        self, first_play: Callable[[], Recording], after: list[str]
    ) -> tuple[Recording, list[Result]]:
        """The cell's recording, and the results of all its plays. `after` is that of --after."""
        first = self._play_with_no_time_lost(first_play)
        if after:
            first.rerun_after = after
        # Without `earlier` no row for a reused server applies: that takes a replay.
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
            replay, shown = self._find_best_replay(history_of(first))
            rerun_after = history_of(replay) if replay else []
            self.suspects_the_server |= bool(rerun_after) or not self._new <= shown
            if replay and not rerun_after and self._seen <= shown:
                # A new server showed all that was seen, and its recording is the simplest.
                replay.rerun_after = []
                return replay, self._judge_all(replay)
        first.other_plays = self._others
        first.rerun_after = rerun_after
        return first, self._judge_all(first)

    def _find_best_replay(self, served: list[str]) -> tuple[Recording | None, set[Key]]:
        """The shortest replay that shows the most of what is new, and all that it shows.

        A server is closed once its whole history has been replayed, so each cell is in at most
        one such replay.
        """
        wanted = set(self._new)
        best: Recording | None = None
        best_shown: set[Key] = set()
        lengths = [length for length in _SHORTER_HISTORIES if length < len(served)]
        for length in [*lengths, len(served)]:
            history = served[len(served) - length :]
            try:
                replay = self._play_with_no_time_lost(partial(self._on_new_server, history))
            except ConformError:
                continue  # it never got to the cell, so it shows nothing
            self._others.append(replay)
            shown = _keys_of(judge(replay, self._repeat))
            self._seen |= shown
            if best is None or len(shown & wanted) > len(best_shown & wanted):
                best, best_shown = replay, shown
            if wanted <= shown:
                break
        return best, best_shown

    def _play_with_no_time_lost(self, play: Callable[[], Recording]) -> Recording:
        """If every try loses time, the judge makes an error of what the last one cannot tell."""
        for _ in range(_PLAYS_AFTER_LOST_TIME):
            lost_before = lost_seconds()
            try:
                recording = play()
            except ConformError:
                if lost_seconds() == lost_before:
                    raise
                continue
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
