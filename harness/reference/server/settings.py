"""The reference server's tools for options, environments, hooks and buffers."""

import re
from threading import Event

from .tmux import Json, as_stored, find, tmux, words_for
from .tools import last_of, tool

_GLOBAL_FLAGS = {"session": ["-g"], "window": ["-gw"], "server": ["-s"]}
_OWN_FLAGS = {"session": [], "window": ["-w"], "pane": ["-p"]}


def _scope(kind: str, id: str) -> list[str]:
    """The words that aim a command at the settings of that id, or with none at the global ones."""
    if not id:
        return words_for("kind", kind, _GLOBAL_FLAGS)
    return [*words_for("kind", kind, _OWN_FLAGS), "-t", find(kind, id)[kind]]


@tool({"option": "string", "value": "string"})
def set_option(_: Event, kind: str, option: str, value: str, id: str = "") -> Json:
    """Set an option of a session, a window or a pane, or a global one."""
    tmux("set-option", *_scope(kind, id), "--", option.replace("#", "##"), value)
    return {"option": option, "value": value}


@tool({"value": "string"}, read_only=True)
def show_option(_: Event, kind: str, option: str, id: str = "") -> Json:
    """Read an option that is set on a session, a window or a pane, or a global one."""
    printed = tmux("show-options", "-v", *_scope(kind, id), "--", option)
    return {"value": as_stored(printed.removesuffix("\n"))}


@tool({"variable": "string"})
def set_environment(_: Event, variable: str, value: str, session: str = "") -> Json:
    """Set a variable for a session, or for tmux."""
    tmux("set-environment", *_scope("session", session), "--", variable, value)
    return {"variable": variable}


@tool({"variables": "array"}, read_only=True)
def show_environment(_: Event, session: str = "") -> Json:
    """List a session's variables, or tmux's."""
    variables: list[Json] = []
    printed = as_stored(tmux("show-environment", *_scope("session", session)))
    for line in printed.split("\n")[:-1]:
        # A line is NAME=VALUE, or -NAME for a removed variable, or more of the last value.
        name, is_set, value = line.partition("=")
        if is_set or re.fullmatch(r"-\w+", name):
            variables.append(
                {"name": name.removeprefix("-"), "value": value, "removed": not is_set}
            )
        else:
            variables[-1]["value"] += "\n" + line
    return {"variables": variables}


@tool({"hooks": "array"}, read_only=True)
def show_hooks(_: Event, session: str = "", name: str = "") -> Json:
    """List a session's hooks or the global ones, or only those of one name."""
    printed = tmux("show-hooks", *_scope("session", session))
    if not session:  # tmux lists the global hooks of windows and panes apart
        printed += tmux("show-hooks", "-gw")
    return {"hooks": [hook for hook in _hooks_in(printed) if name in ("", hook["name"])]}


@tool({"hooks": "array"}, read_only=True)
def show_own_hooks(_: Event, kind: str, id: str) -> Json:
    """List the hooks that are set on a window or a pane."""
    return {"hooks": _hooks_in(tmux("show-hooks", *_scope(kind, id)))}


def _hooks_in(printed: str) -> list[Json]:
    hooks = []
    for hook, index, command in re.findall(r"^(\S+)\[(\d+)\] (.*)$", printed, re.M):
        hooks.append({"name": hook, "index": int(index), "command": command})
    return hooks


@tool({"text": "string", "truncated": "boolean"})
def show_buffer(_: Event, buffer: str, last_lines: int = 0) -> Json:
    """Read a paste buffer. It is not marked read-only, as a cautious port's read may not be."""
    lines = tmux("save-buffer", "-b", buffer, "-").split("\n")
    kept = last_of(lines, last_lines)
    return {"text": "\n".join(kept), "truncated": kept != lines}


@tool({"buffer": "string"})
def delete_buffer(_: Event, buffer: str) -> Json:
    """Remove a paste buffer."""
    tmux("delete-buffer", "-b", buffer)
    return {"buffer": buffer}
