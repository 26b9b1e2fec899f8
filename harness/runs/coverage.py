"""Which of a server's tools and arguments a run judged, only called, or never called."""

import fnmatch
from collections import defaultdict

from harness.adapters.support import mapped_tools, too_old
from harness.contract.operations import operations
from harness.judge import CALLS_CLAUSE
from harness.model.adapter import Surface
from harness.model.coverage import Coverage, Reach, ToolCoverage
from harness.model.results import Result
from harness.model.wire import dig, strings_in
from harness.runs.tool_signatures import signature_of
from harness.support.files import Json


def coverage_of(
    tools: dict[str, Json], surface: Surface, tmux: str, results: list[Result]
) -> Coverage:
    """`results` are one subject's, and `tools` is what its server lists."""
    called: dict[str, set[str]] = defaultdict(set)
    judged: dict[str, set[str]] = defaultdict(set)
    for result in results:
        for tool, arguments in (result.tools or {}).items():
            (called if result.clause == CALLS_CLAUSE else judged)[tool].update(arguments)

    covered = {}
    for name, definition in tools.items():
        properties = dig(definition, "inputSchema", "properties")
        signature = None
        if isinstance(dig(definition, "inputSchema", "type"), str):
            signature = signature_of(definition)
        arguments_reached: dict[str, Reach] = {}
        reasons = {}
        for key in properties if isinstance(properties, dict) else []:
            arguments_reached[key] = _reach(
                key in judged.get(name, ()), key in called.get(name, ())
            )
            if arguments_reached[key] != "judged":
                reasons[key] = _why_argument_not_judged(name, key, surface)
        status = _reach(name in judged, name in called)
        reason = ""
        if status != "judged":
            reason = _why_not_judged(name, surface, tmux, name in called)
        covered[name] = ToolCoverage(status, arguments_reached, signature, reason, reasons)

    untested = {}
    for name, operation in operations().items():
        if name not in surface.operations and name not in surface.gaps:
            untested[name] = [tool for tool in operation.known_as if tool in tools]
    unverified = [name for name, each in surface.operations.items() if each.unverified]
    return Coverage(tools=covered, untested=untested, lacking=surface.gaps, unverified=unverified)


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
    return "the adapter maps it to no argument of an operation"


def _why_not_judged(tool: str, surface: Surface, tmux: str, was_called: bool) -> str:
    if tool not in mapped_tools(surface):
        return "the adapter maps it to no operation"
    too_new = []
    for mapping in surface.operations.values():
        if any(call.tool == tool for call in mapping.calls):
            too_new.append(too_old(mapping, tmux))
    if all(too_new):
        return too_new[0]
    return "no call of it succeeded" if was_called else "no scenario of this run calls it"
