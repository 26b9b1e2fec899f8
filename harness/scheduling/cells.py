"""Play and judge cells one after another, each on a new server or on one that was kept."""

import time
import traceback
from collections import Counter
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from harness.adapters.support import too_old
from harness.baseline.excusing import new_keys
from harness.conductor.play import play, reset
from harness.install.cache import damaged_among, hold_all
from harness.judge import whole_cell
from harness.model.recording import EarlierScenario, Recording, pack
from harness.model.results import Result, unjudged_calls
from harness.model.scenario import ScenarioData, starts_the_server
from harness.sandbox.programs import why_programs_are_missing
from harness.scheduling.kept import (
    PROTOCOL_SERIES,
    ServerKeeper,
    ServerKey,
    requests_in,
    sandbox_for,
)
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.plays import Plays
from harness.scheduling.prepared import PreparedSubject
from harness.support.errors import ConformError

_STDERR_KEPT = 4000
_HUNG_STARTS_BEFORE_GIVING_UP = 2


@dataclass
class Played:
    """What comes back from a cell."""

    cell: str
    results: list[Result]
    recording: bytes = b""  # packed
    seconds: float = 0.0
    stderr: str = ""
    after: list[str] | None = None  # what its rerun command plays first, if a replay settled that


def needs_own_process(scenario_id: str, scenario: ScenarioData) -> bool:
    """Whether the scenario judges how a server starts, or cannot share the usual server."""
    return bool(
        scenario.settings.own_process
        or scenario.settings.locale is not None
        or scenario.settings.client != "plain"
        or scenario.settings.tmux_versions is not None
        or scenario_id.startswith("protocol/")
    )


def without_playing(plan: Plan, cell: PlannedCell) -> Played | None:
    """The result of a cell that needs no sandbox to decide."""
    prepared = plan.prepared_subjects[cell.subject]
    subject = prepared.subject
    if subject.error:
        return _error_in(cell, subject.error)
    scenario = plan.scenarios[cell.key.scenario]
    for minimum in (prepared.surface.minimum_tmux, scenario.settings.minimum_tmux):
        if reason := too_old(minimum, subject.tmux):
            return Played(cell.id, [whole_cell(cell.key, cell.repeat, "unsupported", reason)])
    assert prepared.environment, "only a subject with an error has none"
    if reason := why_programs_are_missing(prepared.environment, scenario.settings):
        return Played(cell.id, [whole_cell(cell.key, cell.repeat, "unsupported", reason)])
    return None


def _error_in(cell: PlannedCell, reason: str) -> Played:
    return Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", reason)])


def last_of_stderr(recording: Recording) -> str:
    """The end of what the recording's servers wrote to stderr, for the report."""
    return "".join(log.stderr for log in recording.servers)[-_STDERR_KEPT:]


def _mounts_of(prepared: PreparedSubject) -> list[str]:
    environment = prepared.environment
    if environment is None:
        return []
    return list(dict.fromkeys([*environment.tools.mounts, *environment.installed.mounts]))


class CellRunner:
    """Plays the cells of a plan in this process. Close it, to end the server that it keeps."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._usual = ServerKeeper()
        self._for_protocol = ServerKeeper()  # apart, so that another revision ends no other server
        self._hung_starts: Counter[ServerKey] = Counter()
        for prepared in plan.prepared_subjects.values():
            hold_all(_mounts_of(prepared))  # so that no other process clears them from the cache

    def run(self, cell: PlannedCell) -> Played:
        """One bad cell never stops the others, not even through a fault of our own."""
        try:
            return self._run(cell)
        except Exception as error:
            self.close()
            return _error_in(cell, own_fault(error))

    def _run(self, cell: PlannedCell) -> Played:
        started = time.monotonic()
        key = ServerKey(cell.subject, cell.key.protocol)
        if self._hung_starts[key] >= _HUNG_STARTS_BEFORE_GIVING_UP:
            reason = "the server hung at start-up in the cells before this one"
            return Played(cell.id, [whole_cell(cell.key, cell.repeat, "blocked", reason)])
        try:
            recording, results = self._play_and_judge(cell)
        except ConformError as error:
            return _error_in(cell, self._damage(cell) or str(error))
        # Checking every file takes a while, so it is done only where the port would be blamed.
        baseline = self._plan.prepared_subjects[cell.subject].excusing
        is_suspect = new_keys(results, baseline) or unjudged_calls(results).total > 0
        if is_suspect and (damage := self._damage(cell)):
            self.close()
            return _error_in(cell, damage)
        if _hung_at_startup(recording):
            self._hung_starts[key] += 1
        else:
            self._hung_starts[key] = 0
        seconds = time.monotonic() - started
        stderr = last_of_stderr(recording)
        return Played(cell.id, results, pack(recording), seconds, stderr, recording.rerun_after)

    def close(self) -> None:
        self._usual.close()
        self._for_protocol.close()

    def _damage(self, cell: PlannedCell) -> str:
        """The error to give if what we installed for the cell has since been damaged."""
        folder = damaged_among(_mounts_of(self._plan.prepared_subjects[cell.subject]))
        if folder is None:
            return ""
        return (
            f"{folder} was damaged during the run, which is no fault of the port.\n"
            "Next: Run again, which installs it anew."
        )

    def _play_and_judge(self, cell: PlannedCell) -> tuple[Recording, list[Result]]:
        prepared = self._plan.prepared_subjects[cell.subject]
        scenario = self._plan.scenarios[cell.key.scenario]
        fresh = self._plan.fresh or not prepared.surface.launch.can_be_reused
        on_new_server = partial(self._on_new_server, prepared, cell)
        is_in_series = cell.key.scenario in PROTOCOL_SERIES
        if not is_in_series:
            self._for_protocol.close()
        if self._plan.after or fresh:
            first_play = partial(on_new_server, self._plan.after)
        elif is_in_series:
            first_play = partial(self._for_protocol.play, prepared, cell, scenario)
        elif needs_own_process(cell.key.scenario, scenario):
            first_play = partial(on_new_server, [])
        else:
            first_play = partial(self._usual.play, prepared, cell, scenario)
        plays = Plays(on_new_server, prepared.excusing, cell.repeat)
        recording, results = plays.settle(first_play, self._plan.after)
        if plays.suspects_the_server:
            self.close()  # it could fail the cells after this one too
        return recording, results

    def _on_new_server(
        self, prepared: PreparedSubject, cell: PlannedCell, after: list[str]
    ) -> Recording:
        """Play the cell on a server of its own, once that has served the scenarios `after`."""
        surface = prepared.surface
        scenarios = self._plan.scenarios
        earlier: list[EarlierScenario] = []
        server = None
        with sandbox_for(prepared, scenarios[cell.key.scenario]) as sandbox:
            for name in after:
                key = structs.replace(cell.key, scenario=name)
                recording, server = play(sandbox, key, scenarios[name], surface, server)
                earlier.append(requests_in(recording))
                reset(sandbox, surface)
                if server is None:
                    raise ConformError(
                        f"The server could not be used again after {name}.",
                        "Run that scenario alone to see why.",
                    )
                server.begin_again([each.scenario for each in earlier])
            recording, _ = play(sandbox, cell.key, scenarios[cell.key.scenario], surface, server)
        recording.earlier = earlier
        return recording


def _hung_at_startup(recording: Recording) -> bool:
    """Whether the server stayed alive and never got through its opening."""
    for step in recording.steps:
        if starts_the_server(step.spec):
            return step.status == "blocked" and recording.servers[0].exit_status is None
    return False


def own_fault(error: Exception) -> str:
    """The message for an exception that is a bug of the harness."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"The harness failed in {place.name}, line {place.lineno}: {error!r:.200}\n"
        "Next: report this, with the command that reruns the cell."
    )
