"""Find, in a run, the finding or the cell that a user's word names."""

import os
from pathlib import Path

from harness.model.recording import Recording, load_recording
from harness.model.results import WORST_FIRST, Cell, Evidence
from harness.model.run import Run
from harness.runs.contradictions import require_recording_of
from harness.runs.load import recording_path


def worst_cell(run: Run, name: str) -> Cell | None:
    """The cell of this id. For a scenario, the one of its cells that went worst."""
    cells = [cell for cell in run.cells if name in (cell.id, cell.scenario)]

    def interest(cell: Cell) -> tuple[bool, int]:
        return not cell.recording, WORST_FIRST.index(cell.outcome)

    return min(cells, key=interest, default=None)


def evidence_in(run: Run, cell: Cell) -> list[Evidence]:
    found = []
    for result in run.results:
        if result.cell == cell.id:
            found += result.findings
    return found


def recording_if_kept(place: Path, cell: Cell) -> Recording | None:
    """None for a cell that was not played, or a run.json that came without its recordings.

    `place` is the run's folder or its run.json.
    """
    folder = place.parent if place.is_file() else place
    if not cell.recording or not os.path.lexists(folder / cell.recording):
        return None
    path = recording_path(folder, cell)
    recording = load_recording(path)
    require_recording_of(cell, recording, path)
    return recording
