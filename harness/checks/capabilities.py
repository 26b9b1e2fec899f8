"""Does a port keep to the capability model that it declares, and to its tools' annotations?"""

import json
import re
from collections.abc import Iterator

from harness.adapters.replies import read_answer
from harness.evidence.view import Step, View
from harness.findings.finding import Finding, check, verdict
from harness.model.state import new_ids
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange, dig, parse, text_of
from harness.support.files import Json

_META_KEY = "com.git-pull.libtmux-mcp/capability"


def _listed(view: View, server_index: int | None) -> set[str]:
    """The names of the tools of one of the servers that a probe started."""
    assert server_index is not None
    return set(view.servers[server_index].tools() or {})


@check("capability.toolsets")
def a_policy_chooses_the_tools(view: View) -> Iterator[Finding]:
    for step in view.probes("policy.toolsets"):
        teardown = _listed(view, step.observed.teardown)
        yield _is_listed_rightly(step, "teardown", step.observed.removal in teardown)
        wanted = sorted(set(view.tools or {}) - teardown)
        unset = sorted(_listed(view, step.observed.unset))
        yield _is_listed_rightly(step, "default", unset == wanted, wanted, unset)
        empty = sorted(_listed(view, step.observed.empty))
        yield _is_listed_rightly(step, "empty", not empty, [], empty)
    for step in view.probes("policy.single_tools"):
        listed = _listed(view, step.observed.narrowed)
        assert step.observed.added and step.observed.excluded
        yield _is_listed_rightly(step, "added", step.observed.added in listed)
        yield _is_listed_rightly(step, "excluded", step.observed.excluded not in listed)


def _is_listed_rightly(
    step: Step, policy: str, holds: bool, expected: object = None, actual: object = None
) -> Finding:
    clause = "capability.toolsets"
    return verdict(clause, step, holds, "wrong-answer", policy, expected=expected, actual=actual)


@check("capability.toolsets")
def a_tool_that_was_not_chosen_cannot_be_called(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("not-chosen"):
        step = view.step_of(exchange)
        did_nothing = exchange.refused and not _removed(step)
        yield verdict("capability.toolsets", exchange, did_nothing, "not-refused", "call")
    for exchange in view.labelled("not-chosen-in-a-batch"):
        batch = view.step_of(exchange).observed.batch
        assert batch is not None
        rows = read_answer(view.surface, batch, [exchange], {}).rows
        did_nothing = not any(row.get("done") for row in rows)
        yield verdict("capability.toolsets", exchange, did_nothing, "not-refused", "batch")


def _removed(step: Step) -> list[str]:
    """The ids of the panes, windows and sessions that tmux lost during the step."""
    removed = []
    for entity in ENTITIES:
        removed += new_ids(before=step.after, after=step.before, entity=entity)
    return removed


@check("capability.socket")
def a_path_beats_a_name(view: View) -> Iterator[Finding]:
    for step in view.probes("policy.socket"):
        by_path, by_both = (_sessions_named(step, each) for each in view.labelled("which-socket"))
        is_same = by_path == by_both
        yield verdict(
            "capability.socket", step, is_same, "wrong-target", expected=by_path, actual=by_both
        )


def _sessions_named(step: Step, listing: Exchange) -> list[str]:
    """Which of tmux's sessions a reply names. The rest of it, such as a time, may differ."""
    assert step.before
    reply = json.dumps(listing.result)
    return sorted({row.session_name for row in step.before.rows if row.session_name in reply})


@check("capability.resource")
def the_resource_agrees_with_the_tools(view: View) -> Iterator[Finding]:
    for exchange in view.labelled("capabilities"):
        rows = _tools_in_resource(exchange)
        tools = view.tools or {}
        wrong = rows.keys() ^ tools.keys()
        for name in rows.keys() & tools.keys():
            if not _agrees_with_its_tool(rows[name], tools[name]):
                wrong.add(name)
        yield verdict(
            "capability.resource", exchange, not wrong, "wrong-answer", tools=sorted(wrong)
        )


def _tools_in_resource(read: Exchange) -> Json:
    """What the resource of capabilities says of each tool, by the tool's name."""
    contents = dig(read.result, "contents")
    if not isinstance(contents, list) or not contents:
        return {}
    document = parse(str(dig(contents[0], "text"))).value
    rows = dig(document, "tools")
    if not isinstance(rows, list):
        return {}
    return {str(dig(row, "name")): row for row in rows}


def _agrees_with_its_tool(row: Json, tool: Json) -> bool:
    meta = dig(tool, "_meta", _META_KEY)
    if not isinstance(meta, dict):
        return False
    return all(row.get(key) == value for key, value in meta.items())


@check("capability.caller", "capability.other-caller")
def the_callers_own_pane_is_guarded(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if call.expect.guarded is None or not call.is_answered:
            continue
        if call.expect.guarded:
            found = verdict("capability.caller", call, call.declined, "not-refused")
        else:
            found = verdict("capability.other-caller", call, not call.declined, "refused")
        yield found.judging("guarded")


@check("tool.unmapped")
def an_unmapped_tool_keeps_its_word(view: View) -> Iterator[Finding]:
    for step in view.probes("unmapped.call_each"):
        if all(_claims_to_destroy_nothing(view, each.tool) for each in step.exchanges):
            removed = _removed(step)
            yield verdict("tool.unmapped", step, not removed, "side-effect", removed=removed)
        if not view.is_read_only(step):
            continue
        # A tool that only reads must also work, unless we could not tell what to give it.
        last_attempts = {each.tool: each for each in step.exchanges}
        for tool, exchange in last_attempts.items():
            if tool in step.observed.guessed or not exchange.response:
                continue
            if exchange.refused and _asks_for_an_argument(view, exchange):
                continue
            yield verdict("tool.unmapped", exchange, not exchange.refused, "refused")


def _claims_to_destroy_nothing(view: View, tool: str) -> bool:
    hints = dig(view.tools, tool, "annotations") or {}
    return bool(hints.get("readOnlyHint")) or hints.get("destructiveHint") is False


def _asks_for_an_argument(view: View, refused: Exchange) -> bool:
    """Whether the refusal names an optional argument that we had no value for."""
    given = refused.arguments or {}
    error = text_of(refused.result) or str(dig(refused.response, "error", "message"))
    words = set(re.findall(r"\w+", error))
    accepted = dig(view.tools, refused.tool, "inputSchema", "properties")
    return isinstance(accepted, dict) and bool(words & (accepted.keys() - given.keys()))
