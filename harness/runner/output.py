"""The folder that a run is written to, and the Run that grows in it."""

import contextlib
import fcntl
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from harness import __version__
from harness.catalog.contracts import clauses, contracts_digest
from harness.catalog.scenarios import all_scenarios
from harness.errors import ConformError, UsageError
from harness.files import Json, write_atomic
from harness.judge import CELL_CLAUSE, cell_outcome
from harness.progress import Progress, to_stderr
from harness.recording import DEFAULT_REVISION, CellKey
from harness.results import Cell, Result, Run, Stale, Subject, cell_id, save_run, subject_id
from harness.runner.plan import revisions_for
from harness.schemas import FORMAT
from harness.wire import dig

_OURS = (
    "run.json",
    "index.html",
    "junit.xml",
    "summary.md",
    "badges/*.svg",
    "recordings/*/*.json.gz",
)
_LEFT_BY_A_KILL = (".*.partial", "recordings/*/.*.partial")


@contextlib.contextmanager
def claimed(folder: Path, progress: Progress) -> Iterator[None]:
    """Have the folder to ourselves, so that two runs cannot mix their files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(
            f"{folder}: {error.strerror}.", "Choose another folder with --out."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(
                f"Waiting for the run that is writing to {folder}; --out chooses another folder."
            )
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Unsaved(ConformError):
    """The run was judged but could not be written, so the terminal is all that there is."""

    def __init__(self, cause: ConformError, run: Run) -> None:
        super().__init__(cause.message, cause.next_step)
        self.run = run


def new_cell(key: CellKey, repeat: int, scenario: Json, rerun: list[str]) -> Cell:
    """A cell for `RunWriter.add`, which gives it its outcome."""
    subject = subject_id(key["port"], key["version"], key["tmux"])
    described = {"id": cell_id(key, repeat), "subject": subject, "title": scenario["title"]}
    return cast(Cell, {**key, **described, "rerun": rerun})


class RunWriter:
    """Use it inside `claimed`. Recordings go to disk as they come, so memory stays flat."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cells: dict[str, Cell] = {}
        self.results: dict[str, list[Result]] = {}
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()

    def clear(self) -> None:
        """Remove the last run, and only that, so that it is never taken for this one."""
        for pattern in (*_OURS, *_LEFT_BY_A_KILL):
            for path in self.folder.glob(pattern):
                path.unlink()
        for path in self.folder.glob("recordings/*"):
            with contextlib.suppress(OSError):
                path.rmdir()

    def add(
        self, cell: Cell, results: list[Result], recording: bytes = b"", stderr: str = ""
    ) -> Cell:
        """Fill in the cell's outcome and gaps, and keep it. `recording` is packed."""
        if recording:
            name = _file_name(cell["id"].removeprefix(cell["subject"] + "/"))
            path = f"recordings/{_file_name(cell['subject'])}/{name}.json.gz"
            try:
                write_atomic(self.folder / path, recording)
                cell["recording"] = path
            except ConformError as error:  # a full disk costs the recording, not the verdicts
                unsaved = results[0].copy()
                unsaved.pop("findings", None)
                unsaved["clause"], unsaved["outcome"] = CELL_CLAUSE, "error"
                unsaved["reason"] = f"The recording could not be saved.\nNext: {error.next_step}"
                results = [*(each for each in results if each["clause"] != CELL_CLAUSE), unsaved]
        cell["outcome"] = cell_outcome(results)
        cell["gaps"] = sum(result["outcome"] == "unsupported" for result in results)
        if stderr and any(result["outcome"] not in ("pass", "unsupported") for result in results):
            cell["stderr"] = stderr
        self.cells[cell["id"]], self.results[cell["id"]] = cell, results
        return cell

    def finish(
        self,
        subjects: list[Subject],
        order: list[str],
        stale: list[Stale],
        interrupted: bool = False,
        overrides: Json | None = None,
    ) -> Run:
        """Write run.json and the reports. `order` lists the cells' ids."""
        results = [result for cell in order for result in self.results[cell]]
        run = Run(
            format=FORMAT,
            harness=__version__,
            contracts=contracts_digest(),
            started=self._started.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._clock, 2),
            interrupted=interrupted,
            subjects=subjects,
            clauses={
                name: asdict(clauses()[name]) for name in sorted({r["clause"] for r in results})
            },
            cells=[self.cells[cell] for cell in order],
            results=results,
            stale=stale,
            flaky=flaky_cells(results),
            whole=[each["id"] for each in subjects if self._is_whole(each)],
        )
        run = cast(Run, {**run, **(overrides or {})})
        try:
            publish(run, self.folder)
        except ConformError as error:
            raise Unsaved(error, run) from None
        return run

    def _is_whole(self, subject: Subject) -> bool:
        """Whether it was given every cell that a run with no --scenario or --protocol has."""
        if subject.get("origin", "recording") == "recording":
            return False
        usual = dig(subject, "surface", "launch", "protocol") or DEFAULT_REVISION
        given = {
            (cell["scenario"], cell["protocol"])
            for cell in self.cells.values()
            # A scenario file of the user's may have the id of one of ours; its rerun has its path.
            if cell["subject"] == subject["id"] and cell["scenario"] in cell["rerun"]
        }
        return all(
            (scenario.id, revision) in given
            for scenario in all_scenarios().values()
            for revision in revisions_for(scenario, [], usual)
        )


def publish(run: Run, folder: Path) -> None:
    from harness.report.write import write_reports

    save_run(run, folder)
    write_reports(run, folder, folder, to_stderr)


def flaky_cells(results: list[Result]) -> list[str]:
    """Cells whose repeats did not all go wrong in the same way, or all go right."""
    verdicts: dict[str, dict[str, set[tuple[str, str]]]] = defaultdict(lambda: defaultdict(set))
    for result in results:
        wrong = verdicts[result["cell"].partition("#")[0]][result["cell"]]
        if result["outcome"] not in ("pass", "unsupported"):
            wrong.add((result["clause"], result["outcome"]))
    return [
        cell for cell, repeats in verdicts.items() if len(set(map(frozenset, repeats.values()))) > 1
    ]


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.@+-]", "_", text)
