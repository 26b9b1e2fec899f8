"""One default run of the port as it is, which shows the cells that reach each line."""

from collections import defaultdict
from dataclasses import dataclass, field

from bench.strength.operators import Mutant
from bench.strength.probes import Probe, ProbedCells
from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.model.stored import from_json
from harness.scheduling.cells import Played
from harness.scheduling.plan import Plan
from harness.scheduling.schedule import default_jobs
from harness.scheduling.workers.jobs import WorkerGroup, WorkerJob
from harness.scheduling.workers.pool import run_on_workers
from harness.support.errors import ConformError
from harness.support.files import Json


@dataclass
class Survey:
    """What the port does with no mutant in it."""

    # By probe, and then by cell: how often the cell reaches it, for each second that it takes.
    reach: dict[Probe, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    failing: dict[str, str] = field(default_factory=dict)  # by cell, what fails even so

    def cells_for(self, mutant: Mutant) -> list[str]:
        """The cells that reach the mutant. Those that may catch it soonest come first."""
        rates = self.reach[Probe(mutant.file, mutant.function, mutant.line)]
        cells = [cell for cell in rates if cell not in self.failing]
        return sorted(cells, key=lambda cell: (-rates[cell], cell))


def what_fails(played: Played, baseline: Baseline) -> str:
    """A clause by which the cell would fail a run, or "". A warning fails none."""
    for result in apply_baseline(played.results, baseline):
        if result.outcome in ("fail", "error"):
            return result.clause
    return ""


def survey_of(plan: Plan, probes: list[Probe]) -> Survey:
    (prepared,) = plan.prepared_subjects.values()
    survey = Survey()

    def take(message: Json) -> None:
        played = from_json(message["played"], Played)
        for number, times in message["hits"]:
            survey.reach[probes[number]][played.cell] = times / played.seconds
        if clause := what_fails(played, prepared.baseline):
            survey.failing[played.cell] = clause

    def give_up() -> None:
        raise ConformError("A worker died, so its cell is lost.", "Run it again.")

    runner = f"{ProbedCells.__module__}:{ProbedCells.__name__}"
    job = WorkerJob(runner, plan.to_json(), [cell.id for cell in plan.cells])
    run_on_workers([WorkerGroup(job, default_jobs())], take, give_up)
    return survey
