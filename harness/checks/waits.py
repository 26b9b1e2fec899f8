"""Does a wait find what appears, miss what does not, and notice when its pane is gone?"""

from collections.abc import Iterator

from harness.checks.base import Finding, check, verdict
from harness.checks.calls import first_line
from harness.checks.view import Call, View


def wait_result(view: View, call: Call) -> str | None:
    """ "found", "not found", "ended" or "an error"; None if no reply came."""
    answer = call.answer
    if answer.status == "refusal":
        timeout_code = view.surface["errors"].get("timeout")
        # With no field for it, an error is the only way that the tool has to say "not found".
        by_error = answer.error_code == timeout_code if timeout_code else not call.maps("found")
        return "not found" if by_error else "an error"
    if answer.status != "success":
        return None
    if answer.fields.get("ended") is True:
        return "ended"
    return "found" if answer.fields.get("found", not call.maps("found")) is True else "not found"


@check("wait.verdict", "wait.ended")
def waits_tell_the_truth(view: View) -> Iterator[Finding]:
    for call in view.calls("wait_for_text", "wait_for_channel"):
        if (got := wait_result(view, call)) is None:
            continue
        cause = first_line(view.steady(call.answer.error_text))
        said = f"{got}: {cause}" if got == "an error" else got
        if call.expect.get("ended"):
            uncoded = call.answer.status == "refusal" and "timeout" not in view.surface["errors"]
            summary = f"there was nothing left to wait on, and {call.name} reported {said}"
            right = got in ("ended", "an error") or uncoded
            yield verdict("wait.ended", call, right, summary, "an error that says so", said)
        elif "found" in call.expect:
            wanted = "found" if call.expect["found"] else "not found"
            fact = "came" if call.expect["found"] else "never came"
            summary = f"what it waited for {fact}, and {call.name} reported {said}"
            yield verdict("wait.verdict", call, got == wanted, summary, wanted, said)
