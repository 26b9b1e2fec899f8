"""The reference server's tmux tools. Each takes its call's cancellation flag first."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from .tmux import (
    ROW_FORMAT,
    ROW_TYPES,
    Json,
    Refusal,
    command,
    find,
    listening,
    living,
    one_of,
    parse,
    rows,
    spare_the_caller,
    tmux,
    unexpanded,
)

Function = Callable[..., Json]
_PAGE = 50
_TOOLSETS = ("inspect", "manage", "execute", "teardown")
_TYPES = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
_JSON_TYPES = {
    str: "string",
    str | None: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list[Json]: "array",
    Json | None: "object",
}


class Tool(NamedTuple):
    function: Function
    definition: Json  # as tools/list gives it
    waits: bool  # it may take long, so the end of stdin cancels it


TOOLS: dict[str, Tool] = {}


def _object(types: dict[str, Any], required: list[str]) -> Json:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": required}


def tool(
    result: Json, read_only: bool = False, waits: bool = False
) -> Callable[[Function], Function]:
    """Register a tool. Its input schema is made from its signature."""

    def register(function: Function) -> Function:
        names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
        required = list(names[: len(names) - len(function.__defaults__ or ())])
        types = {name: _JSON_TYPES[function.__annotations__[name]] for name in names}
        definition = {
            "name": function.__name__,
            "description": function.__doc__,
            "inputSchema": {**_object(types, required), "additionalProperties": False},
            "outputSchema": _object(result, list(result)),
            "annotations": {"readOnlyHint": read_only},
        }
        TOOLS[function.__name__] = Tool(function, definition, waits)
        return function

    return register


def check_arguments(tool: Tool, arguments: Json) -> None:
    schema = tool.definition["inputSchema"]
    for name in schema["required"]:
        if name not in arguments:
            raise Refusal(f"{name} is required", "invalid_arguments")
    for name, value in arguments.items():
        if type(value) not in _TYPES.get(schema["properties"].get(name, {}).get("type"), ()):
            raise Refusal(f"{name} is unknown, or of the wrong type", "invalid_arguments")


def toolset_of(name: str) -> str:
    if TOOLS[name].definition["annotations"]["readOnlyHint"]:
        return "inspect"
    return "teardown" if name.startswith("kill") else "manage"


def offered() -> dict[str, Tool]:
    """The tools that REFERENCE_TOOLS chooses: `all`, `read`, or toolsets with commas between."""
    policy = os.environ.get("REFERENCE_TOOLS", "inspect,manage")
    policy = {"all": ",".join(_TOOLSETS), "read": "inspect"}.get(policy, policy)
    chosen = policy.split(",") if policy else []
    if not set(chosen) <= set(_TOOLSETS):
        raise SystemExit(f"REFERENCE_TOOLS is {policy!r}; it must be all, read or toolsets")
    names = {name for name in TOOLS if toolset_of(name) in chosen}
    names.update(os.environ.get("REFERENCE_ADD", "").split(","))
    names.difference_update(os.environ.get("REFERENCE_EXCLUDE", "").split(","))
    return {name: each for name, each in TOOLS.items() if name in names}


def start_in(directory: str | None) -> list[str]:
    if directory is None:
        return []
    if not os.path.isdir(directory):  # noqa: PTH112 - it never raises
        raise Refusal(f"there is no directory {directory!r}")
    return ["-c", unexpanded(directory)]


def variables(environment: Json | None) -> list[str]:
    words = []
    for variable, text in (environment or {}).items():
        words += ["-e", f"{variable}={text}"]
    return words


def _create(verb: str, directory: str | None, *words: str, focus: bool = False) -> Json:
    flags = "-PF" if focus else "-dPF"
    return parse(tmux(verb, flags, ROW_FORMAT, *start_in(directory), *words))[0]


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
    words = [] if name is None else ["-n", unexpanded(name)]
    words += one_of("beside", beside, {"": [], "after": ["-a"], "before": ["-b"]})
    place = find("session", session)["session"] + ":"
    return _create(
        "new-window", directory, "-t", place, *words, *variables(environment), focus=focus
    )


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
    words = [*one_of("direction", direction, sides), "-t", find("pane", pane)["pane"]]
    words += ["-l", f"{percent}%"] if percent else []
    words += variables(environment)
    words += ["--", command] if command else []
    return _create("split-window", directory, *words)


@tool({"id": "string"})
def kill(_: Event, kind: str, id: str) -> Json:
    """Remove a session, a window or a pane."""
    id = find(_kind(kind), id)[kind]
    spare_the_caller(kind, id)
    tmux(f"kill-{kind}", "-t", id)
    return {"id": id}


@tool(ROW_TYPES)
def rename(_: Event, kind: str, id: str, name: str) -> Json:
    """Rename a session or a window."""
    id = find(_kind(kind), id)[kind]
    tmux(f"rename-{kind}", "-t", id, "--", unexpanded(name))
    return find(kind, id)


def _kind(kind: str) -> str:
    if kind not in ("session", "window", "pane"):
        raise Refusal("kind is session, window or pane")
    return kind


@tool(ROW_TYPES)
def resize_pane(_: Event, pane: str, width: int) -> Json:
    """Give a pane a width."""
    tmux("resize-pane", "-t", find("pane", pane)["pane"], "-x", str(width))
    return find("pane", pane)


@tool({"panes": "array", "next": ["integer", "null"]}, read_only=True)
def list_panes(_: Event, offset: int = 0, kind: str = "", id: str = "") -> Json:
    """List all panes, or a session's or a window's, a page at a time."""
    listed = rows()
    if kind:
        id = find(_kind(kind), id)[kind]
        listed = [row for row in listed if row[kind] == id]
    end = offset + _PAGE
    return {"panes": listed[offset:end], "next": end if end < len(listed) else None}


@tool({"pane": "string", "text": "string"}, read_only=True)
def capture(_: Event, pane: str, generation: str | None = None, history: bool = False) -> Json:
    """Read a pane's screen, with its history if asked."""
    reach = ["-S", "-"] if history else []
    text = tmux("capture-pane", "-p", *reach, "-t", find("pane", pane, generation)["pane"])
    return {"pane": pane, "text": text}


@tool({"pane": "string"})
def send_text(
    _: Event,
    pane: str,
    text: str,
    generation: str | None = None,
    enter: bool = False,
    bracket: bool = False,
    spread: bool = False,
) -> Json:
    """Type literal text into a pane, and with `spread` into those synchronized with it."""
    target = listening(pane, generation)
    panes = {pane}
    if spread and target["synchronized"]:
        beside = [row for row in rows() if row["window"] == target["window"]]
        panes.update(row["pane"] for row in beside if row["synchronized"])
    if text := text + "\r" * enter:
        # A buffer carries any bytes at any length, which a command line does not.
        buffer = f"typed-{os.urandom(4).hex()}"
        for each in panes:
            tmux("load-buffer", "-b", buffer, "-", stdin=text)
            tmux("paste-buffer", "-pdrb" if bracket else "-drb", buffer, "-t", each)
    return {"pane": pane}


@tool({"pane": "string"})
def press_key(_: Event, pane: str, key: str) -> Json:
    """Press one named key in a pane."""
    if listening(pane)["in_mode"]:
        raise Refusal(f"pane {pane} is in a mode, which would take the key")
    tmux("send-keys", "-t", pane, "--", key)
    return {"pane": pane}


@tool({"buffer": "string"})
def load_buffer(_: Event, name: str, text: str) -> Json:
    """Put text in a paste buffer."""
    if not text:
        raise Refusal("tmux keeps no empty buffer")
    tmux("load-buffer", "-b", name, "-", stdin=text)
    return {"buffer": name}


@tool({"pane": "string"})
def paste_buffer(_: Event, pane: str, buffer: str, bracket: bool = False) -> Json:
    """Paste a buffer into a pane."""
    tmux("paste-buffer", "-prb" if bracket else "-rb", buffer, "-t", listening(pane)["pane"])
    return {"pane": pane}


def _polls(cancelled: Event, timeout: float) -> Iterator[None]:
    """Yield at once, then less and less often, and a last time when the timeout is up."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while True:
        late = time.monotonic() >= deadline
        yield
        if late:
            return
        if cancelled.wait(pause):
            raise Refusal("the call was cancelled", "cancelled")
        pause = min(pause * 2, 0.1)


def _joined(pane: str) -> str:
    text = tmux("capture-pane", "-pJ", "-S", "-", "-t", living(pane)["pane"])
    return re.sub(r" +\n", "\n", text)  # before 3.3, tmux pads the lines


@tool({"pane": "string", "found": "boolean"}, read_only=True, waits=True)
def wait_for_text(
    cancelled: Event,
    pane: str,
    text: str,
    timeout: float,
    match_case: bool = True,
    regex: bool = False,
    stop: str | None = None,
) -> Json:
    """Wait until a pane shows some text, or the text that stops the wait."""
    pattern = matcher(text, match_case, regex)
    for _ in _polls(cancelled, timeout):
        shown = _joined(pane)
        if pattern.search(shown) or (stop and stop in shown):
            break
    return {"pane": pane, "found": bool(pattern.search(shown))}


def matcher(text: str, match_case: bool, regex: bool) -> re.Pattern[str]:
    try:
        return re.compile(text if regex else re.escape(text), 0 if match_case else re.I)
    except re.error as error:
        raise Refusal(f"that is no pattern: {error}") from None


_RUN_RESULT = {"output": "string", "truncated": "boolean", "exit_status": ["integer", "null"]}


@tool({"pane": "string", "timed_out": "boolean", **_RUN_RESULT}, waits=True)
def run(
    cancelled: Event, pane: str, command: str, timeout: float = 15, last_lines: int = 0
) -> Json:
    """Run a shell command in a pane."""
    # The command goes through a file, so the pane's shell never reads or completes any of it.
    with tempfile.TemporaryDirectory() as folder:
        mark = os.urandom(4).hex()
        Path(folder, "run").write_text(
            f"echo; echo begin-{mark}\nsh -c {shlex.quote(command)}\n"
            f"printf '\\nend-{mark} %s;\\n' $?\n"
        )
        send_text(cancelled, pane, f" sh {folder}/run\r")
        for _ in _polls(cancelled, timeout):
            shown, end, status = _joined(pane).partition(f"\nend-{mark} ")
            if ended := bool(end) and ";" in status:
                break
    _, begun, output = shown.rpartition(f"begin-{mark}\n")
    kept = "".join(output.splitlines(keepends=True)[-last_lines:])
    return {
        "pane": pane,
        "output": kept if begun or ended else "",
        "truncated": ended and (not begun or kept != output),
        "exit_status": int(status.partition(";")[0]) if ended else None,
        "timed_out": not ended,
    }


@tool({"found": "boolean"}, read_only=True, waits=True)
def wait_for_channel(cancelled: Event, channel: str, timeout: float) -> Json:
    """Wait until a channel is signalled. Its name may not be empty."""
    if not channel:
        raise Refusal("a channel needs a name")
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command("wait-for", "--", channel), stdin=quiet, stdout=quiet) as waiter:
        try:
            found = any(waiter.poll() is not None for _ in _polls(cancelled, timeout))
        finally:
            waiter.kill()
    if not rows():  # tmux wakes every waiter when it exits, as if it had been signalled
        raise Refusal("tmux is gone", "pane_died")
    return {"found": found}


@tool({"channel": "string"})
def signal_channel(_: Event, channel: str) -> Json:
    """Signal a channel."""
    tmux("wait-for", "-S", "--", channel)
    return {"channel": channel}
