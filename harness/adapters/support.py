"""What a surface can do, and what it says that it cannot."""

from harness.adapters import requests
from harness.contract.operations import Operation, operations
from harness.model.adapter import OperationMapping, Surface
from harness.model.scenario import ScenarioSettings
from harness.model.stored import to_json
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.versions import tmux_order

UNTESTED = "untested, as the adapter does not mention it"


def placeholders_of(mapping: OperationMapping) -> set[str]:
    """The names of the placeholders in the mapping's arguments and selectors."""
    return requests.placeholders_in(to_json(mapping.calls))


def fields_of(mapping: OperationMapping) -> set[str]:
    """The result fields that the mapping reads from its replies."""
    fields: set[str] = set()
    for call in mapping.calls:
        fields.update(call.result, call.summary)
    return fields


def mapped_tools(surface: Surface) -> set[str]:
    tools: set[str] = set()
    for mapping in surface.operations.values():
        tools.update(call.tool for call in mapping.calls if call.calls_a_tool)
    return tools


def too_old(needs: str | Surface | OperationMapping | ScenarioSettings, tmux: str) -> str:
    """Why `tmux` is too old for a `minimum_tmux`, or for a thing with one; "" if it is not."""
    minimum = needs if isinstance(needs, str) else needs.minimum_tmux
    if minimum and tmux_order(tmux) < tmux_order(minimum):
        return f"it needs tmux {minimum} or newer"
    return ""


def why_tmux_is_unfit(surface: Surface, scenario: ScenarioSettings) -> str:
    """Why the server need not work on the scenario's versions of tmux, or "" if it must."""
    versions = scenario.tmux_versions
    if versions is None:
        return ""
    if versions.program != versions.running:
        return f"its tmux program is {versions.program}, and {versions.running} is running"
    if reason := too_old(surface, versions.running):
        return f"{reason}, and has {versions.running}"
    return ""


def why_unsupported(surface: Surface, name: str, args: Json, tmux: str) -> str:
    """Why the surface cannot do this operation with these arguments, or "" if it can."""
    if name not in surface.operations:
        return f"{name}: {surface.gaps.get(name, UNTESTED)}"
    if surface.conventions.get("partial_names") == "matched" and _names_a_session_raw(name, args):
        return f"{name}: the adapter declares partial_names = matched"
    reason = _why_mapping_falls_short(surface.operations[name], operations()[name], args, tmux)
    return f"{name}: {reason}" if reason else ""


def _names_a_session_raw(name: str, args: Json) -> bool:
    """Whether a target is made-up text that is no id, and so may be the start of a name."""
    for role in operations()[name].targets:
        raw = dig(args, role, "raw")
        if raw and raw[0].isalpha():
            return True
    return False


def _why_mapping_falls_short(
    mapping: OperationMapping, operation: Operation, args: Json, tmux: str
) -> str:
    if reason := too_old(mapping.minimum_tmux, tmux):
        return reason
    placeholders = placeholders_of(mapping)
    values = {key: value for key, value in args.items() if key not in operation.targets}
    for key in values:
        if key not in placeholders and key not in operation.hints:
            return f"it takes no {key}"
    for key in values:
        trial = operation.argument_trials.get(key)
        if trial and too_old(trial.minimum_tmux, tmux):
            return f"tmux {tmux} has no way to give it `{key}`"
    for key in mapping.needs:
        if key not in args:
            return f"it needs `{key}`"
    for role in operation.targets:
        if dig(args, role, "handle") and f"{role}.handle" not in placeholders:
            return "its targets carry no generation"
    try:
        requests.fill([call.arguments for call in mapping.calls], values, mapping.tables)
    except requests.NotInTable as lacking:
        return str(lacking)
    return ""


def tools_behind_gap(surface: Surface, name: str, tools: dict[str, Json]) -> list[str]:
    """Listed tools that look like the operation, and that nothing in the adapter accounts for."""
    unmapped = tools.keys() - mapped_tools(surface)
    found = []
    for tool in operations()[name].known_as:
        # The reason for a gap may name a tool, to say why that one will not do.
        if tool in unmapped and tool not in surface.gaps[name]:
            found.append(tool)
    return found
