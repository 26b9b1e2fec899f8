"""Does the adapter still describe this server? If not, that is no verdict on the port."""

from collections.abc import Iterator

from harness.adapters.drift import drift, place_of, reply_drift
from harness.adapters.selectors import split
from harness.adapters.support import too_old, tools_behind_gap, why_tmux_is_unfit
from harness.evidence.fields import has_type, may_be_absent
from harness.evidence.refusals import schema_limit
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import DEFAULT_REVISION
from harness.model.scenario import operation_of
from harness.model.wire import dig, strings_in
from harness.support.files import Json
from harness.support.untrusted_schema import UnusableSchema, first_error, violation


@check("adapter.tools", "adapter.gaps")
def adapter_matches_the_tools(view: View) -> Iterator[Finding]:
    if view.tools is None or not view.live:
        return
    yield from _mappings_fit(view, view.tools)
    yield from _gaps_are_real(view, view.tools)


def _operations_to_check(view: View) -> set[str]:
    """Those that the scenario uses, or all of them if the scenario is about the adapter."""
    if view.recording.scenario.checks_adapter:
        return {*view.surface.operations, *view.surface.gaps}
    return {operation_of(step.spec) for step in view.steps}


def _mappings_fit(view: View, tools: dict[str, Json]) -> Iterator[Finding]:
    wanted = _operations_to_check(view)
    for name, mapping in view.surface.operations.items():
        if mapping.unverified:
            continue  # if it does not fit, its calls are not made, and say so
        if name not in wanted or too_old(mapping, view.recording.cell.tmux):
            continue
        problems = drift(mapping, tools)
        # In other scenarios, only a reply that really cannot be read is trouble.
        if view.recording.scenario.checks_adapter:
            problems += [each.words for each in reply_drift(mapping, tools) if each.is_certain]
        for problem in problems:
            yield broken("adapter.tools", None, "unfit", subject=name, problem=problem)
        yield held("adapter.tools")


def _gaps_are_real(view: View, tools: dict[str, Json]) -> Iterator[Finding]:
    """The server must not list a tool for an operation that the adapter says it lacks."""
    if view.recording.scenario.checks_adapter:
        yield held("adapter.gaps")
    wanted = _operations_to_check(view)
    for name in view.surface.gaps:
        if name in wanted:
            listed = tools_behind_gap(view.surface, name, tools)
            yield verdict("adapter.gaps", None, not listed, "unfit", subject=name, listed=listed)


@check("adapter.requests")
def requests_fit_the_input_schema(view: View) -> Iterator[Finding]:
    clause = "adapter.requests"
    for call in view.calls():
        # A hard case may fall outside the schema; then the schema is how the port refuses it.
        if call.spec.tamper or call.expects("outcome", "convention"):
            continue
        for exchange in call.exchanges:
            schema = dig(view.tools, exchange.tool, "inputSchema")
            if not isinstance(schema, dict) or schema_limit(view, call, exchange):
                continue
            try:
                problem = violation(schema, exchange.arguments)
            except UnusableSchema as why:
                yield broken(clause, call, "unfit", "schema", tool=exchange.tool, problem=why)
                continue
            yield verdict(
                clause, call, not problem, "unfit", "request", tool=exchange.tool, problem=problem
            )


@check("adapter.replies")
def replies_can_be_read(view: View) -> Iterator[Finding]:
    """A reply that cannot be read is the adapter's fault, if the tool's schema allows it."""
    if not view.tools:
        return
    for call in view.successes():
        yield held("adapter.replies", call)
        misreadings = list(_misreadings(view, call))
        if misreadings and _keeps_to_its_schemas(view, call):
            yield from misreadings


def _misreadings(view: View, call: Call) -> Iterator[Finding]:
    """A finding for each part of the reply that the adapter's selectors do not fit."""
    clause = "adapter.replies"
    schemas = call.operation.result["properties"]
    for mapped in call.mapping.calls:
        if not mapped.rows or call.answer.rows:
            continue
        if place_of(mapped, "$", view.tools or {}).status != "allowed":
            yield broken(clause, call, "unfit", "unlisted rows", path=mapped.rows)
    for name, selector, found in call.answer.unread:
        path = split(selector)[0]
        if found:
            yield broken(
                clause,
                call,
                "unfit",
                "unreadable",
                expected=selector,
                actual=found,
                path=path,
                field=name,
            )
        elif _is_unlisted(view, call, selector):
            yield broken(clause, call, "unfit", "unlisted", expected=name, path=path)
        elif not may_be_absent(name, call.operation):
            yield broken(clause, call, "unfit", "optional", expected=name, path=path)
    for fields in (call.answer.fields, *call.answer.rows):
        for name, value in fields.items():
            if not has_type(schemas[name], value):
                yield broken(
                    clause, call, "unfit", "type", expected=schemas[name], actual=value, field=name
                )


def _is_unlisted(view: View, call: Call, selector: str) -> bool:
    """Whether the selector names a place that the tool's outputSchema does not have."""
    for mapped in call.mapping.calls:
        if selector in mapped.result.values():
            return place_of(mapped, selector, view.tools or {}).status != "allowed"
    return False


def _keeps_to_its_schemas(view: View, call: Call) -> bool:
    """Whether each reply that the adapter reads fits its tool's outputSchema.

    This is false for a reply that is read from its text, or whose tool has no such schema.
    """
    for exchange in call.exchanges:
        mapped = call.mapping.calls[exchange.line.part or 0]
        if not mapped.result:
            continue
        schema = dig(view.tools, exchange.tool, "outputSchema")
        content = dig(exchange.result, "structuredContent")
        is_structured = mapped.payload == "structured"
        if not isinstance(schema, dict) or content is None or not is_structured:
            return False
        try:
            if first_error(schema, content):
                return False
        except UnusableSchema:
            return False
    return True


@check("adapter.protocol")
def the_server_speaks_the_usual_revision(view: View) -> Iterator[Finding]:
    """Nearly every scenario runs on that revision alone, so without it little is judged."""
    usual = view.surface.launch.protocol or DEFAULT_REVISION
    chooses_its_own = bool(view.recording.scenario.revisions)
    if view.revision != usual or chooses_its_own or not view.live:
        return
    if view.recording.cell.scenario.startswith("protocol/"):
        return
    if why_tmux_is_unfit(view.surface, view.recording.scenario):
        return  # the server need not start at all
    for step in view.steps:
        if step.server_action == "start" and view.servers:
            is_spoken = step.log.status != "unsupported"
            yield verdict("adapter.protocol", step, is_spoken, "unfit", why=step.log.reason)
            return  # a later start may be left out for a reason of its own


@check("adapter.limits")
def limits_cite_the_port(view: View) -> Iterator[Finding]:
    """An adapter cannot make up a limit to get a port off a failure."""
    if view.tools is None:
        return
    for call in view.calls():
        definitions = [view.tools.get(each.tool) for each in call.mapping.calls]
        described = _single_spaced(" ".join(strings_in(definitions)))
        for name, limit in call.mapping.limits.items():
            cites = limit["cites"]
            is_cited = _single_spaced(cites) in described
            yield verdict("adapter.limits", call, is_cited, "unfit", name, cites=cites)


def _single_spaced(text: str) -> str:
    return " ".join(text.split())
