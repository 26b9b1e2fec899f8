"""Judge a cell that was played more than once. No play's findings are dropped.

The cell's recording holds the other plays, so judging it again gives the same results.
"""

from dataclasses import dataclass

from harness.judge import judge
from harness.model.recording import Recording, history_of, lost_time
from harness.model.results import Evidence, Identity, Result, identities_in, identity_of


@dataclass
class _Trials:
    """What came back on new servers."""

    alone: dict[Identity, Evidence | None]
    by_rerun: set[Identity]  # what the cell's rerun command showed
    history: list[str]  # the scenarios that this command plays first
    was_tried: bool = False  # whether it got as far as the cell


def judge_all_plays(recording: Recording, repeat: int = 1) -> list[Result]:
    results = judge(recording, repeat)
    if "other_plays" not in recording:
        has_its_history = "earlier" in recording or "rerun_after" in recording
        if _was_on_a_used_server(recording) and not has_its_history:
            _mark_untried(results)
        return results

    trials = _Trials({}, set(), recording.get("rerun_after", []))
    if not _was_on_a_used_server(recording):
        _note_trial(trials, recording, results)
    for other in recording["other_plays"]:
        theirs = standing_results(other, judge(other, repeat))
        if not lost_time(other):
            _note_trial(trials, other, theirs)
        for result in theirs:
            _add_unseen(results, result)
    for result in results:
        result.pop("served_before", None)  # the judge's guess, which only a replay can bear out
    if not trials.was_tried:
        _mark_untried(results)
        return results
    for result in results:
        _say_what_came_back(result, trials)
    return results


def standing_results(recording: Recording, results: list[Result]) -> list[Result]:
    """A play that lost time has been played again, and its errors come from the pause."""
    if lost_time(recording):
        return [result for result in results if result["outcome"] != "error"]
    return results


def _was_on_a_used_server(recording: Recording) -> bool:
    return any(log.get("reused_after") for log in recording["servers"])


def _mark_untried(results: list[Result]) -> None:
    for result in results:
        if identities_in(result):
            result["rerun_untried"] = True


def _note_trial(trials: _Trials, recording: Recording, results: list[Result]) -> None:
    history = history_of(recording)
    if history == trials.history:
        trials.was_tried = True
    for result in results:
        if history == trials.history:
            trials.by_rerun.update(identities_in(result))
        if not history:
            trials.alone.update(identities_in(result))


def _add_unseen(results: list[Result], theirs: Result) -> None:
    """Add what another play found under one clause, if `results` lack it."""
    if not identities_in(theirs):
        return
    for finding in theirs.get("findings", []):
        finding.pop("step", None)  # it would point into the wrong play
    ours = next((each for each in results if each["clause"] == theirs["clause"]), None)
    if ours is None:
        results.append(theirs)
    elif not identities_in(ours):
        results[results.index(ours)] = theirs
    elif "findings" in ours:
        for finding in theirs.get("findings", []):
            if identity_of(theirs, finding) not in identities_in(ours):
                ours["findings"].append(finding)


def _say_what_came_back(result: Result, trials: _Trials) -> None:
    found = identities_in(result)
    needs_history = (found.keys() & trials.by_rerun) - trials.alone.keys()
    if needs_history:
        result["served_before"] = trials.history
    for identity, finding in found.items():
        if identity not in trials.by_rerun:
            (finding or result)["intermittent"] = True
        if finding and (on_new_server := trials.alone.get(identity)):
            # A baseline entry for a used server must not excuse what a new one does too.
            finding["former"] = on_new_server.get("former", [])
            if not finding["former"]:
                del finding["former"]
            if needs_history:
                finding["shows_alone"] = True
