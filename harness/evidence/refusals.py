"""May the port refuse this call? Only for a limit that it declares, or an awkward value."""

from dataclasses import dataclass
from typing import Literal

from harness.contract.worlds import values, worlds
from harness.evidence.view import Call, View
from harness.model.wire import Exchange, dig, strings_in
from harness.support.untrusted_schema import UnusableSchema, first_error

_TEXT_LIMITS = ("pattern", "maxLength", "minLength", "enum", "not")
_NUMBER_LIMITS = ("maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum")


@dataclass(frozen=True)
class AllowedRefusal:
    """A refusal that is no fault, and no pass either."""

    status: Literal["refused", "limited"]  # for an awkward value, or for a declared limit
    reason: str


def allowed_refusal(view: View, call: Call) -> AllowedRefusal | None:
    wanted = call.expect.outcome
    if not call.declined or wanted == "refusal":
        return None
    code = call.answer.error_code
    if code is not None and code == view.surface.errors.get("unsupported"):
        return AllowedRefusal("limited", f"the server says that this system cannot do {call.name}")
    if limit := _declared_limit(view, call):
        return AllowedRefusal("limited", limit)
    if wanted == "either" and not _is_within_a_limit(view, call):
        return AllowedRefusal("refused", f"{call.name} was refused, which is allowed here")
    return None


def _is_within_a_limit(view: View, call: Call) -> bool:
    """A port that says which values it takes must take them, however awkward."""
    scenario = view.recording.scenario
    if not scenario.independent or _world_allows_a_refusal(view, call):
        return False
    # A limit on one argument promises nothing about an awkward value in another.
    limited = call.mapping.limits.keys() & call.args.keys()
    return any(_is_awkward(call.args[name]) for name in limited)


def _world_allows_a_refusal(view: View, call: Call) -> bool:
    if call.spec.case is None:
        return view.recording.scenario.explored  # it may be in any world
    for name in call.spec.case.worlds or []:
        if name in worlds() and worlds()[name].outcome_of(call.operation) == "either":
            return True
    return False


def _is_awkward(argument: object) -> bool:
    for text in strings_in(argument):
        if not text or any(value.text and value.text in text for value in values().values()):
            return True
    return False


def _declared_limit(view: View, call: Call) -> str | None:
    """The limit that one of the call's values is outside of, in words."""
    for name, limit in call.mapping.limits.items():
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
        if kind == "string" or (name in call.operation.targets and "raw" in call.spec.args[name]):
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
