"""How long the page of ten ports takes to write and to open: `python -m bench.page RUN`."""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.diagrams import drawer
from harness.model.results import cell_id, subject_id
from harness.model.run import FaultRecord, Run
from harness.report.page import Extras, page
from harness.runs.load import load_run
from harness.support.progress import to_stderr

_PORTS = 10
# The first frame after the first screen is on show, in milliseconds since the navigation began.
_PAINTED = """new Promise((done) => {
  if (!document.querySelector("#overview.shown .board")) throw new Error("no first screen");
  requestAnimationFrame(() => setTimeout(() => done(performance.now())));
})"""


class PageCost(NamedTuple):
    cells: int
    megabytes: float
    writing_cpu: float
    opening: float  # seconds, the median of five


def page_of_ten_ports(folder: Path) -> PageCost:
    """`folder` holds one port's default run, which stands in for each of the ten."""
    run = ten_ports(load_run(folder))
    began = time.process_time()
    html = page(run, folder, to_stderr, Extras(draw=drawer())).encode()
    writing = time.process_time() - began
    with tempfile.TemporaryDirectory() as room:
        path = Path(room, "index.html")
        path.write_bytes(html)
        return PageCost(len(run.cells), len(html) / 1e6, writing, _seconds_to_open(path))


def ten_ports(model: Run, tmuxes: tuple[str, ...] = ()) -> Run:
    """The run's first subject, ten times over under new names. None is called a port."""
    subject = model.subjects[0]
    cells = [cell for cell in model.cells if cell.subject == subject.id]
    subjects, copied_cells, results = [], [], []
    faults: dict[str, list[FaultRecord]] = {}  # by port, since its versions of tmux share them
    for number, tmux in itertools.product(range(_PORTS), tmuxes or [subject.tmux]):
        port = f"copy{number}"
        name = subject_id(port, subject.version, tmux)
        subjects.append(replace(subject, port=port, tmux=tmux, id=name, is_port=False))
        new_ids = {}
        for cell in cells:
            copy = replace(cell, port=port, tmux=tmux, subject=name)
            new_ids[cell.id] = cell_id(copy)
            copied_cells.append(replace(copy, id=new_ids[cell.id]))
        for result in model.results:
            if new_id := new_ids.get(result.cell):
                results.append(replace(result, port=port, tmux=tmux, cell=new_id))
        faults.setdefault(port, _copied_faults(model, port, new_ids))
    names = [each.id for each in subjects]
    return replace(
        model,
        subjects=subjects,
        cells=copied_cells,
        results=results,
        faults=list(itertools.chain(*faults.values())),
        whole=names if subject.id in model.whole else [],
        coverage=dict.fromkeys(names, model.coverage[subject.id]),
    )


def _copied_faults(model: Run, port: str, new_ids: dict[str, str]) -> list[FaultRecord]:
    copies = []
    for fault in model.faults:
        if fault.example.cell in new_ids:
            example = replace(fault.example, cell=new_ids[fault.example.cell])
            cells = [new_ids[cell] for cell in fault.cells]
            copies.append(replace(fault, port=port, cells=cells, example=example))
    return copies


def _seconds_to_open(path: Path) -> float:
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("This measure needs chromium on PATH.")
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        for _ in range(5):
            tab = browser.new_page()  # in a context of its own, so nothing is cached
            tab.goto(path.as_uri())
            times.append(float(tab.evaluate(_PAINTED)) / 1000)
            tab.close()
        browser.close()
    return statistics.median(times)


if __name__ == "__main__":
    print(page_of_ten_ports(Path(sys.argv[1])))
