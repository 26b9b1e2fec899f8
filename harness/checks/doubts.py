"""Take back the verdicts that a cell cannot support, once all of its checks have spoken."""

from harness.contract.clauses import clauses
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, declared
from harness.model.scenario import RestartStep


def without_doubts_after_restart(view: View, findings: list[Finding]) -> list[Finding]:
    """A server that declares itself bound to one tmux need not work after we restart it."""
    restarts = [step.index for step in view.steps if isinstance(step.spec, RestartStep)]
    if not restarts or view.surface.launch.must_survive_a_restart:
        return findings
    kept = []
    for finding in findings:
        if finding.status == "broken" and _may_come_from_restart(finding, restarts[0]):
            excused = declared(finding.clause, finding.where, "own_process", "true")
            finding = excused.judging(*finding.expect_keys)
        kept.append(finding)
    return kept


def _may_come_from_restart(finding: Finding, restart: int) -> bool:
    if finding.step_index is not None and finding.step_index < restart:
        return False
    if finding.clause in ("state.unchanged", "call.refused"):
        return False  # such a server may fail, but it must still do no harm
    return finding.clause == "server.answers" or not clauses()[finding.clause].passive


def without_restless_steps(view: View, findings: list[Finding]) -> list[Finding]:
    """A state that never came to rest can show neither a fault nor the lack of one."""
    restless = set()
    for step in view.steps:
        for state in (step.before, step.after):
            if state and state.restless:
                restless.add(step.index)
    return _blocked_at(findings, restless, "tmux's panes never came to rest")


def without_misread_calls(findings: list[Finding]) -> list[Finding]:
    """A call that the adapter got wrong, or could not read, is no verdict on the port."""
    misread = set()
    for finding in findings:
        call = finding.where
        if finding.status != "broken" or not isinstance(call, Call):
            continue
        is_bad_request = finding.clause == "adapter.requests" and call.declined
        if is_bad_request or finding.clause == "adapter.replies":
            misread.add(call.index)
    return _blocked_at(findings, misread, "the adapter does not fit this call")


def without_consequences(view: View, findings: list[Finding]) -> list[Finding]:
    """What goes wrong after a wrong id or a missing pane is a consequence, not a second fault."""
    causes = []
    for finding in findings:
        if finding.step_index is not None and _blocks_later_steps(view, finding):
            causes.append((finding.step_index, finding.clause))
    if not causes:
        return findings
    first, clause = min(causes)
    later = set(range(first + 1, len(view.steps)))
    # What the port lacks, it would have lacked without the fault.
    tried = [finding for finding in findings if finding.status != "unsupported"]
    untried = [finding for finding in findings if finding.status == "unsupported"]
    return _blocked_at(tried, later, f"an earlier step broke {clause}") + untried


def _blocks_later_steps(view: View, finding: Finding) -> bool:
    if finding.status != "broken":
        return False
    scenario = view.recording.scenario
    clause = clauses()[finding.clause]
    if scenario.explored:  # after a write that went wrong, a pane may be in any state
        is_a_read = isinstance(finding.where, Call) and finding.where.operation.kind == "read"
        return clause.level == "must" and not is_a_read
    return clause.blocks and scenario.steps_build_on_each_other


def _blocked_at(findings: list[Finding], steps: set[int], reason: str) -> list[Finding]:
    """The findings, with the verdicts on those steps taken back.

    A passive clause is about the messages themselves, so its verdicts always stand.
    """
    kept = []
    for finding in findings:
        if finding.step_index in steps and not clauses()[finding.clause].passive:
            finding = finding.as_blocked(reason)
        kept.append(finding)
    return kept
