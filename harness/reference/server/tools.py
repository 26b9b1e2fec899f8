"""How a tool is registered, and the reference server's basic tools.

A tool is a function under `@tool`. Its first parameter is its call's cancellation flag, and the
others are its arguments. Its docstring is the description that clients are given.
"""

import os
import re
from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple

from .tmux import (
    ROW_FORMAT,
    ROW_TYPES,
    Json,
    Refusal,
    capture_pane,
    find,
    parse,
    rows,
    spare_the_caller,
    tmux,
    unexpanded,
    words_for,
)

Function = Callable[..., Json]
_PANES_A_PAGE = 50
_TOOLSETS = ("inspect", "manage", "execute", "teardown")
# What an argument of each type in a schema may be.
_PYTHON_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
# The type in a schema for each annotation that a tool's parameter may have.
_JSON_TYPES = {
    str: "string",
    str | None: "string",
    int: "integer",
    int | None: "integer",
    float: "number",
    bool: "boolean",
    bool | None: "boolean",
    list[Json]: "array",
    Json | None: "object",
}


class RegisteredTool(NamedTuple):
    function: Function
    definition: Json  # as tools/list gives it
    waits: bool  # it may take long, so the end of stdin cancels it


TOOLS: dict[str, RegisteredTool] = {}


def _object_schema(types: dict[str, Any], required: list[str]) -> Json:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": required}


def tool(
    result: Json, read_only: bool = False, waits: bool = False
) -> Callable[[Function], Function]:
    """Register a tool. `result` has the type of each key of its reply."""

    def register(function: Function) -> Function:
        # `inspect` would read the signature too, but importing it slows every start.
        names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
        defaults = function.__defaults__ or ()
        required = list(names[: len(names) - len(defaults)])
        types = {name: _JSON_TYPES[function.__annotations__[name]] for name in names}
        inputs = _object_schema(types, required)
        for name, default in zip(names[len(required) :], defaults, strict=True):
            if default is not None:
                inputs["properties"][name]["default"] = default
        definition = {
            "name": function.__name__,
            "description": function.__doc__,
            "inputSchema": {**inputs, "additionalProperties": False},
            "outputSchema": _object_schema(result, list(result)),
            "annotations": {"readOnlyHint": read_only},
        }
        TOOLS[function.__name__] = RegisteredTool(function, definition, waits)
        return function

    return register


def check_arguments(tool: RegisteredTool, arguments: Json) -> None:
    schema = tool.definition["inputSchema"]
    for name in schema["required"]:
        if name not in arguments:
            raise Refusal(f"{name} is required", "invalid_arguments")
    for name, value in arguments.items():
        declared = schema["properties"].get(name)
        # This is not isinstance, for which True would be an integer.
        if declared is None or type(value) not in _PYTHON_TYPES[declared["type"]]:
            raise Refusal(f"{name} is unknown, or of the wrong type", "invalid_arguments")


def toolset_of(name: str) -> str:
    if TOOLS[name].definition["annotations"]["readOnlyHint"]:
        return "inspect"
    if name.startswith("kill"):
        return "teardown"
    return "manage"


def offered() -> dict[str, RegisteredTool]:
    """The tools that REFERENCE_TOOLS chooses: `all`, `read`, or toolsets with commas between."""
    policy = os.environ.get("REFERENCE_TOOLS", "inspect,manage")
    if policy == "all":
        chosen = list(_TOOLSETS)
    elif policy == "read":
        chosen = ["inspect"]
    elif policy:
        chosen = policy.split(",")
    else:
        chosen = []
    if not set(chosen) <= set(_TOOLSETS):
        raise SystemExit(f"REFERENCE_TOOLS is {policy!r}; it must be all, read or toolsets")
    names = {name for name in TOOLS if toolset_of(name) in chosen}
    names.update(os.environ.get("REFERENCE_ADD", "").split(","))
    names.difference_update(os.environ.get("REFERENCE_EXCLUDE", "").split(","))
    return {name: each for name, each in TOOLS.items() if name in names}


def start_in(directory: str | None) -> list[str]:
    """The words that start a new pane in that directory."""
    if directory is None:
        return []
    if not os.path.isdir(directory):  # noqa: PTH112 - it never raises
        raise Refusal(f"there is no directory {directory!r}")
    if not os.access(directory, os.X_OK):
        raise Refusal(f"the directory {directory!r} cannot be entered")
    return ["-c", unexpanded(directory)]


def variables(environment: Json | None) -> list[str]:
    """The words that give a new pane those variables."""
    words = []
    for variable, text in (environment or {}).items():
        words += ["-e", f"{variable}={text}"]
    return words


def last_of(lines: list[str], count: int) -> list[str]:
    """The last `count` lines, or all of them if it is 0."""
    return lines[-count:]


def _create(verb: str, directory: str | None, *words: str, focus: bool = False) -> Json:
    flags = "-PF" if focus else "-dPF"
    printed = tmux(verb, flags, ROW_FORMAT, *start_in(directory), *words)
    return parse(printed)[0].reply


@tool(ROW_TYPES)
def create_session(
    _: Event,
    name: str,
    directory: str | None = None,
    window_name: str | None = None,
    width: int = 0,
    height: int = 0,
    environment: Json | None = None,
) -> Json:
    """Create a detached session."""
    if not name:
        raise Refusal("a session needs a name")
    words = ["-s", unexpanded(name)]
    first_window = window_name and unexpanded(window_name)
    for flag, value in (("-n", first_window), ("-x", width), ("-y", height)):
        if value:
            words += [flag, str(value)]
    return _create("new-session", directory, *words, *variables(environment))


@tool(ROW_TYPES)
def new_window(
    _: Event,
    session: str,
    name: str | None = None,
    directory: str | None = None,
    focus: bool = False,
    beside: str = "",
    environment: Json | None = None,
) -> Json:
    """Add a window to a session."""
    words = []
    if name is not None:
        words += ["-n", unexpanded(name)]
    words += words_for("beside", beside, {"": [], "after": ["-a"], "before": ["-b"]})
    words += variables(environment)
    place = find("session", session).session + ":"
    return _create("new-window", directory, "-t", place, *words, focus=focus)


@tool(ROW_TYPES)
def split(
    _: Event,
    pane: str,
    direction: str = "below",
    directory: str | None = None,
    command: str = "",
    percent: int = 0,
    environment: Json | None = None,
) -> Json:
    """Split a pane."""
    sides = {"right": ["-h"], "below": ["-v"], "left": ["-hb"], "above": ["-vb"]}
    words = [*words_for("direction", direction, sides), "-t", find("pane", pane).pane]
    if percent:
        words += ["-l", f"{percent}%"]
    words += variables(environment)
    if command:
        words += ["--", command]
    return _create("split-window", directory, *words)


@tool({"id": "string"})
def kill(_: Event, kind: str, id: str) -> Json:
    """Remove a session, a window or a pane."""
    id = _id_of(kind, id)
    spare_the_caller(kind, id)
    tmux(f"kill-{kind}", "-t", id)
    return {"id": id}


@tool(ROW_TYPES)
def rename(_: Event, kind: str, id: str, name: str) -> Json:
    """Rename a session or a window."""
    id = _id_of(kind, id)
    tmux(f"rename-{kind}", "-t", id, "--", unexpanded(name))
    return find(kind, id).reply


def _id_of(kind: str, id_or_name: str) -> str:
    if kind not in ("session", "window", "pane"):
        raise Refusal("kind is session, window or pane")
    return str(find(kind, id_or_name)[kind])


@tool(ROW_TYPES)
def resize_pane(_: Event, pane: str, width: int) -> Json:
    """Give a pane a width."""
    tmux("resize-pane", "-t", find("pane", pane).pane, "-x", str(width))
    return find("pane", pane).reply


@tool({"panes": "array", "next": ["integer", "null"]}, read_only=True)
def list_panes(_: Event, offset: int = 0, kind: str = "", id: str = "") -> Json:
    """List all panes, or a session's or a window's, a page at a time."""
    listed = rows()
    if kind:
        id = _id_of(kind, id)
        listed = [row for row in listed if row[kind] == id]
    end = offset + _PANES_A_PAGE
    panes = [row.reply for row in listed[offset:end]]
    return {"panes": panes, "next": end if end < len(listed) else None}


@tool({"pane": "string", "text": "string"}, read_only=True)
def capture(_: Event, pane: str, generation: str | None = None, history: bool = False) -> Json:
    """Read a pane's screen, with its history if asked."""
    target = find("pane", pane, generation)
    return {"pane": pane, "text": capture_pane(target.pane, history, generation=generation or "")}


def matcher(text: str, match_case: bool, regex: bool) -> re.Pattern[str]:
    pattern = text if regex else re.escape(text)
    flags = re.NOFLAG if match_case else re.IGNORECASE
    try:
        return re.compile(pattern, flags)
    except re.error as error:
        raise Refusal(f"that is no pattern: {error}") from None
