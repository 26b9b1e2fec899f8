"""Talk to tmux so that a caller's text is never read as tmux syntax."""

import functools
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Collection
from typing import IO, Any

from .ongoing import call

Json = dict[str, Any]

# Between two commands that tmux is to run as one, with nothing of anyone else's in between.
THEN = "<|then|>"
_ONLY_READ = ("list-", "show-", "has-session", "capture-pane", "display-message", "-V")
_NO_TMUX = ("no server running", "error connecting", "no current")
_LOOK_SECONDS = 0.02  # how often a call that waits for tmux looks whether it is still wanted

_FIELD = "<|field|>"
_ROW = "<|row|>"
# The columns of a row, by their type. Each has its name in our replies, and tmux's variable.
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
    "generation": "pid}-#{start_time",  # two variables, which together tell one tmux from the next
}
_NUMBERS = {
    "width": "pane_width",
    "height": "pane_height",
    "left": "pane_left",
    "top": "pane_top",
    "cursor_x": "cursor_x",
    "cursor_y": "cursor_y",
    "scroll_position": "scroll_position",
    "history_size": "history_size",
}
_FLAGS = {
    "active": "pane_active",
    "dead": "pane_dead",
    "in_mode": "pane_in_mode",
    "input_off": "pane_input_off",
    "synchronized": "pane_synchronized",
    "at_left": "pane_at_left",
    "at_right": "pane_at_right",
    "at_top": "pane_at_top",
    "at_bottom": "pane_at_bottom",
}
_COLUMNS = _TEXT | _NUMBERS | _FLAGS
ROW_FORMAT = _FIELD.join(f"#{{{variable}}}" for variable in _COLUMNS.values()) + _ROW
ROW_TYPES = {
    **dict.fromkeys(_TEXT, "string"),
    **dict.fromkeys(_NUMBERS, "integer"),
    **dict.fromkeys(_FLAGS, "boolean"),
}


class TmuxRow:
    """One pane, with its window and its session, as tmux lists it.

    The attributes are what the server acts on. `reply` has every column, as a tool returns them,
    and `row[name]` gives the column that a caller has named, such as the `kind` of an id.
    """

    def __init__(self, reply: Json) -> None:
        self.reply = reply
        self.session: str = reply["session"]
        self.session_name: str = reply["session_name"]
        self.window: str = reply["window"]
        self.pane: str = reply["pane"]
        self.generation: str = reply["generation"]
        self.active: bool = reply["active"]
        self.dead: bool = reply["dead"]
        self.in_mode: bool = reply["in_mode"]
        self.input_off: bool = reply["input_off"]
        self.synchronized: bool = reply["synchronized"]

    def __getitem__(self, column: str) -> Any:
        return self.reply[column]


class Refusal(Exception):
    """The call cannot be carried out; the caller is told why."""

    def __init__(self, message: str, code: str = "refused") -> None:
        super().__init__(message)
        self.code = code
        self.may_have_acted = call.has_written


def command(*words: str, socket: str = "") -> list[str]:
    """The command line that gives tmux these words as one command."""
    line = ["tmux", "-u", "-S", socket or os.environ["REFERENCE_SOCKET"]]
    for word in words:
        # A final semicolon would end the command, even after `--`.
        if word.endswith(";"):
            word = word[:-1] + "\\;"
        elif word == THEN:
            word = ";"
        line.append(word)
    return line


def _only_in(generation: str, line: list[str]) -> list[str]:
    """The command line, after a test that fails in any other tmux. That ends the whole line."""
    is_another = "#{!=:#{pid}-#{start_time}," + generation + "}"
    start = line.index("-S") + 2
    return [*line[:start], "if-shell", "-F", is_another, "another-tmux", ";", *line[start:]]


def tmux(*words: str, stdin: str = "", socket: str = "", generation: str = "") -> str:
    """Run one tmux command and return what it printed. If it fails, the call is refused."""
    if call.cancelled.is_set():
        raise Refusal("the call was cancelled", "cancelled")
    line = command(*words, socket=socket)
    if generation:
        line = _only_in(generation, line)
    # These are files: a pipe could fill up while tmux is stalled, and tmux can keep one open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
        try:
            given.write(stdin.encode())
            given.seek(0)
            client = start_client(line, given, printed)
        except ValueError as error:  # a NUL, or text that is not Unicode
            raise Refusal(str(error)) from None
        if not words[0].startswith(_ONLY_READ):
            call.has_written = True
        with client:
            try:
                _, stderr = _output_of(client)
            finally:
                client.kill()
        if client.returncode:
            raise Refusal(stderr.decode(errors="replace").strip() or "tmux failed")
        printed.seek(0)
        return printed.read().decode(errors="replace")


def start_client(line: list[str], stdin: IO[bytes], stdout: IO[bytes]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(line, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)


def _output_of(client: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    """Wait for tmux's client, but not for ever: tmux may have stalled."""
    waited = 0.0
    while True:
        started = time.monotonic()
        try:
            return client.communicate(timeout=_LOOK_SECONDS)
        except subprocess.TimeoutExpired:
            if call.cancelled.is_set():
                raise Refusal("the call was cancelled", "cancelled") from None
            # Time in which we ourselves did not run says nothing about tmux.
            waited += min(time.monotonic() - started, 10 * _LOOK_SECONDS)
            if waited > call.seconds_for_tmux:
                raise Refusal("tmux does not answer", "tmux_stalled") from None


def expanded(target: str, format: str) -> str:
    """The format, expanded for a pane. display-message alone would not say that it has gone."""
    words = ["has-session", "-t", target, THEN, "display-message", "-p", "-t", target]
    return tmux(*words, "--", format)[:-1]


def unexpanded(text: str) -> str:
    """Escape the text for an argument in which tmux expands formats, such as a name."""
    # Each run of # is doubled, but for one before a [, which tmux leaves alone.
    return re.sub(r"#+(?!#*\[)", r"\g<0>\g<0>", text)


@functools.cache
def _escapes_dollars() -> bool:
    return tmux("-V").strip() == "tmux 3.4"


def as_stored(printed: str) -> str:
    """Take out the backslash that tmux 3.4 prints before a `$` that looks like a variable."""
    if "\\$" in printed and _escapes_dollars():
        return re.sub(r"\\\$(?=[A-Za-z_{])", "$", printed)
    return printed


def parse(text: str) -> list[TmuxRow]:
    """The rows that tmux printed in ROW_FORMAT."""
    parsed = []
    for record in as_stored(text).split(_ROW + "\n")[:-1]:
        columns: Json = dict(zip(_COLUMNS, record.split(_FIELD), strict=True))
        for name in _NUMBERS:
            columns[name] = int(columns[name] or 0)
        for name in _FLAGS:
            columns[name] = columns[name] not in ("", "0")
        parsed.append(TmuxRow(columns))
    return parsed


def rows() -> list[TmuxRow]:
    """Every pane. There are none only if no tmux is running: any other failure refuses the call."""
    try:
        return _rows_or_none()
    except Refusal as refusal:
        if "server exited" not in str(refusal):
            raise
    return _rows_or_none()  # a tmux that was just exiting has gone by now


def _rows_or_none() -> list[TmuxRow]:
    try:
        return parse(tmux("list-panes", "-a", "-F", ROW_FORMAT))
    except Refusal as refusal:
        if str(refusal).startswith(_NO_TMUX):
            return []
        raise


def find(entity: str, id: str, generation: str | None = None) -> TmuxRow:
    """The first row of the session, window or pane with that id. A session may also be named."""
    # tmux's own lookup would also take a prefix or a pattern.
    listed = rows()
    found = [row for row in listed if row[entity] == id]
    if not found and entity == "session":
        found = [row for row in listed if row.session_name == id]
    if not found:
        raise Refusal(f"there is no {entity} {id!r}", "not_found")
    row = found[0]
    if generation not in (None, row["generation"]):
        raise Refusal("that generation is not this tmux's", "stale_target")
    return row


def with_ids(arguments: Json) -> Json:
    """The arguments, with a pane's own id for `pane` and a window's for `window`.

    A caller may give a pane as its window or its session, and a window as SESSION:INDEX.
    """
    given = dict(arguments)
    pane = given.get("pane", "")
    if re.fullmatch(r"[@$][0-9]+", pane):
        entity = "window" if pane.startswith("@") else "session"
        find(entity, pane)  # refuses an id that nothing has
        given["pane"] = expanded(pane, "#{pane_id}")
    window = given.get("window", "")
    if re.fullmatch(r"\$[0-9]+:[0-9]+", window):
        given["window"] = tmux("list-panes", "-t", window, "-F", "#{window_id}").split()[0]
    return given


def find_living(pane: str, generation: str | None = None) -> TmuxRow:
    """The pane's row. The call is refused if the pane is dead."""
    row = find("pane", pane, generation)
    if row.dead:
        raise Refusal(f"pane {pane} is dead", "pane_died")
    return row


def find_taking_input(pane: str, generation: str | None = None) -> TmuxRow:
    """The pane's row. The call is refused if the pane is dead, or its input is turned off."""
    row = find_living(pane, generation)
    if row.input_off:
        raise Refusal(f"pane {pane} takes no input")
    return row


def capture_pane(pane: str, history: bool = False, flags: str = "-p", generation: str = "") -> str:
    """The pane's screen, after its history if that is asked for."""
    start = ["-S", "-"] if history else []
    return tmux("capture-pane", flags, *start, "-t", pane, generation=generation)


def row_and_text(pane: str, history: bool) -> tuple[TmuxRow, str]:
    """The pane's row and its text, as they were at one moment."""
    words = ["capture-pane", "-p", "-t", find("pane", pane).pane]
    if history:
        words += ["-S", "-"]
    printed = tmux("display-message", "-p", "-t", pane, ROW_FORMAT, THEN, *words)
    record, end, text = printed.partition(_ROW + "\n")
    return parse(record + end)[0], text


def spare_the_caller(entity: str = "", id: str = "") -> None:
    """Refuse to end what holds the pane that we run in. With no entity, that is tmux itself."""
    callers_socket, _, _ = os.environ.get("TMUX", "").partition(",")
    if callers_socket != os.environ["REFERENCE_SOCKET"]:
        return
    for row in rows():
        if row.pane != os.environ.get("TMUX_PANE"):
            continue
        if not entity or row[entity] == id:
            raise Refusal(f"that would end pane {row.pane}, in which this server runs")


def require_one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise Refusal(f"{name} is one of {', '.join(choices)}")


def words_for(name: str, value: str, choices: dict[str, list[str]]) -> list[str]:
    """The words of a tmux command for the caller's choice. Any other choice is refused."""
    require_one_of(name, value, choices)
    return choices[value]
