"""Load the runs that are to be merged, and check that they belong together."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from harness import __version__
from harness.contract.clauses import clauses
from harness.model.recording import as_recording, recording_from_json
from harness.model.results import Cell, Result
from harness.model.run import Run
from harness.runs.contradictions import (
    FETCH_AGAIN,
    require_recording_of,
    require_separate_recordings,
)
from harness.runs.file_names import RUN
from harness.runs.load import load_run, recording_path
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.files import read_json
from harness.support.progress import Progress
from harness.support.versions import release_order


@dataclass(frozen=True)
class MergePart:
    """One of the runs to merge. One that was not split counts as shard 1 of 1."""

    folder: Path
    run: Run
    results: dict[str, list[Result]]  # by the id of their cell

    @property
    def shard_index(self) -> int:
        return self.run.shard.index if self.run.shard else 1

    @property
    def shard_count(self) -> int:
        return self.run.shard.count if self.run.shard else 1


def load_parts(
    folders: list[Path], out: Path, progress: Progress, may_lose: bool
) -> list[MergePart]:
    """The runs in these folders, each checked with its recordings.

    With `may_lose`, a folder that holds no sound run is left out, as a stopped job leaves one.
    """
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
    _require_one_harness(parts)
    return parts


def whole_runs(parts: list[MergePart]) -> list[list[MergePart]]:
    """The parts, in groups that are each a whole run. Raises if a shard is missing or doubled."""
    by_plan: dict[str | int, list[MergePart]] = defaultdict(list)
    for position, part in enumerate(parts):
        if part.run.shard:
            by_plan[part.run.shard.plan].append(part)
        else:
            by_plan[position].append(part)
    groups = list(by_plan.values())
    for group in groups:
        _require_distinct_shards(group)

    incomplete = [group for group in groups if len(group) < group[0].shard_count]
    if len(incomplete) > 1:
        one, other = incomplete[:2]
        raise UsageError(
            f"{one[0].folder} and {other[0].folder} are shards of different runs, "
            "and neither run is whole.",
            "Run every shard with the same ports, options and baselines.",
        )
    if incomplete:
        raise _missing_shard(incomplete[0])
    return groups


def _load(given: Path, out: Path) -> MergePart:
    run = load_run(given)
    folder = given.parent if given.is_file() else given
    if folder.resolve() == out.resolve():
        raise UsageError(f"--out {out} is one of the runs to merge.", "Name another folder.")

    require_separate_recordings(run, folder / RUN)
    for cell in run.cells:
        if cell.recording:
            _check_recording(cell, recording_path(folder, cell))
    # An earlier release may have had a clause that has since gone.
    unknown = run.clauses.keys() - clauses().keys()
    if unknown and not _is_of_an_earlier_release(run):
        cause = f"there is no clause {min(unknown)}"
        raise InvalidFile(f"{folder / RUN}: {cause}.", "Upgrade, and merge.")

    results: dict[str, list[Result]] = defaultdict(list)
    for result in run.results:
        results[result.cell].append(result)
    return MergePart(folder, run, results)


def _is_of_an_earlier_release(run: Run) -> bool:
    theirs = release_order(run.harness)
    ours = release_order(__version__)
    return theirs is not None and ours is not None and theirs < ours


def _check_recording(cell: Cell, path: Path) -> None:
    data = read_json(path)
    try:
        recording = recording_from_json(data)
    except msgspec.ValidationError:
        # The schema is slow for thousands of files, so it only explains what could not be read.
        recording = as_recording(data, path)
    require_recording_of(cell, recording, path)


def _require_one_harness(parts: list[MergePart]) -> None:
    """The harness that made the parts need not be this one, as merging judges nothing again."""
    first = parts[0]
    for part in parts[1:]:
        if _made_by(part) != _made_by(first):
            raise UsageError(
                f"{first.folder} is from {_made_by(first)}, "
                f"and {part.folder} from {_made_by(part)}.",
                "Run every part with one version of the harness.",
            )


def _made_by(part: MergePart) -> str:
    return f"harness {part.run.harness} with contracts {part.run.contracts[:12]}"


def _require_distinct_shards(group: list[MergePart]) -> None:
    count = group[0].shard_count
    by_index: dict[int, MergePart] = {}
    for part in group:
        index = part.shard_index
        if index > count or part.shard_count != count:
            raise InvalidFile(f"{part.folder}: it is not one of {count} shards.", FETCH_AGAIN)
        if index in by_index:
            raise UsageError(
                f"{by_index[index].folder} and {part.folder} are both shard {index}/{count}.",
                "Give each shard once.",
            )
        by_index[index] = part


def _missing_shard(group: list[MergePart]) -> UsageError:
    count = group[0].shard_count
    given = {part.shard_index for part in group}
    first_missing = 1
    while first_missing in given:
        first_missing += 1
    shard = f"{first_missing}/{count}"

    lack = f"shard {shard}"
    if more := count - len(given) - 1:
        lack += f" and {more} more"
    return UsageError(
        f"The run of {group[0].folder} lacks {lack}.",
        f"Run it with --shard {shard}, and give its folder too.",
    )
