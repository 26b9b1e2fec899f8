"""Exploring as a job for the pool of workers. Each explorer is one task, on a worker of its own."""

import math
from collections.abc import Callable
from dataclasses import replace

from harness.explore.explorer import Budget, Explorer
from harness.explore.messages import (
    EpisodeEnded,
    ExplorerFailed,
    ExplorerMessage,
    FailureFound,
    message_from_json,
)
from harness.model.stored import from_json, to_json
from harness.scheduling.cells import own_fault
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.workers.jobs import Send, WorkerGroup, WorkerJob
from harness.support.errors import ConformError
from harness.support.files import Json


def run_explorers(
    prepared: PreparedSubject,
    budget: Budget,
    count: int,
    take: Callable[[EpisodeEnded | FailureFound], None],
) -> None:
    """Pass on what the explorers find, as they find it. If one fails, raise ConformError."""
    # It imports pytest, which `conform explore --help` can do without.
    from harness.scheduling.workers.pool import run_on_workers

    def on_message(data: Json) -> None:
        message = message_from_json(data)
        if isinstance(message, ExplorerFailed):
            raise ConformError(message.error)
        take(message)

    def on_loss() -> None:
        raise ConformError("An explorer died.", "Explore again with that seed.")

    arguments = {"subject": prepared.to_json(), "budgets": to_json(_shares(budget, count))}
    tasks = [f"explorer-{index}" for index in range(count)]
    job = WorkerJob(f"{__name__}:ExplorerTasks", arguments, tasks)
    run_on_workers([WorkerGroup(job, count)], on_message, on_loss)


def _shares(budget: Budget, count: int) -> list[Budget]:
    """Each explorer has all of the time, and a share of the steps. The shares add up exactly."""
    if budget.steps == math.inf:
        return [budget] * count
    return [replace(budget, steps=(budget.steps + index) // count) for index in range(count)]


class ExplorerTasks:
    """The worker's side of the job."""

    def __init__(self, arguments: Json) -> None:
        self._prepared = PreparedSubject.from_json(arguments["subject"])
        self._budgets = from_json(arguments["budgets"], list[Budget])

    def run(self, index: int, send: Send) -> None:
        def tell(message: ExplorerMessage) -> None:
            send(to_json(message))

        start = index / len(self._budgets)
        try:
            Explorer(self._prepared, self._budgets[index], start, tell).explore()
        except ConformError as error:
            tell(ExplorerFailed(str(error)))
        except Exception as error:
            tell(ExplorerFailed(own_fault(error)))

    def close(self) -> None:
        """An explorer closes its own server."""
