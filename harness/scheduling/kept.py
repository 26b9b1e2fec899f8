"""Keep a server alive from one cell to the next, since starting one takes longer than a cell."""

from dataclasses import dataclass

from harness.conductor.connection import Connection
from harness.conductor.play import play, reset
from harness.model.adapter import Surface
from harness.model.recording import EarlierScenario, Recording
from harness.model.scenario import ScenarioData
from harness.sandbox.programs import environment_for
from harness.sandbox.session import Sandbox
from harness.scheduling.plan import PlannedCell
from harness.scheduling.prepared import PreparedSubject
from harness.support.errors import ConformError

# In each revision these share one new process, in this order: the last one closes its stdin.
# protocol/calls has its own, since a late reply to its cancelled call would fail the next cell.
PROTOCOL_SERIES = ("protocol/catalog", "protocol/batch", "protocol/bytes", "protocol/messages")


@dataclass(frozen=True)
class ServerKey:
    """Cells that have the same key can use the same server."""

    subject: str
    protocol: str


@dataclass
class _KeptServer:
    """A server that is still running after a cell, for the next one to use."""

    key: ServerKey
    sandbox: Sandbox
    server: Connection
    earlier: list[EarlierScenario]  # what it has served


class ServerKeeper:
    """Keeps at most one server. Close it, to end that server."""

    def __init__(self) -> None:
        self._kept: _KeptServer | None = None

    def close(self) -> None:
        kept = self._kept
        self._kept = None
        if kept:
            kept.sandbox.close()

    def play(
        self, prepared: PreparedSubject, cell: PlannedCell, scenario: ScenarioData
    ) -> Recording:
        """Play the cell on the server of the cell before it if possible, and keep its server."""
        key = ServerKey(cell.subject, cell.key.protocol)
        if kept := self._take_kept(key, prepared.surface):
            sandbox = kept.sandbox
            reused = kept.server
            earlier = kept.earlier
        else:
            sandbox = sandbox_for(prepared)
            reused = None
            earlier = []
        try:
            recording, server = play(sandbox, cell.key, scenario, prepared.surface, reused)
        except BaseException:
            sandbox.close()
            raise
        if server:
            self._kept = _KeptServer(key, sandbox, server, [*earlier, requests_in(recording)])
        else:
            sandbox.close()
        recording.earlier = earlier
        return recording

    def _take_kept(self, key: ServerKey, surface: Surface) -> _KeptServer | None:
        """The kept server, made ready for another scenario. One that will not do is closed."""
        kept = self._kept
        if kept is None or kept.key != key:
            self.close()
            return None
        try:
            reset(kept.sandbox, surface)
        except ConformError:
            self.close()
            return None
        self._kept = None
        kept.server.begin_again([each.scenario for each in kept.earlier])
        return kept


def in_series(cells: list[PlannedCell]) -> list[list[PlannedCell]]:
    """The cells, with those that share a process for the protocol together. Others stand alone."""
    found: list[list[PlannedCell]] = []
    shared: dict[tuple[str, str, int], list[PlannedCell]] = {}
    for cell in cells:
        if cell.key.scenario not in PROTOCOL_SERIES:
            found.append([cell])
            continue
        key = (cell.subject, cell.key.protocol, cell.repeat)
        if key not in shared:
            shared[key] = []
            found.append(shared[key])
        shared[key].append(cell)
    for series in shared.values():
        series.sort(key=lambda cell: PROTOCOL_SERIES.index(cell.key.scenario))
    return found


def sandbox_for(prepared: PreparedSubject, scenario: ScenarioData | None = None) -> Sandbox:
    environment = prepared.environment
    assert environment, "a subject that was not installed is never played"
    if scenario:
        environment = environment_for(environment, scenario.settings)
    return Sandbox(environment, prepared.surface.launch.socket_name)


def requests_in(recording: Recording) -> EarlierScenario:
    """What a scenario asked of its server, for the recordings of those that follow it."""
    requests = []
    if recording.servers:
        for line in recording.servers[0].wire:
            if line.speaker == "client" and line.step is not None:
                requests.append(line.text)
    return EarlierScenario(scenario=recording.cell.scenario, requests=requests)
