"""The replies to the probes of JSON-RPC itself."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from harness.checks.mcp.codes import INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR
from harness.checks.mcp.reading import answered, code_of, declares, gets_code, outcome_of
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import Line
from harness.model.wire import Conversation, Heard, dig, is_response


class _Aftermath(NamedTuple):
    """What followed some lines of ours that are no proper request."""

    line: Line  # the first of those lines
    survived: bool  # the server answered the barrier, a request that we sent after them
    replies: list[Heard]  # the responses up to the next probe that answer no proper request


def _aftermaths(view: View, label: str) -> Iterator[_Aftermath]:
    """One for each server that was sent lines with this label."""
    if view.recording.trouble:
        return  # the harness may not have waited for the barrier
    for server in view.servers:
        labels = [line.label for line in server.log.wire]
        if label not in labels:
            continue
        start = labels.index(label)
        end = start
        while end < len(labels) and labels[end] in ("", label, "barrier"):
            end += 1
        barriers = [each for each in server.labelled("barrier") if each.sent_at > start]
        survived = bool(barriers) and barriers[0].response is not None
        replies = [each for each in _unasked(server) if start < each.at < end]
        yield _Aftermath(server.log.wire[start], survived, replies)


def _unasked(server: Conversation) -> list[Heard]:
    """The server's responses that answer no request with a method."""
    asked = {each.answered_at for each in server.exchanges if "method" in each.request}
    return [each for each in server.heard if is_response(each.message) and each.at not in asked]


@check("mcp.ping")
def a_ping_gets_an_empty_result(view: View) -> Iterator[Finding]:
    for ping in answered(view, "ping"):
        empty = isinstance(ping.result, dict) and ping.result.keys() <= {"_meta"}
        yield verdict("mcp.ping", ping, empty, "malformed", got=outcome_of(ping))


@check("mcp.any-id")
def any_id_is_echoed(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("odd-id"):
        id = json.dumps(exchange.request["id"])
        yield verdict("mcp.any-id", exchange, exchange.response, "no-reply", id)


@check("mcp.unknown-method")
def an_unknown_method_is_not_found(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("unknown-method"):
        yield gets_code("mcp.unknown-method", exchange, "method", METHOD_NOT_FOUND)
    if not view.modern:
        return
    for page in answered(view, "list"):
        if not declares(view.servers[0], page.method.partition("/")[0]):
            yield gets_code("mcp.unknown-method", page, "capability", METHOD_NOT_FOUND)


@check("mcp.notification-silent", "mcp.stray-cancel")
def notifications_are_not_answered(view: View) -> Iterator[Finding]:
    for clause, label in (
        ("mcp.notification-silent", "notification"),
        ("mcp.stray-cancel", "stray-cancel"),
    ):
        for line, survived, replies in _aftermaths(view, label):
            yield verdict(clause, line, survived, "no-reply")
            where = replies[0].line if replies else line
            yield verdict(clause, where, not replies, "malformed")


@check("mcp.cancel-race")
def a_cancellation_race_is_survived(view: View) -> Iterator[Finding]:
    for line, survived, _ in _aftermaths(view, "cancel-race"):
        yield verdict("mcp.cancel-race", line, survived, "no-reply")


@check("mcp.batch")
def a_batch_is_answered(view: View) -> Iterator[Finding]:
    for _, _, refusals in _aftermaths(view, "batch"):
        sent = view.labelled("batch")
        count = sum(each.response is not None and code_of(each) != INVALID_REQUEST for each in sent)
        if count == len(sent):
            yield held("mcp.batch", sent[0])
        elif refusals:  # an error with no id may be the whole answer
            yield broken("mcp.batch", sent[0], "refused", error=refusals[0].message.get("error"))
        else:
            yield broken("mcp.batch", sent[0], "no-reply", expected=len(sent), actual=count)


@check("mcp.garbage-survived", "mcp.garbage-code")
def garbage_is_survived(view: View) -> Iterator[Finding]:
    for label, code in (("not-json", PARSE_ERROR), ("not-request", INVALID_REQUEST)):
        for line, survived, replies in _aftermaths(view, label):
            yield verdict("mcp.garbage-survived", line, survived, "no-reply", label)
            codes = [dig(each.message, "error", "code") for each in replies]
            got = f"error {codes[0]}" if codes else "no reply"
            yield verdict(
                "mcp.garbage-code", line, code in codes, "malformed", label, code=code, got=got
            )


@check("mcp.shutdown")
def the_end_of_stdin_ends_the_server(view: View) -> Iterator[Finding]:
    if not any(view.probes("messages.garbage")):
        return
    if view.servers and view.servers[0].got_eof:
        yield verdict("mcp.shutdown", None, not view.servers[0].log.killed, "late")
