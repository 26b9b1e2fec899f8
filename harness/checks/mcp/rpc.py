"""The replies to the probes of JSON-RPC itself."""

from collections.abc import Iterator

from harness.checks.mcp.reading import answered, code_of, declares, gets_code, outcome_of
from harness.evidence.findings import Finding, check, verdict
from harness.evidence.view import View
from harness.model.recording import Line
from harness.model.wire import Conversation, Heard, dig, is_response
from harness.support.text import brief


def _aftermaths(view: View, label: str) -> Iterator[tuple[Line, bool, list[Heard]]]:
    """For the lines with this label: the first, whether the barrier behind them was answered,
    and the responses from there to the next probe that answer no request with a method."""
    for server in view.servers:
        wire = server.log["wire"]
        start = next((at for at, line in enumerate(wire) if line.get("label") == label), None)
        if start is None or ("trouble" in view.recording):
            continue
        others = (
            at
            for at in range(start, len(wire))
            if wire[at].get("label") not in (None, label, "barrier")
        )
        end = next(others, len(wire))
        barrier = next((e for e in server.labelled("barrier") if e.sent_at > start), None)
        survived = barrier is not None and barrier.response is not None
        yield wire[start], survived, [each for each in _unasked(server) if start < each.at < end]


def _unasked(server: Conversation) -> list[Heard]:
    asked = {each.answered_at for each in server.exchanges if "method" in each.request}
    return [each for each in server.heard if is_response(each.message) and each.at not in asked]


@check("mcp.ping")
def a_ping_gets_an_empty_result(view: View) -> Iterator[Finding]:
    for ping in answered(view, "ping"):
        empty = isinstance(ping.result, dict) and ping.result.keys() <= {"_meta"}
        summary = f"ping got {outcome_of(ping)}, where an empty result is due"
        yield verdict("mcp.ping", ping, empty, summary)


@check("mcp.any-id")
def any_id_is_echoed(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("odd-id"):
        summary = f"no response bore the id {brief(exchange.request['id'])}"
        yield verdict("mcp.any-id", exchange, exchange.response, summary)


@check("mcp.unknown-method")
def an_unknown_method_is_not_found(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("unknown-method"):
        yield gets_code("mcp.unknown-method", exchange, "an unknown method", -32601)
    for page in answered(view, "list") if view.modern else ():
        if not declares(view.servers[0], page.method.partition("/")[0]):
            yield gets_code("mcp.unknown-method", page, f"the undeclared {page.method}", -32601)


@check("mcp.notification-silent", "mcp.stray-cancel")
def notifications_are_not_answered(view: View) -> Iterator[Finding]:
    for clause, label, what in (
        ("mcp.notification-silent", "notification", "an unknown notification"),
        ("mcp.stray-cancel", "stray-cancel", "an unknown, late or malformed cancellation"),
    ):
        for line, survived, replies in _aftermaths(view, label):
            yield verdict(clause, line, survived, f"the server stopped answering after {what}")
            where = replies[0].line if replies else line
            yield verdict(clause, where, not replies, f"{what} was answered")


@check("mcp.cancel-race")
def a_cancellation_race_is_survived(view: View) -> Iterator[Finding]:
    for line, survived, _ in _aftermaths(view, "cancel-race"):
        summary = "the server stopped answering after a request that was cancelled at once"
        yield verdict("mcp.cancel-race", line, survived, summary)


@check("mcp.batch")
def a_batch_is_answered(view: View) -> Iterator[Finding]:
    for _, _, refusals in _aftermaths(view, "batch"):
        sent = view.labelled("batch")
        count = sum(each.response is not None and code_of(each) != -32600 for each in sent)
        summary = f"{count} of the {len(sent)} requests in a batch were served"
        # An error with no id may be the whole answer, so the evidence shows it.
        got = {"served": count, "instead": refusals[0].message} if refusals else count
        yield verdict("mcp.batch", sent[0], count == len(sent), summary, len(sent), got)


@check("mcp.garbage-survived", "mcp.garbage-code")
def garbage_is_survived(view: View) -> Iterator[Finding]:
    for label, what, code in (
        ("not-json", "a line that is not JSON", -32700),
        ("not-request", "a request with no method", -32600),
    ):
        for line, survived, replies in _aftermaths(view, label):
            summary = f"the server stopped answering after {what}"
            yield verdict("mcp.garbage-survived", line, survived, summary)
            codes = [dig(each.message, "error", "code") for each in replies]
            got = f"error {brief(codes[0])}" if codes else "no reply"
            summary = f"{what} got {got}, not error {code}"
            yield verdict("mcp.garbage-code", line, code in codes, summary)


@check("mcp.shutdown")
def the_end_of_stdin_ends_the_server(view: View) -> Iterator[Finding]:
    for server in view.servers[:1] if any(view.probes("messages.garbage")) else ():
        if any(line.get("event") == "eof" for line in server.log["wire"]):
            summary = "the server was still running long after its stdin closed"
            yield verdict("mcp.shutdown", None, not server.log.get("killed"), summary)
