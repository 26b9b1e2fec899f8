"""For each port that is not yet triaged, the baseline that would excuse what it did in this run."""

import os
from collections import defaultdict
from pathlib import Path

from harness.baseline.editing import revise
from harness.model.ports import Port
from harness.model.results import Result, Run, untriaged_cells
from harness.runs.folder import DRAFT_HEADER, draft_name
from harness.support.files import write_atomic


def write_drafts(run: Run, folder: Path) -> None:
    untriaged = untriaged_cells(run)
    by_port: dict[str, list[Result]] = defaultdict(list)
    for result in run["results"]:
        if result["cell"] in untriaged:
            by_port[result["port"]].append(result)
    for name, results in by_port.items():
        # A merge may not have the port's folder, and a draft holds only new entries anyway.
        edit = revise(Port(name, Path(os.devnull), "", "", "", {}, ()), results)
        if edit.added:
            write_atomic(folder / draft_name(name), f"{DRAFT_HEADER}\n{edit.text}")
