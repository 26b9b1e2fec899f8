"""Propose request templates for an operation from a tool's input schema.

A role is an argument of the operation, such as `pane`. A parameter is an argument of the tool,
such as `target_pane_id`.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness.adapt.mappings import Proposal
from harness.adapt.tools import ListedTool, Parameter, ParameterPath
from harness.contract.operations import Operation, operations
from harness.model.tmux import ENTITIES
from harness.support.files import Json

# Patterns for the names of parameters, in snake case.
ENTER = "(press_|send_|with_|append_|add_|auto_)?(enter|newline|return)|submit|execute"
LITERAL = "literal(ly|_mode)?|as_text"
_KIND = "kind|entity|(target_)?type"
_REGEX = "(is_|use_)?regexp?"
_TIMEOUT = "(max_)?(timeout|wait|deadline)(_(ms|millis|milliseconds|s|secs?|seconds))?|seconds"
_HISTORY = "(include_|full_|with_)?(history|scrollback)|full|all"
_START = "start(_line)?|from(_line)?"
_COUNT = "(max_|history_|scrollback_|num_|last_|tail_)?lines|history|scrollback|limit|line_count"

# For each role, the parameters that may take it, likeliest first.
_PARAMETERS = {
    "pane": ("(target_)?pane(_id|_target)?", "target(_id)?", "id"),
    "window": ("(target_)?window(_id|_target)?", "target(_id)?", "id"),
    "session": (
        "session_id",
        "(target_)?session(_target)?",
        "session_name",
        "target(_id)?",
        "id",
        "(old|current)_name",
        "name",
    ),
    "name": ("new_(session_|window_)?name", "{about}_name", "name", "title|label|to", "{about}"),
    "directory": ("(start(ing)?_|work(ing)?_?)?dir(ectory)?|cwd|(start_)?path",),
    "direction": ("(split_)?(direction|orientation)|side|position|split", "horizontal|vertical"),
    "command": ("(shell_|start_)?(command|cmd)", "shell|script|program"),
    "text": ("text|content|data|input|string", "keys"),
    "awaited": ("text|string|content|needle|expect", "patterns?|match|regexp?"),
    "key": ("key(_name)?", "keys|key_names"),
    "timeout": (_TIMEOUT,),
    "width": ("width|columns|cols|x",),
    "buffer": ("buffer(_name)?", "name"),
    "channel": ("channel(_name)?", "name"),
}
# For each operation, the boolean parameters to set if the tool has them.
_SWITCHES = {
    "create_session": {"detach(ed)?": True, "attach": False},
    "send_keys": {LITERAL: True, ENTER: False, "no_enter": True},
    "press_key": {LITERAL: False, ENTER: False, "no_enter": True},
    "paste": {ENTER: False},
    "wait_for_text": {_REGEX: False},
    "run": {"wait": True, "detach|background": False},
    "list_panes": {"all(_panes|_sessions)?": True},
    "kill_pane": {"confirm(ed)?": True},
    "kill_window": {"confirm(ed)?": True},
    "kill_session": {"confirm(ed)?": True},
}
# A tool's words for right and below. Servers disagree on which split is the horizontal one.
_SIDES = (
    ("right", "below"),
    ("right", "down"),
    ("right", "bottom"),
    ("east", "south"),
    ("horizontal", "vertical"),
    ("vertical", "horizontal"),
    ("h", "v"),
    ("v", "h"),
)
_ALL_ROWS = 6000  # more than the sandbox's history limit
_MOST_COMBINATIONS = 2000
_MOST_PROPOSALS = 8

_Values = dict[ParameterPath, Any]


@dataclass(frozen=True)
class _Binding:
    """One way to pass a role: the parameter that takes it, and the template to put there."""

    parameter: Parameter
    template: Any
    sides: Json | None = None  # the tool's words for a direction, if they are not ours


def proposals(name: str, tool: ListedTool) -> list[Proposal]:
    """Calls of the tool that may do the operation, those that pass the most roles first."""
    operation = operations()[name]
    found: list[Proposal] = []
    for bindings in sorted(_combinations(operation, tool), key=len, reverse=True):
        found += _completed(operation, tool, bindings)
    if len(found) <= _MOST_PROPOSALS:
        return found
    # The barest two stay, for a tool that refuses an optional argument.
    return found[: _MOST_PROPOSALS - 2] + found[-2:]


def _combinations(operation: Operation, tool: ListedTool) -> Iterator[dict[str, _Binding]]:
    """Each way to give the roles a parameter each. A role that is optional may get none."""
    roles = _roles(operation)
    choices_by_role = []
    for role in roles:
        choices: list[_Binding | None] = list(_bindings(role, operation, tool))
        if not _is_needed(role, operation):
            choices.append(None)
        choices_by_role.append(choices)

    for chosen in itertools.islice(itertools.product(*choices_by_role), _MOST_COMBINATIONS):
        bindings = {role: binding for role, binding in zip(roles, chosen, strict=True) if binding}
        paths = {binding.parameter.path for binding in bindings.values()}
        if len(paths) == len(bindings):
            yield bindings


def _roles(operation: Operation) -> list[str]:
    if operation.name == "read_layout":
        return ["window", "pane"]
    if operation.name == "wait_for_text":
        # The text to wait for goes by other names than a text to type.
        return ["pane", "awaited", "timeout"]
    roles = [role for role in operation.argument_schemas if role in _PARAMETERS]
    if "width" in roles and "width" not in operation.required_arguments:
        roles.remove("width")  # the size of a new session is not drafted
    return roles


def _is_needed(role: str, operation: Operation) -> bool:
    """Whether a tool must have a parameter for this argument of the operation, to be tried."""
    if operation.name in ("list_windows", "read_layout"):
        return False  # a tool that describes every window will do
    if operation.name == "wait_for_text":
        return True
    return role in operation.required_arguments and role not in operation.hints


def _bindings(role: str, operation: Operation, tool: ListedTool) -> Iterator[_Binding]:
    """Each way in which the tool may take the role, likeliest first."""
    types = ["string", "array"]
    if role == "direction":
        types.append("boolean")
    elif role in ("timeout", "width"):
        types = ["number", "integer"]

    for pattern in _PARAMETERS[role]:
        pattern = pattern.format(about=operation.about)
        for parameter in tool.parameters_like(pattern, *types):
            if role == "direction":
                yield from _direction_bindings(parameter)
                continue
            for template in _templates(role, parameter, tool):
                if parameter.takes("string", "number", "integer"):
                    yield _Binding(parameter, template)
                elif role != "command":  # a list would be a program's words, not a shell's command
                    yield _Binding(parameter, [template])


def _templates(role: str, parameter: Parameter, tool: ListedTool) -> list[str]:
    if role == "session":
        return _session_templates(parameter)
    if role in ENTITIES:
        return ["{" + role + ".id}"]
    if role == "timeout":
        return [_timeout_template(parameter)]
    if role == "awaited":
        if _may_take_a_regex(parameter, tool):
            return ["{text}", "{text|regex}"]
        return ["{text}"]
    return ["{" + role + "}"]


def _session_templates(parameter: Parameter) -> list[str]:
    if parameter.name.endswith("name"):
        return ["{session.name}"]
    if parameter.name.endswith("id"):
        return ["{session.id}"]
    speaks_of_ids = re.search(r"\bid\b|\$", parameter.description)
    if "name" in parameter.description and not speaks_of_ids:
        return ["{session.name}", "{session.id}"]
    return ["{session.id}", "{session.name}"]


def _timeout_template(parameter: Parameter) -> str:
    if re.search("_ms|_milli", parameter.name):
        return "{timeout|milliseconds}"
    if "sec" not in parameter.name and re.search(r"milli|\bms\b", parameter.description):
        return "{timeout|milliseconds}"
    if parameter.takes("number"):
        return "{timeout}"
    return "{timeout|whole}"


def _may_take_a_regex(parameter: Parameter, tool: ListedTool) -> bool:
    if tool.parameters_like(_REGEX, "boolean"):
        return False  # we turn that switch off
    words = f"{parameter.name} {parameter.description} {tool.description}"
    return "pattern" in parameter.name or bool(re.search("regex|regular expr", words))


def _direction_bindings(parameter: Parameter) -> Iterator[_Binding]:
    if not parameter.takes("string"):
        # A switch may be meant either way round. To tmux, horizontal is to the right.
        likely = parameter.name == "horizontal"
        for right in (likely, not likely):
            yield _Binding(parameter, "{direction|sides}", {"right": right, "below": not right})
        return

    def is_described(words: tuple[str, str]) -> bool:
        return all(word in parameter.description for word in words)

    spellings = {str(choice).lower(): choice for choice in parameter.choices}
    for right_word, below_word in sorted(_SIDES, key=is_described, reverse=True):
        if spellings and not {right_word, below_word} <= spellings.keys():
            continue
        sides = {
            "right": spellings.get(right_word, right_word),
            "below": spellings.get(below_word, below_word),
        }
        if sides == {"right": "right", "below": "below"}:
            yield _Binding(parameter, "{direction}")
        else:
            yield _Binding(parameter, "{direction|sides}", sides)


def _completed(
    operation: Operation, tool: ListedTool, bindings: dict[str, _Binding]
) -> Iterator[Proposal]:
    """The bindings as whole calls. There is none if a required parameter can get no value."""
    tables = {}
    needs = []
    for role, binding in bindings.items():
        if binding.sides:
            tables["sides"] = binding.sides
        is_optional = role in operation.argument_schemas.keys() - operation.required_arguments
        if is_optional and binding.parameter.required:
            needs.append(role)

    extras: list[_Values] = [{}]
    if operation.name == "capture_history":
        extras = _ways_to_ask_for_history(tool)
    for extra in extras:
        values = _values_for(operation, tool, bindings) | extra
        for parameter in tool.parameters:
            if parameter.required and parameter.path not in values:
                values[parameter.path] = _filler(operation, parameter)
        if None not in values.values():
            yield Proposal(tool.name, _nested(values), tables, needs)


def _values_for(operation: Operation, tool: ListedTool, bindings: dict[str, _Binding]) -> _Values:
    """The bound templates, and the constants that the operation calls for."""
    values = dict(tool.fixed)
    for binding in bindings.values():
        values[binding.parameter.path] = binding.template

    switches = _SWITCHES.get(operation.name, {})
    if operation.name == "list_windows" and not bindings:
        switches = {"all(_windows|_sessions)?": True}
    for pattern, value in switches.items():
        for parameter in tool.parameters_like(pattern, "boolean"):
            values.setdefault(parameter.path, value)

    # A tool for panes, windows and sessions alike may default to the wrong kind.
    for parameter in tool.parameters_like(_KIND, "string"):
        if parameter.default in ENTITIES or operation.about in parameter.choices:
            values.setdefault(parameter.path, _filler(operation, parameter))
    return values


def _nested(values: _Values) -> Json:
    """The arguments of a call, with each value at its path."""
    arguments: Json = {}
    for path, value in values.items():
        holder = arguments
        for key in path[:-1]:
            holder = holder.setdefault(key, {})
        holder[path[-1]] = value
    return arguments


def _ways_to_ask_for_history(tool: ListedTool) -> list[_Values]:
    """Each switch or start line, with and without the line counts, and then the counts alone."""
    counts = {}
    for parameter in tool.parameters_like(_COUNT, "integer", "number"):
        counts[parameter.path] = _limited(_ALL_ROWS, parameter.schema.get("maximum"))

    requests: list[_Values] = []
    for parameter in tool.parameters_like(_HISTORY, "boolean"):
        requests.append({parameter.path: True})
    for parameter in tool.parameters_like(_START, "integer", "number"):
        requests.append({parameter.path: _limited(-_ALL_ROWS, parameter.schema.get("minimum"))})

    ways: list[_Values] = []
    for request in [*requests, {}]:
        for way in (counts | request, request):
            if way and way not in ways:
                ways.append(way)
    return ways


def _limited(value: int, limit: object) -> int:
    """The value, or a schema's limit if that is nearer to zero."""
    if isinstance(limit, int) and abs(limit) < abs(value):
        return limit
    return value


def _filler(operation: Operation, parameter: Parameter) -> Any:
    """A value for a parameter that takes no role, or None if there is no likely one."""
    target = _target_of(operation)
    if len(parameter.choices) == 1:
        (choice,) = parameter.choices
        return choice if isinstance(choice, str | int) else None

    if re.fullmatch(_KIND, parameter.name):
        # Inside an object, as in `target.kind`, it is the kind of the target.
        kind = target if len(parameter.path) > 1 else operation.about
        return kind if kind in (parameter.choices or ENTITIES) else None

    if target:
        about_the_target = {
            "generation": "{" + target + ".handle}",
            "handle": "{" + target + ".handle}",
            "session": "{session.name}",
            "session_name": "{session.name}",
            "session_id": "{session.id}",
            "window_id": "{window.id}",
        }
        if parameter.name in about_the_target:
            return about_the_target[parameter.name]

    if operation.kind == "create" and parameter.name in ("command", "argv", "shell"):
        return "sh" if parameter.takes("string") else ["sh"]
    if isinstance(parameter.default, str | int | float):
        return parameter.default
    return None


def _target_of(operation: Operation) -> str:
    """The smallest entity that the operation takes as an argument, or "" if it takes none."""
    for entity in ENTITIES:
        if entity in operation.argument_schemas:
            return entity
    return ""
