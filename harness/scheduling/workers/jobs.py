"""What the pool of workers is asked to do. This module imports no pytest, which is slow to load.

All that crosses to a worker and back is JSON, so a worker cannot make the controller run code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from harness.support.files import Json

Send = Callable[[Json], None]  # passes a message to the controller at once


class TaskRunner(Protocol):
    """A job on one worker. It is made from the job's arguments, and kept from task to task."""

    def run(self, index: int, send: Send) -> None:
        """Do the task that has this index in the job's `tasks`."""

    def close(self) -> None:
        """Clean up, after the worker's last task."""


@dataclass(frozen=True)
class WorkerJob:
    """Tasks that are each done once, by whichever worker is free."""

    runner: str  # the import path of a TaskRunner's class, as "package.module:Name"
    arguments: Json
    tasks: list[str]  # their names, which differ


@dataclass(frozen=True)
class WorkerGroup:
    """Workers that are started in the same way, and are sent the same job."""

    job: WorkerJob
    count: int
    spec: str = "popen"  # as for xdist's --tx; by default, processes on this machine
