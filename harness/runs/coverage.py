"""Which of a server's tools and arguments a run judged, only called, or never called."""

import fnmatch
from collections import defaultdict

from harness.adapters.support import mapped_tools, too_old
from harness.contract.operations import operations
from harness.judge import CALLS_CLAUSE
from harness.model.adapter import Surface
from harness.model.coverage import UNMAPPED_ARGUMENT, Coverage, Reach, Signature, ToolCoverage
from harness.model.results import Result
from harness.model.wire import dig, strings_in
from harness.runs.tool_signatures import signature_of
from harness.support.files import Json


def coverage_of(
    tools: dict[str, Json], surface: Surface, tmux: str, results: list[Result]
) -> Coverage:
    """How much of a server's listed `tools` these results, of one subject, have judged."""
    # These hold the names of arguments, by tool.
    called: dict[str, set[str]] = defaultdict(set)
    judged: dict[str, set[str]] = defaultdict(set)
    for result in results:
        reached = called if result.clause == CALLS_CLAUSE else judged
        for tool, arguments in (result.tools or {}).items():
            reached[tool].update(arguments)

    covered = {}
    for name, definition in tools.items():
        status = _reach(name in judged, name in called)
        reason = ""
        if status != "judged":
            reason = _why_not_judged(name, surface, tmux, was_called=name in called)

        arguments_reached: dict[str, Reach] = {}
        reasons = {}
        for argument in _arguments_of(definition):
            reach = _reach(argument in judged.get(name, ()), argument in called.get(name, ()))
            arguments_reached[argument] = reach
            if reach != "judged":
                reasons[argument] = _why_argument_not_judged(name, argument, surface)
        covered[name] = ToolCoverage(
            status, arguments_reached, _signature(definition), reason, reasons
        )

    untested = _untested_operations(tools, surface)
    unverified = [name for name, mapping in surface.operations.items() if mapping.unverified]
    return Coverage(tools=covered, untested=untested, lacking=surface.gaps, unverified=unverified)


def _arguments_of(definition: Json) -> list[str]:
    properties = dig(definition, "inputSchema", "properties")
    return list(properties) if isinstance(properties, dict) else []


def _signature(definition: Json) -> Signature | None:
    """None for a tool with no real schema, such as one from a transcript of the docs site."""
    if isinstance(dig(definition, "inputSchema", "type"), str):
        return signature_of(definition)
    return None


def _untested_operations(tools: dict[str, Json], surface: Surface) -> dict[str, list[str]]:
    """The operations that the adapter is silent on, each with the tools whose names fit it."""
    untested = {}
    for name, operation in operations().items():
        if name not in surface.operations and name not in surface.gaps:
            untested[name] = [tool for tool in operation.known_as if tool in tools]
    return untested


def _reach(is_judged: bool, is_called: bool) -> Reach:
    if is_judged:
        return "judged"
    return "called" if is_called else "never"


def _why_argument_not_judged(tool: str, argument: str, surface: Surface) -> str:
    for pattern, reason in surface.unjudged.items():
        if fnmatch.fnmatchcase(f"{tool}.{argument}", pattern):
            return reason
    for mapping in surface.operations.values():
        for call in mapping.calls:
            if call.tool == tool and argument in call.arguments:
                return "it was in no call of this run that succeeded"
    if argument in strings_in(surface.conventions.get("addresses", {})):
        return "no call of this run named its target by it"
    return UNMAPPED_ARGUMENT


def _why_not_judged(tool: str, surface: Surface, tmux: str, was_called: bool) -> str:
    if tool not in mapped_tools(surface):
        return "the adapter maps it to no operation"
    # For each operation that calls the tool, why this tmux is too old for it, or "".
    tmux_problems = []
    for mapping in surface.operations.values():
        if any(call.tool == tool for call in mapping.calls):
            tmux_problems.append(too_old(mapping, tmux))
    if all(tmux_problems):
        return tmux_problems[0]
    return "no call of it succeeded" if was_called else "no scenario of this run calls it"
