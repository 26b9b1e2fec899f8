"""One cell in progress: its sandbox, its servers and its recording so far."""

from dataclasses import dataclass
from typing import Any

from harness.conductor.connection import Connection
from harness.conductor.knowledge import Knowledge
from harness.model.recording import DEFAULT_REVISION, Recording, State, StepLog, StepStatus
from harness.model.wire import Exchange
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json


@dataclass
class NotDone(Exception):
    """A step cannot be played. With `final`, nor can any after it."""

    status: StepStatus
    reason: str
    final: bool = True


class Stage:
    def __init__(self, sandbox: Sandbox, recording: Recording, reused: Connection | None) -> None:
        self.sandbox = sandbox
        self.recording = recording
        self.surface = recording["surface"]
        self.knowledge = Knowledge()
        self.connections: list[Connection] = []
        self.main: Connection | None = None  # the server that operations go to
        self._reused = reused
        self._state: int | None = None
        self._before_start: State = {"rows": [], "processes": [], "clients": 0}

    def spawn(self, launch: Json | None = None, client: str | None = None) -> Connection:
        """Another server process, with nothing sent to it yet."""
        scenario = self.recording["scenario"]
        env: dict[str, str | None] = {}
        if "locale" in scenario:
            env = {"LANG": None, "LC_ALL": scenario["locale"] or None}
        return self._adopt(
            Connection(
                self.sandbox,
                {**self.surface["launch"], **(launch or {})},
                self.recording["cell"]["protocol"],
                client or scenario.get("client", "plain"),
                env,
            )
        )

    def _adopt(self, connection: Connection) -> Connection:
        connection.step = len(self.recording["steps"]) - 1
        self.connections.append(connection)
        self.recording["servers"].append(connection.log)
        return connection

    def open(self, connection: Connection) -> Connection:
        """`connection` after its opening. Raises NotDone if that fails."""
        if refusal := connection.open():
            raise NotDone("unsupported", refusal)
        silent = not any(each.response for each in connection.conversation.exchanges)
        if connection.modern and silent and self._greets_as_before():
            connection.log["may_refuse"] = True  # an older server may ignore discovery, or exit
            raise NotDone("unsupported", f"the server does not offer {connection.revision}")
        if connection.tools is None:
            raise NotDone("blocked", "the server did not start up and list its tools")
        return connection

    def greet_spare(self, version: str, label: str) -> tuple[Connection, Exchange]:
        """Send initialize to another process, which is free to turn us away and exit."""
        spare = self.spawn()
        spare.log["may_refuse"] = True
        if spare.modern:
            spare.revision = version
        return spare, spare.initialize(version, label=label, optional=True)

    def _greets_as_before(self) -> bool:
        spare, hello = self.greet_spare(DEFAULT_REVISION, "fallback")
        spare.kill()
        return hello.succeeded

    def start_main(self) -> None:
        if self._state is not None:
            self._before_start = self.state
        self.main = self._adopt(self._reused) if self._reused else self.open(self.spawn())
        self._reused = None

    @property
    def server(self) -> Connection:
        assert self.main, "the player starts the server before any step that needs it"
        return self.main

    def begin(self, spec: Json) -> StepLog:
        step = StepLog(spec=spec, status="done")
        self.recording["steps"].append(step)
        for connection in self.connections:
            connection.step = len(self.recording["steps"]) - 1
        if self._state is not None:
            step["before"] = self._state
        return step

    @property
    def step(self) -> StepLog:
        return self.recording["steps"][-1]

    def observe(self, **observed: Any) -> None:
        """Note on the current step something that only the conductor can see."""
        self.step.setdefault("observed", {}).update(observed)

    @property
    def state(self) -> State:
        """tmux as last seen."""
        return {"rows": []} if self._state is None else self.recording["states"][self._state]

    def look(self) -> State:
        """Read tmux afresh, as the state after the current step."""
        states = self.recording["states"]
        deep = self.recording["scenario"].get("deep", False)
        state = self.sandbox.ask("state", deep=deep)
        if deep and state["clients"] > self.state.get("clients", 0):
            self.await_release(self.state)  # a client may be on its way out just after the reply
            state = self.sandbox.ask("state", deep=deep)
        if not states or states[-1] != state:
            states.append(state)
        self._state = self.step["after"] = len(states) - 1
        if state.get("restless"):
            raise SandboxError(
                f"tmux's panes were still changing {limits.SETTLE_SECONDS:.0f} s after a step, "
                "so there is no state to judge it by.",
                "Use programs that come to rest, or run on a less busy machine.",
            )
        return self.state

    def await_release(self, before: State) -> Json:
        """Wait until the servers hold only the processes and clients that they did `before`."""
        helpers = [process for process in before["processes"] if process["owner"] == "helper"]
        held: Json = self.sandbox.ask("await_release", helpers=helpers, clients=before["clients"])
        return held

    def await_orphans(self) -> Json:
        """After the server's exit: wait until nothing is left of all that it started."""
        return self.await_release(self._before_start)

    def note_command(self, *words: str) -> None:
        self.step.setdefault("commands", []).append(list(words))

    def tmux(self, *words: str, socket: str = "main") -> str:
        """Run a tmux command of the harness's own, which must work."""
        self.note_command("tmux", *(["-L", "default"] if socket == "decoy" else []), *words)
        output = self.sandbox.ask("tmux", words=words, socket=socket)
        if output["status"]:
            raise SandboxError(
                f"`tmux {' '.join(words):.200}` failed: {output['stderr'].strip()}",
                "Check the scenario's step against this version of tmux.",
            )
        stdout: str = output["stdout"]
        return stdout

    def row_of(self, pane: str) -> Json:
        return next((row for row in self.state["rows"] if row["pane"] == pane), {})
