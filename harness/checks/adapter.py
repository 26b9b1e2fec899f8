"""Does the adapter still describe this server? If not, that is no verdict on the port."""

from collections.abc import Iterator

from harness.adapters.drift import drift, reply_drift
from harness.adapters.support import too_old, tools_behind_gap
from harness.evidence.findings import Finding, broken, check, held, verdict
from harness.evidence.misreading import misreadings
from harness.evidence.refusals import schema_limit
from harness.evidence.view import View
from harness.model.recording import DEFAULT_REVISION
from harness.model.wire import dig, strings_in
from harness.support.text import brief
from harness.support.untrusted_schema import UnusableSchema, violation


@check("adapter.tools", "adapter.gaps")
def adapter_matches_the_tools(view: View) -> Iterator[Finding]:
    if view.tools is None or not view.live:
        return
    used = {step.spec.get("op") for step in view.steps}
    everything = view.recording["scenario"].get("checks_adapter")
    for name, mapping in view.surface["operations"].items():
        if mapping.get("unverified"):
            continue  # if it does not fit, its calls are not made, and say so
        if (everything or name in used) and not too_old(mapping, view.recording["cell"]["tmux"]):
            problems = drift(mapping, view.tools)
            if everything:  # elsewhere, only a reply that cannot be read is trouble
                found = reply_drift(mapping, view.tools)
                problems += [each.words for each in found if each.is_certain]
            yield from (broken("adapter.tools", None, f"{name}: {each}") for each in problems)
            yield held("adapter.tools")
    if everything:
        yield held("adapter.gaps")
    for name in view.surface["gaps"]:
        if everything or name in used:
            listed = tools_behind_gap(view.surface, name, view.tools)
            summary = (
                f"{name} is declared a gap, but the server lists {', '.join(listed)}. "
                "Map it, or name the tool in the gap's reason."
            )
            yield verdict("adapter.gaps", None, not listed, summary)


@check("adapter.requests")
def requests_fit_the_input_schema(view: View) -> Iterator[Finding]:
    for call in view.calls():
        # A hard case may fall outside the schema; then the schema is how the port refuses it.
        if "tamper" in call.spec or call.expect.keys() & {"outcome", "convention"}:
            continue
        for exchange in call.exchanges:
            schema = dig(view.tools, exchange.tool, "inputSchema")
            if not isinstance(schema, dict) or schema_limit(view, call, exchange):
                continue
            try:
                problem = violation(schema, dig(exchange.request, "params", "arguments"))
            except UnusableSchema as why:
                yield broken("adapter.requests", call, f"{exchange.tool}'s inputSchema: {why}")
                continue
            summary = f"the adapter's request breaks {exchange.tool}'s inputSchema: {problem}"
            yield verdict("adapter.requests", call, not problem, summary)


@check("adapter.replies")
def replies_can_be_read(view: View) -> Iterator[Finding]:
    for call in view.successes():
        if view.tools:
            yield held("adapter.replies", call)
            yield from misreadings(view, call)


@check("adapter.protocol")
def the_server_speaks_the_usual_revision(view: View) -> Iterator[Finding]:
    """Nearly every scenario runs on that revision alone, so without it little is judged."""
    usual = view.surface["launch"].get("protocol", DEFAULT_REVISION)
    chooses_its_own = "revisions" in view.recording["scenario"]
    if view.revision != usual or chooses_its_own or not view.live:
        return
    if view.recording["cell"]["scenario"].startswith("protocol/"):
        return
    for step in view.steps:
        if step.spec.get("server") == "start" and view.servers:
            summary = (
                f"{step.log.get('reason')}. Set `protocol` under [launch] in the adapter "
                "to a revision that it has"
            )
            yield verdict("adapter.protocol", step, step.log["status"] != "unsupported", summary)


@check("adapter.limits")
def limits_cite_the_port(view: View) -> Iterator[Finding]:
    """An adapter cannot make up a limit to get a port off a failure."""
    for call in view.calls():
        if view.tools is None:
            continue
        definitions = [view.tools.get(each["tool"]) for each in call.mapping["calls"]]
        described = " ".join(" ".join(strings_in(definitions)).split())
        for name, limit in call.mapping.get("limits", {}).items():
            summary = (
                f"the limit on {call.name}'s {name} cites {brief(limit['cites'])}, "
                "which the tool's description does not say"
            )
            cited = " ".join(limit["cites"].split())
            yield verdict("adapter.limits", call, cited in described, summary)
