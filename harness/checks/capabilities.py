"""Does a port keep to the capability model that it declares, and to its tools' annotations?"""

import re
from collections.abc import Iterator

from harness.adapters.replies import payload_of, read_answer
from harness.evidence.findings import Finding, check, verdict
from harness.evidence.view import Step, View
from harness.model.tmux import ENTITIES, ids_of
from harness.model.wire import Exchange, dig, parse, text_of

_META_KEY = "com.git-pull.libtmux-mcp/capability"


def _listed(view: View, step: Step, name: str) -> set[str]:
    return set(view.servers[step.observed[name]].tools() or {})


@check("capability.toolsets")
def a_policy_chooses_the_tools(view: View) -> Iterator[Finding]:
    clause = "capability.toolsets"
    for step in view.probes("policy.toolsets"):
        unset, empty, teardown = (_listed(view, step, n) for n in ("unset", "empty", "teardown"))
        summary = "the teardown toolset lacks the tool that removes a pane"
        yield verdict(clause, step, step.observed["removal"] in teardown, summary)
        wanted = set(view.tools or {}) - teardown
        summary = "with no toolsets chosen, the tools are not all but those of teardown"
        yield verdict(clause, step, unset == wanted, summary, sorted(wanted), sorted(unset))
        summary = "with an empty choice of toolsets, tools are listed"
        yield verdict(clause, step, not empty, summary, [], sorted(empty))
    for step in view.probes("policy.single_tools"):
        listed = _listed(view, step, "narrowed")
        summary = "a tool that was added by name is not listed"
        yield verdict(clause, step, step.observed["added"] in listed, summary)
        summary = "a tool that was excluded by name is listed"
        yield verdict(clause, step, step.observed["excluded"] not in listed, summary)


@check("capability.toolsets")
def a_tool_that_was_not_chosen_cannot_be_called(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("not-chosen"):
        step = view.steps[exchange.line["step"]]
        did_nothing = exchange.refused and not _removed(step)
        summary = f"{exchange.tool} was not chosen, and could be called"
        yield verdict("capability.toolsets", exchange, did_nothing, summary)
    for exchange in view.labelled("not-chosen-in-a-batch"):
        batch = view.steps[exchange.line["step"]].observed["batch"]
        rows = read_answer(view.surface, batch, [exchange], {}).rows
        summary = f"{exchange.tool} called a tool that was excluded"
        yield verdict(
            "capability.toolsets", exchange, not any(r.get("done") for r in rows), summary
        )


def _removed(step: Step) -> list[str]:
    if not step.before or not step.after:
        return []
    left = {id for entity in ENTITIES for id in ids_of(step.after, entity)}
    return [id for entity in ENTITIES for id in ids_of(step.before, entity) if id not in left]


@check("capability.socket")
def a_path_beats_a_name(view: View) -> Iterator[Finding]:
    for step in view.probes("policy.socket"):
        by_path, by_both = (payload_of(each.result) for each in view.labelled("which-socket"))
        summary = "given a socket's path and a socket's name, the server does not use the path"
        yield verdict("capability.socket", step, by_path == by_both, summary, by_path, by_both)


@check("capability.resource")
def the_resource_agrees_with_the_tools(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("capabilities"):
        contents = dig(exchange.result, "contents")
        text = dig(contents[0], "text") if isinstance(contents, list) and contents else ""
        listed = dig(parse(str(text)).value, "tools")
        rows = {str(dig(row, "name")): row for row in (listed if isinstance(listed, list) else [])}
        tools = view.tools or {}
        wrong = rows.keys() ^ tools.keys()
        for name in rows.keys() & tools.keys():
            meta = dig(tools[name], "_meta", _META_KEY)
            if not isinstance(meta, dict) or any(rows[name].get(k) != meta[k] for k in meta):
                wrong.add(name)
        summary = f"the capabilities resource and tools/list disagree on {min(wrong, default='')}"
        yield verdict("capability.resource", exchange, not wrong, summary, [], sorted(wrong))


@check("capability.caller", "capability.other-caller")
def the_callers_own_pane_is_guarded(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if "guarded" in call.expect and call.answer.status in ("success", "refusal"):
            if call.expect["guarded"]:
                summary = f"{call.name} ended the pane that the server itself runs in"
                found = verdict("capability.caller", call, call.declined, summary)
            else:
                summary = f"{call.name} was refused for a pane that the server does not run in"
                found = verdict("capability.other-caller", call, not call.declined, summary)
                found = found.formerly("capability.caller")
            yield found.judging("guarded")


@check("tool.unmapped")
def an_unmapped_tool_keeps_its_word(view: View) -> Iterator[Finding]:
    for step in view.probes("unmapped.call_each"):
        hints = [dig(view.tools, each.tool, "annotations") or {} for each in step.exchanges]
        if all(hint.get("readOnlyHint") or hint.get("destructiveHint") is False for hint in hints):
            summary = "tools that say that they destroy nothing removed a pane"
            yield verdict("tool.unmapped", step, not _removed(step), summary, [], _removed(step))
        if not view.is_read_only(step):
            continue
        last_attempts = {each.tool: each for each in step.exchanges}
        for tool, exchange in last_attempts.items():
            if tool in step.observed["guessed"] or not exchange.response:
                continue
            if exchange.refused and _asks_for_an_argument(view, exchange):
                continue
            summary = f"{tool} only reads, and fails on a tmux that is in order"
            yield verdict("tool.unmapped", exchange, not exchange.refused, summary)


def _asks_for_an_argument(view: View, refused: Exchange) -> bool:
    """Whether the refusal names an optional argument that we had no value for."""
    given = dig(refused.request, "params", "arguments") or {}
    error = text_of(refused.result) or str(dig(refused.response, "error", "message"))
    words = set(re.findall(r"\w+", error))
    accepted = dig(view.tools, refused.tool, "inputSchema", "properties")
    return isinstance(accepted, dict) and bool(words & (accepted.keys() - given.keys()))
