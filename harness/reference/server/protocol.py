"""JSON-RPC over stdio: lines, batches, threads and cancellation."""

import json
import signal
import sys
import threading
from typing import Any

from .features import ProtocolError
from .methods import Methods, dig
from .tmux import Json
from .tools import offered

_BATCH_REVISION = "2025-03-26"
_output = threading.Lock()


def write_line(line: bytes) -> None:
    """Everything that the server says goes through here. Faults replace it."""
    with _output:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def _send(message: Json) -> None:
    write_line(json.dumps({"jsonrpc": "2.0", **message}).encode())


class _Server:
    def __init__(self) -> None:
        self.methods = Methods(offered(), _send)
        self.waits: dict[str, threading.Event] = {}  # by the id of a call that may take long

    def take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            _send({"id": None, "error": {"code": -32700, "message": "Parse error"}})
            return
        if message and isinstance(message, list) and self.methods.revision == _BATCH_REVISION:
            flags = [self._flag(each) for each in message]
            threading.Thread(target=self._answer_batch, args=(message, flags)).start()
        elif dig(message, "method") == "tools/call":
            threading.Thread(target=self._answer, args=(message, self._flag(message))).start()
        else:
            self._answer(message, threading.Event())

    def _flag(self, message: Any) -> threading.Event:
        """The request's cancellation flag, in place before the next line is read."""
        cancelled = threading.Event()
        tool = self.methods.tools.get(str(dig(message, "params", "name")))
        if tool and tool.waits:
            self.waits[repr(message.get("id"))] = cancelled
        return cancelled

    def _answer(self, message: Any, cancelled: threading.Event) -> None:
        if response := self._response(message, cancelled):
            _send(response)

    def _answer_batch(self, messages: list[Any], flags: list[threading.Event]) -> None:
        responses = filter(None, map(self._response, messages, flags))
        if batch := [{"jsonrpc": "2.0", **response} for response in responses]:
            write_line(json.dumps(batch).encode())

    def _response(self, message: Any, cancelled: threading.Event) -> Json | None:
        method = dig(message, "method")
        if not isinstance(method, str):
            if isinstance(message, dict) and message.keys() & {"result", "error"}:
                return None  # the client's answer to a ping
            error = {"code": -32600, "message": "Invalid request"}
            return {"id": dig(message, "id"), "error": error}
        if method == "notifications/cancelled":
            self.waits.get(repr(dig(message, "params", "requestId")), threading.Event()).set()
        if "id" not in message:
            return None
        try:
            result = self.methods.result(message, cancelled)
        except ProtocolError as refusal:
            return {"id": message["id"], "error": refusal.error}
        if result is None or cancelled.is_set():
            return None
        return {"id": message["id"], "result": result}


def main() -> None:
    server = _Server()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for line in sys.stdin.buffer:
            server.take(line)
    finally:
        for cancelled in server.waits.values():
            cancelled.set()
