"""Collect the cells of a run as they end, and write the run."""

import contextlib
import gzip
import json
import shlex
import sys
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import structs

from harness import __version__
from harness.baseline.progress import Review
from harness.contract.clauses import clauses
from harness.contract.files import contracts_digest
from harness.contract.generated import DEFAULT_AREAS
from harness.contract.scenarios import all_scenarios
from harness.findings.faults import name_faults
from harness.judge import CELL_CLAUSE, cell_outcome
from harness.model.adapter import Surface
from harness.model.coverage import Coverage
from harness.model.exit_status import unjudged_behind_known
from harness.model.recording import DEFAULT_REVISION, CellKey, ServerLog
from harness.model.results import (
    Cell,
    Harm,
    Result,
    cell_id,
    is_intermittent,
    keys_in,
    subject_id,
    unjudged_calls,
)
from harness.model.run import Exploration, Run, RunCounts, ShardPlan, StoredClause
from harness.model.scenario import ScenarioSettings
from harness.model.stored import from_json, to_json
from harness.model.subject import Subject
from harness.model.wire import Conversation
from harness.runs.coverage import coverage_of
from harness.runs.draft_baselines import write_drafts
from harness.runs.file_names import RUN, RecordingNames
from harness.runs.folder import remove_unchanged, write_file
from harness.scheduling.plan import revisions_for
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.origin import harness_origin
from harness.support.paths import PACKAGE, cache_dir
from harness.support.progress import to_stderr
from harness.support.schemas import FORMAT


class Unsaved(ConformError):
    """The run was judged but could not be written, so the terminal is all that there is."""

    def __init__(self, cause: ConformError, run: Run) -> None:
        super().__init__(cause.message, cause.next_step)
        self.exit_status = cause.exit_status
        self.run = run


@dataclass(frozen=True)
class RunDetails:
    """What run.json says that a RunWriter cannot tell from its cells."""

    fail_on: Harm | None = None
    shard: ShardPlan | None = None
    exploration: Exploration | None = None

    # The rest are for a run that is made of earlier ones. None leaves it to the writer.
    harness: str | None = None
    contracts: str | None = None
    started: str | None = None
    seconds: float | None = None
    flaky: list[str] | None = None
    # These two are joined with the writer's own.
    clauses: dict[str, StoredClause] = field(default_factory=dict)
    machine_paths: dict[str, str] = field(default_factory=dict)


def new_cell(key: CellKey, repeat: int, scenario: ScenarioSettings, rerun: list[str]) -> Cell:
    """A cell for `RunWriter.add`, which gives it its outcome."""
    return Cell(
        port=key.port,
        version=key.version,
        tmux=key.tmux,
        protocol=key.protocol,
        scenario=key.scenario,
        id=cell_id(key, repeat),
        subject=subject_id(key.port, key.version, key.tmux),
        title=scenario.title,
        outcome="unsupported",
        gaps=0,
        rerun=rerun,
    )


class RunWriter:
    """Use it after `make_room`. Recordings go to disk as they come, so memory stays flat."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cells: dict[str, Cell] = {}
        self.results: dict[str, list[Result]] = {}
        self.whole: set[str] = set()  # subjects that an earlier run gave its whole contract
        self._listings: dict[str, tuple[dict[str, Json], Surface]] = {}  # by subject
        self._recording_names = RecordingNames(folder)
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()

    def add(
        self, cell: Cell, results: list[Result], recording: bytes = b"", stderr: str = ""
    ) -> Cell:
        """Keep the cell, and give it back with its outcome. `recording` is packed."""
        if recording:
            self._note_listing(cell.subject, recording)
            path = self._recording_names.take(cell.id)
            try:
                write_file(self.folder, path, recording)
                cell = structs.replace(cell, recording=path)
            except ConformError as error:  # a full disk costs the recording, not the verdicts
                reason = f"The recording could not be saved.\nNext: {error.next_step}"
                unsaved = structs.replace(
                    results[0], clause=CELL_CLAUSE, outcome="error", reason=reason, findings=[]
                )
                results = [*(each for each in results if each.clause != CELL_CLAUSE), unsaved]
        unjudged = unjudged_calls(results)
        cell = structs.replace(
            cell,
            outcome=cell_outcome(results),
            gaps=sum(result.outcome == "unsupported" for result in results),
            refusals=unjudged.refusals,
            limits=unjudged.limits,
            choices=unjudged.choices,
        )
        if any(is_intermittent(each) and each.outcome != "known" for each in results):
            cell = structs.replace(cell, intermittent=True)
        if stderr and any(result.outcome not in ("pass", "unsupported") for result in results):
            cell = structs.replace(cell, stderr=stderr)
        self.cells[cell.id], self.results[cell.id] = cell, results
        return cell

    def _note_listing(self, subject: str, packed: bytes) -> None:
        """Keep the tools that the subject lists, from the first recording that has them."""
        if subject in self._listings:
            return
        # A merge does not check every part of a recording. A bad one only costs the coverage.
        with contextlib.suppress(
            OSError, EOFError, ValueError, LookupError, zlib.error, msgspec.ValidationError
        ):
            recording = json.loads(gzip.decompress(packed))
            if tools := Conversation(from_json(recording["servers"][0], ServerLog)).tools():
                self._listings[subject] = tools, from_json(recording["surface"], Surface)

    def _coverage(self, subjects: list[Subject]) -> dict[str, Coverage]:
        coverage = {}
        for subject in subjects:
            if listing := self._listings.get(subject.id):
                cells = [id for id, cell in self.cells.items() if cell.subject == subject.id]
                results = [result for id in cells for result in self.results[id]]
                coverage[subject.id] = coverage_of(*listing, subject.tmux, results)
        return coverage

    def finish(
        self,
        subjects: list[Subject],
        order: list[str],
        review: Review,
        interrupted: bool,
        details: RunDetails,
    ) -> Run:
        """Write run.json and the reports. `order` lists the cells' ids."""
        results = [result for cell in order for result in self.results[cell]]
        results, faults = name_faults(results, subjects)
        seconds = details.seconds
        if seconds is None:
            seconds = round(time.monotonic() - self._clock, 2)
        origin = harness_origin()
        run = Run(
            format=FORMAT,
            harness=details.harness or __version__,
            harness_from=origin.repository if origin else "",
            contracts=details.contracts or contracts_digest(),
            started=details.started or self._started.isoformat(timespec="seconds"),
            seconds=seconds,
            interrupted=interrupted,
            subjects=subjects,
            # Even a merge needs our own clauses, as a lost recording adds a result of ours.
            clauses=_clauses_of(results) | details.clauses,
            cells=[self.cells[cell] for cell in order],
            results=results,
            stale=review.stale,
            fixed=review.fixed,
            progress=review.progress,
            faults=faults,
            flaky=flaky_cells(results) if details.flaky is None else details.flaky,
            whole=[subject.id for subject in subjects if self._is_whole(subject)],
            coverage=self._coverage(subjects),
            fail_on=details.fail_on,
            shard=details.shard,
            exploration=details.exploration,
            machine_paths=details.machine_paths | _machine_paths(),
        )
        calls = unjudged_calls(run.cells)
        counts = RunCounts(calls.refusals, calls.limits, calls.choices, unjudged_behind_known(run))
        run = structs.replace(run, counts=counts)
        try:
            run = _with_drafts(run, self.folder)
            _write_run_and_reports(run, self.folder)
        except ConformError as error:
            raise Unsaved(error, run) from None
        return run

    def _is_whole(self, subject: Subject) -> bool:
        """Whether it was given every cell that a run with no --scenario or --protocol has."""
        if subject.id in self.whole:
            return True
        if (subject.origin or "recording") == "recording":
            return False
        usual = DEFAULT_REVISION
        if subject.surface and subject.surface.launch.protocol:
            usual = subject.surface.launch.protocol
        given = {
            (cell.scenario, cell.protocol)
            for cell in self.cells.values()
            if cell.subject == subject.id and not cell.own_scenario
        }
        if not set(DEFAULT_AREAS) <= {scenario.partition("/")[0] for scenario, _ in given}:
            return False  # so a small run is spared the making of every scenario
        return all(
            (scenario.id, revision) in given
            for scenario in all_scenarios().values()
            for revision in revisions_for(scenario, [], usual)
        )


def _clauses_of(results: list[Result]) -> dict[str, StoredClause]:
    """A run of an earlier release may name a clause that has gone, and describes that itself."""
    names = {result.clause for result in results} & clauses().keys()
    return {name: clauses()[name].stored() for name in sorted(names)}


def _machine_paths() -> dict[str, str]:
    """This machine's folders, and what reports call each. Of two names for one, the later wins."""
    return {
        sys.base_prefix: "<python>",
        sys.prefix: "<python>",
        str(PACKAGE.parent): "<harness>",
        str(cache_dir()): "<cache>",
        str(Path.home()): "~",
        str(Path.cwd()): ".",
    }


def publish(run: Run, folder: Path) -> None:
    _write_run_and_reports(_with_drafts(run, folder), folder)


def _with_drafts(run: Run, folder: Path) -> Run:
    if drafts := write_drafts(run, folder):
        return structs.replace(run, drafts=drafts)
    return run


def _write_run_and_reports(run: Run, folder: Path) -> None:
    from harness.diagrams import drawer
    from harness.report.page import Extras
    from harness.report.write import append_to_job_summary, report_files

    save_run(run, folder)
    reports = report_files(run, folder, to_stderr, Extras(draw=drawer()))
    try:
        for name, text in reports.items():
            write_file(folder, name, text)
        append_to_job_summary(run, to_stderr)
    except BaseException:
        # The command now ends with another status than the one that the reports state.
        with contextlib.suppress(ConformError, OSError):
            remove_unchanged(folder, list(reports))
        to_stderr(f"No report was kept. `conform report {shlex.quote(str(folder))}` writes them.")
        raise


def flaky_cells(results: list[Result]) -> list[str]:
    """Cells whose repeats did not all go wrong in the same way, or all go right."""
    verdicts: dict[str, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for result in results:
        wrong = verdicts[cell_id(result)][result.cell]
        if result.outcome not in ("pass", "unsupported"):
            wrong.add((result.clause, result.outcome))
        for key, finding in keys_in(result).items():
            if finding and not finding.known:
                wrong.add(key)
    return [
        cell for cell, repeats in verdicts.items() if len(set(map(frozenset, repeats.values()))) > 1
    ]


def save_run(run: Run, folder: Path) -> None:
    """A line for each cell and result: small, and friendly to grep and diff."""

    def spell(value: object) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    members = ",\n".join(
        f" {json.dumps(key)}: {spell(value)}" for key, value in to_json(run).items()
    )
    write_file(folder, RUN, f"{{\n{members}\n}}\n")
