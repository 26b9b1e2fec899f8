"""Progress, cancellation, logging and subscriptions."""

import json
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp import reading
from harness.checks.mcp.codes import INVALID_PARAMS
from harness.checks.mcp.reading import meta_of, notifications_of, speakers
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.scenario import ProbeStep
from harness.model.wire import META_PREFIX, Conversation, Exchange, Heard, dig, id_key
from harness.support.files import Json

# What a subscription may ask for, by the notification that it brings.
_KINDS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    "notifications/resources/updated": "resourceSubscriptions",
}
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


def _owner(server: Conversation, progress: Heard) -> Exchange | None:
    """The latest request before the notification that carried its token, of the same type."""
    token = dig(progress.message, "params", "progressToken")
    if token is None:
        return None
    for exchange in reversed(server.exchanges):
        ours = meta_of(exchange.request, "progressToken")
        if exchange.sent_at < progress.at and json.dumps(ours) == json.dumps(token):
            return exchange
    return None


@check("mcp.progress-token", "mcp.progress-rises")
def progress_belongs_to_a_call(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        latest: dict[int, float] = {}  # by the call's place in the wire
        for each in notifications_of(server, "progress"):
            call = _owner(server, each)
            if call is None:
                yield broken("mcp.progress-token", each.line, "malformed")
                continue
            what = call.tool or call.method
            is_pending = not call.answered_before(each.at)
            yield verdict("mcp.progress-token", each.line, is_pending, "late", subject=what)
            value = dig(each.message, "params", "progress")
            if not isinstance(value, int | float):
                continue  # mcp.message-shape judges that
            last = latest.get(call.sent_at)
            latest[call.sent_at] = value
            if last is not None:
                yield verdict(
                    "mcp.progress-rises",
                    each.line,
                    value > last,
                    "malformed",
                    subject=what,
                    last=last,
                    value=value,
                )


@check("mcp.cancel-stops", "mcp.cancel-silence")
def a_cancelled_call_falls_silent(view: View) -> Iterator[Finding]:
    for step in view.probes("calls.cancelled_call"):
        server = view.servers[0]
        calls = view.labelled("cancelled-call")
        barriers = view.labelled("after-cancel")
        for call, barrier in zip(calls, barriers, strict=False):
            if call.cancelled_at is None or step.observed.timeout is None:
                continue  # it was over before the cancellation went
            cancellation = server.log.wire[call.cancelled_at]
            waited = (cancellation.at or 0) - (call.line.at or 0)
            if waited > step.observed.timeout * 0.75:
                continue  # its own timeout may have won the race
            got = reading.outcome_of(call)
            for clause in ("mcp.cancel-stops", "mcp.cancel-silence"):
                yield verdict(clause, call, call.response is None, "late", "response", got=got)
            # One notification may have been on its way as the cancellation was read.
            late = _progress_after(server, call, barrier)
            if len(late) > 1:
                yield broken(
                    "mcp.cancel-silence", late[-1].line, "late", "progress", subject=call.tool
                )


def _progress_after(server: Conversation, call: Exchange, barrier: Exchange) -> list[Heard]:
    """The call's progress notifications that came after the barrier had been answered."""
    late = []
    for each in notifications_of(server, "progress"):
        if barrier.answered_before(each.at) and _owner(server, each) is call:
            late.append(each)
    return late


def _subscriptions(server: Conversation) -> dict[str, Exchange]:
    """Our requests to listen, by their `id_key`."""
    listens = (each for each in server.exchanges if each.method == "subscriptions/listen")
    return {id_key(each.request): each for each in listens}


@check("mcp.server-cancel")
def only_subscriptions_are_cancelled(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        yield held("mcp.server-cancel")
        for each in notifications_of(server, "cancelled"):
            if json.dumps(dig(each.message, "params", "requestId")) not in _subscriptions(server):
                yield broken("mcp.server-cancel", each.line, "malformed")


def _asked_for(listen: Exchange, kind: str) -> Any:
    return dig(listen.request, "params", "notifications", kind)


def _flaw_in_notification(message: Json, listen: Exchange | None, has_begun: bool) -> str:
    """The aspect in which a notification does not fit its subscription, or "" if it does."""
    if listen is None:
        return "id"
    if message["method"] == _ACKNOWLEDGED:
        agreed = reading.as_object(dig(message, "params", "notifications"))
        for kind, is_on in agreed.items():
            if is_on and not _asked_for(listen, kind):
                return "promise"
        return ""
    if not has_begun:
        return "order"
    if not _asked_for(listen, _KINDS[message["method"]]):
        return "kind"
    return ""


@check("mcp.subscription")
def subscriptions_get_what_they_ask(view: View) -> Iterator[Finding]:
    if not view.labelled("listen"):
        return
    for server in speakers(view):
        listens = _subscriptions(server)
        begun: set[str] = set()
        for _, line, message in notifications_of(server):
            method = message["method"]
            if method != _ACKNOWLEDGED and method not in _KINDS:
                continue
            key = json.dumps(meta_of(message, f"{META_PREFIX}subscriptionId"))
            if method == _ACKNOWLEDGED:
                begun.add(key)
            flaw = _flaw_in_notification(message, listens.get(key), has_begun=key in begun)
            yield verdict("mcp.subscription", line, not flaw, "malformed", flaw, subject=method)
        for key, listen in listens.items():
            if listen.refused:
                yield unsupported("mcp.subscription", listen, "the server takes no subscriptions")
            elif key not in begun:
                yield broken("mcp.subscription", listen, "no-reply")


@check("mcp.log-declared", "mcp.log-requested")
def logs_are_declared_and_wanted(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        asking = [e for e in server.exchanges if meta_of(e.request, f"{META_PREFIX}logLevel")]
        for at, line, _ in notifications_of(server, "message"):
            yield verdict(
                "mcp.log-declared", line, reading.declares(server, "logging"), "malformed"
            )
            # A log is wanted only while a request that asked for logs is pending.
            asked = any(each.sent_at < at and not each.answered_before(at) for each in asking)
            yield verdict("mcp.log-requested", line, asked, "malformed")


@check("mcp.log-secrets", "mcp.log-level")
def logs_are_discreet(view: View) -> Iterator[Finding]:
    for step in view.probes("calls.logging"):
        assert isinstance(step.spec, ProbeStep)
        server = view.servers[0]
        secret = step.spec.options["secret"]
        for each in notifications_of(server, "message"):
            is_kept = secret not in each.line.text
            yield verdict("mcp.log-secrets", each.line, is_kept, "side-effect", secret=secret)
        if not reading.declares(server, "logging"):
            yield unsupported("mcp.log-level", None, "the server does not declare logging")
            continue
        for exchange in reading.answered(view, "bad-level"):
            yield reading.gets_code("mcp.log-level", exchange, "level", INVALID_PARAMS)
