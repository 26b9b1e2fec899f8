"""One cell in progress: its sandbox, its servers and its recording so far."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from harness.adapters.support import why_tmux_is_unfit
from harness.conductor.connection import Connection
from harness.conductor.knowledge import Knowledge
from harness.conductor.warm_up import warm_up
from harness.driver.twin import MayEnd
from harness.model.adapter import Launch
from harness.model.recording import DEFAULT_REVISION, Recording, StepLog, StepStatus, Trace
from harness.model.scenario import ScenarioStep, involves_the_server
from harness.model.state import PaneRow, State, helpers_in, rows_with
from harness.model.stored import from_json, to_json
from harness.model.wire import Exchange
from harness.sandbox.session import Sandbox
from harness.support import limits
from harness.support.errors import SandboxError
from harness.support.files import Json

_TIDYING_READS = 2  # how often tmux is read again while a server seems to be tidying up


@dataclass
class NotDone(Exception):
    """A step cannot be played. With `final`, nor can any after it."""

    status: StepStatus
    reason: str
    final: bool = True


class Stage:
    """All that the code which plays a step works with.

    `begin` adds a step to the recording. Whatever is then sent, run, read or observed through the
    stage is noted on that step.
    """

    def __init__(self, sandbox: Sandbox, recording: Recording, reused: Connection | None) -> None:
        self.sandbox = sandbox
        self.recording = recording
        self.surface = recording.surface
        self.knowledge = Knowledge()
        self.connections: list[Connection] = []
        self.main: Connection | None = None  # the server that operations go to
        self._reused = reused  # from an earlier cell, until it becomes `main`
        self._state_index: int | None = None  # of the last reading, in the recording
        self._twin_index: int | None = None
        self._before_start = State(rows=[], clients=0)  # tmux just before `main` was started
        self._for_twin: list[list[str]] = []  # what tmux has had, and the twin has not yet
        sandbox.take_lost_seconds()  # a pause between two cells spoils neither

    def spawn(
        self,
        launch: Launch | None = None,
        client: str | None = None,
        env: dict[str, str | None] | None = None,
    ) -> Connection:
        """Another server process, with nothing sent to it yet."""
        scenario = self.recording.scenario
        env = dict(env or {})
        if scenario.locale is not None:
            env |= {"LANG": None, "LC_ALL": scenario.locale or None}
        launch = launch or self.surface.launch
        revision = self.recording.cell.protocol
        connection = Connection(self.sandbox, launch, revision, client or scenario.client, env)
        return self._adopt(connection)

    def _adopt(self, connection: Connection) -> Connection:
        """Make the server a part of this cell's recording."""
        connection.step = len(self.recording.steps) - 1
        self.connections.append(connection)
        self.recording.servers.append(connection.log)
        return connection

    def open(self, connection: Connection) -> Connection:
        """`connection` after its opening. Raises NotDone if that fails."""
        if refusal := connection.open():
            raise NotDone("unsupported", refusal)
        unfit = why_tmux_is_unfit(self.surface, self.recording.scenario)
        # An exit with status 0 would tell the host that all is well.
        if unfit and connection.tools is None and connection.log.exit_status:
            connection.log.may_refuse = True
            raise NotDone("unsupported", f"the server would not start, as it may: {unfit}")
        silent = not any(each.response for each in connection.conversation.exchanges)
        if connection.modern and silent and self._answers_initialize():
            connection.log.may_refuse = True  # an older server may ignore discovery, or exit
            raise NotDone("unsupported", f"the server does not offer {connection.revision}")
        if connection.tools is None:
            raise NotDone("blocked", "the server did not start up and list its tools")
        return connection

    def greet_spare(self, version: str, label: str) -> tuple[Connection, Exchange]:
        """Send initialize to another process, which is free to turn us away and exit."""
        spare = self.spawn()
        spare.log.may_refuse = True
        if spare.modern:
            spare.revision = version  # so that the request has no `_meta` of 2026-07-28
        return spare, spare.initialize(version, label=label, optional=True)

    def _answers_initialize(self) -> bool:
        """Whether another process accepts the handshake of the revisions before 2026-07-28."""
        spare, hello = self.greet_spare(DEFAULT_REVISION, "fallback")
        spare.kill()
        return hello.succeeded

    def start_main(self, env: dict[str, str], no_socket: bool = False) -> None:
        """Start the server that operations go to, or take over the one from an earlier cell.

        With `no_socket`, it is not given the variables that say where tmux is.
        """
        if self._state_index is not None:
            self._before_start = self.state
        if self._reused and not env and not no_socket:
            self.main = self._adopt(self._reused)
        else:
            launch = self.surface.launch
            usual = launch.env
            if no_socket:
                usual = {name: value for name, value in usual.items() if "{socket" not in value}
            self.main = self.open(self.spawn(replace(launch, env=usual | env)))
            # A scenario of the protocol must see all that the server says from its start.
            if not self.recording.cell.scenario.startswith("protocol/"):
                warm_up(self.main, self.surface)
        self._reused = None

    @property
    def server(self) -> Connection:
        assert self.main, "the player starts the server before any step that needs it"
        return self.main

    def begin(self, spec: ScenarioStep) -> StepLog:
        """End the current step, and add a new one to the recording."""
        self.note_lost_time()
        step = StepLog(
            spec=spec, status="done", before=self._state_index, twin_before=self._twin_index
        )
        self.recording.steps.append(step)
        for connection in self.connections:
            connection.step = len(self.recording.steps) - 1
        return step

    def leave_out(self, spec: ScenarioStep, status: StepStatus, reason: str) -> StepLog:
        """Record a step that is not played, and why."""
        step = self.begin(spec)
        step.status = status
        step.reason = reason
        return step

    def note_lost_time(self) -> None:
        """Call it as a step ends. If the harness stood still meanwhile, the step says so."""
        if self.recording.steps and (seconds := self.sandbox.take_lost_seconds()):
            self.observe(lost_seconds=round(seconds, 1))

    @property
    def step(self) -> StepLog:
        return self.recording.steps[-1]

    def observe(self, **observed: Any) -> None:
        """Note on the current step something that only the conductor can see."""
        self.step.observed.update(observed)

    def observe_another(self, name: str, item: object) -> None:
        """Like `observe`, for something that a step may have several of."""
        self.step.observed.setdefault(name, []).append(item)

    @property
    def state(self) -> State:
        """tmux as last seen."""
        if self._state_index is None:
            return State(rows=[])
        return self.recording.states[self._state_index]

    @property
    def twin(self) -> State:
        """The twin as last seen."""
        if self._twin_index is None or self.recording.twin is None:
            return State(rows=[])
        return self.recording.twin[self._twin_index]

    def look(self) -> State:
        """Read tmux and the twin afresh, after something that the harness did itself."""
        state = self.read_tmux()
        self.update_twin("any")
        return state

    def look_before(self) -> None:
        """Give the current step a state to start from, if it is the first."""
        if self.step.before is None:
            self.look()
            self.step.before = self.step.after
            self.step.twin_before = self.step.twin_after

    def keep_state(self) -> None:
        """Record that the current step ends as it began, without reading tmux."""
        self.step.after = self.step.before
        self.step.twin_after = self.step.twin_before

    def tell_twin(self, words: list[str]) -> None:
        """Keep a tmux command for the next `update_twin`."""
        self._for_twin.append(words)

    def update_twin(self, may_end: MayEnd) -> str:
        """Bring the twin up to the last state. Returns what it said if it refused a command."""
        commands = self._for_twin
        self._for_twin = []
        if self.recording.twin is None:
            return ""
        mirrored = self.sandbox.driver.mirror(commands=commands, may_end=may_end)
        self._twin_index = _index_after_adding(
            self.recording.twin, from_json(mirrored["state"], State)
        )
        self.step.twin_after = self._twin_index
        return mirrored["refusal"]

    def read_tmux(self) -> State:
        """Read tmux afresh, as the state after the current step."""
        traced = involves_the_server(self.step.spec)
        state = self.sandbox.read_state(traced=traced)
        if self.main and self.main.usable and traced:
            # A server may still be tidying up just after its reply.
            for _ in range(_TIDYING_READS):
                if not _has_more(state, self.state):
                    break
                self.sandbox.driver.await_underway(server=self.main.process)
                state = self.sandbox.read_state(traced=traced)
        if traced:
            commands, gap = self.sandbox.driver.trace()
            self.step.trace = Trace(commands=commands, incomplete=gap)
        self._state_index = _index_after_adding(self.recording.states, state)
        self.step.after = self._state_index
        if state.restless:
            raise SandboxError(
                f"tmux's panes were still changing {limits.SETTLE_SECONDS:.0f} s after a step, "
                "so there is no state to judge it by.",
                "Use programs that come to rest, or run on a less busy machine.",
            )
        return self.state

    def note_passing_state(self) -> int:
        """Record tmux in the middle of a step, and return the index of that state."""
        return _index_after_adding(self.recording.states, self.sandbox.read_state(traced=True))

    def await_release(self, before: State) -> Json:
        """Wait until the servers hold only the processes and clients that they did `before`."""
        driver = self.sandbox.driver
        return driver.await_release(
            helpers=to_json(helpers_in(before)), clients=before.clients or 0
        )

    def await_orphans(self) -> Json:
        """After the server's exit: wait until nothing is left of all that it started."""
        return self.await_release(self._before_start)

    def stop_tmux(self) -> None:
        self.note_command("tmux", "kill-server")
        self.sandbox.driver.stop_tmux()

    def note_command(self, *words: str) -> None:
        """Record a shell command that stands for what we did, so that a report can show it."""
        self.step.commands.append(list(words))

    def tmux(self, *words: str, socket: str = "main", may_fail: bool = False) -> str:
        """Run a tmux command of the harness's own, which must work."""
        if socket == "decoy":
            self.note_command("tmux", "-L", "default", *words)
        else:
            self.note_command("tmux", *words)
        output = self.sandbox.driver.tmux(words=list(words), socket=socket)
        if output["status"] and not may_fail:
            raise SandboxError(
                f"`tmux {' '.join(words):.200}` failed: {output['stderr'].strip()}",
                "Check the scenario's step against this version of tmux.",
            )
        if socket == "main":
            self.tell_twin(list(words))
        return output["stdout"]

    def row_of(self, pane: str) -> PaneRow | None:
        rows = rows_with(self.state, "pane", pane)
        return rows[0] if rows else None


def _index_after_adding(states: list[State], state: State) -> int:
    """The index of `state`, which is added only if it differs from the last one."""
    if not states or states[-1] != state:
        states.append(state)
    return len(states) - 1


def _has_more(now: State, before: State) -> bool:
    """Whether there are files, buffers, clients or processes that were not there before."""
    if (now.clients or 0) > (before.clients or 0):
        return True
    if len(helpers_in(now)) > len(helpers_in(before)):
        return True
    new_buffers = now.buffers.keys() - before.buffers.keys()
    new_files = set(now.other_files or ()) - set(before.other_files or ())
    return bool(new_buffers or new_files)
