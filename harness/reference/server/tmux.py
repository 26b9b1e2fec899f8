"""Talk to tmux so that a caller's text is never read as tmux syntax."""

import functools
import os
import re
import subprocess
from typing import Any

Json = dict[str, Any]

_FIELD, _ROW = "<|field|>", "<|row|>"
_TEXT = {
    "session": "session_id",
    "session_name": "session_name",
    "window": "window_id",
    "window_name": "window_name",
    "layout": "window_layout",
    "pane": "pane_id",
    "command": "pane_current_command",
    "path": "pane_current_path",
    "title": "pane_title",
    "mode": "pane_mode",
    "generation": "pid}-#{start_time",
}
_NUMBERS = {
    **{name: f"pane_{name}" for name in ("width", "height", "left", "top")},
    **{name: name for name in ("cursor_x", "cursor_y", "scroll_position", "history_size")},
}
_FLAGS = {
    **{name: f"pane_{name}" for name in ("active", "dead", "in_mode", "input_off", "synchronized")},
    **{f"at_{side}": f"pane_at_{side}" for side in ("left", "right", "top", "bottom")},
}
_COLUMNS = _TEXT | _NUMBERS | _FLAGS
ROW_FORMAT = _FIELD.join(f"#{{{variable}}}" for variable in _COLUMNS.values()) + _ROW
ROW_TYPES = {
    **dict.fromkeys(_TEXT, "string"),
    **dict.fromkeys(_NUMBERS, "integer"),
    **dict.fromkeys(_FLAGS, "boolean"),
}


class Refusal(Exception):
    """The call cannot be carried out; the caller is told why."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code


def command(*words: str, socket: str = "") -> list[str]:
    # A final semicolon would end the command, even after `--`.
    escaped = (word[:-1] + "\\;" if word.endswith(";") else word for word in words)
    return ["tmux", "-u", "-S", socket or os.environ["REFERENCE_SOCKET"], *escaped]


def tmux(*words: str, stdin: str = "", socket: str = "") -> str:
    try:
        done = subprocess.run(
            command(*words, socket=socket), input=stdin.encode(), capture_output=True
        )
    except ValueError as error:  # a NUL, or text that is not Unicode
        raise Refusal(str(error)) from None
    if done.returncode:
        raise Refusal(done.stderr.decode(errors="replace").strip() or "tmux failed")
    return done.stdout.decode(errors="replace")


def unexpanded(text: str) -> str:
    """For the arguments in which tmux expands formats: names and directories."""
    return re.sub(r"#+(?!#*\[)", r"\g<0>\g<0>", text)  # tmux leaves those before a [ alone


@functools.cache
def _escapes_dollars() -> bool:
    return tmux("-V").strip() == "tmux 3.4"


def as_stored(printed: str) -> str:
    if "\\$" in printed and _escapes_dollars():  # it prints a backslash before a $ and a name
        return re.sub(r"\\\$(?=[A-Za-z_{])", "$", printed)
    return printed


def parse(text: str) -> list[Json]:
    parsed = []
    for record in as_stored(text).split(_ROW + "\n")[:-1]:
        row: Json = dict(zip(_COLUMNS, record.split(_FIELD), strict=True))
        row |= {key: int(row[key] or 0) for key in _NUMBERS}
        parsed.append(row | {key: row[key] not in ("", "0") for key in _FLAGS})
    return parsed


def rows() -> list[Json]:
    try:
        return parse(tmux("list-panes", "-a", "-F", ROW_FORMAT))
    except Refusal:
        return []  # no tmux is running


def find(entity: str, id: str, generation: str | None = None) -> Json:
    """The row of exactly this id, or name. tmux's own lookup would take a prefix or a pattern."""
    listed = rows()
    row = next((each for each in listed if each[entity] == id), None)
    if row is None and entity == "session":
        row = next((each for each in listed if each["session_name"] == id), None)
    if row is None:
        raise Refusal(f"there is no {entity} {id!r}", "not_found")
    if generation not in (None, row["generation"]):
        raise Refusal("that generation is not this tmux's", "stale_target")
    return row


def with_ids(arguments: Json) -> Json:
    """A pane may be given as its window or session, and a window as SESSION:INDEX."""
    given = dict(arguments)
    pane, window = given.get("pane", ""), given.get("window", "")
    if re.fullmatch(r"[@$][0-9]+", pane):
        find("window" if pane[0] == "@" else "session", pane)
        given["pane"] = tmux("display-message", "-p", "-t", pane, "#{pane_id}").strip()
    if re.fullmatch(r"\$[0-9]+:[0-9]+", window):
        given["window"] = tmux("list-panes", "-t", window, "-F", "#{window_id}").split()[0]
    return given


def living(pane: str, generation: str | None = None) -> Json:
    row = find("pane", pane, generation)
    if row["dead"]:
        raise Refusal(f"pane {pane} is dead", "pane_died")
    return row


def listening(pane: str, generation: str | None = None) -> Json:
    row = living(pane, generation)
    if row["input_off"]:
        raise Refusal(f"pane {pane} takes no input")
    return row


def spare_the_caller(entity: str = "", id: str = "") -> None:
    """Refuse to end what holds the pane that we run in. With no entity, that is tmux itself."""
    if os.environ.get("TMUX", "").partition(",")[0] != os.environ["REFERENCE_SOCKET"]:
        return
    for row in rows():
        if row["pane"] == os.environ.get("TMUX_PANE") and row.get(entity, "") == id:
            raise Refusal(f"that would end pane {row['pane']}, in which this server runs")


def one_of(name: str, value: str, choices: dict[str, list[str]]) -> list[str]:
    """The words of a tmux command for the caller's choice."""
    if value not in choices:
        raise Refusal(f"{name} is one of {', '.join(choices)}")
    return choices[value]
