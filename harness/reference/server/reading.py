"""The reference server's tools for records, searches and batches."""

import contextlib
import os
import time
from pathlib import Path
from threading import Event

from .tmux import (
    ROW_TYPES,
    Json,
    Refusal,
    as_stored,
    capture_pane,
    expanded,
    find,
    require_one_of,
    row_and_text,
    rows,
    tmux,
    with_ids,
)
from .tools import check_arguments, last_of, matcher, offered, tool, toolset_of

_SERVER_TYPES = {"socket": "string", "version": "string", "sessions": "integer"}


@tool({**ROW_TYPES, "caller": "boolean"}, read_only=True)
def describe(_: Event, kind: str, id: str) -> Json:
    """Read the record of a session, a window or a pane."""
    require_one_of("kind", kind, ("session", "window", "pane"))
    row = find(kind, id)
    callers_socket = os.environ.get("TMUX", "").split(",")[0]
    is_in_this_tmux = callers_socket == os.environ["REFERENCE_SOCKET"]
    return row.reply | {"caller": is_in_this_tmux and row.pane == os.environ.get("TMUX_PANE")}


@tool({"panes": "array"}, read_only=True)
def matching(_: Event, field: str, text: str, session: str = "") -> Json:
    """List the panes whose title, window_name or session_name holds some text."""
    require_one_of("field", field, ("title", "window_name", "session_name"))
    listed = [row for row in rows() if text in row[field]]
    if session:
        session = find("session", session).session
        listed = [row for row in listed if row.session == session]
    return {"panes": [row.reply for row in listed]}


def _describe_server(socket: str) -> Json:
    versions = tmux("list-sessions", "-F", "#{version}", socket=socket).split()
    return {"socket": socket, "version": versions[0], "sessions": len(versions)}


@tool(_SERVER_TYPES, read_only=True)
def server_info(_: Event) -> Json:
    """Describe tmux."""
    return _describe_server(os.environ["REFERENCE_SOCKET"])


@tool({"servers": "array"}, read_only=True)
def list_servers(_: Event, other_socket: str = "") -> Json:
    """Describe each tmux whose socket is beside ours, and the one on another socket."""
    sockets = sorted(Path(os.environ["REFERENCE_SOCKET"]).parent.iterdir())
    if other_socket:
        sockets.append(Path(other_socket))
    servers = []
    for socket in sockets:
        with contextlib.suppress(Refusal):  # a socket outlives its tmux
            servers.append(_describe_server(str(socket)))
    return {"servers": servers}


@tool(ROW_TYPES, read_only=True)
def find_corner(_: Event, window: str, corner: str) -> Json:
    """Find the pane in a corner, such as top-left."""
    find("window", window)
    for row in rows():
        is_in_the_corner = all(row.reply.get(f"at_{side}") for side in corner.split("-"))
        if row.window == window and is_in_the_corner:
            return row.reply
    raise Refusal(f"{corner!r} is no corner")


@tool({"text": "string"}, read_only=True)
def expand(_: Event, pane: str, format: str) -> Json:
    """Expand a format that runs no command."""
    if "#(" in format:
        raise Refusal("a format may not run a command")
    return {"text": as_stored(expanded(find("pane", pane).pane, format))}


def _rows_shown(pane: str, history: bool) -> list[str]:
    """The pane's rows, without the blank ones at the end."""
    return capture_pane(pane, history).rstrip("\n").split("\n")


_SNAPSHOT = {"text": "string", "truncated": "boolean", "dropped": "integer", "alternate": "boolean"}


@tool(ROW_TYPES | _SNAPSHOT, read_only=True)
def snapshot(_: Event, pane: str, history: bool = False, last_lines: int = 0) -> Json:
    """Read a pane's record and its text."""
    is_alternate = expanded(find("pane", pane).pane, "#{alternate_on}") == "1"
    row, text = row_and_text(pane, history)
    lines = text.rstrip("\n").split("\n")
    kept = last_of(lines, last_lines)
    cut = {"truncated": kept != lines, "dropped": len(lines) - len(kept)}
    return row.reply | {"text": "\n".join(kept), "alternate": is_alternate} | cut


@tool({"text": "string"}, read_only=True)
def capture_rows(_: Event, pane: str, start: int, end: int) -> Json:
    """Read some of a pane's rows."""
    target = find("pane", pane).pane
    return {"text": tmux("capture-pane", "-p", "-S", str(start), "-E", str(end), "-t", target)}


@tool({"matches": "array", "total": "integer", "truncated": "boolean"}, read_only=True)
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
    require_one_of("kind", kind, ("", "session", "window"))
    panes = _panes_of(kind, id)
    pattern = matcher(text, match_case, regex)
    found = {}
    for pane in panes:
        shown = _rows_shown(pane, history)
        if last_row != -1:
            shown = shown[: last_row + 1]
        lines = [line for line in shown if pattern.search(line)]
        if lines:
            found[pane] = lines

    after_skipping = list(found)[skip_panes:]
    matches = []
    for pane in after_skipping[: most_panes or None]:
        for line in last_of(found[pane], most_lines):
            matches.append({"pane": pane, "line": line})
    is_cut = len(matches) < sum(len(found[pane]) for pane in after_skipping)
    return {"matches": matches, "total": len(found), "truncated": is_cut}


def _panes_of(kind: str, id: str) -> list[str]:
    """The panes of a session or a window, or with no kind all panes."""
    if kind:
        id = find(kind, id)[kind]
        panes = [row.pane for row in rows() if row[kind] == id]
    else:
        panes = [row.pane for row in rows()]
    return list(dict.fromkeys(panes))  # a linked window's panes are listed for each session


def _run_batch(
    cancelled: Event, calls: list[Json], on_error: str, allowed: set[str], timeout: float = 0
) -> Json:
    require_one_of("on_error", on_error, ("stop", "continue"))
    results: list[Json] = []
    deadline = time.monotonic() + timeout
    for call in calls:
        try:
            if timeout and time.monotonic() > deadline:
                raise Refusal("the batch's time is up", "timeout")
            reply = _run_batched_call(cancelled, call, allowed)
        except Refusal as refusal:
            results.append({"done": False, "error": str(refusal)})
            if on_error == "stop":
                break
        else:
            results.append({"done": True, "reply": reply})
    return {"results": results, "failed": sum(not result["done"] for result in results)}


def _run_batched_call(cancelled: Event, call: object, allowed: set[str]) -> Json:
    if not isinstance(call, dict) or str(call.get("tool")) not in allowed:
        raise Refusal("that tool may not be called in this batch")
    called = offered()[call["tool"]]
    arguments = call.get("arguments", {})
    check_arguments(called, arguments)
    return called.function(cancelled, **with_ids(arguments))


@tool({"results": "array", "failed": "integer"}, read_only=True)
def read_batch(cancelled: Event, calls: list[Json], on_error: str = "stop") -> Json:
    """Make several reads in turn. Each call has a `tool` and `arguments`."""
    reads = {name for name in offered() if toolset_of(name) == "inspect"}
    return _run_batch(cancelled, calls, on_error, reads - {"read_batch"})


@tool({"results": "array", "failed": "integer"})
def input_batch(
    cancelled: Event, calls: list[Json], on_error: str = "stop", timeout: float = 0
) -> Json:
    """Type into panes in turn, for at most `timeout`. Each call has a `tool` and `arguments`."""
    allowed = {"send_text", "press_key"} & offered().keys()
    return _run_batch(cancelled, calls, on_error, allowed, timeout)
