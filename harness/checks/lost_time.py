"""Which verdicts are void because the harness itself stood still while a cell was played."""

from harness.findings.finding import Finding
from harness.model.recording import Recording, lost_time
from harness.model.scenario import ProbeStep
from harness.model.wire import Conversation

# These rest on a deadline, or on something that we had to do in time. A pause can also spoil
# them in later steps, as when a `sleep 20` that they count on has ended meanwhile.
_TIMED_CLAUSE_PREFIXES = (
    "call.timely",
    "convention.existing-text",
    "convention.wait-reads",
    "lifecycle.",
    "mcp.cancel-",
    "mcp.official-client",
    "mcp.shutdown",
    "run.",
    "server.answers",
    "wait.",
)
# A server's own deadline may pass during the pause, so that it refuses the call that is under way.
_REFUSAL_CLAUSES = ("call.accepted", "call.refused", "calls.together", "batch.rows")


def pause_in_words(recording: Recording) -> str:
    seconds = sum(lost_time(recording).values())
    return f"the harness was stopped for {seconds:.0f} s, so its timing cannot be trusted"


def without_void_verdicts(recording: Recording, findings: list[Finding]) -> list[Finding]:
    """The findings, with each verdict that a pause may have caused turned into `blocked`."""
    paused_steps = list(lost_time(recording))
    if not paused_steps:
        return findings
    kept = []
    for finding in findings:
        if _is_void(recording, finding, paused_steps):
            kept.append(finding.as_blocked(pause_in_words(recording)))
        else:
            kept.append(finding)
    return kept


def _is_void(recording: Recording, finding: Finding, paused_steps: list[int]) -> bool:
    step = finding.step_index
    if step is not None and step < paused_steps[0]:
        return False
    if finding.clause == "call.timely":  # a pause can also make an early reply look right
        return True
    if finding.status != "broken":
        return False
    if finding.clause == "server.answers" and _a_server_died(recording):
        return False  # no pause of ours makes a server crash
    if finding.clause.startswith(_TIMED_CLAUSE_PREFIXES):
        return True
    if step not in paused_steps:
        return False
    return finding.clause in _REFUSAL_CLAUSES or _lacks_a_probes_reply(recording, step)


def _a_server_died(recording: Recording) -> bool:
    return any(log.exit_status and not log.killed for log in recording.servers)


def _lacks_a_probes_reply(recording: Recording, step: int) -> bool:
    """Whether the step is a probe that gave up waiting for a reply, which breaks its clause."""
    if not isinstance(recording.steps[step].spec, ProbeStep):
        return False
    for log in recording.servers:
        for exchange in Conversation(log).exchanges:
            if exchange.line.step == step and exchange.response is None:
                return True
    return False
