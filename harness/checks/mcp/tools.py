"""Calls of tools: which channel an error takes, and what a result holds."""

from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.reading import answered, outcome_of
from harness.evidence.findings import Finding, check, verdict
from harness.evidence.view import View
from harness.model.wire import Exchange, dig, parse


def _is_protocol_error(exchange: Exchange) -> bool:
    return "error" in (exchange.response or {})


@check("mcp.unknown-tool", "mcp.malformed-call")
def a_call_of_nothing_is_a_protocol_error(view: View) -> Iterator[Finding]:
    for call in answered(view, "unknown-tool"):
        summary = f"an unknown tool got {outcome_of(call)}, not a JSON-RPC error"
        yield verdict("mcp.unknown-tool", call, _is_protocol_error(call), summary)
    for call in view.labelled("malformed-call"):
        flaw = "an array for arguments" if dig(call.request, "params", "name") else "no name"
        summary = f"a call with {flaw} got {outcome_of(call)}, not a JSON-RPC error"
        yield verdict("mcp.malformed-call", call, _is_protocol_error(call), summary)


@check("mcp.input-validated", "mcp.input-error-channel")
def bad_arguments_are_refused(view: View) -> Iterator[Finding]:
    for call in answered(view, "bad-arguments"):
        given = dig(call.request, "params", "arguments")
        flaw = "an argument of the wrong type" if given else "a required argument missing"
        summary = f"{call.tool} succeeded with {flaw}"
        yield verdict("mcp.input-validated", call, call.refused, summary)
        if call.refused:
            summary = f"bad arguments got {outcome_of(call)}, not a result with isError"
            yield verdict("mcp.input-error-channel", call, not _is_protocol_error(call), summary)


@check("mcp.tool-failure")
def a_failure_is_a_result(view: View) -> Iterator[Finding]:
    for call in view.calls() if any(view.probes("calls.quick_call")) else ():
        for failed in (each for each in call.exchanges if each.refused):
            summary = f"{failed.tool} failed with {outcome_of(failed)}, not a result with isError"
            yield verdict("mcp.tool-failure", failed, not _is_protocol_error(failed), summary)


@check("mcp.text-mirror")
def structured_results_are_also_text(view: View) -> Iterator[Finding]:
    for call in answered(view, "harmless-call"):
        if call.succeeded and (value := dig(call.result, "structuredContent")) is not None:
            texts = [block.get("text") for block in reading.blocks_of(call)]
            said = [parse(text).value for text in texts if isinstance(text, str)]
            mirrored = value in said or _is_mirrored_bare(value, said)
            summary = f"no text block of {call.tool} holds its structuredContent as JSON"
            yield verdict("mcp.text-mirror", call, mirrored, summary)


def _is_mirrored_bare(structured: object, said: list[object]) -> bool:
    """SDKs wrap a list as {"result": [...]}, and give it bare in text, or an item to a block."""
    if not isinstance(structured, dict) or len(structured) != 1:
        return False
    (inner,) = structured.values()
    return isinstance(inner, list) and (inner in said or (bool(said) and inner == said))


@check("mcp.embedded-resources")
def embedding_goes_with_resources(view: View) -> Iterator[Finding]:
    for server in reading.speakers(view):
        for call in server.exchanges:
            if call.tool and any(b.get("type") == "resource" for b in reading.blocks_of(call)):
                declared = reading.declares(server, "resources")
                summary = f"{call.tool} embeds a resource, but resources is not declared"
                yield verdict("mcp.embedded-resources", call, declared, summary)
