"""Read tmux's state, once it has stopped moving."""

import functools
import os
import re
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast

from harness.driver import processes, terminals
from harness.driver.folders import read_plain_file
from harness.driver.loop import DriverError
from harness.driver.processes import ProcessStat
from harness.driver.tmux import Tmux
from harness.model.tmux import SentRow, SentScreen, SentState
from harness.support import limits

# Printable, because tmux versions differ in how they print control characters.
_FIELD = "<~f7c1~>"
_ROW = "<~r7c1~>"
_BARRIER = "<~b7c1~>"
_NO_SERVER = ("no server running", "error connecting", "no current", "server exited", "no sessions")
_ESCAPED_DOLLAR = re.compile(r"\\\$(?=[A-Za-z_{])")
_SHELLS = {"sh", "dash", "bash", "zsh"}
_READ_ATTEMPTS = 20
_PROMPT_SECONDS = 1.0  # for an idle shell to print its prompt
_RESIZE_SECONDS = 1.0  # a program may give its terminal another size for good


def _flag(text: str) -> bool:
    return text not in ("", "0")


def _number(text: str) -> int:
    return int(text or 0)


# For each key of a row: tmux's format variable, and the function that reads its value.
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
def parse_rows(text: str) -> list[SentRow]:
    """The output of `_LIST_PANES`: one row for each pane and each session that links its window."""
    return [_parse_row(record) for record in _records(text)]


def _records(text: str) -> list[str]:
    return text.split(_ROW + "\n")[:-1]


def _parse_row(record: str) -> SentRow:
    values = record.split(_FIELD)
    if len(values) != len(_COLUMNS):
        raise DriverError(f"tmux printed a pane row that cannot be read: {record[:200]!r}")
    row = {}
    for key, value in zip(_COLUMNS, values, strict=True):
        _, read = _COLUMNS[key]
        try:
            row[key] = read(value)
        except ValueError:
            raise DriverError(f"tmux printed a word for a number: {record[:200]!r}") from None
    return cast(SentRow, row)


def _trimmed(lines: list[str]) -> list[str]:
    """The lines without their trailing spaces, and without the blank ones at the end."""
    lines = [line.rstrip(" ") for line in lines]
    while lines and not lines[-1]:
        lines.pop()
    return lines


@functools.lru_cache(maxsize=32)
def _screen(drawn: str, joined: str, height: int) -> SentScreen:
    rows = drawn.split("\n")[:-1]
    return {
        "history": rows[:-height],
        "visible": _trimmed(rows[-height:]),
        "joined": _trimmed(joined.split("\n")),
    }


def _empty_state() -> SentState:
    return {"rows": [], "screens": {}, "clients": 0, "attached": [], "buffers": {}}


def _capture_commands(panes: list[str]) -> list[list[str]]:
    """Two for each pane: its rows as they are drawn, and then with wrapped rows joined."""
    commands = []
    for pane in panes:
        commands.append(["capture-pane", "-p", "-S", "-", "-t", pane])
        commands.append(["capture-pane", "-p", "-J", "-S", "-", "-t", pane])
    return commands


def _parse_screens(heights: dict[str, int], captured: list[str]) -> dict[str, SentScreen]:
    """`captured` is what `_capture_commands` printed for the panes in `heights`."""
    screens = {}
    for index, (pane, height) in enumerate(heights.items()):
        drawn = captured[2 * index]
        joined = captured[2 * index + 1]
        screens[pane] = _screen(drawn, joined, height)
    return screens


def _sessions_with_a_terminal(clients: list[str]) -> list[str]:
    """The session of each client that is attached, and is no control client."""
    sessions = []
    for client in clients:
        control_mode, _, session = client.partition(" ")
        if control_mode == "0" and session:
            sessions.append(session)
    return sorted(sessions)


class _RestSample(NamedTuple):
    """All that must be the same twice running, before tmux counts as at rest."""

    state: SentState
    programs: list[tuple[int, int, str]]  # the pid, parent and name of each process in a pane


class Witness:
    """Reads one tmux. `read` gives its state at once, and `settled` waits until it is at rest."""

    def __init__(self, tmux: Tmux) -> None:
        self.tmux = tmux
        self.tmux_pid = 0  # as last read
        self.table: list[ProcessStat] = []  # as it was when tmux last settled
        self.printed_over: set[str] = set()  # panes whose prompt is no longer where the cursor is
        # The panes as last seen, so that one request can usually list and capture them all.
        self._panes: list[str] = []
        self._last_reading: _RestSample | None = None
        self._rows: list[SentRow] = []
        self._has_acted = False
        self._short_buffers: dict[str, str] = {}  # by size and sample
        self._escapes_dollars: bool | None = None

    def read(self, screens: bool = True) -> SentState:
        for _ in range(_READ_ATTEMPTS):
            state = self._try_read(screens)
            if state is not None:
                return state
        raise DriverError("tmux's panes or buffers kept changing, or could not be read")

    def _try_read(self, screens: bool) -> SentState | None:
        """The state, or None if the panes or buffers were not those that we expected."""
        if not self.tmux.has_socket():
            self._panes = []
            return _empty_state()
        commands = [*_OVERVIEW, *_capture_commands(self._panes)]
        outputs, error = self.tmux.outputs(commands)
        if len(outputs) < len(_OVERVIEW):
            is_not_running = any(phrase in error for phrase in _NO_SERVER)
            if error and not is_not_running:
                raise DriverError(f"tmux could not list its panes: {error}")
            self._panes = []
            return _empty_state()

        listed_panes, listed_clients, listed_buffers, pid, *captured = outputs
        rows = parse_rows(self._as_stored(listed_panes))
        heights = {}
        if screens:
            heights = {row["pane"]: row["height"] for row in rows}
        captured_every_pane = list(heights) == self._panes and len(outputs) == len(commands)
        if not captured_every_pane:
            self._panes = list(heights)
            return None

        if int(pid) != self.tmux_pid:  # another tmux, where the same ids are other panes
            self.printed_over.clear()
        self.tmux_pid = int(pid)

        buffers = self._read_buffers(listed_buffers)
        if buffers is None:
            return None
        clients = listed_clients.splitlines()
        return {
            "rows": rows,
            "screens": _parse_screens(heights, captured),
            "buffers": buffers,
            "clients": len(clients),
            "attached": _sessions_with_a_terminal(clients),
        }

    def _read_buffers(self, listed: str) -> dict[str, str] | None:
        """The text of each listed buffer by its name, or None if one has since been deleted."""
        buffers = {}
        for record in _records(self._as_stored(listed)):
            name, _, sample = record.partition(_FIELD)
            text = self._buffer_text(name, sample)
            if text is None:
                return None
            buffers[name] = text
        return buffers

    def _buffer_text(self, name: str, sample: str) -> str | None:
        # A short buffer's sample spells all of it, so its text need be fetched only once.
        if sample in self._short_buffers:
            return self._short_buffers[sample]
        saved = self.tmux.ask([["save-buffer", "-b", name, "-"]])
        if saved.status:
            return None
        if sample == f"{len(saved.stdout)} {saved.stdout}":
            self._short_buffers[sample] = saved.stdout
        return saved.stdout

    def _as_stored(self, printed: str) -> str:
        """Take out the backslash that tmux 3.4 prints before a `$` that looks like a variable."""
        if "\\$" not in printed:
            return printed
        if self._escapes_dollars is None:
            self._escapes_dollars = self.tmux.run("display-message", "-p", "$a").stdout == "\\$a\n"
        if not self._escapes_dollars:
            return printed
        return _ESCAPED_DOLLAR.sub("$", printed)

    def note_action(self) -> None:
        """We did something to tmux, so no reading from before can show that it is at rest."""
        self._last_reading = None
        self._has_acted = True

    def settled(self) -> SentState:
        """The state once all keys have arrived, no pane is working and every shell has its prompt.

        tmux has written out its keys by the time that it answers a later question. So the first
        reading after an action only makes sure of that, and a second must agree with it.
        """
        started = time.monotonic()
        last_change = started
        has_acted = self._has_acted
        self._has_acted = False
        while True:
            # In this order, or a program could wake, print and fall asleep unseen.
            is_resizing = has_acted and _is_resizing(self._rows, self.table)
            terminals.deliver_keys(self._rows)
            self.table = processes.table()
            state = self.read()

            self._rows = state["rows"]
            in_panes = processes.under_tmux(self.table)
            reading = _RestSample(state, [(each.pid, each.parent, each.name) for each in in_panes])
            now = time.monotonic()
            if reading != self._last_reading or any(map(_is_still_working, in_panes)):
                last_change = now
            elif self._has_waited_enough(state, in_panes, is_resizing, now - last_change):
                return state.copy()

            self._last_reading = reading
            if now - started > limits.SETTLE_SECONDS:
                return {**state, "restless": True}
            # Most steps settle at once, so the pauses start short and grow.
            self.tmux.loop.pause(min(0.05, (now - started) / 4))

    def _has_waited_enough(
        self, state: SentState, in_panes: list[ProcessStat], is_resizing: bool, quiet_seconds: float
    ) -> bool:
        """Nothing has moved for `quiet_seconds`. Return False if something is still to come."""
        if is_resizing and quiet_seconds < _RESIZE_SECONDS:
            return False
        if not state["rows"] and any(map(_is_a_busy_tmux, self.table)):
            return False  # it is exiting, and would drop a client that came now
        awaiting_prompt = _without_prompt(state, in_panes) - self.printed_over
        if awaiting_prompt and quiet_seconds <= _PROMPT_SECONDS:
            return False
        self.printed_over |= awaiting_prompt  # so that no later step waits for them again
        return True

    def witnessed(self, rows: list[SentRow], table: list[ProcessStat]) -> dict[str, str]:
        """What the fixture programs wrote down, once all keys on their way have reached them."""
        folders = self.tmux.folders
        # record-keys ends as a cat whose stdout is its file.
        being_written = {processes.stdout_of(each.pid) for each in table if each.name == "cat"}
        files = {}
        for row in rows:
            file = folders.witness / f"keys-{row['pane']}"
            if self._takes_input(row) and str(file) in being_written and os.access(file, os.R_OK):
                files[row["pane"]] = file
        if files:
            self._await_keys(files)
        return {name: text.replace(_BARRIER, "") for name, text in folders.witnessed().items()}

    def _takes_input(self, row: SentRow) -> bool:
        if row["dead"] or row["input_off"]:
            return False
        return not (row["in_mode"] and self._modes_block_input)

    @functools.cached_property
    def _modes_block_input(self) -> bool:
        return self.tmux.run("-V").stdout.startswith("tmux 3.1")

    def _await_keys(self, files: dict[str, Path]) -> None:
        """Paste a marker into each pane and wait for it, so we know that the keys arrived."""

        def markers(pane: str) -> int:
            keys = read_plain_file(str(files[pane]), limits.FOLDER_BYTES)
            return keys.count(_BARRIER.encode())

        before = {pane: markers(pane) for pane in files}
        # A paste reaches the program even while the pane is in copy mode.
        pastes = [["paste-buffer", "-b", "b7c1", "-t", pane] for pane in files]
        pastes[-1].append("-d")  # the last paste deletes the buffer
        pasted = self.tmux.ask([["set-buffer", "-b", "b7c1", _BARRIER], *pastes])

        def arrived() -> bool:
            return all(markers(pane) > before[pane] for pane in files)

        if pasted.status or not self.tmux.loop.until(arrived, limits.SETTLE_SECONDS, every=0.001):
            raise DriverError(f"the keys that reached pane {', '.join(files)} could not be read")


def _is_still_working(process: ProcessStat) -> bool:
    # record-keys may sleep while it sets its terminal up. It listens once it has become cat.
    return process.is_busy or process.name == "record-keys"


def _is_a_busy_tmux(process: ProcessStat) -> bool:
    return process.name == processes.TMUX_SERVER and process.is_busy


def _is_resizing(rows: list[SentRow], table: list[ProcessStat]) -> bool:
    """Whether a program that answers to a new size has yet to be told of one."""
    for row in rows:
        if terminals.awaits_resize(row):
            for process in processes.in_panes(table, {row["pid"]}):
                if processes.catches(process.pid, signal.SIGWINCH):
                    return True
    return False


def _without_prompt(state: SentState, in_panes: list[ProcessStat]) -> set[str]:
    """The panes whose shells are idle, with the cursor at the left edge."""
    parents = {process.parent for process in in_panes}
    panes = set()
    for row in state["rows"]:
        is_idle_shell = row["command"] in _SHELLS and row["pid"] not in parents and not row["dead"]
        if is_idle_shell and row["cursor_x"] == 0:
            panes.add(row["pane"])
    return panes
