"""The pytest plugin that xdist's workers load. It makes an item of each task of their job."""

import atexit
import gc
import json
import os
import pkgutil
import signal
import threading
import time
from typing import Any

import pytest

from harness.model.stored import from_json
from harness.scheduling.workers.jobs import TaskRunner, WorkerJob
from harness.support.files import Json

JOB_KEY = "conform_job"
CONTROLLER_KEY = "conform_controller"  # its pid, for a worker on the same machine
MESSAGE_KEY = "conform_message"  # the attribute of a report that carries a message


class TaskItem(pytest.Item):
    """One task. It passes whatever the task finds: pytest only carries the messages home."""

    def __init__(self, *, runner: TaskRunner, index: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._runner = runner
        self._index = index

    def runtest(self) -> None:
        self._runner.run(self._index, self._send)

    def _send(self, message: Json) -> None:
        """xdist forwards each report as it is logged, so a message goes as an extra report."""
        report = pytest.TestReport(
            self.nodeid, self.location, keywords={}, outcome="passed", longrepr=None, when="call"
        )
        setattr(report, MESSAGE_KEY, json.dumps(message))
        self.config.hook.pytest_runtest_logreport(report=report)


def pytest_collection(session: pytest.Session) -> bool | None:
    given = getattr(session.config, "workerinput", None)
    if given is None:
        return None  # the controller loads this plugin too
    if CONTROLLER_KEY in given:
        # Ctrl-C is the controller's to handle. A worker just follows it out.
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Thread(target=_exit_with, args=(given[CONTROLLER_KEY],), daemon=True).start()
    gc.set_threshold(50_000)  # as in the controller: JSON has many objects, and no cycles
    job = from_json(json.loads(given[JOB_KEY]), WorkerJob)
    runner: TaskRunner = pkgutil.resolve_name(job.runner)(job.arguments)
    session.config.add_cleanup(runner.close)
    atexit.register(gc.freeze)  # or Python would search them all for cycles as it exits
    session.items = []
    for index, name in enumerate(job.tasks):
        item = TaskItem.from_parent(session, name=name, nodeid=name, runner=runner, index=index)
        session.items.append(item)
    session.testscollected = len(session.items)
    session.config.hook.pytest_collection_finish(session=session)
    return True


def _exit_with(controller: int) -> None:
    """A killed controller cannot stop us. Once we are gone, our sandboxes end by themselves."""
    if os.getppid() != controller:
        return  # a wrapper stands between us: xdist notices by itself, some seconds later
    while os.getppid() == controller:  # an orphan is given another parent
        time.sleep(0.1)
    os._exit(1)
