"""Responses: one for each request, well formed, and true to the tool's own outputSchema."""

from collections.abc import Iterator

from harness.checks.mcp.framing import is_message
from harness.checks.mcp.reading import live_servers
from harness.checks.mcp.shapes import Misfit, fits_shape, without_indexes
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.wire import Conversation, Heard, dig, id_key, is_response
from harness.support.untrusted_schema import UnusableSchema, first_error

# Lines of ours to which a server may answer with no id, or that have a clause of their own.
_UNREADABLE = ("not-json", "not-request", "malformed-call", "batch", "notification", "stray-cancel")


def _is_excused(server: Conversation, stray: Heard) -> bool:
    """Whether a response that answers no open request is no fault under mcp.response-id."""
    if stray.message.get("id") is None:
        return any(line.label in _UNREADABLE for line in server.log.wire[: stray.at])
    return _answers_an_earlier_scenario(server, stray)


def _answers_an_earlier_scenario(server: Conversation, stray: Heard) -> bool:
    """A call that an earlier scenario cancelled on this process may be answered late."""
    id = stray.message["id"]
    if not server.log.reused_after or type(id) is not int:
        return False
    # Our ids count upwards, so an earlier scenario's lie between the opening's and this one's.
    for exchange in server.exchanges:
        ours = exchange.request["id"]
        if exchange.label == "opening":
            if id_key(exchange.request) == id_key(stray.message):
                return False
        elif type(ours) is not int or ours <= id:
            return False
    return True


@check("mcp.response-id")
def responses_answer_open_requests(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        asked = {id_key(each.request): each for each in server.exchanges}
        for stray in server.strays:
            if not is_message(stray.message) or _is_excused(server, stray):
                continue
            if first := asked.get(id_key(stray.message)):
                what = first.tool or first.method
                yield broken("mcp.response-id", stray.line, "malformed", "repeats", subject=what)
            else:
                id = stray.message.get("id")
                yield broken("mcp.response-id", stray.line, "malformed", "id", id=id)
        if any(each.response for each in server.exchanges):
            yield held("mcp.response-id")


@check("mcp.result-or-error", "mcp.error-shape")
def responses_are_well_formed(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        for _, line, message in server.heard:
            if not is_message(message) or not is_response(message):
                continue
            has = sorted(message.keys() & {"result", "error"})
            aspect = "both" if has else "neither"
            yield verdict("mcp.result-or-error", line, len(has) == 1, "malformed", aspect)
            if has == ["error"]:
                error = message["error"]
                fits = type(dig(error, "code")) is int and isinstance(error.get("message"), str)
                yield verdict("mcp.error-shape", line, fits, "malformed", error=error)


@check("mcp.output-schema")
def results_fit_the_output_schema(view: View) -> Iterator[Finding]:
    unusable: set[str] = set()  # each may cost the whole CPU limit, so it is tried once
    for server in view.servers:
        tools = server.tools()
        for call in server.exchanges:
            schema = dig(tools, call.tool, "outputSchema")
            if not call.succeeded or not isinstance(schema, dict) or call.tool in unusable:
                continue
            if dig(call.result, "resultType") == "input_required":
                continue
            if not isinstance(call.result, dict) or "structuredContent" not in call.result:
                yield broken("mcp.output-schema", call, "malformed", "structuredContent")
                continue
            try:
                error = first_error(schema, call.result["structuredContent"])
            except UnusableSchema as why:
                unusable.add(call.tool)
                yield broken("mcp.output-schema", call, "malformed", "outputSchema", problem=why)
                continue
            found = Misfit(without_indexes(error.json_path), error.message) if error else None
            yield fits_shape("mcp.output-schema", call, found)
