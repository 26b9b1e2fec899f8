"""Find where a stored run, or one of its recordings, disagrees with itself.

Such a folder has been damaged or edited, and a failure in it could otherwise be read as a pass.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness.model.recording import CellKey, Recording, ServerLog
from harness.model.results import Cell, Result, cell_id, worst
from harness.model.run import Run
from harness.report.faults import release_of
from harness.support.errors import InvalidFile

FETCH_AGAIN = "Fetch that folder again, whole, or run it again."


def require_sound_run(run: Run, path: Path) -> None:
    # The verdicts are compared last, since that needs every result to have its cell.
    for causes in (_loose_ends(run), _wrong_verdicts(run)):
        for cause in causes:
            raise InvalidFile(f"{path}: {cause}.", FETCH_AGAIN)


def require_sound_faults(run: Run, path: Path) -> None:
    """Every finding is of a fault in `faults`, and every fault has its example."""
    examples = set()
    names = {(release_of(fault), fault.name) for fault in run.faults}
    for index, result in enumerate(run.results):
        for number, finding in enumerate(result.findings):
            name = finding.fault
            if result.outcome != "error" and (release_of(result), name) not in names:
                cause = f"results[{index}].findings[{number}]: it is of no fault in `faults`"
                raise InvalidFile(f"{path}: {cause}.", FETCH_AGAIN)
            examples.add((name, result.cell, result.clause, number))
    for index, fault in enumerate(run.faults):
        example = fault.example
        if (fault.name, example.cell, example.clause, example.finding) not in examples:
            cause = f"faults[{index}].example: `results` has no such finding"
            raise InvalidFile(f"{path}: {cause}.", FETCH_AGAIN)


def require_separate_recordings(run: Run, path: Path) -> None:
    """Earlier releases could write two cells to one file. Such a run can only be reported on."""
    owners: dict[str, Cell] = {}
    for index, cell in enumerate(run.cells):
        if not cell.recording:
            continue
        owner = owners.setdefault(cell.recording, cell)
        if owner is not cell:
            raise InvalidFile(
                f"{path}: cells[{index}].recording: {owner.id} and {cell.id} both have "
                f"{cell.recording}, so the recording of one of them is lost.",
                "Run those scenarios again.",
            )


def require_recording_of(cell: Cell, recording: Recording, path: Path) -> None:
    """Raise InvalidFile unless the recording is this cell's own, and has all its steps."""
    if cell_id(recording.cell) != cell_id(cell):
        raise InvalidFile(
            f"{path}: cell: it is the recording of {cell_id(recording.cell)}, "
            f"and run.json gives it to {cell.id}.",
            FETCH_AGAIN,
        )
    require_all_steps(recording, path)


def require_all_steps(recording: Recording, path: Path) -> None:
    for cause in _missing_steps(recording):
        raise InvalidFile(f"{path}: {cause}.", "Fetch that file again, or record it again.")


def _loose_ends(run: Run) -> Iterator[str]:
    subjects = {subject.id: release_of(subject) for subject in run.subjects}
    cells = {cell.id: cell for cell in run.cells}
    planned = run.shard.cells if run.shard is not None else cells
    for name in sorted(cells.keys() ^ planned.keys()):
        yield f"the shard's plan and its cells disagree on {name}"
    for index, cell in enumerate(run.cells):
        if subjects.get(cell.subject) != release_of(cell):
            yield f"cells[{index}]: it is of no subject in `subjects`"
        if cells[cell.id] is not cell:
            yield f"cells[{index}]: a later cell has the same id, {cell.id}"
    for index, result in enumerate(run.results):
        if result.cell not in cells or _key_of(cells[result.cell]) != _key_of(result):
            yield f"results[{index}]: it is of no cell in `cells`"
        if result.clause not in run.clauses:
            yield f"results[{index}]: `clauses` lacks {result.clause!r}"
    for name in sorted(cells.keys() - {result.cell for result in run.results}):
        yield f"its cells and its results disagree: the cell {name} has none"
    for row in run.shard.rows.values() if run.shard is not None else ():
        if row.subject not in subjects:
            yield f"it does not describe the subject {row.subject}"


def _key_of(item: CellKey) -> tuple[str, ...]:
    return item.port, item.version, item.tmux, item.protocol, item.scenario


def _wrong_verdicts(run: Run) -> Iterator[str]:
    by_cell: dict[str, list[Result]] = defaultdict(list)
    for index, result in enumerate(run.results):
        by_cell[result.cell].append(result)
        if result.findings and result.outcome in ("pass", "unsupported", "blocked"):
            yield f"results[{index}].outcome: it is {result.outcome!r}, yet it has findings"
    for index, cell in enumerate(run.cells):
        outcome = worst(result.outcome for result in by_cell[cell.id])
        # Passes on the passive clauses alone, or beside an allowed refusal, make no cell pass.
        if outcome == "pass" and cell.outcome == "unsupported":
            continue
        if outcome != cell.outcome:
            yield (
                f"cells[{index}].outcome: it is {cell.outcome!r}, "
                f"and the worst result of {cell.id} is {outcome!r}"
            )


def _missing_steps(recording: Recording) -> Iterator[str]:
    held = len(recording.steps)
    played = held if recording.step_count is None else recording.step_count
    if played != held:
        yield f"steps: it holds {held}, and `step_count` says that {played} were played"
    # Transcripts and older recordings have no count, but their lines name their steps.
    for number, log in enumerate(recording.servers):
        stale_step = _opening_step_of_earlier_cell(log)
        for index, line in enumerate(log.wire):
            step = line.step
            if step is not None and step >= held and step != stale_step:
                yield f"servers[{number}].wire[{index}]: it is of steps[{step}], which is missing"


def _opening_step_of_earlier_cell(log: ServerLog) -> int | None:
    """The log of a reused server starts with its opening, as numbered in the cell that had it."""
    if log.reused_after is not None and log.wire:
        return log.wire[0].step
    return None
