"""MCP over stdio, in all five revisions."""

import json
import sys
import threading

from .tmux import Json, Refusal
from .tools import Tool, offered

LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN = "2026-07-28"
INFO = {"name": "libtmux-conform-reference", "version": "1"}
_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}
_output = threading.Lock()


def write_line(line: bytes) -> None:
    """Everything that the server says goes through here. Faults replace it."""
    with _output:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def _reply(request: Json, **outcome: Json) -> None:
    if "result" in outcome and "_meta" in request.get("params", {}):
        outcome["result"] |= {"resultType": "complete"}
    write_line(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}).encode())


def _check_arguments(tool: Tool, arguments: Json) -> None:
    schema = tool.definition["inputSchema"]
    for name in schema["required"]:
        if name not in arguments:
            raise Refusal(f"{name} is required", "invalid_arguments")
    for name, value in arguments.items():
        if type(value) not in _TYPES.get(schema["properties"].get(name, {}).get("type"), ()):
            raise Refusal(f"{name} is unknown, or of the wrong type", "invalid_arguments")


def _call(request: Json, tool: Tool, cancelled: threading.Event) -> None:
    arguments = request["params"].get("arguments", {})
    try:
        _check_arguments(tool, arguments)
        value, failed = tool.function(cancelled, **arguments), False
    except Refusal as refusal:
        value, failed = {"error": {"code": refusal.code, "message": str(refusal)}}, True
    content = [{"type": "text", "text": json.dumps(value)}]
    if not cancelled.is_set():
        _reply(request, result={"content": content, "structuredContent": value, "isError": failed})


def main() -> None:
    tools = offered()
    waits: dict[str, threading.Event] = {}
    cacheable = {"ttlMs": 0, "cacheScope": "private"}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        method, params = request.get("method"), request.get("params", {})
        if method == "notifications/cancelled":
            waits.get(repr(params.get("requestId")), threading.Event()).set()
        elif "id" not in request:
            continue
        elif method == "initialize":
            version = (
                params["protocolVersion"] if params["protocolVersion"] in LEGACY else LEGACY[-1]
            )
            hello = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": INFO}
            _reply(request, result=hello)
        elif method == "server/discover":
            hello = {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}
            _reply(request, result={**hello, **cacheable})
        elif method == "ping":
            _reply(request, result={})
        elif method == "tools/list":
            _reply(request, result={"tools": [t.definition for t in tools.values()], **cacheable})
        elif method == "tools/call" and params.get("name") in tools:
            tool, cancelled = tools[params["name"]], threading.Event()
            if tool.waits:
                waits[repr(request["id"])] = cancelled
            threading.Thread(target=_call, args=(request, tool, cancelled)).start()
        else:
            _reply(request, error={"code": -32601, "message": "Method not found"})
    for cancelled in waits.values():
        cancelled.set()
