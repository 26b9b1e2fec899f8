"""What no check spoke of. A call or an expectation that nothing judged is never a pass."""

from collections import defaultdict
from collections.abc import Iterator

from harness.contract.clauses import clauses
from harness.evidence.findings import Finding, broken, step_index
from harness.evidence.view import Call, Step, View

JUDGED_CLAUSE = "scenario.judged"
# A finding on one of these keys says how the call ended, in place of the operation's own clause.
_DECIDING_KEYS = {"convention", "timed_out", "failure", "ended", "found", "keys", "guarded"}
_IN_PLACE_OF_ITS_OWN = ("convention.wait-reads", "history.limit", "run.scrollback")
_ONLY_FOR_CALLS = ("args", "during", "copies", "tamper", "address")


def unjudged(view: View, findings: list[Finding]) -> Iterator[Finding]:
    by_step: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_step[step_index(finding.where)].append(finding)
    for step in view.steps:
        if isinstance(step, Call):
            yield from _of_a_call(view, step, by_step[step.index])
        elif "op" not in step.spec and step.log["status"] == "done":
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
            yield Finding(own_clause, "blocked", call, f"the same call broke {cause}")
    elif call.answer.status == "silence":
        yield Finding(own_clause, "blocked", call, f"the server did not answer {call.name}")
    elif not view.live:
        yield Finding(own_clause, "unsupported", call, "the transcript holds no state of tmux")
    elif unread:
        for key in unread:
            yield broken(JUDGED_CLAUSE, call, _why_unread(call, key))
    else:
        yield broken(JUDGED_CLAUSE, call, f"nothing shows what {call.name} did. {_advice(call)}")


def _decides(call: Call, finding: Finding) -> bool:
    """Whether the finding says that the call did its work, or why it was right not to."""
    if finding.clause == "call.refused" or _DECIDING_KEYS.intersection(finding.keys):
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
    read = {key for finding in findings for key in finding.keys}
    return sorted(step.expect.keys() - read)


def _why_unread(call: Call, key: str) -> str:
    if key == "keys" and call.operation.clause == "keys.arrive":
        return "expect.keys cannot be judged: the pane does not run record-keys"
    return f"expect.{key} cannot be judged on this {call.name}. Remove it, or see docs/scenarios.md"


def _advice(call: Call) -> str:
    if call.operation.clause == "keys.arrive":
        return "Send to a pane that runs record-keys"
    return "Give the step an `expect`, as docs/scenarios.md shows"


def _of_another_step(step: Step, findings: list[Finding]) -> Iterator[Finding]:
    ignored = [f"expect.{key}" for key in _unread_keys(step, findings)]
    ignored += [key for key in _ONLY_FOR_CALLS if key in step.spec]
    for name in ignored:
        summary = f"{name} means nothing on step {step.index + 1}, which has no `op`. Remove it"
        yield broken(JUDGED_CLAUSE, step, summary)
