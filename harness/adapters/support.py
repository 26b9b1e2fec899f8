"""What a surface can do, and what it says that it cannot."""

from collections.abc import Mapping
from typing import Any

from harness.adapters import requests
from harness.contract.operations import operations
from harness.model.adapter import OperationMapping, Surface
from harness.model.scenario import ScenarioSettings
from harness.model.stored import to_json
from harness.model.wire import dig
from harness.support.files import Json
from harness.support.versions import tmux_order

UNTESTED = "untested, as the adapter does not mention it"


def placeholders_of(mapping: OperationMapping) -> set[str]:
    return requests.placeholders_in(to_json(mapping.calls))


def fields_of(mapping: OperationMapping) -> set[str]:
    return {name for call in mapping.calls for name in call.result}


def mapped_tools(surface: Surface) -> set[str]:
    return {call.tool for each in surface.operations.values() for call in each.calls}


def too_old(
    needs: str | Surface | OperationMapping | ScenarioSettings | Mapping[str, Any], tmux: str
) -> str:
    """Why `tmux` is too old for a `minimum_tmux`, or for a thing with one; empty if it is not."""
    if isinstance(needs, Mapping):
        stated = needs.get("minimum_tmux")
    else:
        stated = needs if isinstance(needs, str) else needs.minimum_tmux
    minimum = stated or "0.0"
    return f"it needs tmux {minimum} or newer" if tmux_order(tmux) < tmux_order(minimum) else ""


def why_unsupported(surface: Surface, name: str, args: Json, tmux: str) -> str:
    """Why the surface cannot do this operation with these arguments; empty if it can."""
    if name not in surface.operations:
        return f"{name}: {surface.gaps.get(name, UNTESTED)}"
    mapping, operation = surface.operations[name], operations()[name]
    used = placeholders_of(mapping)
    plain = {key: value for key, value in args.items() if key not in operation.targets}
    reasons = [too_old(mapping, tmux)]
    reasons += [f"it takes no {key}" for key in plain if key not in {*used, *operation.hints}]
    for key in plain:
        trial = operation.argument_trials.get(key)
        if trial and too_old(trial.minimum_tmux, tmux):
            reasons.append(f"tmux {tmux} has no way to give it `{key}`")
    reasons += [f"it needs `{key}`" for key in mapping.needs if key not in args]
    for role in operation.targets:
        if dig(args, role, "handle") and f"{role}.handle" not in used:
            reasons.append("its targets carry no generation")
    try:
        requests.fill([call.arguments for call in mapping.calls], plain, mapping.tables)
    except requests.NotInTable as lacking:
        reasons.append(str(lacking))
    return next((f"{name}: {reason}" for reason in reasons if reason), "")


def tools_behind_gap(surface: Surface, name: str, tools: dict[str, Json]) -> list[str]:
    """Listed tools that look like the operation, and that nothing in the adapter accounts for."""
    mapped = mapped_tools(surface)
    return [
        tool
        for tool in operations()[name].known_as
        if tool in tools and tool not in mapped and tool not in surface.gaps[name]
    ]
