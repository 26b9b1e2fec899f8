"""The bytes on stdout: messages only, one to a line, in UTF-8."""

import json
import re
from collections.abc import Iterator

from harness.checks.mcp.reading import live_servers
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held, verdict
from harness.model.recording import Line
from harness.model.wire import Conversation, is_response, parse
from harness.support.files import Json

_LAST_BATCH_REVISION = "2025-03-26"
_RAW_BYTE = re.compile(r"[\udc80-\udcff]")  # how a recording keeps a byte that is not UTF-8
_MESSAGE_KEYS = {"jsonrpc", "method", "result", "error"}


def is_message(value: object) -> bool:
    """Whether the value is meant as a JSON-RPC message. A log line in JSON is not."""
    return isinstance(value, dict) and bool(value.keys() & _MESSAGE_KEYS)


def _said(server: Conversation) -> dict[int, Line]:
    """The server's lines by their place in the wire, without one that the harness cut short."""
    was_cut_off = server.log.killed or server.log.overflow
    lines = {}
    for at, line in enumerate(server.log.wire):
        if line.speaker == "server" and not (was_cut_off and line.event == "unterminated"):
            lines[at] = line
    return lines


def _end_of_message(text: str, start: int) -> int:
    """Where the message that begins at `start` ends; 0 if none begins there."""
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return 0
    return end if is_message(value) else 0


def _unread(lines: list[Line]) -> Iterator[Finding]:
    """Say why each of these lines is no message."""
    # The lines are joined, so that a message which is spread over several can be read as one.
    text = "\n".join(line.text for line in lines)
    next_start = 0
    spread_until = 0
    for line in lines:
        start = next_start
        line_end = start + len(line.text)
        next_start = line_end + 1
        if start < spread_until:
            continue  # it is part of a message that has been reported
        problem = parse(line.text).problem
        message_end = _end_of_message(text, start) if line.text.startswith("{") else 0
        if message_end > line_end:
            spread_until = message_end
            yield broken("mcp.one-per-line", line, "malformed", "spread")
        elif message_end and text[message_end:line_end].lstrip().startswith("{"):
            yield broken("mcp.one-per-line", line, "malformed", "shared")
        elif message_end and message_end == line_end:
            # Python reads it as a message, but it is no strict JSON: it may hold NaN.
            yield broken("mcp.envelope", line, "malformed", "JSON", problem=problem)
        else:
            problem = problem or "not an object"
            yield broken("mcp.stdout-only", line, "malformed", text=line.text, problem=problem)


@check("mcp.stdout-only", "mcp.one-per-line", "mcp.envelope")
def stdout_holds_one_message_a_line(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        with_messages = {heard.at for heard in server.heard if is_message(heard.message)}
        said = _said(server)
        yield from _unread([line for at, line in said.items() if at not in with_messages])
        for at, line in said.items():
            if at in with_messages:
                yield from _flaws_in_framing(view, line)
        if with_messages:
            yield held("mcp.stdout-only")
            yield held("mcp.one-per-line")
            yield held("mcp.envelope")


def _flaws_in_framing(view: View, line: Line) -> Iterator[Finding]:
    """Judge a line that holds at least one message."""
    if line.event == "unterminated":
        yield broken("mcp.one-per-line", line, "malformed", "newline")
    is_a_batch = line.text.lstrip().startswith("[")
    if is_a_batch and view.revision > _LAST_BATCH_REVISION:
        yield broken("mcp.envelope", line, "malformed", "batch")
    elif is_a_batch and not all(is_message(each) for each in parse(line.text).value):
        yield broken("mcp.envelope", line, "malformed", "batch item")


@check("mcp.utf8")
def stdout_is_utf8(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        for line in _said(server).values():
            if not line.text.isascii() and _RAW_BYTE.search(line.text):
                yield broken("mcp.utf8", line, "malformed")
            else:
                yield held("mcp.utf8")


@check("mcp.envelope")
def messages_are_json_rpc(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        for _, line, message in server.heard:
            if is_message(message):
                member = _wrong_member(message)
                yield verdict("mcp.envelope", line, not member, "malformed", member)


def _wrong_member(message: Json) -> str:
    """The part of the message that JSON-RPC does not allow, or "" if there is none."""
    if message.get("jsonrpc") != "2.0":
        return "jsonrpc"
    if is_response(message):
        return ""
    if not isinstance(message.get("method"), str):
        return "method"
    if message.keys() & {"result", "error"}:
        return "outcome"
    if not isinstance(message.get("params", {}), dict):
        return "params"
    return ""
