"""Version negotiation, the handshake, and the statelessness that replaced both."""

from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.reading import INVALID_PARAMS, gets_code, outcome_of
from harness.evidence.view import Step, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import MODERN_REVISION
from harness.model.wire import META_PREFIX, dig, strings_in


def _finished(view: View, probe: str) -> list[Step]:
    """Its steps, unless the harness's own trouble may have cut them short."""
    return [] if view.recording.trouble else list(view.probes(probe))


@check("mcp.version-offer", "mcp.version-newest")
def an_unknown_version_gets_a_counter_offer(view: View) -> Iterator[Finding]:
    for _ in _finished(view, "opening.unknown_version"):
        hello, *later = (each for each in view.exchanges if each.method == "initialize")
        counter = dig(hello.result, "protocolVersion")
        if hello.refused:  # the specification's own example does this
            yield broken("mcp.version-newest", hello, "refused", got=outcome_of(hello))
        elif not isinstance(counter, str):
            yield broken("mcp.version-offer", hello, "malformed", got=outcome_of(hello))
        elif counter == dig(hello.request, "params", "protocolVersion"):
            yield broken("mcp.version-offer", hello, "not-refused")
        else:
            tried = [e for e in later if dig(e.request, "params", "protocolVersion") == counter]
            agreed = all(dig(each.result, "protocolVersion") == counter for each in tried)
            yield verdict("mcp.version-offer", hello, agreed, "wrong-answer", offered=counter)
            yield verdict(
                "mcp.version-newest",
                hello,
                counter >= view.revision,
                "wrong-answer",
                expected=view.revision,
                actual=counter,
            )


@check("mcp.quiet-start")
def nothing_is_asked_before_initialized(view: View) -> Iterator[Finding]:
    if not _finished(view, "opening.unknown_version"):
        return
    for server in view.servers:
        for at, line in enumerate(server.log.wire):
            if line.label == "late-initialized":
                yield held("mcp.quiet-start")
                for early in reading.requests_of(server):
                    if early.at < at and early.message["method"] != "ping":
                        method = str(early.message["method"])[:60]
                        yield broken("mcp.quiet-start", early.line, "early", subject=method)


@check("mcp.version-refused")
def an_unknown_version_is_refused(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("unknown-version"):
        yield gets_code("mcp.version-refused", exchange, "version", -32022)
        if reading.code_of(exchange) == -32022:
            data = dig(exchange.response, "error", "data")
            asked = reading.meta_of(exchange.request, f"{META_PREFIX}protocolVersion")
            told = dig(data, "requested") == asked and isinstance(data.get("supported"), list)
            yield verdict("mcp.version-refused", exchange, told, "malformed", "data")


@check("mcp.meta-required")
def a_request_must_carry_its_meta(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("missing-meta"):
        has_version = reading.meta_of(exchange.request, f"{META_PREFIX}protocolVersion")
        missing = "clientCapabilities" if has_version else "protocolVersion"
        yield gets_code("mcp.meta-required", exchange, missing, INVALID_PARAMS)


@check("mcp.stateless")
def no_request_needs_an_earlier_one(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("undiscovered"):
        got = outcome_of(exchange)
        yield verdict("mcp.stateless", exchange, exchange.succeeded, "refused", got=got)


@check("mcp.legacy-refusal")
def a_legacy_client_is_told_the_versions(view: View) -> Iterator[Finding]:
    for hello in view.labelled("legacy-client"):
        if hello.succeeded:
            yield held("mcp.legacy-refusal", hello, "it serves the older revisions too")
        else:
            named = any(MODERN_REVISION in text for text in strings_in(hello.response))
            yield verdict("mcp.legacy-refusal", hello, named, "malformed", got=outcome_of(hello))


@check("mcp.official-client")
def the_official_client_gets_by(view: View) -> Iterator[Finding]:
    for step in _finished(view, "official.client"):
        seen = step.observed
        if seen.error is not None:
            yield broken(
                "mcp.official-client",
                step,
                "refused",
                str(seen.doing),
                expected="no error",
                actual=seen.detail,
                error=seen.error,
            )
        else:
            yield held("mcp.official-client", step, f"it chose {seen.revision}")
