"""For each port that has no baseline, the baseline that would excuse what it did in this run."""

import os
from collections import defaultdict
from pathlib import Path

from harness.baseline.editing import EditOptions, revise
from harness.baseline.writing import text_of_new_file
from harness.model.ports import Port
from harness.model.results import Result
from harness.model.run import Run
from harness.runs.file_names import draft_name
from harness.runs.folder import write_file

_HEADER = "# A draft by conform. Confirm each entry, and give it its reason."


def write_drafts(run: Run, folder: Path) -> list[str]:
    """Write a draft for each port that needs one, and give their names in the folder."""
    subjects = set()
    for subject in run.subjects:
        if subject.untriaged or subject.accept_with:
            subjects.add(subject.id)
    cells = {cell.id for cell in run.cells if cell.subject in subjects}
    by_port: dict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        if result.cell in cells:
            by_port[result.port].append(result)
    written = []
    for port, results in by_port.items():
        # A merge may not have the port's folder, and a draft holds only new entries anyway.
        edit = revise(_port_without_files(port), results, EditOptions())
        if edit.added:
            name = _free_name(folder, port)
            write_file(folder, name, f"{_HEADER}\n{text_of_new_file(edit.known)}")
            written.append(name)
    return written


def _port_without_files(name: str) -> Port:
    return Port(
        name, Path(os.devnull), language="", repository="", version="", install={}, surfaces=()
    )


def _free_name(folder: Path, port: str) -> str:
    # Unchanged drafts went with the last run, so any that is still there is the user's work.
    number = 1
    while os.path.lexists(folder / draft_name(port, number)):
        number += 1
    return draft_name(port, number)
