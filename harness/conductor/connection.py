"""A raw JSON-RPC client for one server process. It repairs nothing and records everything."""

import json
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from harness import __version__
from harness.adapters.requests import fill
from harness.model.adapter import Launch
from harness.model.recording import MODERN_REVISION, Line, ServerLog
from harness.model.stored import from_json
from harness.model.wire import META_PREFIX, Conversation, Exchange, dig, parse
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.files import Json

UI_EXTENSION = "io.modelcontextprotocol/ui"
CLIENTS: dict[str, Json] = {
    "plain": {},
    "apps": {"extensions": {UI_EXTENSION: {"mimeTypes": ["text/html;profile=mcp-app"]}}},
    "other-apps": {"extensions": {UI_EXTENSION: {"mimeTypes": ["text/x-not-an-app"]}}},
}
CLIENT_INFO = {"name": "libtmux-conform", "version": __version__}
_NEXT_ID: Any = object()
_GARBLED_SECONDS = 2.0
_DISCOVER_SECONDS = 5.0
_LINGER_SECONDS = 0.2


class Connection:
    def __init__(
        self,
        sandbox: Sandbox,
        launch: Launch,
        revision: str,
        client: str = "plain",
        env: dict[str, str | None] | None = None,
    ) -> None:
        """Start the server with a surface's `launch` settings. Nothing is sent until `open`."""
        installed = sandbox.environment.installed
        command = [*installed.command, *fill(launch.args, sandbox.places)]
        chosen = {**fill({**installed.env, **launch.env}, sandbox.places), **(env or {})}
        self.sandbox = sandbox
        self.revision = revision
        self.call_seconds: float = launch.call_seconds or limits.CALL_SECONDS
        self.startup_seconds: float = launch.startup_seconds or limits.STARTUP_SECONDS
        self.step: int | None = None  # noted on each line that we send
        self.tools: dict[str, Json] | None = None
        self.process: int = sandbox.driver.start(command=command, env=chosen)
        self.log = ServerLog(
            command=command, env=chosen, client=client, wire=[], stderr="", exit_status=None
        )
        self.conversation = Conversation(self.log)
        self._last_id = 0
        self._opening_lines = 0
        self._spoken = False
        self._stdin_open = True

    @property
    def modern(self) -> bool:
        return self.revision == MODERN_REVISION

    @property
    def ended(self) -> bool:
        return self.log.exit_status is not None or bool(self.log.overflow)

    @property
    def usable(self) -> bool:
        """Whether it lives, listens and owes us nothing."""
        owed = [each for each in self.conversation.exchanges if _is_owed(each)]
        return self._stdin_open and not self.ended and not owed

    def meta(self) -> Json:
        """What every 2026-07-28 request carries in place of a handshake."""
        return {
            f"{META_PREFIX}protocolVersion": self.revision,
            f"{META_PREFIX}clientCapabilities": CLIENTS[self.log.client],
            f"{META_PREFIX}clientInfo": CLIENT_INFO,
        }

    def message(self, method: str, params: Json | None = None, id: Any = _NEXT_ID) -> Json:
        """A request, not yet sent. Keys in the caller's `_meta` win over ours."""
        if id is _NEXT_ID:
            id = self._last_id = self._last_id + 1
        if self.modern:
            params = {**(params or {}), "_meta": {**self.meta(), **(params or {}).get("_meta", {})}}
        request = {"jsonrpc": "2.0", "id": id, "method": method}
        return request if params is None else {**request, "params": params}

    def send(
        self, *contents: Json | list[Json] | str, then_eof: bool = False, **notes: Any
    ) -> list[Exchange]:
        """Send messages, batches or raw text, a line each. `notes` go on the recorded Line."""
        if self.step is not None and notes.get("label") != "opening":
            notes["step"] = self.step
        known = len(self.conversation.exchanges)
        texts = [c if isinstance(c, str) else json.dumps(c, ensure_ascii=False) for c in contents]
        self.sandbox.driver.send(server=self.process, texts=texts, notes=notes, then_eof=then_eof)
        self._stdin_open &= not then_eof
        self.collect(0)
        return self.conversation.exchanges[known:]

    def request(self, method: str, params: Json | None = None, **notes: Any) -> Exchange:
        return self.send(self.message(method, params), **notes)[0]

    def notify(self, method: str, params: Json | None = None, **notes: Any) -> None:
        message = {"jsonrpc": "2.0", "method": method}
        self.send(message if params is None else {**message, "params": params}, **notes)

    def call(self, method: str, params: Json | None = None, **notes: Any) -> Exchange:
        """Send a request and wait for its reply."""
        exchange = self.request(method, params, **notes)
        self.await_replies([exchange])
        return exchange

    def pages(self, method: str, **notes: Any) -> list[Exchange]:
        """Every page of a list, up to the limit."""
        pages = [self.call(method, {}, **notes)]
        while isinstance(cursor := dig(pages[-1].result, "nextCursor"), str):
            if len(pages) == limits.PAGES:
                self.log.overflow = f"more than {limits.PAGES} pages of {method}"
                break
            pages.append(self.call(method, {"cursor": cursor}, **notes))
        return pages

    def barrier(self, **notes: Any) -> Exchange:
        """A round trip that any server can answer at once."""
        notes.setdefault("label", "barrier")
        return self.call("server/discover" if self.modern else "ping", **notes)

    def await_replies(self, exchanges: list[Exchange], extra_seconds: float = 0) -> bool:
        seconds = self.call_seconds if self._spoken else self.startup_seconds
        return self.until(
            lambda: all(each.response is not None for each in exchanges), seconds + extra_seconds
        )

    def await_rest(self) -> None:
        """Wait until the server has read all that we sent and is computing nothing."""
        deadline = time.monotonic() + (self.call_seconds if self._spoken else self.startup_seconds)
        while (began := time.monotonic()) < deadline:
            self.sandbox.driver.await_underway(server=self.process)
            if time.monotonic() - began < limits.RELEASE_SECONDS:
                break  # the driver saw it rest, and did not just give up
        self.collect(0)

    def linger(self, condition: Callable[[], object] = lambda: False) -> None:
        """Wait for what may never come: not to a deadline, but until the server is at rest."""
        if not self.until(condition, _LINGER_SECONDS):
            self.await_rest()
            self.until(condition, _LINGER_SECONDS)

    def until(self, condition: Callable[[], object], seconds: float) -> bool:
        """Read from the server until `condition` holds, the server ends or the time is up."""
        deadline = time.monotonic() + seconds
        while not condition():
            left = deadline - time.monotonic()
            if self.ended or left <= 0:
                return False
            if self.collect(left):
                deadline = min(deadline, time.monotonic() + _GARBLED_SECONDS)
        return True

    def collect(self, seconds: float) -> bool:
        """Add what has happened to the log. True if that seems to hold a reply beyond reading."""
        news = self.sandbox.driver.collect(server=self.process, seconds=seconds)
        self.log.wire += from_json(news["lines"], list[Line])
        self.log.stderr = (self.log.stderr + news["stderr"])[-limits.STDERR_BYTES :]
        self.log.exit_status = news["exit_status"]
        if news["overflow"]:
            self.log.overflow = news["overflow"]
        if news["closed_stdout"]:
            self.log.closed_stdout = True
            self.log.killed = True
        known = len(self.conversation.heard)
        self.conversation.catch_up()
        for _, _, message in self.conversation.heard[known:]:
            self._spoken |= "method" not in message
            if "method" in message and "id" in message:
                self._decline(message)
        said = (line["text"] for line in news["lines"] if line["speaker"] == "server")
        return any('"result"' in text and parse(text).problem for text in said)

    def _decline(self, request: Json) -> None:
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        outcome: Json = {"result": {}} if request["method"] == "ping" else unknown
        text = json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome})
        self.sandbox.driver.send(server=self.process, texts=[text], notes={}, then_eof=False)

    def initialize(self, version: str, **notes: Any) -> Exchange:
        capabilities = CLIENTS[self.log.client]
        params = {
            "protocolVersion": version,
            "capabilities": capabilities,
            "clientInfo": CLIENT_INFO,
        }
        return self.call("initialize", params, **notes)

    def open(self) -> str:
        """Shake hands or discover, then list the tools. Returns why the revision is not offered."""
        refusal = self._discover() if self.modern else self._shake_hands()
        if refusal:
            self.log.may_refuse = True
        elif self.usable:
            self.pages("tools/list", label="opening")
            self.tools = None if self.ended else self.conversation.tools()
        self._opening_lines = len(self.log.wire)
        return refusal

    def _shake_hands(self) -> str:
        hello = self.initialize(self.revision, label="opening")
        agreed = dig(hello.result, "protocolVersion")
        if hello.refused:
            return f"the server refuses to initialize with {self.revision}"
        if isinstance(agreed, str) and agreed != self.revision:
            return f"the server offers {agreed:.20} instead of {self.revision}"
        if hello.response is not None:
            self.notify("notifications/initialized", label="opening")
        return ""

    def _discover(self) -> str:
        hello = self.request("server/discover", label="opening")
        if not self.until(lambda: hello.response, _DISCOVER_SECONDS) or self.ended:
            # Silence means an older server, slowness does not: see whether a ping overtakes it.
            ping = self.request("ping", label="opening", optional=True)
            self.until(lambda: hello.response or ping.response, self.startup_seconds)
            self.until(lambda: hello.response and ping.response, _DISCOVER_SECONDS)
            if hello.response is None and ping.response is None:
                return ""  # a failure, unless another process shows it to be an older server
        versions = dig(hello.result, "supportedVersions")
        if hello.succeeded and (not isinstance(versions, list) or self.revision in versions):
            return ""
        return f"the server does not offer {self.revision}"

    def close_stdin(self) -> None:
        if self._stdin_open:
            self.send(then_eof=True)

    def stop(self) -> None:
        """Close stdin, give the server time to exit by itself, then end it."""
        self.close_stdin()
        self.until(lambda: False, min(limits.EXIT_SECONDS, self.call_seconds))
        self.kill()

    def kill(self) -> None:
        self.collect(0)
        if self.log.exit_status is None:
            self.log.killed = True
            self.sandbox.driver.end(server=self.process)
            self.collect(0)

    def forget_since_opening(self) -> None:
        """Take all that followed the opening off the record."""
        if len(self.log.wire) > self._opening_lines:
            del self.log.wire[self._opening_lines :]
            self.conversation = Conversation(self.log)

    def begin_again(self, served: list[str]) -> None:
        """Start the log of another cell, which opens as the first one did."""
        opening = self.log.wire[: self._opening_lines]
        self.log = replace(self.log, wire=opening, stderr="", reused_after=list(served))
        self.conversation = Conversation(self.log)


def _is_owed(exchange: Exchange) -> bool:
    excused = exchange.cancelled_at is not None or exchange.line.optional
    return exchange.response is None and not excused
