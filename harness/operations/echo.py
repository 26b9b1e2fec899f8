"""Does a wait tell output from the echo of the server's own typing, if the port says it does?"""

from collections.abc import Iterator

from harness.evidence.view import Call, View
from harness.findings.finding import Finding, blocked, broken, check, held, unsupported
from harness.operations.waits import wait_result

_CLAUSE = "wait.echo"
_CONVENTION = "discounts_echo"


@check(_CLAUSE)
def a_wait_does_not_match_an_echo(view: View) -> Iterator[Finding]:
    for call in view.calls_on("wait.verdict"):
        if call.expect.convention == _CONVENTION and call.is_answered:
            yield _judged(view, call).judging("convention")


def _judged(view: View, call: Call) -> Finding:
    if not view.conventions.get(_CONVENTION):
        return unsupported(_CLAUSE, call, f"the adapter does not declare {_CONVENTION}")
    text = call.args["text"]
    # The harness types in place of a port that lacks the call, and that echo is not the port's.
    for step in view.steps[: call.index]:
        if step.log.status == "unsupported":
            return unsupported(_CLAUSE, call, step.log.reason)
    screen = call.screen_after
    if screen is None or text not in "\n".join(screen.joined):
        return blocked(_CLAUSE, call, "the pane never echoed what was typed")
    got = wait_result(view, call)
    if got == "not found":
        return held(_CLAUSE, call)
    if got == "an error":
        return broken(_CLAUSE, call, "refused", error=call.error_message)
    return broken(_CLAUSE, call, "wrong-answer", str(got), awaited=text)
