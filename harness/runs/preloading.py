"""Load what the end of a run needs while its first server starts, when a core is idle."""

import importlib
from concurrent.futures import Future

from harness.baseline.layers import Baseline
from harness.baseline.places import unknown_reference
from harness.support.background import in_background


def preload(baselines: list[Baseline]) -> Future[None]:
    """It only fills caches. Whatever fails here fails again where it is needed, and is told."""
    return in_background(lambda: _load(baselines))


def _load(baselines: list[Baseline]) -> None:
    for baseline in baselines:
        for entry in baseline.own:
            for row in entry.rows:
                unknown_reference(row, [])  # this reads the scenarios that the row names
    importlib.import_module("harness.report.write")
    importlib.import_module("harness.report.page.templating").environment()
