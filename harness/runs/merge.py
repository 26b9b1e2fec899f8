"""Join the shards of a run, or runs of different cells, into one run."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness import __version__
from harness.baseline.layers import Baseline
from harness.baseline.progress import Review, review
from harness.contract.clauses import clauses
from harness.findings.harm import rank_of
from harness.model.recording import as_recording, recording_from_json
from harness.model.results import Cell, Harm, Result
from harness.model.run import Run, StoredClause
from harness.model.subject import Subject
from harness.runs.absent_ports import Absent, absent_ports
from harness.runs.contradictions import (
    FETCH_AGAIN,
    require_recording_of,
    require_separate_recordings,
)
from harness.runs.folder import claimed, make_room
from harness.runs.load import load_run, recording_path
from harness.runs.writer import RunDetails, RunWriter
from harness.scheduling.matrix import ExpectedRun
from harness.scheduling.subjects import difference
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.files import read_json
from harness.support.progress import Progress
from harness.support.versions import release_order

_SAME_OPTIONS = "Run every shard with the same ports, options and baselines."


@dataclass(frozen=True)
class _Part:
    folder: Path
    run: Run
    results: dict[str, list[Result]]  # by cell

    def place_of(self, cell: Cell) -> int:
        """The cell's place in the whole run, of which this may be a shard."""
        return self.run.shard.cells[cell.id] if self.run.shard else 0

    def recording(self, cell: Cell) -> Path | None:
        return recording_path(self.folder, cell) if cell.recording else None


def merge(
    folders: list[Path],
    out: Path,
    progress: Progress,
    expected: int | None = None,
    jobs: list[ExpectedRun] | None = None,
    fail_on: Harm | None = None,
) -> Run:
    """Nothing is written until every part has been checked.

    With `jobs`, the ports of which there is no run get a row that says so.
    """
    if expected is not None and expected != len(folders):
        raise UsageError(
            f"{expected} runs were expected, and {len(folders)} given.",
            "Find the job that left no run, and run it again.",
        )
    parts = _load_all(folders, out, progress, may_lose=jobs is not None)
    _require_one_harness(parts)
    wholes = _wholes(parts)
    described, cells = _subjects(parts), _cells(wholes)
    subjects = [described[name] for name in dict.fromkeys(c.subject for c, _ in cells.values())]
    reviewed = Review()
    for whole in wholes:
        reviewed.add(_review_of(whole))
    present = {subject.port for subject in subjects}
    absent = Absent() if jobs is None else absent_ports(jobs, present)
    subjects += absent.subjects
    with claimed(out, progress):
        make_room(out, [subject.port for subject in subjects], cells, progress)
        writer = RunWriter(out)
        for cell, part in cells.values():
            path = part.recording(cell)
            writer.add(cell, part.results[cell.id], path.read_bytes() if path else b"")
        for cell, error in absent.errors:
            writer.add(cell, [error])
        for part in parts:
            writer.whole.update(part.run.whole)
        interrupted = any(part.run.interrupted for part in parts)
        details = _details_of([part.run for part in parts], fail_on)
        return writer.finish(subjects, list(writer.cells), reviewed, interrupted, details)


def _details_of(runs: list[Run], fail_on: Harm | None) -> RunDetails:
    """What the merged run takes over from its parts."""
    stored_clauses: dict[str, StoredClause] = {}
    machine_paths: dict[str, str] = {}
    for run in runs:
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
        clauses=dict(sorted(stored_clauses.items())),
        machine_paths=machine_paths,
    )


def _load_all(folders: list[Path], out: Path, progress: Progress, may_lose: bool) -> list[_Part]:
    """A job that was stopped may have left a folder with no run in it, or half of one."""
    parts = []
    for folder in folders:
        try:
            parts.append(_load(folder, out))
        except InvalidFile as error:
            if not may_lose:
                raise
            progress(f"Left out: {error.message}")
    if not parts:
        raise ConformError("No job left a run.", "Read the jobs' logs, and run them again.")
    return parts


def _load(given: Path, out: Path) -> _Part:
    run = load_run(given)
    folder = given.parent if given.is_file() else given
    if folder.resolve() == out.resolve():
        raise UsageError(f"--out {out} is one of the runs to merge.", "Name another folder.")
    results: dict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        results[result.cell].append(result)
    part = _Part(folder, run, results)
    require_separate_recordings(run, folder / "run.json")
    for cell in run.cells:
        if path := part.recording(cell):
            _check_recording(cell, path)
    unknown = run.clauses.keys() - clauses().keys()
    if unknown and not _is_of_an_earlier_release(run):
        cause = f"there is no clause {min(unknown)}"
        raise InvalidFile(f"{folder / 'run.json'}: {cause}.", "Upgrade, and merge.")
    return part


def _is_of_an_earlier_release(run: Run) -> bool:
    theirs, ours = release_order(run.harness), release_order(__version__)
    return bool(theirs and ours and theirs < ours)


def _check_recording(cell: Cell, path: Path) -> None:
    """The schema is slow for thousands of files, so it only explains what could not be read."""
    data = read_json(path)
    try:
        recording = recording_from_json(data)
    except msgspec.ValidationError:
        recording = as_recording(data, path)
    require_recording_of(cell, recording, path)


def _require_one_harness(parts: list[_Part]) -> None:
    """It need not be this one: merging judges nothing again."""
    first = parts[0]
    for part in parts[1:]:
        if _made_by(part) != _made_by(first):
            raise UsageError(
                f"{first.folder} is from {_made_by(first)}, "
                f"and {part.folder} from {_made_by(part)}.",
                "Run every part with one version of the harness.",
            )


def _made_by(part: _Part) -> str:
    return f"harness {part.run.harness} with contracts {part.run.contracts[:12]}"


def _wholes(parts: list[_Part]) -> list[list[_Part]]:
    """The parts, gathered into whole runs: every shard of one plan, or a run with no shards."""
    plans: dict[object, list[_Part]] = defaultdict(list)
    for place, part in enumerate(parts):
        plans[part.run.shard.plan if part.run.shard else place].append(part)
    short = []
    for whole in plans.values():
        seen: dict[int, _Part] = {}
        count = whole[0].run.shard.count if whole[0].run.shard else 1
        for part in whole:
            index = part.run.shard.index if part.run.shard else 1
            if index > count or (part.run.shard and part.run.shard.count != count):
                raise InvalidFile(f"{part.folder}: it is not one of {count} shards.", FETCH_AGAIN)
            if (first := seen.setdefault(index, part)) is not part:
                raise UsageError(
                    f"{first.folder} and {part.folder} are both shard {index}/{count}.",
                    "Give each shard once.",
                )
        if len(seen) < count:
            missing = next(index for index in range(1, count + 1) if index not in seen)
            short.append((whole[0], f"{missing}/{count}", count - len(seen) - 1))
    if len(short) > 1:
        one, other = short[0][0].folder, short[1][0].folder
        raise UsageError(
            f"{one} and {other} are shards of different runs, and neither run is whole.",
            _SAME_OPTIONS,
        )
    for part, shard, more in short:
        raise UsageError(
            f"The run of {part.folder} lacks shard {shard}{f' and {more} more' * bool(more)}.",
            f"Run it with --shard {shard}, and give its folder too.",
        )
    return list(plans.values())


def _subjects(parts: list[_Part]) -> dict[str, Subject]:
    """One description of each. Where only some parts failed to install it, that of the others."""
    installed: dict[object, tuple[Subject, _Part]] = {}  # by id, and by its row in a plan
    for part in parts:
        for subject in (each for each in part.run.subjects if not each.error):
            keys = []
            if shard := part.run.shard:
                keys = [
                    (shard.plan, n) for n, row in shard.rows.items() if row.subject == subject.id
                ]
            for key in (subject.id, *keys):
                first, where = installed.setdefault(key, (subject, part))
                if differs := difference(first, subject):
                    raise UsageError(
                        f"{where.folder} and {part.folder} differ in {differs}.",
                        "Run them on the same install, with the same --isolation.",
                    )
    described = {each.id: each for part in parts for each in part.run.subjects}
    return described | {subject.id: subject for subject, _ in installed.values()}


def _in_order(whole: list[_Part]) -> list[tuple[Cell, _Part]]:
    cells = [(cell, part) for part in whole for cell in part.run.cells]
    return sorted(cells, key=lambda each: each[1].place_of(each[0]))


def _cells(wholes: list[list[_Part]]) -> dict[str, tuple[Cell, _Part]]:
    cells: dict[str, tuple[Cell, _Part]] = {}
    for whole in wholes:
        # Within a plan, two spellings of one subject can put a cell in two shards.
        own: dict[str, tuple[Cell, _Part]] = {}
        for cell, part in _in_order(whole):
            own.setdefault(cell.id, (cell, part))
        if duplicates := own.keys() & cells.keys():
            name = min(duplicates)
            raise UsageError(
                f"{cells[name][1].folder} and {own[name][1].folder} both hold the cell {name}.",
                "Give each run once. `conform diff` compares two runs of the same cells.",
            )
        cells |= own
    return cells


def _review_of(whole: list[_Part]) -> Review:
    """A run with no shards has reviewed its baselines; shards leave it to us."""
    found = Review()
    baselines: dict[tuple[str, str], Baseline] = {}
    for part in whole:
        found.add(Review.of_run(part.run))
        subjects = {subject.id: subject for subject in part.run.subjects}
        if part.run.shard is None:
            continue
        for row in part.run.shard.rows.values():
            subject = subjects[row.subject]
            # A shard that could not install the subject does not know which entries apply to it.
            if not subject.error:
                baselines[subject.port, subject.version] = Baseline.from_stored(row.known)
    results = []
    for cell, part in _in_order(whole):
        results += part.results[cell.id]
    found.add(review(results, baselines, asked=()))
    return found
