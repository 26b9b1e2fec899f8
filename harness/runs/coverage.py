"""Which of a server's tools, arguments and reply fields a run judged, or only called."""

import fnmatch
from collections import defaultdict
from typing import NamedTuple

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


class _Part(NamedTuple):
    """How far a run got with one argument, key or field."""

    reach: Reach
    reason: str  # why it was not judged


def coverage_of(
    tools: dict[str, Json], surface: Surface, tmux: str, results: list[Result]
) -> Coverage:
    """How much of a server's listed `tools` these results, of one subject, have judged."""
    called: dict[str, set[str]] = defaultdict(set)  # the names of arguments, by tool
    judged: dict[str, list[Sent]] = defaultdict(list)
    made: set[str] = set()  # the operations of which some call was carried out
    for result in results:
        for name, given in (result.tools or {}).items():
            called[name].update(given)
            if result.clause != CALLS_CLAUSE:
                # An earlier release recorded the arguments, and not whether they differed.
                judged[name] += result.sent.get(name, [dict.fromkeys(given, "")])
        for call in result.calls or []:
            if not call.refused and not call.blocked:
                made.add(call.operation)

    covered = {}
    for name, definition in tools.items():
        status = _reach(name in judged, name in called)
        reason = ""
        if status != "judged":
            reason = _why_not_judged(name, surface, tmux, was_called=name in called)
        arguments, keys, fields, reasons = {}, {}, {}, {}
        for key in keys_in(dig(definition, "inputSchema")):
            path = path_of(key.steps)
            part = _cover_argument(
                name, key, judged.get(name, []), called.get(name, set()), surface
            )
            if "." in path:
                keys[path] = part.reach
            else:
                arguments[path] = part.reach
            reasons[path] = part.reason
        leaves = list(leaves_in(dig(definition, "outputSchema")))
        for steps in leaves:
            path = f"reply.{path_of(steps)}"
            readers = _readers_of(name, steps, len(leaves) == 1, surface)
            part = _cover_field(f"{name}.{path}", readers, made, status, surface)
            fields[path] = part.reach
            reasons[path] = part.reason
        reasons = {path: why for path, why in reasons.items() if why}
        signature = _signature(definition)
        covered[name] = ToolCoverage(status, arguments, signature, reason, reasons, keys, fields)

    untested = _untested_operations(tools, surface)
    unverified = [name for name, mapping in surface.operations.items() if mapping.unverified]
    return Coverage(tools=covered, untested=untested, lacking=surface.gaps, unverified=unverified)


def _cover_argument(
    name: str, key: ListedKey, judged: list[Sent], called: set[str], surface: Surface
) -> _Part:
    """An argument is judged when judged calls differ in it, and its default is among them."""
    path = path_of(key.steps)
    holder = path.rpartition(".")[0]
    siblings = [call for call in judged if _holder_of(call) == holder]
    marks = {call.get(path, DEFAULT) for call in siblings}
    was_given = any(path in call for call in siblings)
    has_its_default = key.is_required or DEFAULT in marks
    reach = _reach(len(marks) > 1 and has_its_default, was_given or path in called)

    if reach == "judged":
        return _Part(reach, "")
    if declared := _declared_reason(f"{name}.{path}", surface):
        return _Part(reach, declared)
    if was_given and not has_its_default:
        return _Part(reach, "no judged call left it out")
    if was_given:
        return _Part(reach, "every judged call gave it the same value")
    if holder:
        return _Part(reach, "no judged call had this key")
    return _Part(reach, _why_argument_not_given(name, path, surface))


def _holder_of(call: Sent) -> str:
    """The path of the object whose keys these are. It is "" for a call's own arguments."""
    return next(iter(call), "").rpartition(".")[0]


def _cover_field(
    subject: str, readers: set[str], made: set[str], status: Reach, surface: Surface
) -> _Part:
    """A field is judged when the mapping of an operation that was carried out reads it."""
    reach = _reach(bool(readers & made), status != "never")
    if readers & made:
        return _Part(reach, "")
    if readers:
        return _Part(reach, "no call of this run that reads it was carried out")
    return _Part(reach, _declared_reason(subject, surface) or UNREAD_FIELD)


def _readers_of(tool: str, field: Steps, is_the_only_one: bool, surface: Surface) -> set[str]:
    """The operations whose mappings read that field of the tool's reply."""
    readers = set()
    for operation, mapping in surface.operations.items():
        for call in mapping.calls:
            if call.tool != tool:
                continue
            if call.payload in ("structured", "json"):
                is_read = _reads(call, field)
            else:
                # It reads the text. Only a result of one field is sure to be a copy of that.
                is_read = is_the_only_one and bool(call.result)
            if is_read:
                readers.add(operation)
    return readers


def _reads(call: MappedCall, field: Steps) -> bool:
    """Whether one of the call's selectors reaches that field, or something that holds it."""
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
