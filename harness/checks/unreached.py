"""An error that comes from our tmux being out of reach is no verdict on a call's values."""

from harness.evidence.view import Call, View
from harness.findings.finding import Finding
from harness.model.scenario import RestartStep, ServerStep
from harness.model.wire import strings_in
from harness.support.text import fold

# What tmux's client, or the loader that starts it, prints when no command got through.
_NO_CONTACT = (
    "server exited unexpectedly",
    "no server running",
    "error connecting to",
    "lost server",
    "protocol version mismatch",
    "error while loading shared libraries",
)


def without_unreached_refusals(view: View, findings: list[Finding]) -> tuple[list[Finding], str]:
    """The findings, with no verdict on a refusal that came of tmux being out of reach.

    The second value is the cell's error if there was such a refusal, and otherwise "".
    """
    kept = []
    trouble = ""
    for finding in findings:
        why = _sign_that_tmux_was_unreached(view, finding)
        if not why:
            kept.append(finding)
            continue
        kept.append(finding.as_blocked("tmux was out of reach"))
        trouble = (
            f"tmux was out of reach, so an error is no verdict: {fold(why, 200)}\n"
            "Next: Run it again. If this comes back, run `conform doctor`, "
            "and see how the server finds tmux."
        )
    return kept, trouble


def _sign_that_tmux_was_unreached(view: View, finding: Finding) -> str:
    """What shows that the finding's refused call never reached tmux, or "" if nothing does."""
    call = finding.where
    if not isinstance(call, Call) or not call.declined:
        return ""
    had_to_refuse = finding.clause == "call.refused" and finding.status == "held"
    is_credited = had_to_refuse or finding.status in ("refused", "limited")
    if call.observed.unreachable is not None and (is_credited or finding.clause == "call.accepted"):
        return f"tmux's own client failed too: {call.observed.unreachable}"
    # The trouble may be over by the time that we look. The server's word for it can take a pass
    # away, but cannot excuse a failure: it may have asked on the wrong socket.
    if is_credited and _had_a_tmux_to_reach(view, call):
        for words in _NO_CONTACT:
            is_our_own_text = any(words in text for text in strings_in(call.args))
            if words in call.answer.error_text and not is_our_own_text:
                return f"{call.name} said `{words}`, though tmux was running"
    return ""


def _had_a_tmux_to_reach(view: View, call: Call) -> bool:
    if not (call.before and call.before.rows and call.after and call.after.rows):
        return False
    versions = view.recording.scenario.tmux_versions
    if versions and versions.program != versions.running:
        return False  # the server's own tmux program may be unable to reach it
    for step in view.steps[: call.index]:
        # A server may be right to look for a tmux that has gone, or that it was never told of.
        if isinstance(step.spec, RestartStep):
            return False
        if isinstance(step.spec, ServerStep) and step.spec.no_socket:
            return False
    return True
