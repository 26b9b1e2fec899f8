"""Responses: one for each request, well formed, and true to the tool's own outputSchema."""

from collections.abc import Iterator

from harness.checks.mcp.framing import is_message
from harness.evidence.findings import Finding, broken, check, held, verdict
from harness.evidence.view import View
from harness.model.wire import Conversation, Heard, dig, id_key, is_response
from harness.support.untrusted_schema import UnusableSchema, violation

# Lines of ours to which a server may answer with no id, or that have a clause of their own.
_UNREADABLE = ("not-json", "not-request", "malformed-call", "batch", "notification", "stray-cancel")


def _is_excused(server: Conversation, stray: Heard) -> bool:
    id = stray.message.get("id")
    if id is None:
        return any(line.get("label") in _UNREADABLE for line in server.log["wire"][: stray.at])
    # A call that an earlier scenario cancelled on this process may be answered late.
    ours = [each.request["id"] for each in server.exchanges if each.label != "opening"]
    opening = {id_key(each.request) for each in server.labelled("opening")}
    earlier = type(id) is int and all(type(each) is int and id < each for each in ours)
    return bool(server.log.get("reused_after")) and earlier and id_key(stray.message) not in opening


@check("mcp.response-id")
def responses_answer_open_requests(view: View) -> Iterator[Finding]:
    for server in view.servers if view.live else ():
        asked = {id_key(each.request): each for each in server.exchanges}
        for stray in server.strays:
            if not is_message(stray.message) or _is_excused(server, stray):
                continue
            if first := asked.get(id_key(stray.message)):
                summary = f"{first.tool or first.method} was answered twice"
            else:
                summary = "a response bears an id that no request had"
            yield broken("mcp.response-id", stray.line, summary, "none", stray.message.get("id"))
        if any(each.response for each in server.exchanges):
            yield held("mcp.response-id")


@check("mcp.result-or-error", "mcp.error-shape")
def responses_are_well_formed(view: View) -> Iterator[Finding]:
    for server in view.servers if view.live else ():
        for _, line, message in server.heard:
            if not is_message(message) or not is_response(message):
                continue
            has = sorted(message.keys() & {"result", "error"})
            summary = f"a response has {'both a result and an error' if has else 'no outcome'}"
            yield verdict("mcp.result-or-error", line, len(has) == 1, summary)
            if has == ["error"]:
                error = message["error"]
                fits = type(dig(error, "code")) is int and isinstance(error.get("message"), str)
                summary = "an error lacks an integer code or a text message"
                yield verdict("mcp.error-shape", line, fits, summary, None, error)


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
                summary = f"{call.tool} has an outputSchema, but gave no structuredContent"
                yield broken("mcp.output-schema", call, summary)
                continue
            try:
                problem = violation(schema, call.result["structuredContent"])
            except UnusableSchema as why:
                unusable.add(call.tool)
                summary = f"{call.tool}'s outputSchema cannot be applied: {why}"
                yield broken("mcp.output-schema", call, summary, None, schema)
                continue
            # The place alone is the same on every run; the value there may not be.
            summary = f"{call.tool}'s reply breaks its outputSchema at {place_of(problem)}"
            yield verdict("mcp.output-schema", call, not problem, summary, "a fit", problem)


def place_of(problem: str | None) -> str:
    return (problem or "").partition(": ")[0]
