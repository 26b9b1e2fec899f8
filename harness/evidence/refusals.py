"""May the port refuse this call? Only for a limit that it declares, or an awkward value."""

from dataclasses import replace

from harness.contract.worlds import values, worlds
from harness.evidence.findings import Finding, step_index
from harness.evidence.view import Call, View
from harness.model.wire import Exchange, dig, strings_in
from harness.support.text import fold
from harness.support.untrusted_schema import UnusableSchema, first_error

_TEXT_LIMITS = ("pattern", "maxLength", "minLength", "enum", "not")
_NUMBER_LIMITS = ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum")
# What tmux's client, or the loader that starts it, prints when no command got through.
_NO_CONTACT = (
    *("server exited unexpectedly", "no server running", "error connecting to", "lost server"),
    *("protocol version mismatch", "error while loading shared libraries"),
)


def let_off(view: View, call: Call) -> Finding | None:
    """A refusal that is no fault, and no pass either."""
    wanted = call.expect.get("outcome")
    if not call.declined or wanted == "refusal":
        return None
    code = call.answer.error_code
    if code is not None and code == view.surface["errors"].get("unsupported"):
        reason = f"the server says that this system cannot do {call.name}"
        return Finding(call.operation.clause, "limited", call, reason)
    if limit := _declared_limit(view, call):
        return Finding(call.operation.clause, "limited", call, limit)
    if wanted == "either" and not _is_within_a_limit(view, call):
        reason = f"{call.name} was refused, which is allowed here"
        return Finding(call.operation.clause, "refused", call, reason)
    return None


def without_unreached_refusals(view: View, findings: list[Finding]) -> tuple[list[Finding], str]:
    """A call that never reached tmux was not refused for its values. Also gives the error."""
    kept, trouble = [], ""
    for finding in findings:
        if why := _why_no_refusal(view, finding):
            kept.append(replace(finding, status="blocked", summary="tmux was out of reach"))
            trouble = (
                f"tmux was out of reach, so an error is no verdict: {fold(why, 200)}\n"
                "Next: Run it again. If this comes back, run `conform doctor`, "
                "and see how the server finds tmux."
            )
        else:
            kept.append(finding)
    return kept, trouble


def _why_no_refusal(view: View, finding: Finding) -> str:
    index = step_index(finding.where)
    if index is None or not isinstance(call := view.steps[index], Call) or not call.declined:
        return ""
    is_credited = finding.status in ("refused", "limited") or (
        finding.clause == "call.refused" and finding.status == "held"
    )
    if "unreachable" in call.observed and (is_credited or finding.clause == "call.accepted"):
        return f"tmux's own client failed too: {call.observed['unreachable']}"
    # The trouble may be over by the time that we look. The server's word for it can take a pass
    # away, but cannot excuse a failure: it may have asked on the wrong socket.
    if is_credited and _had_a_tmux_to_reach(view, call):
        for words in _NO_CONTACT:
            is_our_own_text = any(words in text for text in strings_in(call.args))
            if words in call.answer.error_text and not is_our_own_text:
                return f"{call.name} said `{words}`, though tmux was running"
    return ""


def _had_a_tmux_to_reach(view: View, call: Call) -> bool:
    if not dig(call.before, "rows") or not dig(call.after, "rows"):
        return False
    for step in view.steps[: call.index]:
        # A server may be right to look for a tmux that has gone, or that it was never told of.
        if step.spec.keys() & {"restart_tmux", "no_socket"}:
            return False
    return True


def _is_within_a_limit(view: View, call: Call) -> bool:
    """A port that says which values it takes must take them, however awkward."""
    scenario = view.recording["scenario"]
    if not scenario.get("independent") or _world_allows_a_refusal(view, call):
        return False
    # A limit on one argument promises nothing about an awkward value in another.
    limited = call.mapping.get("limits", {}).keys() & call.args.keys()
    return any(_is_awkward(call.args[name]) for name in limited)


def _world_allows_a_refusal(view: View, call: Call) -> bool:
    if view.recording["scenario"].get("explored"):
        return True  # it may be in any world, and does not record which
    name = view.recording["cell"]["scenario"].partition("/")[2].partition(".")[0]
    return name in worlds() and worlds()[name].outcome_of(call.operation) == "either"


def _is_awkward(argument: object) -> bool:
    for text in strings_in(argument):
        if not text or any(value.text and value.text in text for value in values().values()):
            return True
    return False


def _declared_limit(view: View, call: Call) -> str | None:
    """The limit that one of the call's values is outside of, in words."""
    for name, limit in call.mapping.get("limits", {}).items():
        rules = {key: value for key, value in limit.items() if key != "cites"}
        if name in call.args and first_error(rules, call.args[name]):
            return f"the adapter declares a limit on {call.name}'s {name}"
    for exchange in call.exchanges:
        if reason := schema_limit(view, call, exchange):
            return reason
    return None


def schema_limit(view: View, call: Call, exchange: Exchange) -> str | None:
    """The limit of the tool's own schema that a value of the scenario's is outside of."""
    schema = dig(view.tools, exchange.tool, "inputSchema")
    try:
        error = first_error(schema or {}, dig(exchange.request, "params", "arguments"))
    except UnusableSchema:
        return None  # adapter.requests reports that
    if error is None:
        return None
    texts, has_number = [], False
    for name, value in call.args.items():
        kind = call.operation.arguments["properties"].get(name, {}).get("type")
        has_number |= kind in ("number", "integer")
        if kind == "string" or (
            name in call.operation.targets and "raw" in call.spec["args"][name]
        ):
            texts.append(value)
    # What the adapter wrote itself, such as a constant or a direction, is no value of ours.
    is_our_text = isinstance(error.instance, str) and error.instance.removesuffix("\n") in texts
    if (error.validator in _TEXT_LIMITS and is_our_text) or (
        error.validator in _NUMBER_LIMITS and has_number
    ):
        return f"{exchange.tool}'s schema limits {error.json_path} by {error.validator}"
    return None


def takes_empty_id_for_current(view: View, call: Call) -> bool:
    is_empty = call.target is not None and call.target[1] == ""
    return is_empty and view.declares("empty_id", "current")
