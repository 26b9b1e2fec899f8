"""Find the cell of a run that a user's word names, and its findings and recording."""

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

    def rank(cell: Cell) -> tuple[bool, int]:
        # A cell with a recording comes first, as there is more to show of it.
        return not cell.recording, WORST_FIRST.index(cell.outcome)

    return min(cells, key=rank, default=None)


def evidence_in(run: Run, cell: Cell) -> list[Evidence]:
    """The findings of all the cell's results."""
    found = []
    for result in run.results:
        if result.cell == cell.id:
            found += result.findings
    return found


def recording_if_kept(place: Path, cell: Cell) -> Recording | None:
    """The cell's recording. None for a cell that was not played, or a run.json that came alone.

    `place` is the run's folder or its run.json.
    """
    folder = place.parent if place.is_file() else place
    if not cell.recording or not os.path.lexists(folder / cell.recording):
        return None
    path = recording_path(folder, cell)
    recording = load_recording(path)
    require_recording_of(cell, recording, path)
    return recording
