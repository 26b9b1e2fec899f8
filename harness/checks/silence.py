"""What no check spoke of. A call or an expectation that nothing judged is never a pass."""

from collections import defaultdict
from collections.abc import Iterator

from harness.contract.clauses import clauses
from harness.evidence.view import Call, Step, View
from harness.findings.finding import Finding, blocked, broken, unsupported
from harness.model.scenario import OperationStep

JUDGED_CLAUSE = "scenario.judged"
# A finding on one of these keys of `expect` says how the call ended, and so does a finding on one
# of these clauses. Either stands in for a finding on the operation's own clause.
_DECIDING_KEYS = {"convention", "timed_out", "failure", "ended", "found", "keys", "guarded"}
_DECIDING_CLAUSES = (
    "call.refused",
    "error.true",
    "convention.wait-reads",
    "history.limit",
    "run.scrollback",
)


def findings_by_step(findings: list[Finding]) -> defaultdict[int | None, list[Finding]]:
    """By each step's index. The findings that are about no step are under None."""
    by_step: defaultdict[int | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_step[finding.step_index].append(finding)
    return by_step


def unjudged(view: View, findings: list[Finding]) -> list[Finding]:
    """A finding for each call, and each key of an `expect`, that those findings leave unjudged."""
    by_step = findings_by_step(findings)
    found: list[Finding] = []
    for step in view.steps:
        if isinstance(step, Call):
            found += _unjudged_in_call(view, step, by_step[step.index])
        elif not isinstance(step.spec, OperationStep) and step.log.status == "done":
            found += _unjudged_in_other_step(step, by_step[step.index])
    return found


def _unjudged_in_call(view: View, call: Call, findings: list[Finding]) -> Iterator[Finding]:
    statuses = {finding.status for finding in findings}
    if "refused" in statuses or "limited" in statuses:
        return  # it was not carried out, and that is counted
    unread = _unread_keys(call, findings)
    is_judged = call.abandoned or any(_decides(call, finding) for finding in findings)
    if is_judged and not unread:
        return
    if not is_judged and "declared" in statuses:
        return

    # Something went unjudged. If nothing explains that, the scenario is at fault.
    own_clause = call.operation.clause
    faults = [finding for finding in findings if _is_a_fault(finding)]
    if faults:
        if not is_judged:
            yield blocked(own_clause, call, f"the same call broke {faults[0].clause}")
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
    if finding.clause == call.operation.clause or finding.clause in _DECIDING_CLAUSES:
        return True
    return any(key in _DECIDING_KEYS for key in finding.expect_keys)


def _is_a_fault(finding: Finding) -> bool:
    """Whether the finding is bad enough to explain why the rest of its call went unjudged."""
    clause = clauses()[finding.clause]
    if finding.status != "broken" or clause.level != "must":
        return False
    return clause.blocks or not clause.passive or clause.authority == "harness"


def _unread_keys(step: Step, findings: list[Finding]) -> list[str]:
    """The keys of the step's `expect` that none of its findings judges."""
    unread = set(step.expect.stated_keys)
    for finding in findings:
        unread.difference_update(finding.expect_keys)
    return sorted(unread)


def _unjudged_in_other_step(step: Step, findings: list[Finding]) -> Iterator[Finding]:
    for key in _unread_keys(step, findings):
        name = f"expect.{key}"
        yield broken(JUDGED_CLAUSE, step, "unfit", "step", key=name, number=step.index + 1)
