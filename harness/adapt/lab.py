"""A server in a sandbox, with a tmux that is arranged afresh for each trial."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.adapters.replies import payload_of
from harness.adapters.requests import fill
from harness.conductor.connection import Connection
from harness.model.adapter import Launch
from harness.model.recording import DEFAULT_REVISION
from harness.model.state import State, rows_with
from harness.model.stored import from_json
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange, dig, text_of
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json
from harness.support.text import fold

IDLE = "sleep 86400"  # a pane that shows only what it is fed
_KEEPER = "zq-keeper"
_NUDGE_SECONDS = 0.3
_HASTY_SECONDS = 2


class OutOfTime(Exception):
    """The drafter's time is up."""


@dataclass
class Reply:
    mapping: Json
    values: Json
    exchange: Exchange
    refusal: str  # empty if the server said that it did what was asked
    before: State
    after: State

    @property
    def result(self) -> Any:
        return self.exchange.result


class Lab:
    def __init__(
        self, sandbox: Sandbox, launch: Json, deadline: float, hasty: bool = False
    ) -> None:
        """A `hasty` lab gives up on a reply soon after the server has stopped working."""
        self.hasty = hasty
        self.sandbox = sandbox
        self.launch = launch
        self.deadline = deadline
        self.mapped: Json = {}  # what has been established, for trials that build on it
        self.state: State = State(rows=[])
        self.target: Json = {}  # tmux's row of the pane that trials aim at
        self.replies: list[Reply] = []
        self._server: Connection | None = None

    @property
    def server(self) -> Connection:
        """A new one, if the last call left the old one dead or busy."""
        return self._server if self._server and self._server.usable else self.start_server()

    def start_server(self) -> Connection:
        """A server after its opening. It has no `tools` if that failed."""
        self.stop_server()
        left = self._seconds_left()
        revision = self.launch.get("protocol", DEFAULT_REVISION)
        self._server = server = Connection(self.sandbox, from_json(self.launch, Launch), revision)
        server.startup_seconds = min(server.startup_seconds, left)
        server.open()
        self._seconds_left()
        return server

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def stop_server(self) -> None:
        if self._server:
            self._server.kill()
        self._server = None

    def tmux(self, *commands: list[str], socket: str = "main") -> bool:
        words = [word for command in commands for word in (";", *command)][1:]
        return not self.sandbox.driver.tmux(words=words, socket=socket)["status"]

    def start_tmux(self) -> None:
        self.tmux(["new-session", "-d", "-s", _KEEPER, IDLE])

    def look(self) -> State:
        state = self.sandbox.read_state()
        self.state = state
        return state

    def arrange(self, program: str = IDLE) -> None:
        """Hide the target where no default finds it, and give its neighbours other numbers."""
        # tmux stays alive throughout, since some servers hold on to the one that they first saw.
        if not self.tmux(["kill-session", "-at", f"={_KEEPER}"]):
            self.stop_server()
            self.sandbox.driver.stop_tmux()
            self.start_tmux()
        window = "=zq-work:zq-second"
        self.tmux(
            ["new-session", "-d", "-s", "zq-work", "-n", "zq-first", IDLE],
            ["new-window", "-d", "-t", "=zq-work:3", "-n", "zq-second", IDLE],
            ["split-window", "-dh", "-l", "57", "-t", window, *filter(None, [program])],
            ["split-window", "-dv", "-l", "7", "-t", window, IDLE],
            ["new-session", "-d", "-s", "zq-last", "-n", "zq-only", IDLE],
        )
        rows = rows_with(self.look(), "window_name", "zq-second")
        if len(rows) != 3:
            raise SandboxError(
                "The server changed tmux while it was being arranged for a trial.",
                "Start it with whatever option keeps it from managing tmux by itself.",
            )
        self.target = max(rows, key=lambda row: row.left).facts()

    def feed(self, text: str, wait: bool = True) -> None:
        pane, tty = self.target["pane"], self.target["tty"]
        with contextlib.suppress(SandboxError):  # a wrong guess may have removed the pane
            self.sandbox.driver.feed(pane=pane, tty=tty, text=text, wait=wait)

    def shown(self) -> list[str]:
        """The target's history and screen, as last seen."""
        screen = self.state.screens.get(self.target["pane"])
        return screen.joined if screen else []

    def aim(self) -> Json:
        """The values of the placeholders that name the target."""
        ids = {f"{entity}.id": self.target.get(entity) for entity in ENTITIES}
        return {**ids, "session.name": self.target.get("session_name")}

    def call(self, mapping: Json, values: Json, nudge: Callable[[], object] | None = None) -> Reply:
        """Make a mapping's one call. `nudge` is repeated for as long as the call is pending."""
        server, before, left = self.server, self.state, self._seconds_left()
        arguments = fill(mapping.get("arguments", {}), values, mapping.get("tables"))
        exchange = server.request("tools/call", {"name": mapping["tool"], "arguments": arguments})
        seconds = min(limits.CALL_SECONDS + values.get("timeout", 0), left)
        if nudge:
            self.sandbox.driver.await_underway(server=server.process)
            for _ in range(int(seconds / _NUDGE_SECONDS)):
                nudge()
                if server.until(lambda: exchange.response, _NUDGE_SECONDS) or server.ended:
                    break
        elif not self.hasty:
            server.until(lambda: exchange.response, seconds)
        elif not server.until(lambda: exchange.response, _HASTY_SECONDS):
            server.await_rest()
            server.until(lambda: exchange.response, _HASTY_SECONDS)
        self._seconds_left()  # a call that we cut short says nothing about the server
        refusal = _refusal(exchange.response)
        self.replies.append(Reply(mapping, values, exchange, refusal, before, self.look()))
        return self.replies[-1]


def _refusal(response: Json | None) -> str:
    """Also an error that poses as a result: it confirms nothing. The contract judges the pose."""
    if response is None:
        return "no reply"
    result = response.get("result")
    text, error = text_of(result), dig(payload_of(result, "json"), "error")
    if "error" in response:
        said = str(dig(response, "error", "message"))
    elif dig(result, "isError") is True or text.lower().startswith(("error", "failed")):
        said = text
    elif error:
        said = str(error)
    else:
        return ""
    return fold(" ".join(said.split()), 160) or "an error"
