"""The reference server's tools for focus, layout, modes and the programs in panes."""

import shlex
import time
from pathlib import Path
from threading import Event

from .ongoing import call
from .tmux import (
    ROW_TYPES,
    Json,
    Refusal,
    find,
    find_living,
    require_one_of,
    spare_the_caller,
    tmux,
    unexpanded,
    words_for,
)
from .tools import start_in, tool, variables

_LAYOUTS = ("even-vertical", "even-horizontal", "main-vertical", "main-horizontal", "tiled")
_SIDES = {"up": ["-U"], "down": ["-D"], "left": ["-L"], "right": ["-R"]}


@tool(ROW_TYPES)
def swap_panes(_: Event, source: str, destination: str) -> Json:
    """Exchange the places of two panes."""
    tmux("swap-pane", "-s", find("pane", source).pane, "-t", find("pane", destination).pane)
    return find("pane", source).reply


@tool(ROW_TYPES)
def move_window(_: Event, window: str, session: str, index: int | None = None) -> Json:
    """Move a window to an index of a session, or to its first free one."""
    place = find("session", session).session + ":"
    if index is not None:
        place += str(index)
    tmux("move-window", "-d", "-s", find("window", window).window, "-t", place)
    return find("window", window).reply


def _on_pane(pane: str, verb: str, *words: str) -> Json:
    """Run a tmux command on the pane, and reply with its row as it is afterwards."""
    tmux(verb, "-t", find("pane", pane).pane, *words)
    return find("pane", pane).reply


def _on_window(window: str, verb: str, *words: str) -> Json:
    """Run a tmux command on the window, and reply with its first row as it is afterwards."""
    tmux(verb, "-t", find("window", window).window, *words)
    return find("window", window).reply


@tool(ROW_TYPES)
def select_window(_: Event, window: str, toward: str = "") -> Json:
    """Make a window current, or go from the current one to the next, previous or last."""
    steps = {"": [], "next": ["-n"], "previous": ["-p"], "last": ["-l"]}
    return _on_window(window, "select-window", *words_for("toward", toward, steps))


@tool(ROW_TYPES)
def select_pane(_: Event, pane: str, toward: str = "") -> Json:
    """Make a pane active, or its neighbour, or the last one."""
    steps = _SIDES | {"": [], "last": ["-l"]}
    return _on_pane(pane, "select-pane", *words_for("toward", toward, steps))


@tool(ROW_TYPES)
def cycle_pane(_: Event, window: str, toward: str) -> Json:
    """Go from a window's active pane to the next or the previous one."""
    (step,) = words_for("toward", toward, {"next": ["+"], "previous": ["-"]})
    tmux("select-pane", "-t", f"{find('window', window).window}.{step}")
    return find("window", window).reply


@tool(ROW_TYPES)
def select_layout(_: Event, window: str, layout: str) -> Json:
    """Arrange a window's panes by a named layout."""
    # tmux 3.3 crashes on some words that are no layout.
    require_one_of("layout", layout, _LAYOUTS)
    return _on_window(window, "select-layout", layout)


@tool(ROW_TYPES)
def resize_window(
    _: Event, window: str, width: int | None = None, height: int | None = None
) -> Json:
    """Give a window a width, a height or both."""
    words = []
    for flag, size in (("-x", width), ("-y", height)):
        if size is not None:
            words += [flag, str(size)]
    return _on_window(window, "resize-window", *words)


@tool(ROW_TYPES)
def set_height(_: Event, pane: str, height: int) -> Json:
    """Give a pane a height."""
    return _on_pane(pane, "resize-pane", "-y", str(height))


@tool(ROW_TYPES)
def move_edge(_: Event, pane: str, toward: str, cells: int) -> Json:
    """Move one edge of a pane."""
    return _on_pane(pane, "resize-pane", *words_for("toward", toward, _SIDES), str(cells))


@tool(ROW_TYPES)
def zoom(_: Event, pane: str, enabled: bool | None = None, width: int = 0) -> Json:
    """Zoom a pane, or end its window's zoom. Without `enabled`, do whichever is not so."""
    if width:
        _on_pane(pane, "resize-pane", "-x", str(width))
    if enabled is not None:
        reply = _on_pane(pane, "resize-pane")  # with no size, this only ends a zoom
        if not enabled:
            return reply
    return _on_pane(pane, "resize-pane", "-Z")


@tool(ROW_TYPES)
def set_title(_: Event, pane: str, title: str) -> Json:
    """Give a pane a title."""
    return _on_pane(pane, "select-pane", "-T", unexpanded(title))


@tool(ROW_TYPES)
def copy_mode(_: Event, pane: str, leave: bool = False, scroll: int = 0) -> Json:
    """Put a pane in copy mode and scroll up in it, or take it out."""
    flags = ["-q"] if leave else []
    reply = _on_pane(pane, "copy-mode", *flags)
    if scroll:
        reply = _on_pane(pane, "send-keys", "-X", "-N", str(scroll), "scroll-up")
    return reply


@tool(ROW_TYPES)
def clear(_: Event, pane: str, screen: bool = False) -> Json:
    """Drop a pane's history, and its screen if asked."""
    if screen:
        _on_pane(pane, "send-keys", "-R")
    return _on_pane(pane, "clear-history")


@tool(ROW_TYPES)
def pipe(_: Event, pane: str, file: str | None = None, append: bool = True) -> Json:
    """Copy what a pane prints to a file. With no file, stop."""
    find_living(pane)
    if file is None:
        return _on_pane(pane, "pipe-pane")
    if not Path(file).parent.is_dir():
        raise Refusal(f"there is no folder for {file!r}")
    # tmux expands both formats and strftime's % in the command, and then a shell reads it.
    quoted = shlex.quote(unexpanded(file).replace("%", "%%"))
    redirection = ">>" if append else ">"
    return _on_pane(pane, "pipe-pane", f"cat {redirection}{quoted}")


@tool(ROW_TYPES)
def respawn(
    _: Event,
    pane: str,
    kill: bool = False,
    directory: str | None = None,
    command: str = "",
    environment: Json | None = None,
) -> Json:
    """Start a pane's program again, or another."""
    spare_the_caller("pane", pane)
    words = []
    if kill:
        words.append("-k")
    words += start_in(directory)
    words += variables(environment)
    if command:
        words += ["--", command]
    return _on_pane(pane, "respawn-pane", *words)


@tool({"ended": "boolean"})
def kill_server(_: Event) -> Json:
    """End tmux."""
    spare_the_caller()
    pid = tmux("display-message", "-p", "#{pid}").strip()
    tmux("kill-server")
    await_exit(pid)
    return {"ended": True}


def await_exit(pid: str) -> None:
    """A tmux that is exiting turns new clients away, and so keeps the next one from starting."""
    deadline = time.monotonic() + call.seconds_for_tmux
    while Path("/proc", pid, "exe").exists() and time.monotonic() < deadline:
        time.sleep(0.005)
