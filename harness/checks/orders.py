"""A disturbed call is right if some order of the call and the change explains what it said.

The twin has played the order that tmux showed, so the effects are judged as any call's are. The
reply is judged against tmux as it was on each side of the change, and the best verdict stands.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from harness.evidence.disturbed import (
    disturbed_calls,
    follows_a_flow,
    lost_its_target,
    may_give_no_result,
)
from harness.evidence.view import Call, View
from harness.findings.finding import Check, Finding, held, unsupported
from harness.model.recording import Recording, StepLog
from harness.model.state import State, new_ids

Found = list[tuple[Check, Finding]]
RunChecks = Callable[[View, Callable[[Check], bool]], Iterable[tuple[Check, Finding]]]

_HARM_DONE = ("side-effect", "wrong-target")
_NOT_AS_ASKED = ("not-done", "altered")


def under_some_order(view: View, found: Found, run_checks: RunChecks) -> Found:
    """The findings, with those on each disturbed call replaced by the ones that stand."""
    found = [pair for pair in found if not _is_of_a_still_pane(*pair)]
    calls = list(disturbed_calls(view))
    if not calls:
        return found
    call_first = list(run_checks(View(_reordered(view, calls, _call_first)), _reads_replies))
    change_first = list(run_checks(View(_reordered(view, calls, _change_first)), _reads_replies))
    both = list(run_checks(View(_reordered(view, calls, _described_afterwards)), _reads_replies))

    indexes = {call.index for call in calls}
    standing = [pair for pair in found if pair[1].step_index not in indexes]
    for call in calls:
        others = [pair for pair in _on(call, found) if not _reads_replies(pair[0])]
        if may_give_no_result(view, call):
            standing += [pair for pair in others if _stands_with_no_result(call, pair[1])]
            continue
        standing += others
        if follows_a_flow(call):
            continue  # its lines are held to those of the calls around it
        if lost_its_target(view, call) and call.targets:
            orders = [_without_wiped_out(call, _on(call, call_first))]
            if call.made("pane"):  # it outlives the target, and may be described as it is now
                orders.append(_on(call, both))
            if call.operation.is_listing:  # its tool may list all that is left
                orders.append(_on(call, change_first))
        elif _made_its_thing_first(view, call):
            # In the other order it would have made nothing, and any reply would pass.
            orders = [_on(call, call_first), _on(call, both)]
        else:
            orders = [_on(call, each) for each in (call_first, change_first, both)]
        best = min(orders, key=_how_wrong)
        standing += _without_verdicts(best) if len(call.exchanges) > 1 else best
    return standing


def _made_its_thing_first(view: View, call: Call) -> bool:
    until_change = view.state_at(call.observed.before_change)
    if call.operation.kind != "create" or until_change is None:
        return False
    return bool(new_ids(call.before, until_change, call.operation.about))


def _reads_replies(check: Check) -> bool:
    """Whether the check compares a reply, or the keys that arrived, with a state of tmux."""
    return check.name.startswith(("harness.operations.", "harness.checks.replies."))


def _is_of_a_still_pane(check: Check, finding: Finding) -> bool:
    """Whether the finding takes a cursor in flowing output for one in a pane that is at rest."""
    call = finding.where
    return isinstance(call, Call) and follows_a_flow(call) and _reads_replies(check)


def _on(call: Call, found: Found) -> Found:
    return [pair for pair in found if pair[1].step_index == call.index]


def _how_wrong(found: Found) -> tuple[int, bool]:
    """A sort key. An order in which nothing could be examined explains nothing."""
    statuses = [finding.status for _, finding in found]
    if not statuses:
        return 1_000_000, True
    return statuses.count("broken"), "declared" in statuses


def _stands_with_no_result(call: Call, finding: Finding) -> bool:
    """A call that was cut short may be half done, but must still have harmed nothing else."""
    if finding.status != "broken":
        return finding.status == "held"
    if finding.clause == "call.accepted":
        return False
    if finding.clause == "adapter.replies" and call.lists_nothing:
        return False  # there is no row to read a field from
    if finding.clause == "stall.release":
        return True
    is_on_tmux = "difference" in finding.details or finding.kind == "left-behind"
    if not is_on_tmux:
        return True
    # A server cannot take anything back from a tmux that does not answer.
    can_tidy_up = not call.does_during("stall")
    return finding.kind in _HARM_DONE or (finding.kind == "left-behind" and can_tidy_up)


def _without_verdicts(found: Found) -> Found:
    """An operation of several requests has a gap between them that no server can close."""
    kept = []
    for check, finding in found:
        if finding.status == "broken":
            why = "it takes several requests, and tmux changed between two of them"
            finding = unsupported(finding.clause, finding.where, why).judging(*finding.expect_keys)
        kept.append((check, finding))
    return kept


def _without_wiped_out(call: Call, found: Found) -> Found:
    """A change to a thing that then went leaves no trace, so it may well have been made."""
    if call.operation.kind not in ("change", "remove") or call.observed.had_effect:
        return found
    kept = []
    for check, finding in found:
        if finding.kind in _NOT_AS_ASKED:
            finding = held(finding.clause, call).judging(*finding.expect_keys)
        kept.append((check, finding))
    return kept


def _reordered(
    view: View, calls: list[Call], order: Callable[[Call, StepLog, list[State]], None]
) -> Recording:
    """A copy of the recording in which each of those calls is an undisturbed one."""
    states = list(view.recording.states)
    steps = list(view.recording.steps)
    for call in calls:
        step = replace(call.log, spec=replace(call.spec, disturb=None))
        step.observed = dict(step.observed)
        if call.observed.before_change is not None:
            order(call, step, states)
        steps[call.index] = step
    return replace(view.recording, states=states, steps=steps)


# Keys are on their way for a while, so in every order they count from the start to the end.


def _call_first(call: Call, step: StepLog, states: list[State]) -> None:
    assert call.after and call.observed.before_change is not None
    step.after = len(states)
    states.append(replace(states[call.observed.before_change], witness=call.after.witness))
    if "printed_before_change" in step.observed:
        step.observed["printed"] = step.observed["printed_before_change"]


def _change_first(call: Call, step: StepLog, states: list[State]) -> None:
    assert call.before and call.observed.after_change is not None
    step.before = len(states)
    states.append(replace(states[call.observed.after_change], witness=call.before.witness))


def _described_afterwards(call: Call, step: StepLog, states: list[State]) -> None:
    """For a call that did its work before the change, and described the outcome after it."""
    assert call.before and call.observed.before_change is not None
    assert call.observed.after_change is not None
    # What the change made is put in the state before, so that it is not taken for the call's.
    changed = states[call.observed.after_change]
    theirs = new_ids(states[call.observed.before_change], changed, "pane")
    rows = [row for row in changed.rows if row.pane in theirs]
    if rows and call.operation.kind == "create":
        step.before = len(states)
        states.append(replace(call.before, rows=[*call.before.rows, *rows]))
