"""May the port refuse this call? Only for a declared limit, an awkward value or an unfit tmux."""

from dataclasses import dataclass
from typing import Literal

from harness.adapters.support import why_tmux_is_unfit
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
    """Why the server was free to refuse the call. None if it did not refuse, or was not free to."""
    wanted = call.expect.outcome
    if not call.declined or wanted == "refusal":
        return None
    if _says_it_is_unsupported(view, call):
        return AllowedRefusal("limited", f"the server says that this system cannot do {call.name}")
    code = call.answer.error_code
    says_it_timed_out = code is not None and code == view.surface.errors.get("timeout")
    unfit = why_tmux_is_unfit(view.surface, view.recording.scenario)
    if unfit and not says_it_timed_out:  # that would be a wait's answer, and not an error
        return AllowedRefusal("refused", f"the server gave an error, as it may: {unfit}")
    if limit := _declared_limit(view, call):
        return AllowedRefusal("limited", limit)
    if wanted == "either" and not _port_promised_to_take_it(view, call):
        return AllowedRefusal("refused", f"{call.name} was refused, which is allowed here")
    return None


def is_beyond_a_limit(view: View, call: Call) -> bool:
    """Whether the server had a stated reason to refuse the call, whatever its target."""
    return _says_it_is_unsupported(view, call) or bool(_declared_limit(view, call))


def _says_it_is_unsupported(view: View, call: Call) -> bool:
    code = call.answer.error_code
    return code is not None and code == view.surface.errors.get("unsupported")


def _port_promised_to_take_it(view: View, call: Call) -> bool:
    """Whether the call's awkward value is one that the port says it takes, and so must take."""
    scenario = view.recording.scenario
    if not scenario.holds_port_to_its_limits or _world_allows_a_refusal(view, call):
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
    """Whether the argument holds an empty string, or one of the contract's awkward values."""
    for text in strings_in(argument):
        if not text:
            return True
        for awkward in values().values():
            if awkward.text and awkward.text in text:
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
    """The limit in the tool's own schema that one of the scenario's values breaks, in words."""
    schema = dig(view.tools, exchange.tool, "inputSchema")
    try:
        error = first_error(schema or {}, exchange.arguments)
    except UnusableSchema:
        return None  # adapter.requests reports that
    if error is None:
        return None
    breaks_a_text_limit = error.validator in _TEXT_LIMITS and _is_our_text(call, error.instance)
    breaks_a_number_limit = error.validator in _NUMBER_LIMITS and _gives_a_number(call)
    if breaks_a_text_limit or breaks_a_number_limit:
        return f"{exchange.tool}'s schema limits {error.json_path} by {error.validator}"
    return None


def _is_our_text(call: Call, sent: object) -> bool:
    """Whether the scenario chose that text. The adapter may also send constants of its own."""
    if not isinstance(sent, str):
        return False
    for name, value in call.args.items():
        if sent.removesuffix("\n") != value:
            continue
        if _type_of_argument(call, name) == "string":
            return True
        if name in call.operation.targets and "raw" in call.spec.args[name]:
            return True
    return False


def _gives_a_number(call: Call) -> bool:
    return any(_type_of_argument(call, name) in ("number", "integer") for name in call.args)


def _type_of_argument(call: Call, name: str) -> object:
    return dig(call.operation.arguments, "properties", name, "type")


def takes_empty_id_for_current(view: View, call: Call) -> bool:
    """Whether the call's target is an empty id, which this port declares to mean "current"."""
    is_empty = call.target is not None and call.target[1] == ""
    return is_empty and view.declares("empty_id", "current")
