"""Playing cells as a job for the pool of workers. Each cell is one task."""

from collections.abc import Callable

from harness.model.stored import from_json, to_json
from harness.scheduling.cells import CellRunner, Played
from harness.scheduling.plan import Plan
from harness.scheduling.workers.jobs import Send, WorkerJob
from harness.support.files import Json


def cell_job(plan: Plan) -> WorkerJob:
    return WorkerJob(f"{__name__}:CellTasks", plan.to_json(), [cell.id for cell in plan.cells])


def taking_played(take: Callable[[Played], None]) -> Callable[[Json], None]:
    """The pool's `on_message` for this job. A cell whose worker died never reaches `take`."""
    return lambda message: take(from_json(message, Played))


class CellTasks:
    """The worker's side of the job."""

    def __init__(self, arguments: Json) -> None:
        self._plan = Plan.from_json(arguments)
        self._runner = CellRunner(self._plan)

    def run(self, index: int, send: Send) -> None:
        send(to_json(self._runner.run(self._plan.cells[index])))

    def close(self) -> None:
        self._runner.close()
