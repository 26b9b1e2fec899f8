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
from harness.model.stored import Record, from_json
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
_NEXT_ID: Any = object()  # None will not do as a default, since a probe may send `"id": null`
_GARBLED_SECONDS = 2.0  # how much longer to wait, once a reply seems to have come unreadable
_DISCOVER_SECONDS = 5.0
_LINGER_SECONDS = 0.2


class _Collected(Record, frozen=True):
    """What the driver has seen of a server since it was last asked."""

    lines: list[Line]
    stderr: str
    exit_status: int | None
    overflow: str
    closed_stdout: bool


class Connection:
    """One server process in a sandbox. Call `open`, send it requests, and then `stop` or `kill` it.

    `log` holds every line both ways, and `conversation` pairs the requests with their replies.
    Methods that send take the `label`, `optional` and `part` that go on the recorded Line.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        launch: Launch,
        revision: str,
        client: str = "plain",
        env: dict[str, str | None] | None = None,
    ) -> None:
        """Start the server. `env` goes over the launch's variables, and None there removes one."""
        installed = sandbox.environment.installed
        command = [*installed.command, *fill(launch.args, sandbox.places)]
        variables = fill({**installed.env, **launch.env}, sandbox.places)
        variables.update(env or {})
        self.sandbox = sandbox
        self.revision = revision
        self.call_seconds: float = launch.call_seconds or limits.CALL_SECONDS
        self.startup_seconds: float = launch.startup_seconds or limits.STARTUP_SECONDS
        self.patience = launch.patience
        self.step: int | None = None  # noted on each line that we send
        self.tools: dict[str, Json] | None = None  # by name, once it has listed them
        self.process: int = sandbox.driver.start(command=command, env=variables)
        self.log = ServerLog(
            command=command, env=variables, client=client, wire=[], stderr="", exit_status=None
        )
        self.conversation = Conversation(self.log)
        self._last_id = 0
        self._opening_lines = 0
        self._has_replied = False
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
        owes_a_reply = any(_is_owed(each) for each in self.conversation.exchanges)
        return self._stdin_open and not self.ended and not owes_a_reply

    @property
    def _reply_seconds(self) -> float:
        """How long a reply may take. Until its first one, the server may still be starting."""
        return self.call_seconds if self._has_replied else self.startup_seconds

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
            self._last_id += 1
            id = self._last_id
        if self.modern:
            params = dict(params or {})
            params["_meta"] = self.meta() | params.get("_meta", {})
        request = {"jsonrpc": "2.0", "id": id, "method": method}
        if params is not None:
            request["params"] = params
        return request

    def send(
        self,
        *contents: Json | list[Json] | str,
        label: str = "",
        optional: bool = False,
        part: int | None = None,
        then_eof: bool = False,
    ) -> list[Exchange]:
        """Send messages, batches or raw text, a line each. Returns the requests among them."""
        # The opening belongs to no step, since it is shared by each cell that reuses the server.
        step = None if label == "opening" else self.step
        notes = {"step": step, "label": label, "optional": optional, "part": part}
        known = len(self.conversation.exchanges)
        texts = [_as_line(content) for content in contents]
        self.sandbox.driver.send(server=self.process, texts=texts, notes=notes, then_eof=then_eof)
        if then_eof:
            self._stdin_open = False
        self.collect(0)
        return self.conversation.exchanges[known:]

    def request(
        self,
        method: str,
        params: Json | None = None,
        label: str = "",
        optional: bool = False,
        part: int | None = None,
    ) -> Exchange:
        """Send a request, and do not wait for its reply."""
        return self.send(self.message(method, params), label=label, optional=optional, part=part)[0]

    def notify(self, method: str, params: Json | None = None, label: str = "") -> None:
        message: Json = {"jsonrpc": "2.0", "method": method}
        if params is not None:
            message["params"] = params
        self.send(message, label=label)

    def call(
        self, method: str, params: Json | None = None, label: str = "", optional: bool = False
    ) -> Exchange:
        """Send a request and wait for its reply."""
        exchange = self.request(method, params, label, optional)
        self.await_replies([exchange])
        return exchange

    def pages(self, method: str, label: str = "", optional: bool = False) -> list[Exchange]:
        """Ask for every page of a list, up to the limit."""
        pages = [self.call(method, {}, label, optional)]
        while isinstance(cursor := dig(pages[-1].result, "nextCursor"), str):
            if len(pages) == limits.PAGES:
                self.log.overflow = f"more than {limits.PAGES} pages of {method}"
                break
            pages.append(self.call(method, {"cursor": cursor}, label, optional))
        return pages

    @property
    def trivial_method(self) -> str:
        """A method that any server can answer at once. 2026-07-28 has no ping."""
        return "server/discover" if self.modern else "ping"

    def barrier(self, label: str = "barrier", optional: bool = False) -> Exchange:
        """Make a round trip, which shows that the server has read all that came before it."""
        return self.call(self.trivial_method, label=label, optional=optional)

    def await_replies(self, exchanges: list[Exchange], extra_seconds: float = 0) -> bool:
        """Wait until each has its reply. False if the server ends or the time is up first."""
        return self.until(lambda: all_answered(exchanges), self._reply_seconds + extra_seconds)

    def await_exit(self, seconds: float) -> None:
        self.until(lambda: self.ended, seconds)
        # On an overloaded machine, a server that is on its way out may only lack a CPU.
        if not self.ended and self.sandbox.driver.is_working(server=self.process):
            self.until(lambda: self.ended, seconds)

    def await_rest(self) -> None:
        """Wait until the server has read all that we sent and is computing nothing."""
        deadline = time.monotonic() + self._reply_seconds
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
            known = len(self.log.wire)
            self.collect(left)
            # The reply that we wait for may have come unreadable, so do not wait the full time.
            if any(_is_a_garbled_reply(line) for line in self.log.wire[known:]):
                deadline = min(deadline, time.monotonic() + _GARBLED_SECONDS)
        return True

    def collect(self, seconds: float) -> None:
        """Add what has happened to the log. If nothing has, wait up to `seconds` for something."""
        answer = self.sandbox.driver.collect(server=self.process, seconds=seconds)
        collected = from_json(answer, _Collected)
        self.log.wire += collected.lines
        self.log.stderr = (self.log.stderr + collected.stderr)[-limits.STDERR_BYTES :]
        self.log.exit_status = collected.exit_status
        if collected.overflow:
            self.log.overflow = collected.overflow
        if collected.closed_stdout:
            self.log.closed_stdout = True
            self.log.killed = True  # the driver ends a server that runs on without its stdout
        known = len(self.conversation.heard)
        self.conversation.catch_up()
        for heard in self.conversation.heard[known:]:
            if "method" not in heard.message:
                self._has_replied = True
            elif "id" in heard.message:
                self._answer_request(heard.message)

    def _answer_request(self, request: Json) -> None:
        """Answer a request of the server's own. We offer nothing but ping."""
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == "ping":
            reply["result"] = {}
        else:
            reply["error"] = {"code": -32601, "message": "Method not found"}
        texts = [json.dumps(reply)]
        self.sandbox.driver.send(server=self.process, texts=texts, notes={}, then_eof=False)

    def initialize(self, version: str, label: str, optional: bool = False) -> Exchange:
        params = {
            "protocolVersion": version,
            "capabilities": CLIENTS[self.log.client],
            "clientInfo": CLIENT_INFO,
        }
        return self.call("initialize", params, label, optional)

    def open(self) -> str:
        """Shake hands or discover, then list the tools. Returns why the revision is not offered."""
        refusal = self._discover() if self.modern else self._shake_hands()
        if refusal:
            self.log.may_refuse = True
        elif self.usable:
            self.pages("tools/list", label="opening")
            if not self.ended:
                self.tools = self.conversation.tools()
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
        # A reply with no list of versions is a fault for the checks to find, and no refusal.
        leaves_ours_out = isinstance(versions, list) and self.revision not in versions
        if hello.succeeded and not leaves_ours_out:
            return ""
        return f"the server does not offer {self.revision}"

    def close_stdin(self) -> None:
        if self._stdin_open:
            self.send(then_eof=True)

    def stop(self) -> None:
        """Close stdin, give the server time to exit by itself, then end it."""
        self.close_stdin()
        self.await_exit(min(limits.EXIT_SECONDS, self.call_seconds))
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


def all_answered(exchanges: list[Exchange]) -> bool:
    return all(exchange.response is not None for exchange in exchanges)


def _as_line(content: Json | list[Json] | str) -> str:
    if isinstance(content, str):
        return content
    return json.dumps(content, ensure_ascii=False)


def _is_a_garbled_reply(line: Line) -> bool:
    return line.speaker == "server" and '"result"' in line.text and bool(parse(line.text).problem)


def _is_owed(exchange: Exchange) -> bool:
    excused = exchange.cancelled_at is not None or exchange.line.optional
    return exchange.response is None and not excused
