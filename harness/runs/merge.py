"""Join the shards of a run, or runs of different cells, into one run."""

from dataclasses import dataclass
from pathlib import Path

from harness.baseline.layers import Baseline
from harness.baseline.progress import Review, review
from harness.findings.harm import rank_of
from harness.model.results import Cell, Harm, Result
from harness.model.run import Run, StoredClause
from harness.model.subject import Subject
from harness.runs.absent_ports import AbsentPorts, absent_ports
from harness.runs.folder import claimed, make_room
from harness.runs.load import recording_path
from harness.runs.merge_parts import MergePart, load_parts, whole_runs
from harness.runs.writer import RunDetails, RunWriter
from harness.scheduling.matrix import ExpectedRun
from harness.scheduling.subjects import difference
from harness.support.errors import UsageError
from harness.support.progress import Progress


@dataclass(frozen=True)
class _CellOfPart:
    """A cell, and the part that holds its results and its recording."""

    cell: Cell
    part: MergePart

    @property
    def results(self) -> list[Result]:
        return self.part.results[self.cell.id]

    @property
    def position(self) -> int:
        """Where the cell stands in the whole run. All those of an unsplit run have the same."""
        shard = self.part.run.shard
        return shard.cells[self.cell.id] if shard else 0

    def read_recording(self) -> bytes:
        if not self.cell.recording:
            return b""
        return recording_path(self.part.folder, self.cell).read_bytes()


def merge(
    folders: list[Path],
    out: Path,
    progress: Progress,
    expected: int | None = None,
    jobs: list[ExpectedRun] | None = None,
    fail_on: Harm | None = None,
) -> Run:
    """Write one run that has the cells of all these. Nothing is written until all are checked.

    With `jobs`, the ports of which there is no run get a row that says so.
    """
    if expected is not None and expected != len(folders):
        raise UsageError(
            f"{expected} runs were expected, and {len(folders)} given.",
            "Find the job that left no run, and run it again.",
        )
    parts = load_parts(folders, out, progress, may_lose=jobs is not None)
    groups = whole_runs(parts)
    described = _subjects_by_id(parts)
    cells = _cells_by_id(groups)
    # The subjects come in the order of their cells, whatever the order of the folders.
    subject_ids = dict.fromkeys(each.cell.subject for each in cells.values())
    subjects = [described[name] for name in subject_ids]

    reviewed = Review()
    for group in groups:
        reviewed.add(_review_of(group))
    absent = AbsentPorts()
    if jobs is not None:
        absent = absent_ports(jobs, present={subject.port for subject in subjects})
    subjects += absent.subjects

    with claimed(out, progress):
        make_room(out, [subject.port for subject in subjects], cells, progress)
        writer = RunWriter(out)
        for each in cells.values():
            writer.add(each.cell, each.results, each.read_recording())
        for lost in absent.lost_jobs:
            writer.add(lost.cell, [lost.error])
        interrupted = any(part.run.interrupted for part in parts)
        details = _details_of([part.run for part in parts], fail_on)
        return writer.finish(subjects, list(writer.cells), reviewed, interrupted, details)


def _details_of(runs: list[Run], fail_on: Harm | None) -> RunDetails:
    """What the merged run takes over from its parts."""
    stored_clauses: dict[str, StoredClause] = {}
    machine_paths: dict[str, str] = {}
    whole: set[str] = set()
    for run in runs:
        whole.update(run.whole)
        stored_clauses |= run.clauses
        machine_paths |= run.machine_paths
    gates = [run.fail_on for run in runs if run.fail_on]
    if gates and not fail_on:
        fail_on = max(gates, key=rank_of)  # the one that lets the least through
    return RunDetails(
        fail_on=fail_on,
        exploration=runs[0].exploration if len(runs) == 1 else None,
        harness=runs[0].harness,
        contracts=runs[0].contracts,
        started=min(run.started for run in runs),
        seconds=max(run.seconds for run in runs),  # they ran side by side
        whole=whole,
        clauses=dict(sorted(stored_clauses.items())),
        machine_paths=machine_paths,
    )


def _subjects_by_id(parts: list[MergePart]) -> dict[str, Subject]:
    """One description of each subject. That of a part which installed it has precedence."""
    described: dict[str, Subject] = {}
    first_installs: dict[str, tuple[Subject, MergePart]] = {}  # by each name of `_install_names`
    for part in parts:
        for subject in part.run.subjects:
            described[subject.id] = subject
            if subject.error:
                continue
            for name in _install_names(subject, part):
                first, first_part = first_installs.setdefault(name, (subject, part))
                if differs := difference(first, subject):
                    raise UsageError(
                        f"{first_part.folder} and {part.folder} differ in {differs}.",
                        "Run them on the same install, with the same --isolation.",
                    )
    for subject, _ in first_installs.values():
        described[subject.id] = subject
    return described


def _install_names(subject: Subject, part: MergePart) -> list[str]:
    """Names for a subject's install. Parts that share one must have installed the same thing."""
    names = [subject.id]
    # Two shards that got different releases for one row of their plan have different ids for it.
    if shard := part.run.shard:
        for number, row in shard.rows.items():
            if row.subject == subject.id:
                names.append(f"{shard.plan}/{number}")
    return names


def _cells_in_order(group: list[MergePart]) -> list[_CellOfPart]:
    """The cells of one whole run, in the order that one machine would have given them."""
    cells = []
    for part in group:
        cells += [_CellOfPart(cell, part) for cell in part.run.cells]
    return sorted(cells, key=lambda each: each.position)


def _cells_by_id(groups: list[list[MergePart]]) -> dict[str, _CellOfPart]:
    """The cells of all the whole runs. Raises UsageError if two runs have the same cell."""
    cells: dict[str, _CellOfPart] = {}
    for group in groups:
        # Within a plan, two spellings of one subject can put a cell in two shards.
        of_group: dict[str, _CellOfPart] = {}
        for each in _cells_in_order(group):
            of_group.setdefault(each.cell.id, each)
        if duplicates := of_group.keys() & cells.keys():
            name = min(duplicates)
            raise UsageError(
                f"{cells[name].part.folder} and {of_group[name].part.folder} "
                f"both hold the cell {name}.",
                "Give each run once. `conform diff` compares two runs of the same cells.",
            )
        cells |= of_group
    return cells


def _review_of(group: list[MergePart]) -> Review:
    """What one whole run says of its baselines. Shards leave that to the merge."""
    reviewed = Review()
    baselines: dict[tuple[str, str], Baseline] = {}
    for part in group:
        reviewed.add(Review.of_run(part.run))
        if part.run.shard is None:
            continue
        subjects = {subject.id: subject for subject in part.run.subjects}
        for row in part.run.shard.rows.values():
            subject = subjects[row.subject]
            # A shard that could not install the subject does not know which entries apply to it.
            if not subject.error:
                baselines[subject.port, subject.version] = Baseline.from_stored(row.known)
    results = []
    for each in _cells_in_order(group):
        results += each.results
    reviewed.add(review(results, baselines, asked=()))
    return reviewed
