"""The pytest plugin that xdist's workers load: one item for each cell of the plan they are sent."""

import json
import os
import signal
import threading
import time
from typing import Any

import pytest

from harness.model.stored import to_json
from harness.scheduling.cells import CellRunner, guarded
from harness.scheduling.plan import Plan, PlannedCell

PLAN_KEY = "conform_plan"
CONTROLLER_KEY = "conform_controller"  # its pid, for a worker on the same machine
_RUNNER = pytest.StashKey[CellRunner]()


class CellItem(pytest.Item):
    def __init__(self, *, cell: PlannedCell, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.cell = cell

    def runtest(self) -> None:
        """It passes whatever the verdict: pytest only carries the result home."""
        played = guarded(self.config.stash[_RUNNER], self.cell)
        self.packed = json.dumps(to_json(played))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
    report = yield
    if call.when == "call":
        report.played = item.__dict__.pop("packed", None)
    return report


def pytest_collection(session: pytest.Session) -> bool | None:
    given = getattr(session.config, "workerinput", None)
    if given is None:
        return None
    if CONTROLLER_KEY in given:
        # Ctrl-C is the controller's to handle. A worker just follows it out.
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Thread(target=_exit_with, args=(given[CONTROLLER_KEY],), daemon=True).start()
    plan = Plan.from_json(json.loads(given[PLAN_KEY]))
    runner = session.config.stash[_RUNNER] = CellRunner(plan)
    session.config.add_cleanup(runner.close)
    session.items = [
        CellItem.from_parent(session, name=cell.id, nodeid=cell.id, cell=cell)
        for cell in plan.cells
    ]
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
