"""JSON-RPC over stdio: lines, batches, threads and cancellation."""

import json
import signal
import sys
import threading
from typing import Any

from . import ongoing
from .features import ProtocolError
from .methods import Methods, dig
from .tmux import Json
from .tools import offered

_BATCH_REVISION = "2025-03-26"  # the only one that has batches
_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_output = threading.Lock()


def write_line(line: bytes) -> None:
    """Everything that the server says goes through here. Faults replace it."""
    with _output:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def _send(message: Json) -> None:
    write_line(json.dumps({"jsonrpc": "2.0", **message}).encode())


class Dispatcher:
    """Takes each line of stdin. A tool's call gets a thread, so that it holds up nothing else."""

    def __init__(self) -> None:
        self.methods = Methods(offered(), _send)
        self.calls: dict[str, threading.Event] = {}  # the flag that cancels each, by its id
        self.waits: list[threading.Event] = []  # those of the calls that may take long

    def take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            _send({"id": None, "error": {"code": _PARSE_ERROR, "message": "Parse error"}})
            return
        is_batch = isinstance(message, list) and len(message) > 0
        if is_batch and self.methods.revision == _BATCH_REVISION:
            flags = [self._cancellation_flag(each) for each in message]
            threading.Thread(target=self._answer_batch, args=(message, flags)).start()
        elif dig(message, "method") == "tools/call":
            cancelled = self._cancellation_flag(message)
            threading.Thread(target=self._answer, args=(message, cancelled)).start()
        else:
            self._answer(message, threading.Event())

    def _cancellation_flag(self, message: Any) -> threading.Event:
        """Make the request's flag. This is not left to its thread: the next line may cancel it."""
        cancelled = threading.Event()
        tool = self.methods.tools.get(str(dig(message, "params", "name")))
        if tool:
            self.calls[repr(message.get("id"))] = cancelled
        if tool and tool.waits:
            self.waits.append(cancelled)
        return cancelled

    def _answer(self, message: Any, cancelled: threading.Event) -> None:
        if response := self._response(message, cancelled):
            _send(response)

    def _answer_batch(self, messages: list[Any], flags: list[threading.Event]) -> None:
        batch = []
        for message, cancelled in zip(messages, flags, strict=True):
            if response := self._response(message, cancelled):
                batch.append({"jsonrpc": "2.0", **response})
        if batch:
            write_line(json.dumps(batch).encode())

    def _response(self, message: Any, cancelled: threading.Event) -> Json | None:
        """The response to a message, or None if it gets none."""
        method = dig(message, "method")
        if not isinstance(method, str):
            if isinstance(message, dict) and message.keys() & {"result", "error"}:
                return None  # the client's answer to a ping
            error = {"code": _INVALID_REQUEST, "message": "Invalid request"}
            return {"id": dig(message, "id"), "error": error}
        if method == "notifications/cancelled":
            request_id = repr(dig(message, "params", "requestId"))
            if request_id in self.calls:
                self.calls[request_id].set()
        if "id" not in message:
            return None
        ongoing.call.begin(cancelled, dig(message, "params", "arguments", "timeout"))
        try:
            result = self.methods.result(message, cancelled)
        except ProtocolError as refusal:
            return {"id": message["id"], "error": refusal.error}
        if result is None or cancelled.is_set():
            return None
        return {"id": message["id"], "result": result}


def main() -> None:
    dispatcher = Dispatcher()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        for line in sys.stdin.buffer:
            dispatcher.take(line)
    finally:
        # Python exits only once every thread has ended.
        ongoing.exiting.set()
        for cancelled in dispatcher.waits:
            cancelled.set()
