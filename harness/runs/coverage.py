"""Which of a server's tools, arguments and reply fields a run judged, or only called."""

import fnmatch
from collections import defaultdict

from harness.adapters import selectors
from harness.adapters.published import ITEMS
from harness.adapters.support import mapped_tools, too_old
from harness.contract.operations import operations
from harness.evidence.sent import DEFAULT, Sent, path_of
from harness.judge import CALLS_CLAUSE
from harness.model.adapter import MappedCall, Surface
from harness.model.coverage import UNMAPPED_ARGUMENT, Coverage, Reach, Signature, ToolCoverage
from harness.model.results import Result
from harness.model.wire import dig, strings_in
from harness.runs.schema_paths import ListedKey, Steps, keys_in, leaves_in
from harness.runs.tool_signatures import signature_of
from harness.support.files import Json

UNREAD_FIELD = "the adapter reads nothing from it, and does not say why"


def coverage_of(
    tools: dict[str, Json], surface: Surface, tmux: str, results: list[Result]
) -> Coverage:
    """How much of a server's listed `tools` these results, of one subject, have judged."""
    called: dict[str, set[str]] = defaultdict(set)  # the names of arguments, by tool
    judged: dict[str, list[Sent]] = defaultdict(list)
    made: set[str] = set()  # the operations of which some call was carried out
    for result in results:
        for name, arguments in (result.tools or {}).items():
            called[name].update(arguments)
            if result.clause != CALLS_CLAUSE:
                # An earlier release recorded the arguments, and not whether they differed.
                judged[name] += result.sent.get(name, [dict.fromkeys(arguments, "")])
        for call in result.calls or []:
            if not call.refused and not call.blocked:
                made.add(call.operation)

    covered = {}
    for name, definition in tools.items():
        status = _reach(name in judged, name in called)
        reason = ""
        if status != "judged":
            reason = _why_not_judged(name, surface, tmux, was_called=name in called)
        tool = ToolCoverage(status, {}, _signature(definition), reason, {}, {}, {})
        for key in keys_in(dig(definition, "inputSchema")):
            _cover_argument(tool, name, key, judged.get(name, []), called.get(name, set()), surface)
        for steps in leaves_in(dig(definition, "outputSchema")):
            _cover_field(tool, name, steps, made, surface)
        covered[name] = tool

    untested = _untested_operations(tools, surface)
    unverified = [name for name, mapping in surface.operations.items() if mapping.unverified]
    return Coverage(tools=covered, untested=untested, lacking=surface.gaps, unverified=unverified)


def _cover_argument(
    tool: ToolCoverage,
    name: str,
    key: ListedKey,
    judged: list[Sent],
    called: set[str],
    surface: Surface,
) -> None:
    """An argument is judged when judged calls differ in it, and its default is among them."""
    path = path_of(key.steps)
    holder = path.rpartition(".")[0]
    siblings = [call for call in judged if _holder_of(call) == holder]
    marks = {call.get(path, DEFAULT) for call in siblings}
    was_given = any(path in call for call in siblings)
    has_its_default = key.is_required or DEFAULT in marks
    reach = _reach(len(marks) > 1 and has_its_default, was_given or path in called)

    reaches = tool.keys if holder else tool.arguments
    reaches[path] = reach
    if reach == "judged":
        return
    if declared := _declared_reason(f"{name}.{path}", surface):
        tool.reasons[path] = declared
    elif was_given and not has_its_default:
        tool.reasons[path] = "no judged call left it out"
    elif was_given:
        tool.reasons[path] = "every judged call gave it the same value"
    elif holder:
        tool.reasons[path] = "no judged call had this key"
    else:
        tool.reasons[path] = _why_argument_not_given(name, path, surface)


def _holder_of(call: Sent) -> str:
    """The path of the object whose keys these are. It is "" for a call's own arguments."""
    return next(iter(call), "").rpartition(".")[0]


def _cover_field(
    tool: ToolCoverage, name: str, steps: Steps, made: set[str], surface: Surface
) -> None:
    """A field is judged when the mapping of an operation that was carried out reads it."""
    readers = set()
    for operation, mapping in surface.operations.items():
        for call in mapping.calls:
            if call.tool == name and _reads(call, steps):
                readers.add(operation)
    path = f"reply.{path_of(steps)}"
    tool.fields[path] = _reach(bool(readers & made), tool.status != "never")
    if readers and not readers & made:
        tool.reasons[path] = "no call of this run that reads it was carried out"
    elif not readers:
        tool.reasons[path] = _declared_reason(f"{name}.{path}", surface) or UNREAD_FIELD


def _reads(call: MappedCall, field: Steps) -> bool:
    """Whether one of the call's selectors reaches that field, or something that holds it."""
    if call.payload != "structured":
        return True  # it reads the text, of which the structured result is a copy
    start = call.rows or call.within or "$"
    if selectors.split(start).decoder:
        paths = [[selectors.split(start).path]]
    else:
        paths = [[start, selector] for selector in call.result.values()]
    paths += [[selector] for selector in (*call.summary.values(), call.next_page) if selector]
    for path in paths:
        steps: Steps = []
        for selector in path:
            steps += selectors.steps_of(selectors.split(selector).path) or []
        if steps and (field[: len(steps)] == steps or steps[: len(field)] == field):
            return True
    return False


def _declared_reason(subject: str, surface: Surface) -> str:
    for pattern, reason in surface.unjudged.items():
        # In a pattern, [] stands for itself.
        if fnmatch.fnmatchcase(subject, pattern.replace(ITEMS, "[[][]]")):
            return reason
    return ""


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


def _why_argument_not_given(tool: str, argument: str, surface: Surface) -> str:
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
