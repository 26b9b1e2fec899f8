"""Find where a stored run, or one of its recordings, disagrees with itself.

Such a folder has been damaged or edited, and a failure in it could otherwise be read as a pass.
"""

from collections import defaultdict
from pathlib import Path

from harness.model.recording import CellKey, Recording, ServerLog
from harness.model.results import Cell, Result, cell_id, worst
from harness.model.run import Run
from harness.report.faults import release_of
from harness.support.errors import InvalidFile

FETCH_AGAIN = "Fetch that folder again, whole, or run it again."


def require_sound_run(run: Run, path: Path) -> None:
    """Raise InvalidFile unless the run's subjects, cells and results agree with each other."""
    # The verdicts are compared last, since that needs every result to have its cell.
    cause = _broken_reference(run) or _wrong_verdict(run)
    if cause:
        raise InvalidFile(f"{path}: {cause}.", FETCH_AGAIN)


def require_sound_faults(run: Run, path: Path) -> None:
    """Raise InvalidFile unless every finding has its fault, and every fault its example."""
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
    """Raise InvalidFile if two cells have one recording, as earlier releases could write them.

    Such a run can be reported on, but neither judged nor merged.
    """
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
    """Raise InvalidFile if the recording has lost a step."""
    if cause := _missing_step(recording):
        raise InvalidFile(f"{path}: {cause}.", "Fetch that file again, or record it again.")


def _broken_reference(run: Run) -> str:
    """The first place where one part of the run names what another lacks, or "" for none."""
    subjects = {subject.id: release_of(subject) for subject in run.subjects}
    cells = {cell.id: cell for cell in run.cells}
    if run.shard and (in_only_one := cells.keys() ^ run.shard.cells.keys()):
        return f"the shard's plan and its cells disagree on {min(in_only_one)}"

    for index, cell in enumerate(run.cells):
        if subjects.get(cell.subject) != release_of(cell):
            return f"cells[{index}]: it is of no subject in `subjects`"
        if cells[cell.id] is not cell:
            return f"cells[{index}]: a later cell has the same id, {cell.id}"
    for index, result in enumerate(run.results):
        if result.cell not in cells or _key_of(cells[result.cell]) != _key_of(result):
            return f"results[{index}]: it is of no cell in `cells`"
        if result.clause not in run.clauses:
            return f"results[{index}]: `clauses` lacks {result.clause!r}"
    if without_results := cells.keys() - {result.cell for result in run.results}:
        return f"its cells and its results disagree: the cell {min(without_results)} has none"

    if run.shard:
        for row in run.shard.rows.values():
            if row.subject not in subjects:
                return f"it does not describe the subject {row.subject}"
    return ""


def _key_of(item: CellKey) -> tuple[str, ...]:
    return item.port, item.version, item.tmux, item.protocol, item.scenario


def _wrong_verdict(run: Run) -> str:
    """The first outcome that its findings or its results contradict, or "" for none."""
    by_cell: dict[str, list[Result]] = defaultdict(list)
    for index, result in enumerate(run.results):
        by_cell[result.cell].append(result)
        if result.findings and result.outcome in ("pass", "unsupported", "blocked"):
            return f"results[{index}].outcome: it is {result.outcome!r}, yet it has findings"
    for index, cell in enumerate(run.cells):
        outcome = worst(result.outcome for result in by_cell[cell.id])
        # Passes on the passive clauses alone, or beside an allowed refusal, make no cell pass.
        if outcome == "pass" and cell.outcome == "unsupported":
            continue
        if outcome != cell.outcome:
            return (
                f"cells[{index}].outcome: it is {cell.outcome!r}, "
                f"and the worst result of {cell.id} is {outcome!r}"
            )
    return ""


def _missing_step(recording: Recording) -> str:
    """What shows that the recording has lost a step, or "" if nothing does."""
    held = len(recording.steps)
    played = recording.step_count
    if played is not None and played != held:
        return f"steps: it holds {held}, and `step_count` says that {played} were played"
    # Transcripts and older recordings have no count, but their lines name their steps.
    for number, log in enumerate(recording.servers):
        stale_step = _opening_step_of_earlier_cell(log)
        for index, line in enumerate(log.wire):
            step = line.step
            if step is not None and step >= held and step != stale_step:
                return f"servers[{number}].wire[{index}]: it is of steps[{step}], which is missing"
    return ""


def _opening_step_of_earlier_cell(log: ServerLog) -> int | None:
    """The number of the step in which a reused server was opened, which is of another cell."""
    if log.reused_after is not None and log.wire:
        return log.wire[0].step
    return None
