"""The bytes on stdout: messages only, one to a line, in UTF-8."""

import json
import re
from collections.abc import Iterator

from harness.checks.mcp.reading import live_servers
from harness.evidence.view import View
from harness.findings.finding import Finding, broken, check, held
from harness.model.recording import Line
from harness.model.wire import Conversation, is_response, parse
from harness.support.files import Json

BATCH_REVISION = "2025-03-26"
_RAW_BYTE = re.compile(r"[\udc80-\udcff]")
_MESSAGE_KEYS = {"jsonrpc", "method", "result", "error"}


def is_message(value: object) -> bool:
    """Whether it is meant as one. A log line in JSON is not."""
    return isinstance(value, dict) and bool(value.keys() & _MESSAGE_KEYS)


def _said(server: Conversation) -> list[tuple[int, Line]]:
    """The server's lines, but for one that the harness cut short."""
    cut = server.log.killed or bool(server.log.overflow)
    return [
        (at, line)
        for at, line in enumerate(server.log.wire)
        if line.speaker == "server" and not (cut and line.event == "unterminated")
    ]


def _leading_message(text: str, start: int = 0) -> int:
    """Where the message that begins at `start` ends; 0 if none begins there."""
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return 0
    return end if is_message(value) else 0


def _unread(lines: list[Line]) -> Iterator[Finding]:
    """Say why each of these lines is no message."""
    text = "\n".join(line.text for line in lines)
    start = covered = 0
    for line in lines:
        own, problem = line.text, parse(line.text).problem
        end = _leading_message(text, start) if start >= covered and own.startswith("{") else 0
        if end > start + len(own):
            covered = end
            yield broken("mcp.one-per-line", line, "malformed", "spread")
        elif end and text[end : start + len(own)].lstrip().startswith("{"):
            yield broken("mcp.one-per-line", line, "malformed", "shared")
        elif end == start + len(own) > 0:
            yield broken("mcp.envelope", line, "malformed", "JSON", problem=problem)
        elif start >= covered:
            yield broken(
                "mcp.stdout-only", line, "malformed", text=own, problem=problem or "not an object"
            )
        start += len(own) + 1


@check("mcp.stdout-only", "mcp.one-per-line", "mcp.envelope")
def stdout_holds_one_message_a_line(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        read = {heard.at for heard in server.heard if is_message(heard.message)}
        said = _said(server)
        yield from _unread([line for at, line in said if at not in read])
        for at, line in said:
            if at in read and line.event == "unterminated":
                yield broken("mcp.one-per-line", line, "malformed", "newline")
            if at in read and line.text.lstrip().startswith("["):
                if view.revision > BATCH_REVISION:
                    yield broken("mcp.envelope", line, "malformed", "batch")
                elif not all(map(is_message, parse(line.text).value)):
                    yield broken("mcp.envelope", line, "malformed", "batch item")
        if read:
            yield from (held("mcp.stdout-only"), held("mcp.one-per-line"), held("mcp.envelope"))


@check("mcp.utf8")
def stdout_is_utf8(view: View) -> Iterator[Finding]:
    for server in live_servers(view):
        for _, line in _said(server):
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
                if member:
                    yield broken("mcp.envelope", line, "malformed", member)
                else:
                    yield held("mcp.envelope")


def _wrong_member(message: Json) -> str:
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
