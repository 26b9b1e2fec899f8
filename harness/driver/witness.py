"""Read tmux's state, once it has stopped moving."""

import functools
import os
import re
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from harness.driver import processes, terminals
from harness.driver.folders import read_plain_file
from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux
from harness.model.tmux import PaneRow, Screen, State
from harness.support import limits

# Printable, because tmux versions differ in how they print control characters.
_FIELD, _ROW = "<~f7c1~>", "<~r7c1~>"
_BARRIER = "<~b7c1~>"
_NO_SERVER = ("no server running", "error connecting", "no current", "server exited", "no sessions")
_ESCAPED_DOLLAR = re.compile(r"\\\$(?=[A-Za-z_{])")
_SHELLS = {"sh", "dash", "bash"}
_PROMPT_SECONDS = 1.0
_RESIZE_SECONDS = 1.0  # a program may give its terminal another size for good


def _flag(text: str) -> bool:
    return text not in ("", "0")


def _number(text: str) -> int:
    return int(text or 0)


_COLUMNS: dict[str, tuple[str, Callable[[str], object]]] = {
    "session": ("session_id", str),
    "session_name": ("session_name", str),
    "window_count": ("session_windows", _number),
    "window": ("window_id", str),
    "window_name": ("window_name", str),
    "window_index": ("window_index", _number),
    "window_active": ("window_active", _flag),
    "window_width": ("window_width", _number),
    "window_height": ("window_height", _number),
    "pane_count": ("window_panes", _number),
    "layout": ("window_layout", str),
    "renames_itself": ("automatic-rename", _flag),
    "pane": ("pane_id", str),
    "pane_index": ("pane_index", _number),
    "left": ("pane_left", _number),
    "top": ("pane_top", _number),
    "width": ("pane_width", _number),
    "height": ("pane_height", _number),
    "active": ("pane_active", _flag),
    "dead": ("pane_dead", _flag),
    "in_mode": ("pane_in_mode", _flag),
    "piped": ("pane_pipe", _flag),
    "command": ("pane_current_command", str),
    "path": ("pane_current_path", str),
    "pid": ("pane_pid", _number),
    "tty": ("pane_tty", str),
    "window_last": ("window_last_flag", _flag),
    "zoomed": ("window_zoomed_flag", _flag),
    "last": ("pane_last", _flag),
    "marked": ("pane_marked", _flag),
    "mode": ("pane_mode", str),
    "title": ("pane_title", str),
    "input_off": ("pane_input_off", _flag),
    "cursor_x": ("cursor_x", _number),
    "cursor_y": ("cursor_y", _number),
    "scroll_position": ("scroll_position", _number),
    "linked": ("window_linked", _flag),
    "created": ("session_created", _number),
    "synchronized": ("pane_synchronized", _flag),
    "at_left": ("pane_at_left", _flag),
    "at_right": ("pane_at_right", _flag),
    "at_top": ("pane_at_top", _flag),
    "at_bottom": ("pane_at_bottom", _flag),
    "start_command": ("pane_start_command", str),
}
_LIST_PANES = [
    *("list-panes", "-a", "-F"),
    _FIELD.join(f"#{{{variable}}}" for variable, _ in _COLUMNS.values()) + _ROW,
]
_OVERVIEW = [
    _LIST_PANES,
    ["list-clients", "-F", "#{client_control_mode} #{session_id}"],
    ["list-buffers", "-F", f"#{{buffer_name}}{_FIELD}#{{buffer_size}} #{{buffer_sample}}{_ROW}"],
    ["display-message", "-p", "#{pid}"],
]


@functools.lru_cache(maxsize=8)
def parse_rows(text: str) -> list[PaneRow]:
    """The output of `_LIST_PANES`: one row for each pane and each session that links its window."""
    rows = []
    for record in text.split(_ROW + "\n")[:-1]:
        values = record.split(_FIELD)
        if len(values) != len(_COLUMNS):
            raise DriverError(f"tmux printed a pane row that cannot be read: {record[:200]!r}")
        try:
            rows.append(
                {key: read(v) for (key, (_, read)), v in zip(_COLUMNS.items(), values, strict=True)}
            )
        except ValueError:
            raise DriverError(f"tmux printed a word for a number: {record[:200]!r}") from None
    return cast(list[PaneRow], rows)


def _trimmed(lines: list[str]) -> list[str]:
    lines = [line.rstrip(" ") for line in lines]
    while lines and not lines[-1]:
        lines.pop()
    return lines


@functools.lru_cache(maxsize=32)
def _screen(drawn: str, joined: str, height: int) -> Screen:
    rows = drawn.split("\n")[:-1]
    return {
        "history": rows[:-height],
        "visible": _trimmed(rows[-height:]),
        "joined": _trimmed(joined.split("\n")),
    }


def _empty() -> State:
    return {"rows": [], "screens": {}, "clients": 0, "attached": [], "buffers": {}}


def _captures(panes: list[str]) -> list[list[str]]:
    commands = []
    for pane in panes:
        commands.append(["capture-pane", "-p", "-S", "-", "-t", pane])
        commands.append(["capture-pane", "-p", "-J", "-S", "-", "-t", pane])
    return commands


class Witness:
    def __init__(self, tmux: Tmux) -> None:
        self.tmux = tmux
        # As last seen, so that one client can usually read everything.
        self._panes: list[str] = []
        self._pid = 0
        self._last: object = None
        self._rows: list[PaneRow] = []
        self._has_acted = False
        self.table: list[processes.Process] = []  # as it was when tmux last settled
        self.printed_over: set[str] = set()  # panes whose prompt is no longer where the cursor is
        self._short_buffers: dict[str, str] = {}  # by size and sample
        self._escapes_dollars: bool | None = None

    def read(self, screens: bool = True) -> State:
        for _ in range(20):
            if (state := self._try_read(screens)) is not None:
                return state
        raise DriverError("tmux's panes or buffers kept changing, or could not be read")

    def read_without_screens(self) -> tuple[State, int]:
        """The state, and the pid of the tmux server."""
        return self.read(screens=False), self._pid

    def _try_read(self, screens: bool) -> State | None:
        if not self.tmux.has_socket():
            self._panes = []
            return _empty()
        commands = [*_OVERVIEW, *_captures(self._panes)]
        parts, error = self.tmux.outputs(commands)
        if len(parts) < len(_OVERVIEW):
            if error and not any(phrase in error for phrase in _NO_SERVER):
                raise DriverError(f"tmux could not list its panes: {error}")
            self._panes = []
            return _empty()
        panes, clients, buffers, pid, *captured = parts
        rows = parse_rows(self._as_stored(panes))
        heights = {row["pane"]: row["height"] for row in rows} if screens else {}
        if list(heights) != self._panes or len(parts) != len(commands):
            self._panes = list(heights)
            return None
        if int(pid) != self._pid:  # another tmux, where the same ids are other panes
            self.printed_over.clear()
        self._pid = int(pid)
        state: State = {"rows": rows, "screens": {}, "buffers": {}}
        for (pane, height), drawn, joined in zip(
            heights.items(), captured[::2], captured[1::2], strict=True
        ):
            state["screens"][pane] = _screen(drawn, joined, height)
        for line in self._as_stored(buffers).split(_ROW + "\n")[:-1]:
            name, _, sample = line.partition(_FIELD)
            if (text := self._buffer(name, sample)) is None:
                return None  # it was deleted meanwhile
            state["buffers"][name] = text
        listed = [line.split() for line in clients.splitlines()]
        state["clients"] = len(listed)
        state["attached"] = sorted(each[1] for each in listed if each[:1] == ["0"] and each[1:])
        return state

    def _buffer(self, name: str, sample: str) -> str | None:
        """A short buffer's sample spells all of it, so its text need be fetched only once."""
        if sample in self._short_buffers:
            return self._short_buffers[sample]
        saved = self.tmux.ask([["save-buffer", "-b", name, "-"]])
        if saved.status:
            return None
        if sample == f"{len(saved.stdout)} {saved.stdout}":
            self._short_buffers[sample] = saved.stdout
        return saved.stdout

    def _as_stored(self, printed: str) -> str:
        """tmux 3.4 prints a backslash before each `$` that looks like a variable."""
        if "\\$" not in printed:
            return printed
        if self._escapes_dollars is None:
            self._escapes_dollars = self.tmux.run("display-message", "-p", "$a").stdout == "\\$a\n"
        return _ESCAPED_DOLLAR.sub("$", printed) if self._escapes_dollars else printed

    def note_action(self) -> None:
        """We did something to tmux, so no reading from before can show that it is at rest."""
        self._last = None
        self._has_acted = True

    def settled(self) -> State:
        """The state once all keys have arrived, no pane is working and every shell has its prompt.

        tmux has written out its keys by the time that it answers a later question. So the first
        reading after an action only makes sure of that, and a second must agree with it.
        """
        started = changed = time.monotonic()
        has_acted, self._has_acted = self._has_acted, False
        while True:
            # In this order, or a program could wake, print and fall asleep unseen.
            is_resizing = has_acted and _is_resizing(self._rows, self.table)
            terminals.deliver_keys(self._rows)
            self.table = processes.table()
            state = self.read()
            self._rows = state["rows"]
            in_panes = processes.under_tmux(self.table)
            reading = (state, [process[:3] for process in in_panes])
            now = time.monotonic()
            if reading != self._last or any(map(_is_on_its_way, in_panes)):
                changed = now
            elif is_resizing and now - changed < _RESIZE_SECONDS:
                pass
            elif not state["rows"] and any(map(_is_a_busy_tmux, self.table)):
                pass  # it is exiting, and would drop a client that came now
            elif not (waiting := _without_prompt(state, in_panes) - self.printed_over):
                return state.copy()
            elif now - changed > _PROMPT_SECONDS:
                self.printed_over |= waiting
                return state.copy()
            self._last = reading
            if now - started > limits.SETTLE_SECONDS:
                return {**state, "restless": True}
            self.tmux.loop.pause(min(0.05, (now - started) / 4))

    def witnessed(self, rows: list[PaneRow], table: list[processes.Process]) -> dict[str, str]:
        """What fixtures wrote down, after a barrier has followed any keys through each recorder."""
        folders = self.tmux.folders
        recording = {processes.stdout_of(each.pid) for each in table if each.name == "cat"}
        files = {}
        for row in rows:
            file = folders.witness / f"keys-{row['pane']}"
            is_deaf = (
                row["dead"] or row["input_off"] or (row["in_mode"] and self._modes_block_input)
            )
            if str(file) in recording and not is_deaf and os.access(file, os.R_OK):
                files[row["pane"]] = file
        if files:
            self._follow_keys(files)
        return {name: text.replace(_BARRIER, "") for name, text in folders.witnessed().items()}

    @functools.cached_property
    def _modes_block_input(self) -> bool:
        return self.tmux.run("-V").stdout.startswith("tmux 3.1")

    def _follow_keys(self, files: dict[str, Path]) -> None:
        """Paste a marker into each pane and wait for it, so we know that the keys arrived."""

        def markers(pane: str) -> int:
            keys = read_plain_file(str(files[pane]), limits.FOLDER_BYTES)
            return keys.count(_BARRIER.encode())

        seen = {pane: markers(pane) for pane in files}
        # A paste reaches the program even while the pane is in copy mode.
        pastes = [["paste-buffer", "-b", "b7c1", "-t", pane] for pane in files]
        pastes[-1].append("-d")
        pasted = self.tmux.ask([["set-buffer", "-b", "b7c1", _BARRIER], *pastes])

        def arrived() -> bool:
            return all(markers(pane) > seen[pane] for pane in files)

        if pasted.status or not self.tmux.loop.until(arrived, limits.SETTLE_SECONDS, every=0.001):
            raise DriverError(f"the keys that reached pane {', '.join(files)} could not be read")


def _is_on_its_way(process: processes.Process) -> bool:
    # record-keys may sleep while it sets its terminal up. It listens once it has become cat.
    return process.state in "RD" or process.name == "record-keys"


def _is_a_busy_tmux(process: processes.Process) -> bool:
    return process.name == processes.TMUX_SERVER and process.state in "RD"


def _is_resizing(rows: list[PaneRow], table: list[processes.Process]) -> bool:
    """Whether a program that answers to a new size has yet to be told of one."""
    for row in rows:
        if terminals.awaits_resize(row):
            for process in processes.in_panes(table, {row["pid"]}):
                if processes.catches(process.pid, signal.SIGWINCH):
                    return True
    return False


def _without_prompt(state: State, in_panes: list[processes.Process]) -> set[str]:
    """The panes whose shells are idle, with the cursor at the left edge."""
    parents = {process.parent for process in in_panes}
    panes = set()
    for row in state["rows"]:
        is_idle_shell = row["command"] in _SHELLS and row["pid"] not in parents and not row["dead"]
        if is_idle_shell and row["cursor_x"] == 0:
            panes.add(row["pane"])
    return panes
