"""Run cells one after another, keeping a server alive across the scenarios that allow it."""

import time
from dataclasses import dataclass, field

from harness.catalog.baseline import excuse
from harness.conductor.connection import Connection
from harness.conductor.play import play, reset
from harness.errors import ConformError
from harness.files import Json
from harness.judge import judge, whole_cell
from harness.mapping.support import too_old
from harness.recording import Recording, pack
from harness.results import Result
from harness.runner.plan import Entrant, Plan, PlannedCell
from harness.sandbox.session import Sandbox

REUSE_CLAUSE = "reuse.independent"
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


@dataclass
class _Kept:
    key: object
    sandbox: Sandbox
    server: Connection
    served: list[str] = field(default_factory=list)


def needs_own_process(scenario_id: str, scenario: Json) -> bool:
    return bool(
        scenario.get("own_process")
        or scenario.keys() & {"locale", "client"}
        or scenario_id.startswith("protocol/")
    )


def without_playing(plan: Plan, cell: PlannedCell) -> Played | None:
    """The result of a cell that needs no sandbox to decide."""
    subject = plan.entrants[cell.subject].subject
    if "error" in subject:
        return Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", subject["error"])])
    if reason := too_old(subject["surface"], subject["tmux"]):
        return Played(cell.id, [whole_cell(cell.key, cell.repeat, "unsupported", reason)])
    return None


def sandbox_for(entrant: Entrant) -> Sandbox:
    assert entrant.environment, "a subject that was not installed is never played"
    return Sandbox(entrant.environment, entrant.subject["surface"]["launch"].get("socket_name"))


class CellRunner:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._kept: _Kept | None = None
        self._hung_starts: dict[object, int] = {}

    def run(self, cell: PlannedCell) -> Played:
        started = time.monotonic()
        launch = (cell.subject, cell.key["protocol"])
        if self._hung_starts.get(launch, 0) >= _HUNG_STARTS_BEFORE_GIVING_UP:
            reason = "the server hung at start-up in the cells before this one"
            return Played(cell.id, [whole_cell(cell.key, cell.repeat, "blocked", reason)])
        try:
            recording, results = self._play_and_judge(cell)
        except ConformError as error:
            return Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", str(error))])
        self._hung_starts[launch] = (self._hung_starts.get(launch, 0) + 1) * _hung(recording)
        stderr = "".join(log["stderr"] for log in recording["servers"])[-_STDERR_KEPT:]
        return Played(cell.id, results, pack(recording), time.monotonic() - started, stderr)

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            kept.sandbox.close()

    def _play_and_judge(self, cell: PlannedCell) -> tuple[Recording, list[Result]]:
        entrant = self._plan.entrants[cell.subject]
        scenario = self._plan.scenarios[cell.key["scenario"]]
        fresh = self._plan.fresh or entrant.subject["surface"]["launch"].get("own_process")
        if fresh or needs_own_process(cell.key["scenario"], scenario):
            return self._alone(entrant, cell, scenario)
        recording, served = self._on_kept_server(entrant, cell, scenario)
        results = self._judge(entrant, cell, recording)
        new = [result for result in results if result["outcome"] in ("fail", "warn", "error")]
        if not new or not served:
            return recording, results
        recording, results = self._alone(entrant, cell, scenario)
        alone = {result["clause"] for result in results if "findings" in result}
        alone |= {result["clause"] for result in results if result["outcome"] == "error"}
        if only_on_reuse := [result for result in new if result["clause"] not in alone]:
            self.close()
            results.append(_reuse_warning(only_on_reuse, served))
            excuse(results[-1:], entrant.known)
        return recording, results

    def _judge(self, entrant: Entrant, cell: PlannedCell, recording: Recording) -> list[Result]:
        results = judge(recording, cell.repeat)
        excuse(results, entrant.known)
        return results

    def _alone(
        self, entrant: Entrant, cell: PlannedCell, scenario: Json
    ) -> tuple[Recording, list[Result]]:
        with sandbox_for(entrant) as sandbox:
            recording, _ = play(sandbox, cell.key, scenario, entrant.subject["surface"])
        return recording, self._judge(entrant, cell, recording)

    def _on_kept_server(
        self, entrant: Entrant, cell: PlannedCell, scenario: Json
    ) -> tuple[Recording, list[str]]:
        """The recording, and the scenarios that its server had served before."""
        surface, key = entrant.subject["surface"], (cell.subject, cell.key["protocol"])
        kept = self._take_kept(key, surface)
        sandbox = kept.sandbox if kept else sandbox_for(entrant)
        served = kept.served if kept else []
        server = None
        try:
            reused = kept.server if kept else None
            recording, server = play(sandbox, cell.key, scenario, surface, reused)
        finally:
            if server:
                self._kept = _Kept(key, sandbox, server, [*served, cell.key["scenario"]])
            else:
                sandbox.close()
        return recording, served

    def _take_kept(self, key: object, surface: Json) -> _Kept | None:
        if self._kept and self._kept.key == key:
            try:
                reset(self._kept.sandbox, surface)
            except ConformError:
                pass  # it cannot be made clean, so a new one takes its place
            else:
                kept, self._kept = self._kept, None
                kept.server.begin_again(kept.served)
                return kept
        self.close()
        return None


def _hung(recording: Recording) -> bool:
    """Whether the server stayed alive and never got through its opening."""
    starts = [step for step in recording["steps"] if step["spec"].get("server") == "start"]
    blocked = bool(starts) and starts[0]["status"] == "blocked"
    return blocked and recording["servers"][0]["exit_status"] is None


def _reuse_warning(failures: list[Result], served: list[str]) -> Result:
    first = failures[0]
    what = first["findings"][0]["summary"] if "findings" in first else first.get("reason", "")
    warning = first.copy()
    warning.pop("reason", None)
    warning["clause"], warning["outcome"] = REUSE_CLAUSE, "warn"
    warning["findings"] = [
        {
            "summary": f"{first['clause']} broke only on a server that had served other scenarios",
            "expected": "the same verdict as on a new server",
            "actual": {"failure": what, "served_before": served},
        }
    ]
    return warning
