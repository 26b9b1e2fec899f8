"""Judge a cell that was played more than once. No play's findings are dropped.

The cell's recording holds the other plays, so judging it again gives the same results.
"""

from dataclasses import dataclass

from msgspec import structs

from harness.judge import judge
from harness.model.keys import Key
from harness.model.recording import Recording, history_of, lost_time
from harness.model.results import Result, key_of, keys_in


@dataclass
class _Trials:
    """The findings that came back when the cell was played on new servers."""

    alone: set[Key]  # on a server that had served nothing
    by_rerun: set[Key]  # on one that had served `history`
    history: list[str]  # the scenarios that the cell's rerun command plays first
    was_tried: bool = False  # whether a play with that history got as far as the cell


def judge_all_plays(recording: Recording, repeat: int = 1) -> list[Result]:
    """The results of the recording, with what only its other plays found added to them."""
    results = judge(recording, repeat)
    was_on_a_used_server = any(log.reused_after for log in recording.servers)
    if not recording.other_plays:
        has_its_history = bool(recording.earlier) or recording.rerun_after is not None
        if was_on_a_used_server and not has_its_history:
            results = [_marked_untried(result) for result in results]
        return [_with_history(result, history_of(recording)) for result in results]

    trials = _Trials(alone=set(), by_rerun=set(), history=recording.rerun_after or [])
    if not was_on_a_used_server:
        _note_trial(trials, recording, results)
    for other in recording.other_plays:
        theirs = standing_results(other, judge(other, repeat))
        if not lost_time(other):
            _note_trial(trials, other, theirs)
        for result in theirs:
            _add_unseen(results, result)
    if not trials.was_tried:
        return [_marked_untried(result) for result in results]
    return [_with_what_came_back(result, trials, was_on_a_used_server) for result in results]


def standing_results(recording: Recording, results: list[Result]) -> list[Result]:
    """The results that count. The errors of a play that lost time come from the pause."""
    if lost_time(recording):
        return [result for result in results if result.outcome != "error"]
    return results


def _with_history(result: Result, history: list[str]) -> Result:
    """Mark a failure with what its server had served, for a cell that was played once."""
    if not history or result.outcome not in ("fail", "warn"):
        return result
    findings = [structs.replace(finding, after_use=True) for finding in result.findings]
    return structs.replace(result, served_before=history, findings=findings)


def _marked_untried(result: Result) -> Result:
    """Mark a failure to say that nobody knows whether its rerun command shows it."""
    if not keys_in(result):
        return result
    return structs.replace(result, rerun_untried=True)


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
    # A finding's step would point into the wrong play.
    findings = [structs.replace(finding, step=None) for finding in theirs.findings]
    theirs = structs.replace(theirs, findings=findings)
    clauses = [result.clause for result in results]
    if theirs.clause not in clauses:
        results.append(theirs)
        return
    index = clauses.index(theirs.clause)
    ours = results[index]
    if not keys_in(ours):
        results[index] = theirs
    elif ours.findings:
        for finding in theirs.findings:
            if key_of(theirs, finding) not in keys_in(ours):
                ours = structs.replace(ours, findings=[*ours.findings, finding])
        results[index] = ours


def _with_what_came_back(result: Result, trials: _Trials, was_on_a_used_server: bool) -> Result:
    """The result, marked with what did not come back, and what did only after other scenarios."""
    wrong = keys_in(result)
    only_after_history = trials.by_rerun - trials.alone
    if wrong.keys() & only_after_history:
        result = structs.replace(result, served_before=trials.history)
    if not result.findings:
        if wrong.keys() - trials.by_rerun:
            return structs.replace(result, intermittent=True)
        return result
    findings = []
    for finding in result.findings:
        key = key_of(result, finding)
        if wrong[key] is finding:  # of several with one key, the last stands for all
            if key not in trials.by_rerun:
                finding = structs.replace(finding, intermittent=True)
            if key not in trials.alone and was_on_a_used_server:
                finding = structs.replace(finding, after_use=True)
        findings.append(finding)
    return structs.replace(result, findings=findings)
