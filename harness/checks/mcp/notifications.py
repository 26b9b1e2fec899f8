"""Progress, cancellation, logging and subscriptions."""

import json
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp import reading
from harness.checks.mcp.reading import meta_of, notifications_of, speakers
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, unsupported, verdict
from harness.model.scenario import ProbeStep
from harness.model.wire import META_PREFIX, Conversation, Exchange, Heard, dig, id_key

# What a subscription may ask for, by the notification that it brings.
_KINDS = {
    "notifications/tools/list_changed": "toolsListChanged",
    "notifications/prompts/list_changed": "promptsListChanged",
    "notifications/resources/list_changed": "resourcesListChanged",
    "notifications/resources/updated": "resourceSubscriptions",
}
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"


def _owner(server: Conversation, progress: Heard) -> Exchange | None:
    """The latest request before it that carried its token, of the same type."""
    token = dig(progress.message, "params", "progressToken")
    for exchange in reversed(server.exchanges) if token is not None else ():
        ours = meta_of(exchange.request, "progressToken")
        if exchange.sent_at < progress.at and json.dumps(ours) == json.dumps(token):
            return exchange
    return None


@check("mcp.progress-token", "mcp.progress-rises")
def progress_belongs_to_a_call(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        latest: dict[int, float] = {}
        for each in notifications_of(server, "progress"):
            if (call := _owner(server, each)) is None:
                yield broken("mcp.progress-token", each.line, "malformed")
                continue
            what = call.tool or call.method
            active = call.answered_at is None or each.at <= call.answered_at
            yield verdict("mcp.progress-token", each.line, active, "late", subject=what)
            if isinstance(value := dig(each.message, "params", "progress"), int | float):
                if (last := latest.get(call.sent_at)) is not None:
                    yield verdict(
                        "mcp.progress-rises",
                        each.line,
                        value > last,
                        "malformed",
                        subject=what,
                        last=last,
                        value=value,
                    )
                latest[call.sent_at] = value


@check("mcp.cancel-stops", "mcp.cancel-silence")
def a_cancelled_call_falls_silent(view: View) -> Iterator[Finding]:
    for step in view.probes("calls.cancelled_call"):
        server = view.servers[0]
        for call, barrier in zip(
            view.labelled("cancelled-call"), view.labelled("after-cancel"), strict=False
        ):
            if call.cancelled_at is None or step.observed.timeout is None:
                continue  # it was over before the cancellation went
            waited = (server.log.wire[call.cancelled_at].at or 0) - (call.line.at or 0)
            if waited > step.observed.timeout * 0.75:
                continue  # its own timeout may have won the race
            got = reading.outcome_of(call)
            for clause in ("mcp.cancel-stops", "mcp.cancel-silence"):
                yield verdict(clause, call, call.response is None, "late", "response", got=got)
            # One notification may have been on its way as the cancellation was read.
            late = [
                each.line
                for each in notifications_of(server, "progress")
                if _owner(server, each) is call and each.at > (barrier.answered_at or each.at)
            ]
            if len(late) > 1:
                yield broken("mcp.cancel-silence", late[-1], "late", "progress", subject=call.tool)


def _subscriptions(server: Conversation) -> dict[str, Exchange]:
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


@check("mcp.subscription")
def subscriptions_get_what_they_ask(view: View) -> Iterator[Finding]:
    if not view.labelled("listen"):
        return
    for server in speakers(view):
        listens, begun = _subscriptions(server), set()
        for _, line, message in notifications_of(server):
            method, tag = message["method"], meta_of(message, f"{META_PREFIX}subscriptionId")
            if method not in (_ACKNOWLEDGED, *_KINDS):
                continue
            listen, problem = listens.get(key := json.dumps(tag)), ""
            agreed = dig(message, "params", "notifications")
            if listen is None:
                problem = "id"
            elif method == _ACKNOWLEDGED:
                begun.add(key)
                kinds = [k for k, on in agreed.items() if on] if isinstance(agreed, dict) else []
                if not all(_asked_for(listen, kind) for kind in kinds):
                    problem = "promise"
            elif key not in begun:
                problem = "order"
            elif not _asked_for(listen, _KINDS[method]):
                problem = "kind"
            yield verdict(
                "mcp.subscription", line, not problem, "malformed", problem, subject=method
            )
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
            asked = any(each.sent_at < at and not each.answered_before(at) for each in asking)
            yield verdict("mcp.log-requested", line, asked, "malformed")


@check("mcp.log-secrets", "mcp.log-level")
def logs_are_discreet(view: View) -> Iterator[Finding]:
    for step in view.probes("calls.logging"):
        assert isinstance(step.spec, ProbeStep)
        server, secret = view.servers[0], step.spec.options["secret"]
        for each in notifications_of(server, "message"):
            is_kept = secret not in each.line.text
            yield verdict("mcp.log-secrets", each.line, is_kept, "side-effect", secret=secret)
        if not reading.declares(server, "logging"):
            yield unsupported("mcp.log-level", None, "the server does not declare logging")
            continue
        for exchange in reading.answered(view, "bad-level"):
            code = reading.INVALID_PARAMS
            yield reading.gets_code("mcp.log-level", exchange, "level", code)
