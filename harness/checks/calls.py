"""Did the server answer, and accept or refuse as it had to?"""

from collections.abc import Iterator

from harness.checks.base import Finding, broken, check, held, unsupported, verdict
from harness.checks.view import Call, View
from harness.text import brief, fold

_WAITS = ("wait_for_text", "wait_for_channel")


@check("server.answers", "server.bounded")
def every_request_is_answered(view: View) -> Iterator[Finding]:
    for server in view.servers:
        log = server.log
        if view.live:
            limit = log.get("overflow")
            yield verdict("server.bounded", None, not limit, f"the server sent {limit}")
        if "overflow" in log or log.get("may_refuse"):
            continue
        status = log["exit_status"]
        crashed = status is not None and not log.get("killed")
        for exchange in server.exchanges:
            if exchange.line.get("optional") or exchange.cancelled_at is not None:
                continue
            if exchange.response is None and "trouble" in view.recording:
                continue  # the harness may not have waited for it
            what = exchange.tool or exchange.method
            cause = f"the server exited with status {status}" if crashed else "the deadline passed"
            summary = f"no reply to {what}: {cause}"
            yield verdict("server.answers", exchange, exchange.response, summary, "a reply", cause)
        told_to_stop = any(line.get("event") == "eof" for line in log["wire"])
        if crashed and not told_to_stop and all(each.response for each in server.exchanges):
            yield broken(
                "server.answers", None, f"the server exited by itself with status {status}"
            )


def first_line(text: str) -> str:
    return fold(text.strip().partition("\n")[0], 100)


def _may_go_either_way(call: Call) -> bool:
    """Whether another clause decides what a refusal means."""
    decided_elsewhere = {"convention", "timed_out", "ended", "failure"}
    return bool(
        call.expect.get("outcome") == "either"
        or call.expect.keys() & decided_elsewhere
        or (call.name in _WAITS and "found" in call.expect)
        or call.does_during("close_stdin")
    )


@check("call.accepted", "call.refused", "target.stale")
def outcome_is_the_right_one(view: View) -> Iterator[Finding]:
    for call in view.calls():
        answer = call.answer
        if answer.status not in ("success", "refusal"):
            continue
        declined = answer.status == "refusal" or answer.fields.get("done") is False
        if call.expect.get("outcome") == "refusal":
            summary = f"{call.name} reported success for {view.brief(call.spec.get('args'))}"
            yield verdict("call.refused", call, declined, summary, "an error", "success")
            if declined and "code" in call.expect:
                yield _error_code(view, call)
        elif not _may_go_either_way(call):
            cause = first_line(view.steady(answer.error_text)) or "not done"
            summary = f"{call.name} was refused: {cause}"
            yield verdict(
                "call.accepted", call, not declined, summary, "success", answer.error_text
            )
        elif declined and call.expect.get("outcome") == "either":
            yield held("call.accepted", call, f"{call.name} was refused, which is allowed here")


def _error_code(view: View, call: Call) -> Finding:
    if "code" not in view.surface["errors"]:
        return unsupported("target.stale", call, "the port's errors carry no code")
    wanted, got = call.expect["code"], call.answer.error_code
    summary = f"{call.name} was refused as {brief(got)}"
    return verdict("target.stale", call, got == wanted, summary, wanted, got)
