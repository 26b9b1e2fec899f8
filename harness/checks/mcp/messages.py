"""What any message may hold, whichever scenario it turns up in."""

import re
from collections.abc import Iterator
from typing import Any

from harness.checks.mcp import codes, reading
from harness.checks.mcp.reading import as_object, results, speakers
from harness.checks.mcp.shapes import fits_shape, misfit, params_shape, result_shape
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import Line
from harness.model.wire import LISTS, META_PREFIX, Exchange, dig, id_key, objects

# Each opening request, and the clause on the shape of its result.
_HELLOS = {"initialize": "mcp.initialize", "server/discover": "mcp.discover"}
CACHEABLE = ("server/discover", "resources/read", *LISTS)
_MAY_ASK = ("tools/call", "prompts/get", "resources/read")  # their results may ask for input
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
        if not _is_opening_list(exchange):
            clause = _HELLOS.get(exchange.method, "mcp.message-shape")
            found = misfit(_shape_of_result(view, exchange), view.revision, exchange.result)
            yield fits_shape(clause, exchange, found)
    for server in speakers(view):
        for _, line, message in reading.notifications_of(server):
            shape = params_shape(message["method"])
            found = misfit(shape, view.revision, message.get("params", {}))
            yield fits_shape("mcp.message-shape", line, found, message["method"][:60])


def _shape_of_result(view: View, exchange: Exchange) -> str:
    """A modern result that is not complete has another shape than its method's."""
    kind = dig(exchange.result, "resultType")
    if not view.modern or not isinstance(kind, str) or kind == "complete":
        return result_shape(exchange.method)
    return "InputRequired" if kind == "input_required" else "Result"


def _meta_keys(body: Any) -> set[str]:
    """The keys under `_meta` in a result or in params, and in the items that it lists."""
    if not isinstance(body, dict):
        return set()
    keys = set(as_object(body.get("_meta")))
    for name, value in body.items():
        if name == "structuredContent":
            continue  # a tool's data is its own
        for item in objects(value):
            keys.update(as_object(item.get("_meta")))
    return keys


@check("mcp.meta-keys")
def meta_keys_are_well_formed(view: View) -> Iterator[Finding]:
    for exchange in results(view):
        if not _is_opening_list(exchange):
            yield from _judge_meta_keys(exchange.reply_line, exchange.result)
    for server in speakers(view):
        for heard in server.heard:
            yield from _judge_meta_keys(heard.line, heard.message.get("params"))


def _judge_meta_keys(line: Line | None, body: Any) -> Iterator[Finding]:
    for key in sorted(_meta_keys(body)):
        yield verdict("mcp.meta-keys", line, _META_KEY.fullmatch(key), "malformed", key[:100])


@check("mcp.extension-ids")
def extension_ids_have_a_prefix(view: View) -> Iterator[Finding]:
    if not view.labelled("undiscovered"):
        return  # it is judged once, in the scenario of the opening
    for server in speakers(view):
        extensions = reading.capabilities(server).get("extensions")
        for name in as_object(extensions):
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
        hellos = [each.request for each in server.exchanges if each.method == "initialize"]
        hello = hellos[0] if hellos else {}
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
    has_extensions = any(
        reading.capabilities(server).get("extensions") for server in speakers(view)
    )
    for exchange in results(view):
        method = exchange.method
        kind = dig(exchange.result, "resultType")
        # An extension may add kinds of result, but is in use only if the client named one too.
        uses_an_extension = has_extensions and dig(_client_capabilities(exchange), "extensions")
        is_known = kind in ("complete", "input_required") or uses_an_extension
        is_typed = is_known and not misfit("Typed", view.revision, exchange.result)
        yield verdict("mcp.result-type", exchange, is_typed, "malformed", subject=method)
        info = dig(exchange.result, "_meta", f"{META_PREFIX}serverInfo")
        yield verdict("mcp.server-info", exchange, info, "malformed", subject=method)
        if method in CACHEABLE and kind in ("complete", None):
            found = misfit("Cacheable", view.revision, exchange.result)
            yield fits_shape("mcp.cache-fields", exchange, found)


def _client_capabilities(exchange: Exchange) -> Any:
    """What a modern request of ours says that we can do."""
    return reading.meta_of(exchange.request, f"{META_PREFIX}clientCapabilities")


@check("mcp.input-required")
def input_is_asked_for_properly(view: View) -> Iterator[Finding]:
    for exchange in results(view):
        flaw = _flaw_in_asking_for_input(exchange)
        yield verdict("mcp.input-required", exchange, not flaw, "malformed", flaw)


def _flaw_in_asking_for_input(exchange: Exchange) -> str:
    """The aspect in which a result asks for input wrongly, or "" if there is none."""
    if dig(exchange.result, "resultType") != "input_required":
        return ""
    if exchange.method not in _MAY_ASK:
        return "method"
    if not exchange.result.keys() & {"inputRequests", "requestState"}:
        return "members"
    for request in as_object(exchange.result.get("inputRequests")).values():
        needed = _NEEDS.get(str(dig(request, "method")), "")
        if dig(_client_capabilities(exchange), needed) is None:
            return "capability"
    return ""


def _misuse(code: int, error: Any) -> str:
    """The aspect in which an error breaks the rules for its code, or "" if there is none."""
    if code in (codes.RESOURCE_NOT_FOUND, codes.URL_ELICITATION_REQUIRED):
        return "withdrawn code"
    required = dig(error, "data", "requiredCapabilities")
    if code == codes.MISSING_CLIENT_CAPABILITY and not isinstance(required, dict):
        return "requiredCapabilities"
    supported = dig(error, "data", "supported")
    if code == codes.UNSUPPORTED_VERSION and not isinstance(supported, list):
        return "supported"
    if -32099 <= code <= -32023:  # MCP keeps these for itself, and has given them no meaning
        return "reserved code"
    return ""


def _is_ill_advised(code: int) -> bool:
    is_in_the_legacy_range = -32019 <= code <= -32000
    is_kept_by_json_rpc = -32768 <= code < -32099 and code not in codes.STANDARD_CODES
    return is_in_the_legacy_range or is_kept_by_json_rpc


@check("mcp.error-codes", "mcp.error-ranges")
def error_codes_are_the_revisions(view: View) -> Iterator[Finding]:
    for server in speakers(view):
        for exchange in server.exchanges:
            code = reading.code_of(exchange)
            # Whether a racing cancellation gets an error at all differs from run to run.
            if type(code) is not int or exchange.label == "cancel-race":
                continue
            problem = _misuse(code, dig(exchange.response, "error"))
            yield verdict("mcp.error-codes", exchange, not problem, "malformed", problem, code=code)
            if not problem:
                is_wise = not _is_ill_advised(code)
                yield verdict("mcp.error-ranges", exchange, is_wise, "malformed", code=code)
