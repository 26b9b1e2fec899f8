"""What any message may hold, whichever scenario it turns up in."""

import re
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp import reading
from harness.checks.mcp.reading import results, speakers
from harness.checks.mcp.shapes import fits_shape, misfit, params_shape, result_shape
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.wire import LISTS, META_PREFIX, Exchange, dig, id_key, objects

_HELLOS = {"initialize": "mcp.initialize", "server/discover": "mcp.discover"}
CACHEABLE = ("server/discover", "resources/read", *LISTS)
_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
# A request that a server may make of a client, and the capability that allows it.
_NEEDS = {
    "sampling/createMessage": "sampling",
    "roots/list": "roots",
    "elicitation/create": "elicitation",
}
_LABEL = r"[A-Za-z](?:[A-Za-z0-9-]*[A-Za-z0-9])?"
_META_KEY = re.compile(
    rf"(?P<prefix>{_LABEL}(?:\.{_LABEL})*/)?(?:[A-Za-z0-9](?:[A-Za-z0-9_.-]*[A-Za-z0-9])?)?"
)


def _is_opening_list(exchange: Exchange) -> bool:
    """Every cell repeats it, so it is judged in full only where a probe asks for it again."""
    return exchange.label == "opening" and exchange.method == "tools/list"


@check("mcp.message-shape", *_HELLOS.values())
def messages_fit_the_revision(view: View) -> Iterator[Finding]:
    for exchange in results(view):
        kind = dig(exchange.result, "resultType") if view.modern else None
        shape = result_shape(exchange.method)
        if isinstance(kind, str) and kind != "complete":
            shape = "InputRequired" if kind == "input_required" else "Result"
        if not _is_opening_list(exchange):
            clause = _HELLOS.get(exchange.method, "mcp.message-shape")
            yield fits_shape(clause, exchange, misfit(shape, view.revision, exchange.result))
    for server in speakers(view):
        for _, line, message in reading.notifications_of(server):
            shape = params_shape(message["method"])
            found = misfit(shape, view.revision, message.get("params", {}))
            yield fits_shape("mcp.message-shape", line, found, message["method"][:60])


def _meta_keys(body: Any) -> set[str]:
    """Those of a result or of params, and of the items that it lists. A tool's data is its own."""
    if not isinstance(body, dict):
        return set()
    lists = (value for key, value in body.items() if key != "structuredContent")
    metas = (each.get("_meta") for each in [body, *(i for each in lists for i in objects(each))])
    return {key for meta in metas if isinstance(meta, dict) for key in meta}


@check("mcp.meta-keys")
def meta_keys_are_well_formed(view: View) -> Iterator[Finding]:
    bodies = [(e.reply_line, e.result) for e in results(view) if not _is_opening_list(e)]
    for server in speakers(view):
        bodies += [(each.line, each.message.get("params")) for each in server.heard]
    for line, body in bodies:
        for key in sorted(_meta_keys(body)):
            yield verdict("mcp.meta-keys", line, _META_KEY.fullmatch(key), "malformed", key[:100])


@check("mcp.extension-ids")
def extension_ids_have_a_prefix(view: View) -> Iterator[Finding]:
    if not view.labelled("undiscovered"):
        return
    for server in speakers(view):
        extensions = reading.capabilities(server).get("extensions")
        for name in extensions if isinstance(extensions, dict) else ():
            found = _META_KEY.fullmatch(name)
            has_prefix = found and found["prefix"]
            yield verdict("mcp.extension-ids", None, has_prefix, "malformed", name[:100])


@check("mcp.request-ids", "mcp.no-requests")
def the_servers_own_requests(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        yield held("mcp.no-requests")
        used: set[str] = set()
        for _, line, message in reading.requests_of(server):
            method = str(message["method"])[:60]
            yield broken("mcp.no-requests", line, "malformed", subject=method)
            fresh = type(message["id"]) in (int, str) and id_key(message) not in used
            used.add(id_key(message))
            yield verdict("mcp.request-ids", line, fresh, "malformed", subject=method)


@check("mcp.agreed-only", "mcp.agreed-only-advised")
def only_agreed_capabilities_are_used(view: View) -> Iterator[Finding]:
    clause = "mcp.agreed-only" if view.revision >= "2025-06-18" else "mcp.agreed-only-advised"
    for server in speakers(view):
        yield held(clause)
        hello = next((each.request for each in server.exchanges if each.method == "initialize"), {})
        for _, line, message in reading.requests_of(server):
            need = _NEEDS.get(str(message["method"]))
            if need and dig(hello, "params", "capabilities", need) is None:
                yield broken(clause, line, "malformed", need)
        for kind in ("tools", "resources", "prompts"):
            if not dig(reading.capabilities(server), kind, "listChanged"):
                for each in reading.notifications_of(server, f"{kind}/list_changed"):
                    yield broken(clause, each.line, "malformed", "listChanged", subject=kind)


@check("mcp.result-type", "mcp.server-info", "mcp.cache-fields")
def modern_results_say_what_they_are(view: View) -> Iterator[Finding]:
    extended = any(reading.capabilities(server).get("extensions") for server in speakers(view))
    for exchange in results(view):
        method, kind = exchange.method, dig(exchange.result, "resultType")
        # An extension is in use only if the client named one too.
        ours = dig(
            reading.meta_of(exchange.request, f"{META_PREFIX}clientCapabilities"), "extensions"
        )
        known = kind in ("complete", "input_required") or (extended and ours)
        typed = known and not misfit("Typed", view.revision, exchange.result)
        yield verdict("mcp.result-type", exchange, typed, "malformed", subject=method, value=kind)
        info = dig(exchange.result, "_meta", f"{META_PREFIX}serverInfo")
        yield verdict("mcp.server-info", exchange, info, "malformed", subject=method)
        if exchange.method in CACHEABLE and kind in ("complete", None):
            found = misfit("Cacheable", view.revision, exchange.result)
            yield fits_shape("mcp.cache-fields", exchange, found)


@check("mcp.input-required")
def input_is_asked_for_properly(view: View) -> Iterator[Finding]:
    for exchange in results(view):
        problem = ""
        if dig(exchange.result, "resultType") == "input_required":
            asked = exchange.result.get("inputRequests")
            methods = [dig(e, "method") for e in asked.values()] if isinstance(asked, dict) else []
            ours = reading.meta_of(exchange.request, f"{META_PREFIX}clientCapabilities")
            if exchange.method not in _MAY_ASK:
                problem = "method"
            elif not exchange.result.keys() & {"inputRequests", "requestState"}:
                problem = "members"
            elif any(dig(ours, _NEEDS.get(str(method), "")) is None for method in methods):
                problem = "capability"
        yield verdict("mcp.input-required", exchange, not problem, "malformed", problem)


def _misuse(code: int, error: Any) -> str:
    if code in (-32002, -32042):
        return "withdrawn code"
    if code == -32021 and not isinstance(dig(error, "data", "requiredCapabilities"), dict):
        return "requiredCapabilities"
    if code == -32022 and not isinstance(dig(error, "data", "supported"), list):
        return "supported"
    return "reserved code" if -32099 <= code <= -32023 else ""


@check("mcp.error-codes", "mcp.error-ranges")
def error_codes_are_the_revisions(view: View) -> Iterator[Finding]:
    standard = (-32700, -32600, -32601, -32602, -32603)
    for server in speakers(view):
        for exchange in server.exchanges:
            code = reading.code_of(exchange)
            # Whether a racing cancellation gets an error at all differs from run to run.
            if type(code) is not int or exchange.label == "cancel-race":
                continue
            problem = _misuse(code, dig(exchange.response, "error"))
            yield verdict("mcp.error-codes", exchange, not problem, "malformed", problem, code=code)
            unwise = -32019 <= code <= -32000 or (-32768 <= code < -32099 and code not in standard)
            if not problem:
                yield verdict("mcp.error-ranges", exchange, not unwise, "malformed", code=code)
