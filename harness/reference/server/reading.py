"""The reference server's tools for records, searches, cursors and batches."""

import contextlib
import os
from pathlib import Path
from threading import Event

from .tmux import ROW_TYPES, Json, Refusal, as_stored, find, living, one_of, rows, tmux
from .tools import check_arguments, matcher, offered, tool, toolset_of

_SERVER = {"socket": "string", "version": "string", "sessions": "integer"}
_FOLLOWED: dict[str, list[str]] = {}  # by cursor, the rows that were finished


@tool(ROW_TYPES, read_only=True)
def describe(_: Event, kind: str, id: str) -> Json:
    """Read the record of a session, a window or a pane."""
    one_of("kind", kind, {"session": [], "window": [], "pane": []})
    return find(kind, id)


@tool({"panes": "array"}, read_only=True)
def matching(_: Event, field: str, text: str, session: str = "") -> Json:
    """List the panes whose title, window_name or session_name holds some text."""
    one_of("field", field, {"title": [], "window_name": [], "session_name": []})
    listed = [row for row in rows() if text in row[field]]
    if session:
        session = find("session", session)["session"]
        listed = [row for row in listed if row["session"] == session]
    return {"panes": listed}


def _server(socket: str) -> Json:
    versions = tmux("list-sessions", "-F", "#{version}", socket=socket).split()
    return {"socket": socket, "version": versions[0], "sessions": len(versions)}


@tool(_SERVER, read_only=True)
def server_info(_: Event) -> Json:
    """Describe tmux."""
    return _server(os.environ["REFERENCE_SOCKET"])


@tool({"servers": "array"}, read_only=True)
def list_servers(_: Event) -> Json:
    """Describe each tmux whose socket is beside ours."""
    servers = []
    for socket in sorted(Path(os.environ["REFERENCE_SOCKET"]).parent.iterdir()):
        with contextlib.suppress(Refusal):
            servers.append(_server(str(socket)))
    return {"servers": servers}


@tool(ROW_TYPES, read_only=True)
def find_corner(_: Event, window: str, corner: str) -> Json:
    """Find the pane in a corner, such as top-left."""
    find("window", window)
    for row in rows():
        if row["window"] == window and all(row.get(f"at_{side}") for side in corner.split("-")):
            return row
    raise Refusal(f"{corner!r} is no corner")


@tool({"text": "string"}, read_only=True)
def expand(_: Event, pane: str, format: str) -> Json:
    """Expand a format that runs no command."""
    if "#(" in format:
        raise Refusal("a format may not run a command")
    printed = tmux("display-message", "-p", "-t", find("pane", pane)["pane"], "--", format)
    return {"text": as_stored(printed[:-1])}


def _rows_shown(pane: str, history: bool) -> list[str]:
    reach = ["-S", "-"] if history else []
    return tmux("capture-pane", "-p", *reach, "-t", pane).rstrip("\n").split("\n")


@tool({**ROW_TYPES, "text": "string", "truncated": "boolean"}, read_only=True)
def snapshot(_: Event, pane: str, history: bool = False, last_lines: int = 0) -> Json:
    """Read a pane's record and its text."""
    row = find("pane", pane)
    lines = _rows_shown(pane, history)
    kept = lines[-last_lines:]
    return row | {"text": "\n".join(kept), "truncated": kept != lines}


@tool({"text": "string"}, read_only=True)
def capture_rows(_: Event, pane: str, start: int, end: int) -> Json:
    """Read some of a pane's rows."""
    target = find("pane", pane)["pane"]
    return {"text": tmux("capture-pane", "-p", "-S", str(start), "-E", str(end), "-t", target)}


@tool(
    {"text": "string", "cursor": "string", "missed": "boolean", "truncated": "boolean"},
    read_only=True,
)
def follow(_: Event, pane: str, cursor: str | None = None, last_lines: int = 0) -> Json:
    """Read the rows that are new since a cursor."""
    new = _since(pane, cursor)
    lines = new["text"].rstrip("\n").split("\n")
    return new | {"text": "\n".join(lines[-last_lines:]), "truncated": lines[-last_lines:] != lines}


def _since(pane: str, cursor: str | None) -> Json:
    row = living(pane)
    now = tmux("capture-pane", "-p", "-S", "-", "-t", pane).split("\n")
    place = row["history_size"] + row["cursor_y"]
    token = os.urandom(8).hex()
    _FOLLOWED[token] = now[:place]
    if cursor is None:
        return {"text": "", "cursor": token, "missed": False}
    if cursor not in _FOLLOWED:
        raise Refusal("that is no cursor of ours")
    # tmux drops the oldest rows, so what was seen may have lost its beginning.
    seen = _FOLLOWED[cursor]
    for dropped in range(len(seen) or 1):
        if now[: len(seen) - dropped] == seen[dropped:]:
            return {"text": "\n".join(now[len(seen) - dropped :]), "cursor": token, "missed": False}
    return {"text": "\n".join(now), "cursor": token, "missed": True}


@tool({"matches": "array"}, read_only=True)
def search(
    _: Event,
    text: str,
    match_case: bool = False,
    regex: bool = False,
    history: bool = False,
    kind: str = "",
    id: str = "",
    last_row: int = -1,
    most_lines: int = 0,
    most_panes: int = 0,
    skip_panes: int = 0,
) -> Json:
    """Find the lines that match, in every pane or in a session's or a window's."""
    one_of("kind", kind, {"": [], "session": [], "window": []})
    id = find(kind, id)[kind] if kind else ""
    pattern, found = matcher(text, match_case, regex), {}
    for pane in dict.fromkeys(row["pane"] for row in rows() if row.get(kind, "") == id):
        shown = _rows_shown(pane, history)[: last_row + 1 or None]
        if lines := list(filter(pattern.search, shown)):
            found[pane] = lines[-most_lines:]
    matches = []
    for pane in list(found)[skip_panes:][: most_panes or None]:
        matches += [{"pane": pane, "line": line} for line in found[pane]]
    return {"matches": matches}


def _in_turn(cancelled: Event, calls: list[Json], on_error: str, allowed: set[str]) -> Json:
    one_of("on_error", on_error, {"stop": [], "continue": []})
    results: list[Json] = []
    for call in calls:
        try:
            if not isinstance(call, dict) or str(call.get("tool")) not in allowed:
                raise Refusal("that tool may not be called in this batch")
            inner = offered()[call["tool"]]
            check_arguments(inner, call.get("arguments", {}))
            reply = inner.function(cancelled, **call.get("arguments", {}))
            results.append({"done": True, "reply": reply})
        except Refusal as refusal:
            results.append({"done": False, "error": str(refusal)})
            if on_error == "stop":
                break
    return {"results": results}


@tool({"results": "array"}, read_only=True)
def read_batch(cancelled: Event, calls: list[Json], on_error: str = "stop") -> Json:
    """Make several reads in turn. Each call has a `tool` and `arguments`."""
    reads = {name for name in offered() if toolset_of(name) == "inspect"}
    return _in_turn(cancelled, calls, on_error, reads - {"read_batch"})


@tool({"results": "array"})
def input_batch(cancelled: Event, calls: list[Json], on_error: str = "stop") -> Json:
    """Type into panes in turn. Each call has a `tool` and `arguments`."""
    return _in_turn(cancelled, calls, on_error, {"send_text", "press_key"} & offered().keys())
