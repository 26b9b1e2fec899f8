"""Read tmux's state, once it has stopped moving."""

import re
import time
from collections.abc import Callable
from typing import Any

from harness.driver import processes
from harness.driver.loop import DriverError
from harness.driver.tmux import Tmux
from harness.support import limits

State = dict[str, Any]

# Printable, because tmux versions differ in how they print control characters.
_FIELD, _ROW, _PART = "<~f7c1~>", "<~r7c1~>", "<~p7c1~>"
_BARRIER = "<~b7c1~>"
_NO_SERVER = ("no server running", "error connecting", "no current", "server exited", "no sessions")
_ESCAPED_DOLLAR = re.compile(r"\\\$(?=[A-Za-z_{])")
_SHELLS = {"sh", "dash", "bash"}
_PANES_PER_COMMAND = 35  # a tmux command line holds about 16 kB, and in 3.7 at most 1000 words
_SETTINGS_PER_COMMAND = 100
_PROMPT_SECONDS = 1.0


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
    "input_off": ("pane_input_off", _flag),
    "cursor_x": ("cursor_x", _number),
}
_LIST_PANES = [
    *("list-panes", "-a", "-F"),
    _FIELD.join(f"#{{{variable}}}" for variable, _ in _COLUMNS.values()) + _ROW,
]
_DIVIDE = ["display-message", "-p", _PART]


def parse_rows(text: str) -> list[dict[str, Any]]:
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
    return rows


def _trimmed(lines: list[str]) -> list[str]:
    lines = [line.rstrip(" ") for line in lines]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _empty() -> State:
    return {"rows": [], "screens": {}, "clients": 0, "buffers": {}}


def _captures(panes: list[str]) -> list[list[str]]:
    return [
        command
        for pane in panes
        for joined in ([], ["-J"])
        for command in (["capture-pane", "-p", *joined, "-S", "-", "-t", pane], _DIVIDE)
    ]


class Witness:
    def __init__(self, tmux: Tmux) -> None:
        self.tmux = tmux
        self._panes: list[str] = []  # as last seen, so that one client can usually read everything
        self._last: object = None
        self._escapes_dollars: bool | None = None

    def read(self) -> State:
        for _ in range(20):
            if (state := self._try_read()) is not None:
                return state
        raise DriverError("tmux's panes or buffers kept changing, or could not be read")

    def _try_read(self) -> State | None:
        if not self.tmux.has_socket():
            self._panes = []
            return _empty()
        first, rest = self._panes[:_PANES_PER_COMMAND], self._panes[_PANES_PER_COMMAND:]
        clients = ["list-clients", "-F", "c"]
        list_buffers = ["list-buffers", "-F", "#{buffer_name}" + _ROW]
        output = self.tmux.run_all(
            [_LIST_PANES, _DIVIDE, clients, _DIVIDE, list_buffers, _DIVIDE, *_captures(first)]
        )
        parts = output.stdout.split(_PART + "\n")[:-1]
        if len(parts) < 3:
            if output.status and not any(phrase in output.stderr for phrase in _NO_SERVER):
                raise DriverError(f"tmux could not list its panes: {output.stderr.strip()}")
            self._panes = []
            return _empty()
        rows = parse_rows(self._as_stored(parts[0]))
        heights = {row["pane"]: row["height"] for row in rows}
        if list(heights) != self._panes:
            self._panes = list(heights)
            return None
        for start in range(0, len(rest), _PANES_PER_COMMAND):
            more = self.tmux.run_all(_captures(rest[start : start + _PANES_PER_COMMAND]))
            parts += more.stdout.split(_PART + "\n")[:-1]
        if len(parts) != 3 + 2 * len(heights):
            return None
        screens = {}
        for (pane, height), drawn, joined in zip(
            heights.items(), parts[3::2], parts[4::2], strict=True
        ):
            drawn_rows = drawn.split("\n")[:-1]
            screens[pane] = {
                "history": drawn_rows[:-height],
                "visible": _trimmed(drawn_rows[-height:]),
                "joined": _trimmed(joined.split("\n")),
            }
        names = self._as_stored(parts[2]).split(_ROW + "\n")[:-1]
        buffers = {}
        for name in names:
            saved = self.tmux.run("save-buffer", "-b", name, "-")
            if saved.status:
                return None  # it was deleted meanwhile
            buffers[name] = saved.stdout
        return {
            "rows": rows,
            "screens": screens,
            "clients": parts[1].count("c"),
            "buffers": buffers,
        }

    def _as_stored(self, printed: str) -> str:
        """tmux 3.4 prints a backslash before each `$` that looks like a variable."""
        if "\\$" not in printed:
            return printed
        if self._escapes_dollars is None:
            self._escapes_dollars = self.tmux.run("display-message", "-p", "$a").stdout == "\\$a\n"
        return _ESCAPED_DOLLAR.sub("$", printed) if self._escapes_dollars else printed

    def settled(self) -> State:
        """The state once two readings agree, no pane is working and every shell has its prompt."""
        started = changed = time.monotonic()
        while True:
            state = self.read()
            in_panes = processes.under_tmux(processes.table())
            reading = (state, [process[:3] for process in in_panes])
            now = time.monotonic()
            if reading != self._last or any(process.state in "RD" for process in in_panes):
                changed = now
            elif _prompts_drawn(state, in_panes) or now - changed > _PROMPT_SECONDS:
                return dict(state)
            self._last = reading
            if now - started > limits.SETTLE_SECONDS:
                return {**state, "restless": True}
            self.tmux.loop.pause(min(0.05, (now - started) / 4))

    def witnessed(self, rows: list[dict[str, Any]]) -> dict[str, str]:
        """What fixtures wrote down, after a barrier has followed any keys through each recorder."""
        folders = self.tmux.folders
        listening = [row for row in rows if not row["dead"] and not row["input_off"]]
        for pane in {row["pane"] for row in listening if row["command"] == "cat"}:
            if (folders.witness / f"keys-{pane}").exists():
                self._follow_keys(pane)
        return {name: text.replace(_BARRIER, "") for name, text in folders.witnessed().items()}

    def _follow_keys(self, pane: str) -> None:
        file = self.tmux.folders.witness / f"keys-{pane}"
        seen = file.read_bytes().count(_BARRIER.encode())
        # A paste reaches the program even while the pane is in copy mode.
        pasted = self.tmux.run_all(
            [["set-buffer", "-b", "b7c1", _BARRIER], ["paste-buffer", "-db", "b7c1", "-t", pane]]
        )

        def arrived() -> bool:
            return file.read_bytes().count(_BARRIER.encode()) > seen

        if pasted.status or not self.tmux.loop.until(arrived, limits.SETTLE_SECONDS, every=0.002):
            raise DriverError(f"the keys that reached pane {pane} could not be read")

    def settings(self, rows: list[dict[str, Any]]) -> dict[str, list[str]]:
        """Options, hooks and environments at every level, keyed by the command that shows them."""
        commands = [["show-options", scope] for scope in ("-s", "-g", "-gw")]
        commands += [["show-environment", "-g"], ["show-hooks", "-g"]]
        for row in rows:
            commands += [
                ["show-environment", "-t", row["session"]],
                ["show-options", "-H", "-t", row["session"]],
                ["show-options", "-w", "-t", row["window"]],
                ["show-options", "-p", "-t", row["pane"]],
            ]
        settings = {}
        for start in range(0, len(commands), _SETTINGS_PER_COMMAND):
            batch = commands[start : start + _SETTINGS_PER_COMMAND]
            output = self.tmux.run_all([each for command in batch for each in (command, _DIVIDE)])
            parts = output.stdout.split(_PART + "\n")[:-1]
            if len(parts) != len(batch):
                raise DriverError(f"tmux's settings could not be read: {output.stderr.strip()}")
            for command, part in zip(batch, parts, strict=True):
                settings[" ".join(command)] = part.splitlines()
        return settings


def _prompts_drawn(state: State, in_panes: list[processes.Process]) -> bool:
    parents = {process.parent for process in in_panes}
    return all(
        row["cursor_x"] > 0 or row["dead"] or row["command"] not in _SHELLS or row["pid"] in parents
        for row in state["rows"]
    )
