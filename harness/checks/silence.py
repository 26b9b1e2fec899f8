"""What no check spoke of. A call or an expectation that nothing judged is never a pass."""

from collections import defaultdict
from collections.abc import Iterator

from harness.contract.clauses import clauses
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, blocked, broken, unsupported
from harness.model.scenario import OperationStep

JUDGED_CLAUSE = "scenario.judged"
# A finding on one of these keys says how the call ended, in place of the operation's own clause.
_DECIDING_KEYS = {"convention", "timed_out", "failure", "ended", "found", "keys", "guarded"}
_IN_PLACE_OF_ITS_OWN = ("convention.wait-reads", "history.limit", "run.scrollback")


def unjudged(view: View, findings: list[Finding]) -> Iterator[Finding]:
    by_step: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_step[finding.step_index].append(finding)
    for step in view.steps:
        if isinstance(step, Call):
            yield from _of_a_call(view, step, by_step[step.index])
        elif not isinstance(step.spec, OperationStep) and step.log.status == "done":
            yield from _of_another_step(step, by_step[step.index])


def _of_a_call(view: View, call: Call, findings: list[Finding]) -> Iterator[Finding]:
    if any(finding.status in ("refused", "limited") for finding in findings):
        return  # it was not carried out, and that is counted
    own_clause = call.operation.clause
    unread = _unread_keys(call, findings)
    is_judged = call.abandoned or any(_decides(call, finding) for finding in findings)
    if is_judged and not unread:
        return
    if any(finding.status == "declared" for finding in findings) and not is_judged:
        return
    cause = next((each.clause for each in findings if _is_a_fault(each)), None)
    if cause:
        if not is_judged:
            yield blocked(own_clause, call, f"the same call broke {cause}")
    elif call.answer.status == "silence":
        yield blocked(own_clause, call, f"the server did not answer {call.name}")
    elif not view.live:
        yield unsupported(own_clause, call, "the transcript holds no state of tmux")
    elif unread:
        for key in unread:
            lacks_a_recorder = key == "keys" and own_clause == "keys.arrive"
            aspect = "recorder" if lacks_a_recorder else "expect"
            yield broken(JUDGED_CLAUSE, call, "unfit", aspect, key=key)
    elif own_clause == "keys.arrive":
        yield broken(JUDGED_CLAUSE, call, "unfit", "keys")
    else:
        yield broken(JUDGED_CLAUSE, call, "unfit", "call")


def _decides(call: Call, finding: Finding) -> bool:
    """Whether the finding says that the call did its work, or why it was right not to."""
    if finding.clause == "call.refused" or _DECIDING_KEYS.intersection(finding.expect_keys):
        return True
    return finding.clause in (call.operation.clause, *_IN_PLACE_OF_ITS_OWN)


def _is_a_fault(finding: Finding) -> bool:
    clause = clauses()[finding.clause]
    return (
        finding.status == "broken"
        and clause.level == "must"
        and (clause.blocks or not clause.passive or clause.authority == "harness")
    )


def _unread_keys(step: Step, findings: list[Finding]) -> list[str]:
    read = {key for finding in findings for key in finding.expect_keys}
    return sorted(set(step.expect.stated_keys) - read)


def _of_another_step(step: Step, findings: list[Finding]) -> Iterator[Finding]:
    ignored = [f"expect.{key}" for key in _unread_keys(step, findings)]
    for name in ignored:
        yield broken(JUDGED_CLAUSE, step, "unfit", "step", key=name, number=step.index + 1)
