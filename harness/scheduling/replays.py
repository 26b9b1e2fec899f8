"""Judge a cell that was played more than once. No play's findings are dropped.

The cell's recording holds the other plays, so judging it again gives the same results.
"""

from dataclasses import dataclass

from harness.judge import judge
from harness.model.keys import Key
from harness.model.recording import Recording, history_of, lost_time
from harness.model.results import Result, key_of, keys_in


@dataclass
class _Trials:
    """What came back on new servers."""

    alone: set[Key]  # with no scenario before it
    by_rerun: set[Key]  # what the cell's rerun command showed
    history: list[str]  # the scenarios that this command plays first
    was_tried: bool = False  # whether it got as far as the cell


def judge_all_plays(recording: Recording, repeat: int = 1) -> list[Result]:
    results = judge(recording, repeat)
    if "other_plays" not in recording:
        has_its_history = "earlier" in recording or "rerun_after" in recording
        if _was_on_a_used_server(recording) and not has_its_history:
            _mark_untried(results)
        _mark_history(results, history_of(recording))
        return results

    trials = _Trials(set(), set(), recording.get("rerun_after", []))
    if not _was_on_a_used_server(recording):
        _note_trial(trials, recording, results)
    for other in recording["other_plays"]:
        theirs = standing_results(other, judge(other, repeat))
        if not lost_time(other):
            _note_trial(trials, other, theirs)
        for result in theirs:
            _add_unseen(results, result)
    if not trials.was_tried:
        _mark_untried(results)
        return results
    for result in results:
        _say_what_came_back(result, trials, _was_on_a_used_server(recording))
    return results


def standing_results(recording: Recording, results: list[Result]) -> list[Result]:
    """A play that lost time has been played again, and its errors come from the pause."""
    if lost_time(recording):
        return [result for result in results if result["outcome"] != "error"]
    return results


def _was_on_a_used_server(recording: Recording) -> bool:
    return any(log.get("reused_after") for log in recording["servers"])


def _mark_history(results: list[Result], history: list[str]) -> None:
    """For a cell with one play, which its rerun command repeats."""
    for result in results:
        if history and result["outcome"] in ("fail", "warn"):
            result["served_before"] = history
            for finding in result["findings"]:
                finding["after_use"] = True


def _mark_untried(results: list[Result]) -> None:
    for result in results:
        if keys_in(result):
            result["rerun_untried"] = True


def _note_trial(trials: _Trials, recording: Recording, results: list[Result]) -> None:
    history = history_of(recording)
    if history == trials.history:
        trials.was_tried = True
    for result in results:
        if history == trials.history:
            trials.by_rerun.update(keys_in(result))
        if not history:
            trials.alone.update(keys_in(result))


def _add_unseen(results: list[Result], theirs: Result) -> None:
    """Add what another play found under one clause, if `results` lack it."""
    if not keys_in(theirs):
        return
    for finding in theirs.get("findings", []):
        finding.pop("step", None)  # it would point into the wrong play
    ours = next((each for each in results if each["clause"] == theirs["clause"]), None)
    if ours is None:
        results.append(theirs)
    elif not keys_in(ours):
        results[results.index(ours)] = theirs
    elif "findings" in ours:
        for finding in theirs.get("findings", []):
            if key_of(theirs, finding) not in keys_in(ours):
                ours["findings"].append(finding)


def _say_what_came_back(result: Result, trials: _Trials, was_on_a_used_server: bool) -> None:
    for key, finding in keys_in(result).items():
        if key not in trials.by_rerun:
            (finding or result)["intermittent"] = True
        if key in trials.alone:
            continue
        if key in trials.by_rerun:
            result["served_before"] = trials.history
        if finding and was_on_a_used_server:
            finding["after_use"] = True
