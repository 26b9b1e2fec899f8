"""A server in a sandbox, with a tmux that is arranged afresh for each trial.

The names and texts that trials use start with "zq", which no server would say by chance.
"""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.adapt.mappings import Proposal
from harness.adapt.paths import Payload, payload_in
from harness.adapters.replies import payload_of
from harness.adapters.requests import fill
from harness.conductor.connection import Connection
from harness.model.adapter import Launch
from harness.model.recording import DEFAULT_REVISION
from harness.model.state import PaneRow, State, rows_with
from harness.model.wire import Exchange, dig, text_of
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json
from harness.support.text import fold

IDLE = "sleep 86400"  # the program of a pane that shows only what it is fed
SHELL = ""  # with no program, a pane runs the default shell
_KEEPER = "zq-keeper"  # the session that keeps tmux alive between trials
_NUDGE_SECONDS = 0.3
_HASTY_SECONDS = 2

Nudge = Callable[[], object]  # makes happen what a pending call is waiting for


class OutOfTime(Exception):
    """The drafter's time is up."""


@dataclass(frozen=True)
class Reply:
    """One call that the lab made, with tmux before and after it."""

    request: Proposal
    values: Json  # of the request's placeholders
    exchange: Exchange
    refusal: str  # empty if the server said that it did what was asked
    before: State
    after: State

    @property
    def result(self) -> Any:
        return self.exchange.result

    @property
    def payload(self) -> Payload:
        return payload_in(self.result)


class Lab:
    """Where trials are made. A trial calls `arrange`, and then aims its calls at `target`."""

    target: PaneRow  # set by `arrange`

    def __init__(
        self, sandbox: Sandbox, launch: Launch, deadline: float, hasty: bool = False
    ) -> None:
        """A `hasty` lab gives up on a reply soon after the server has stopped working."""
        self.sandbox = sandbox
        self.launch = launch
        self.deadline = deadline
        self.mapped: dict[str, Json] = {}  # the mappings so far, for trials that build on them
        self.state = State(rows=[])  # as it was last read
        self.replies: list[Reply] = []
        self._hasty = hasty
        self._server: Connection | None = None

    @property
    def server(self) -> Connection:
        """The running server, or a new one if the last call left it dead or busy."""
        if self._server and self._server.usable:
            return self._server
        return self.start_server()

    def start_server(self) -> Connection:
        """A new server, after its opening. It has no `tools` if that failed."""
        self.stop_server()
        seconds = self._require_time()
        server = Connection(self.sandbox, self.launch, self.launch.protocol or DEFAULT_REVISION)
        self._server = server
        server.startup_seconds = min(server.startup_seconds, seconds)
        server.open()
        self._require_time()
        return server

    def stop_server(self) -> None:
        if self._server:
            self._server.kill()
        self._server = None

    def output_schema(self, tool: str) -> Any:
        return dig(self.server.tools, tool, "outputSchema")

    def tmux(self, *commands: list[str], socket: str = "main") -> bool:
        """Run the commands as one command line of tmux, and say whether it succeeded."""
        words = list(commands[0])
        for command in commands[1:]:
            words += [";", *command]
        return not self.sandbox.driver.tmux(words=words, socket=socket)["status"]

    def start_tmux(self) -> None:
        self.tmux(["new-session", "-d", "-s", _KEEPER, IDLE])

    def read_state(self) -> State:
        self.state = self.sandbox.read_state()
        return self.state

    def arrange(self, program: str = IDLE) -> None:
        """Make a new target that runs `program`, and remove what earlier trials left.

        The target is in no current session, window or pane, so a tool that ignores its argument
        misses it. Its numbers differ from its neighbours', so a value in a reply says which it is.
        """
        # tmux stays alive if it can, since some servers hold on to the one that they first saw.
        if not self.tmux(["kill-session", "-at", f"={_KEEPER}"]):
            self.stop_server()
            self.sandbox.driver.stop_tmux()
            self.start_tmux()
        window = "=zq-work:zq-second"
        make_target = ["split-window", "-dh", "-l", "57", "-t", window]
        if program != SHELL:
            make_target.append(program)
        self.tmux(
            ["new-session", "-d", "-s", "zq-work", "-n", "zq-first", IDLE],
            ["new-window", "-d", "-t", "=zq-work:3", "-n", "zq-second", IDLE],
            make_target,
            ["split-window", "-dv", "-l", "7", "-t", window, IDLE],
            ["new-session", "-d", "-s", "zq-last", "-n", "zq-only", IDLE],
        )
        rows = rows_with(self.read_state(), "window_name", "zq-second")
        if len(rows) != 3:
            raise SandboxError(
                "The server changed tmux while it was being arranged for a trial.",
                "Start it with whatever option keeps it from managing tmux by itself.",
            )
        self.target = max(rows, key=lambda row: row.left)

    def feed(self, text: str, wait: bool = True) -> None:
        """Make the target show the text, as if its program had printed it."""
        target = self.target
        assert target.tty is not None  # only a row from a transcript has none
        with contextlib.suppress(SandboxError):  # a wrong guess may have removed the pane
            self.sandbox.driver.feed(pane=target.pane, tty=target.tty, text=text, wait=wait)

    def target_lines(self) -> list[str]:
        """The target's history and screen, as they were last read."""
        screen = self.state.screens.get(self.target.pane)
        return screen.joined if screen else []

    def target_values(self) -> Json:
        """The values of the placeholders that name the target."""
        return {
            "pane.id": self.target.pane,
            "window.id": self.target.window,
            "session.id": self.target.session,
            "session.name": self.target.session_name,
        }

    def call(self, request: Proposal, values: Json, nudge: Nudge | None = None) -> Reply:
        """Make the call. `nudge` is repeated for as long as the call is pending."""
        server = self.server
        before = self.state
        seconds = min(limits.CALL_SECONDS + values.get("timeout", 0), self._require_time())
        arguments = fill(request.arguments, values, request.tables)
        exchange = server.request("tools/call", {"name": request.tool, "arguments": arguments})

        def await_response(seconds: float) -> bool:
            return bool(server.until(lambda: exchange.response, seconds))

        if nudge:
            self.sandbox.driver.await_underway(server=server.process)
            for _ in range(int(seconds / _NUDGE_SECONDS)):
                nudge()
                if await_response(_NUDGE_SECONDS) or server.ended:
                    break
        elif not self._hasty:
            await_response(seconds)
        elif not await_response(_HASTY_SECONDS):
            server.await_rest()
            await_response(_HASTY_SECONDS)
        self._require_time()  # a call that we cut short says nothing about the server

        refusal = _refusal(exchange.response)
        reply = Reply(request, values, exchange, refusal, before, self.read_state())
        self.replies.append(reply)
        return reply

    def _require_time(self) -> float:
        """The seconds that are left. Raises OutOfTime if there are none."""
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise OutOfTime
        return seconds


def _refusal(response: Json | None) -> str:
    """The server's words for why it did not make the call, or "" if it made it.

    An error that is sent as a plain result counts too. The contract judges how it was sent.
    """
    if response is None:
        return "no reply"
    result = response.get("result")
    text = text_of(result)
    if "error" in response:
        said = str(dig(response, "error", "message"))
    elif dig(result, "isError") is True or text.lower().startswith(("error", "failed")):
        said = text
    elif error := dig(payload_of(result, "json"), "error"):
        said = str(error)
    else:
        return ""
    return fold(" ".join(said.split()), 160) or "an error"
