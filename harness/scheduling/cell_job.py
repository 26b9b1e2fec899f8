"""Playing cells as a job for the pool of workers. A task is a cell, or a series of them."""

from collections.abc import Callable

from harness.model.stored import from_json, to_json
from harness.scheduling.cells import CellRunner, Played
from harness.scheduling.kept import in_series
from harness.scheduling.plan import Plan
from harness.scheduling.workers.jobs import Send, WorkerJob
from harness.support.files import Json


def cell_job(plan: Plan) -> WorkerJob:
    names = [series[0].id for series in in_series(plan.cells)]
    return WorkerJob(f"{__name__}:CellTasks", plan.to_json(), names)


def taking_played(take: Callable[[Played], None]) -> Callable[[Json], None]:
    """The pool's `on_message` for this job. A cell whose worker died never reaches `take`."""
    return lambda message: take(from_json(message, Played))


class CellTasks:
    """The worker's side of the job."""

    def __init__(self, arguments: Json) -> None:
        plan = Plan.from_json(arguments)
        self._tasks = in_series(plan.cells)
        self._runner = CellRunner(plan)

    def run(self, index: int, send: Send) -> None:
        for cell in self._tasks[index]:
            send(to_json(self._runner.run(cell)))

    def close(self) -> None:
        self._runner.close()
