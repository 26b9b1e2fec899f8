"""Propose request templates for an operation from a tool's input schema."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.adapt.tools import ListedTool, Parameter
from harness.contract.operations import operations
from harness.model.tmux import ENTITIES
from harness.support.files import Json

ENTER = "(press_|send_|with_|append_|add_|auto_)?(enter|newline|return)|submit|execute"
LITERAL = "literal(ly|_mode)?|as_text"
_KIND = "kind|entity|(target_)?type"
_REGEX = "(is_|use_)?regexp?"
_TIMEOUT = "(max_)?(timeout|wait|deadline)(_(ms|millis|milliseconds|s|secs?|seconds))?|seconds"
# For each argument of an operation: the parameters that may take it, likeliest first.
_PARAMETERS = {
    "pane": ("(target_)?pane(_id|_target)?", "target(_id)?", "id"),
    "window": ("(target_)?window(_id|_target)?", "target(_id)?", "id"),
    "session": (
        *("session_id", "(target_)?session(_target)?", "session_name", "target(_id)?", "id"),
        *("(old|current)_name", "name"),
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
_SWITCHES = {
    "create_session": {"detach(ed)?": True, "attach": False},
    "send_keys": {LITERAL: True, ENTER: False, "no_enter": True},
    "press_key": {LITERAL: False, ENTER: False, "no_enter": True},
    "paste": {ENTER: False},
    "wait_for_text": {_REGEX: False},
    "run": {"wait": True, "detach|background": False},
    "list_panes": {"all(_panes|_sessions)?": True},
    **{f"kill_{entity}": {"confirm(ed)?": True} for entity in ENTITIES},
}
# The words for right and below. Only the last two pairs can be meant either way round.
_SIDES = (
    *(("right", "below"), ("right", "down"), ("right", "bottom"), ("east", "south")),
    *(("horizontal", "vertical"), ("vertical", "horizontal"), ("h", "v"), ("v", "h")),
)
_HISTORY = "(include_|full_|with_)?(history|scrollback)|full|all"
_START = "start(_line)?|from(_line)?"
_COUNT = "(max_|history_|scrollback_|num_|last_|tail_)?lines|history|scrollback|limit|line_count"
_FAR = 6000  # rows; beyond the sandbox's history limit
_MOST = 8


class Binding(NamedTuple):
    parameter: Parameter
    template: Any
    table: Json | None = None


def proposals(operation: str, tool: ListedTool) -> list[Json]:
    """Mappings without results, likeliest first. None if the tool cannot take the arguments."""
    wanted = operations()[operation]
    roles = [name for name in wanted.arguments["properties"] if name in _PARAMETERS]
    if "width" not in wanted.arguments["required"] and "width" in roles:
        roles.remove("width")  # a new session's size is not drafted
    needed = set(wanted.arguments["required"]) - set(wanted.hints)
    if operation in ("list_windows", "read_layout"):
        needed = set()
    if operation == "read_layout":
        roles = ["window", "pane"]
    if operation == "wait_for_text":
        roles, needed = ["pane", "awaited", "timeout"], {"pane", "awaited", "timeout"}
    options: list[list[Binding | None]] = []
    for role in roles:
        bindings: list[Binding | None] = list(_bindings(role, wanted.about, tool))
        options.append(bindings if role in needed else [*bindings, None])
    found = []
    for chosen in itertools.islice(itertools.product(*options), 2000):
        bound = {role: each for role, each in zip(roles, chosen, strict=True) if each}
        if len({each.parameter.path for each in bound.values()}) == len(bound):
            found += [(len(bound), each) for each in _complete(operation, tool, bound)]
    fullest = [mapping for _, mapping in sorted(found, key=lambda pair: -pair[0])]
    return fullest if len(fullest) <= _MOST else [*fullest[: _MOST - 2], *fullest[-2:]]


def _named(tool: ListedTool, pattern: str, *kinds: str) -> list[Parameter]:
    return [p for p in tool.parameters if re.fullmatch(pattern, p.word) and p.takes(*kinds)]


def _bindings(role: str, about: str, tool: ListedTool) -> Iterator[Binding]:
    kinds = ("string", "array", "boolean") if role == "direction" else ("string", "array")
    kinds = ("number", "integer") if role in ("timeout", "width") else kinds
    for pattern in _PARAMETERS[role]:
        for parameter in _named(tool, pattern.format(about=about or "buffer"), *kinds):
            if role == "direction":
                yield from _directions(parameter)
            elif parameter.takes("string", "number", "integer"):
                yield from (Binding(parameter, each) for each in _templates(role, parameter, tool))
            elif role != "command":  # a list would be a program's words, not a shell's command
                yield from (Binding(parameter, [t]) for t in _templates(role, parameter, tool))


def _templates(role: str, parameter: Parameter, tool: ListedTool) -> list[str]:
    word, about = parameter.word, parameter.about
    if role == "session":
        if word.endswith(("name", "id")):
            return ["{session.name}" if word.endswith("name") else "{session.id}"]
        by_name = "name" in about and not re.search(r"\bid\b|\$", about)
        return ["{session.name}", "{session.id}"] if by_name else ["{session.id}", "{session.name}"]
    if role in ENTITIES:
        return [f"{{{role}.id}}"]
    if role == "timeout":
        if re.search("_ms|_milli", word) or (
            "sec" not in word and re.search(r"milli|\bms\b", about)
        ):
            return ["{timeout|milliseconds}"]
        return ["{timeout}" if parameter.takes("number") else "{timeout|whole}"]
    if role == "awaited":
        says_regex = re.search("regex|regular expr", f"{word} {about} {tool.about}")
        is_regex = (says_regex or "pattern" in word) and not _named(tool, _REGEX, "boolean")
        return ["{text}", "{text|regex}"] if is_regex else ["{text}"]
    return [f"{{{role}}}"]


def _directions(parameter: Parameter) -> Iterator[Binding]:
    if not parameter.takes("string"):
        for right in (parameter.word == "horizontal", parameter.word != "horizontal"):
            yield Binding(parameter, "{direction|sides}", {"right": right, "below": not right})
        return
    spelt = {str(choice).lower(): choice for choice in parameter.choices}
    pairs = [pair for pair in _SIDES if not spelt or set(pair) <= spelt.keys()]
    for pair in sorted(
        pairs, key=lambda pair: not all(word in parameter.about for word in pair[:2])
    ):
        table = dict(zip(("right", "below"), (spelt.get(word, word) for word in pair), strict=True))
        same = all(ours == theirs for ours, theirs in table.items())
        yield Binding(parameter, *(("{direction}",) if same else ("{direction|sides}", table)))


def _complete(operation: str, tool: ListedTool, bound: dict[str, Binding]) -> Iterator[Json]:
    """Add the constants that the operation calls for, and whatever else the tool requires."""
    wanted = operations()[operation]
    values = {**tool.fixed, **{each.parameter.path: each.template for each in bound.values()}}
    switches = _SWITCHES.get(operation, {})
    if operation == "list_windows" and not bound:
        switches = {"all(_windows|_sessions)?": True}
    for pattern, value in switches.items():
        for parameter in _named(tool, pattern, "boolean"):
            values.setdefault(parameter.path, value)
    for parameter in _named(tool, _KIND, "string"):
        if parameter.schema.get("default") in ENTITIES or wanted.about in parameter.choices:
            values.setdefault(parameter.path, _constant(operation, parameter))
    for reach in _reaches(tool) if operation == "capture_history" else [{}]:
        whole = {**values, **reach}
        missing = [each for each in tool.parameters if each.required and each.path not in whole]
        whole |= {each.path: _constant(operation, each) for each in missing}
        if None in whole.values():
            continue
        mapping: Json = {"tool": tool.name, "arguments": {}}
        for path, value in whole.items():
            holder = mapping["arguments"]
            for name in path[:-1]:
                holder = holder.setdefault(name, {})
            holder[path[-1]] = value
        if "direction" in bound and bound["direction"].table:
            mapping["tables"] = {"sides": bound["direction"].table}
        optional = wanted.arguments["properties"].keys() - set(wanted.arguments["required"])
        if needs := [role for role in bound if role in optional and bound[role].parameter.required]:
            mapping["needs"] = needs
        yield mapping


def _reaches(tool: ListedTool) -> list[dict[tuple[str, ...], Any]]:
    """Ways to ask for a pane's history."""

    def within(parameter: Parameter, value: int) -> Any:
        limit = parameter.schema.get("maximum" if value > 0 else "minimum")
        return min(value, limit, key=abs) if isinstance(limit, int) else value

    counts = {each.path: within(each, _FAR) for each in _named(tool, _COUNT, "integer", "number")}
    switches = [{each.path: True} for each in _named(tool, _HISTORY, "boolean")]
    starts = [
        {each.path: within(each, -_FAR)} for each in _named(tool, _START, "integer", "number")
    ]
    ways = [way for each in switches + starts for way in ({**counts, **each}, each)] + [counts]
    return [way for index, way in enumerate(ways) if way and way not in ways[:index]]


def _constant(operation: str, parameter: Parameter) -> Any:
    """A value for a required parameter that stands for no argument; None if there is none."""
    wanted, word = operations()[operation], parameter.word
    target = next((each for each in ENTITIES if each in wanted.arguments["properties"]), "")
    if len(parameter.choices) == 1:
        return parameter.choices[0] if isinstance(parameter.choices[0], str | int) else None
    if re.fullmatch(_KIND, word):
        kind = target if len(parameter.path) > 1 else wanted.about
        return kind if kind in (parameter.choices or ENTITIES) else None
    if target and re.fullmatch("generation|handle", word):
        return f"{{{target}.handle}}"
    if target and re.fullmatch("session(_name)?|session_id|window_id", word):
        return f"{{{word.replace('_', '.')}}}" if "_" in word else "{session.name}"
    if wanted.kind == "create" and re.fullmatch("command|argv|shell", word):
        return "sh" if parameter.takes("string") else ["sh"]
    default = parameter.schema.get("default")
    return default if isinstance(default, str | int | float) else None
