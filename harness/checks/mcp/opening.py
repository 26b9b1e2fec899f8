"""Version negotiation, the handshake, and the statelessness that replaced both."""

from collections.abc import Iterator

from harness.checks.mcp import reading
from harness.checks.mcp.codes import INVALID_PARAMS, UNSUPPORTED_VERSION
from harness.checks.mcp.reading import gets_code, outcome_of
from harness.evidence.view import Step, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import MODERN_REVISION
from harness.model.wire import META_PREFIX, Exchange, dig, strings_in


def _finished(view: View, probe: str) -> list[Step]:
    """The probe's steps, unless the harness's own trouble may have cut them short."""
    return [] if view.recording.trouble else list(view.probes(probe))


@check("mcp.version-offer", "mcp.version-newest")
def an_unknown_version_gets_a_counter_offer(view: View) -> Iterator[Finding]:
    for _ in _finished(view, "opening.unknown_version"):
        hello, *later = [each for each in view.exchanges if each.method == "initialize"]
        offer = dig(hello.result, "protocolVersion")
        if hello.refused:  # the specification's own example does this
            yield broken("mcp.version-newest", hello, "refused", got=outcome_of(hello))
        elif not isinstance(offer, str):
            yield broken("mcp.version-offer", hello, "malformed", got=outcome_of(hello))
        elif offer == _version_asked_for(hello):
            yield broken("mcp.version-offer", hello, "not-refused")
        else:
            # A later client that asks for the offered version must get it.
            tried = [each for each in later if _version_asked_for(each) == offer]
            agreed = all(dig(each.result, "protocolVersion") == offer for each in tried)
            yield verdict("mcp.version-offer", hello, agreed, "wrong-answer", offered=offer)
            yield verdict(
                "mcp.version-newest",
                hello,
                offer >= view.revision,
                "wrong-answer",
                expected=view.revision,
                actual=offer,
            )


def _version_asked_for(hello: Exchange) -> object:
    return dig(hello.request, "params", "protocolVersion")


@check("mcp.quiet-start")
def nothing_is_asked_before_initialized(view: View) -> Iterator[Finding]:
    if not _finished(view, "opening.unknown_version"):
        return
    for server in view.servers:
        for at, line in enumerate(server.log.wire):
            if line.label != "late-initialized":
                continue
            yield held("mcp.quiet-start")
            for request in reading.requests_of(server):
                method = str(request.message["method"])
                if request.at < at and method != "ping":
                    yield broken("mcp.quiet-start", request.line, "early", subject=method[:60])


@check("mcp.version-refused")
def an_unknown_version_is_refused(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("unknown-version"):
        yield gets_code("mcp.version-refused", exchange, "version", UNSUPPORTED_VERSION)
        if reading.code_of(exchange) == UNSUPPORTED_VERSION:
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
