"""Calls of tools: which channel an error takes, and what a result holds."""

from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.reading import answered, outcome_of
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.keys import Kind
from harness.model.wire import Exchange, dig, parse


def _is_protocol_error(exchange: Exchange) -> bool:
    return "error" in (exchange.response or {})


@check("mcp.unknown-tool", "mcp.malformed-call")
def a_call_of_nothing_is_a_protocol_error(view: View) -> Iterator[Finding]:
    for call in answered(view, "unknown-tool"):
        yield _gets_a_protocol_error("mcp.unknown-tool", call, "name")
    for call in view.labelled("malformed-call"):
        aspect = "arguments" if dig(call.request, "params", "name") else "name"
        yield _gets_a_protocol_error("mcp.malformed-call", call, aspect)


def _gets_a_protocol_error(clause: str, call: Exchange, aspect: str) -> Finding:
    if _is_protocol_error(call):
        return held(clause, call)
    kind: Kind = "not-refused" if call.succeeded else "malformed"
    return broken(clause, call, kind, aspect, subject=call.method, got=outcome_of(call))


@check("mcp.input-validated", "mcp.input-error-channel")
def bad_arguments_are_refused(view: View) -> Iterator[Finding]:
    for call in answered(view, "bad-arguments"):
        aspect = "type" if call.arguments else "required"
        yield verdict("mcp.input-validated", call, call.refused, "not-refused", aspect)
        if call.refused:
            yield _fails_in_a_result("mcp.input-error-channel", call)


def _fails_in_a_result(clause: str, call: Exchange) -> Finding:
    return verdict(clause, call, not _is_protocol_error(call), "malformed", got=outcome_of(call))


@check("mcp.tool-failure")
def a_failure_is_a_result(view: View) -> Iterator[Finding]:
    if not any(view.probes("calls.quick_call")):
        return
    for call in view.calls():
        for exchange in call.exchanges:
            if exchange.refused:
                yield _fails_in_a_result("mcp.tool-failure", exchange)


@check("mcp.text-mirror")
def structured_results_are_also_text(view: View) -> Iterator[Finding]:
    for call in answered(view, "harmless-call"):
        if call.succeeded and (value := dig(call.result, "structuredContent")) is not None:
            texts = [block.get("text") for block in reading.blocks_of(call)]
            said = [parse(text).value for text in texts if isinstance(text, str)]
            mirrored = value in said or _is_mirrored_bare(value, said)
            yield verdict("mcp.text-mirror", call, mirrored, "malformed")


def _is_mirrored_bare(structured: object, said: list[object]) -> bool:
    """Whether the text blocks hold the list that the structured content wraps."""
    # SDKs wrap a list as {"result": [...]}, and give it bare in text, or an item to a block.
    if not isinstance(structured, dict) or len(structured) != 1:
        return False
    (inner,) = structured.values()
    if not isinstance(inner, list) or not said:
        return False
    return inner in said or inner == said


@check("mcp.embedded-resources")
def embedding_goes_with_resources(view: View) -> Iterator[Finding]:
    for server in reading.speakers(view):
        for call in server.exchanges:
            embeds = any(block.get("type") == "resource" for block in reading.blocks_of(call))
            if call.tool and embeds:
                declared = reading.declares(server, "resources")
                yield verdict("mcp.embedded-resources", call, declared, "malformed")
