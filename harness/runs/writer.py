"""Collect the cells of a run as they end, and write the run."""

import gzip
import json
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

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
from harness.model.recording import DEFAULT_REVISION, CellKey, recording_from_json
from harness.model.results import (
    Cell,
    Harm,
    Result,
    cell_id,
    is_intermittent,
    subject_id,
    unjudged_calls,
)
from harness.model.run import Exploration, Run, RunCounts, ShardPlan, StoredClause
from harness.model.scenario import ScenarioSettings
from harness.model.subject import Subject
from harness.model.wire import Conversation
from harness.runs.capabilities import declared_capabilities
from harness.runs.coverage import coverage_of
from harness.runs.file_names import RecordingNames
from harness.runs.flaky import flaky_cells
from harness.runs.folder import write_file
from harness.runs.publishing import save_drafts, save_run
from harness.scheduling.slots import revisions_for
from harness.support.errors import ConformError
from harness.support.files import Json
from harness.support.origin import harness_origin
from harness.support.paths import PACKAGE, cache_dir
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
    # These three are joined with the writer's own.
    whole: set[str] = field(default_factory=set)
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


@dataclass(frozen=True)
class _ToolListing:
    """The tools that a subject's server lists, and the surface through which they were called."""

    tools: dict[str, Json]
    surface: Surface


class RunWriter:
    """Collects a run: call `make_room`, then `add` for each cell, and then `finish`.

    Recordings go to disk as they come, so that memory does not grow with them.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cells: dict[str, Cell] = {}  # by id
        self.results: dict[str, list[Result]] = {}  # by the id of their cell
        self._listings: dict[str, _ToolListing] = {}  # by subject
        self._capabilities: dict[str, dict[str, list[str]]] = {}  # by subject, and then revision
        self._recording_names = RecordingNames(folder)
        self._started = datetime.now(UTC)
        self._clock = time.monotonic()

    def add(
        self, cell: Cell, results: list[Result], recording: bytes = b"", stderr: str = ""
    ) -> Cell:
        """Keep the cell, and give it back with its outcome. `recording` is packed."""
        if recording:
            self._note_what_is_offered(cell, recording)
            name = self._recording_names.take(cell.id)
            try:
                write_file(self.folder, name, recording)
                cell = structs.replace(cell, recording=name)
            except ConformError as error:  # a full disk costs the recording, not the verdicts
                results = _with_lost_recording(results, error)
        cell = _with_outcome(cell, results, stderr)
        # Results first: after Ctrl-C between these lines, no cell may lack its results.
        self.results[cell.id] = results
        self.cells[cell.id] = cell
        return cell

    def cells_of(self, subject: str) -> list[Cell]:
        """The cells that were added for the subject with this id."""
        return [cell for cell in self.cells.values() if cell.subject == subject]

    def listed_tools(self) -> dict[str, dict[str, Json]]:
        """By subject, the tools that its server has listed in any cell so far."""
        return {subject: listing.tools for subject, listing in self._listings.items()}

    def results_of(self, cells: Iterable[str]) -> list[Result]:
        """The results of the cells with these ids, in that order."""
        results = []
        for cell in cells:
            results += self.results[cell]
        return results

    def finish(
        self,
        subjects: list[Subject],
        order: list[str],
        review: Review,
        interrupted: bool,
        details: RunDetails,
    ) -> Run:
        """Write run.json and the reports. `order` lists the cells' ids."""
        results, faults = name_faults(self.results_of(order), subjects)
        whole = []
        for subject in subjects:
            if subject.id in details.whole or self._has_every_cell(subject):
                whole.append(subject.id)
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
            whole=whole,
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
            # The drafts come first, because run.json and the reports name them.
            run = save_drafts(run, self.folder)
            save_run(run, self.folder)
        except ConformError as error:
            raise Unsaved(error, run) from None
        return run

    def _note_what_is_offered(self, cell: Cell, packed: bytes) -> None:
        """Keep the subject's tools and capabilities, from the first recordings that have them."""
        subject = cell.subject
        by_revision = self._capabilities.setdefault(subject, {})
        if subject in self._listings and cell.protocol in by_revision:
            return
        try:
            recording = recording_from_json(json.loads(gzip.decompress(packed)))
        except gzip.BadGzipFile:
            return  # a merge accepts a recording that was unpacked, which only costs the coverage
        declared = declared_capabilities(recording)
        if declared is not None:
            by_revision.setdefault(cell.protocol, declared)
        if subject in self._listings or not recording.servers:
            return
        if tools := Conversation(recording.servers[0]).tools():
            self._listings[subject] = _ToolListing(tools, recording.surface)

    def _coverage(self, subjects: list[Subject]) -> dict[str, Coverage]:
        coverage = {}
        for subject in subjects:
            listing = self._listings.get(subject.id)
            if listing is None:
                continue
            results = self.results_of(cell.id for cell in self.cells_of(subject.id))
            covered = coverage_of(listing.tools, listing.surface, subject.tmux, results)
            capabilities = dict(sorted(self._capabilities[subject.id].items()))
            coverage[subject.id] = structs.replace(covered, capabilities=capabilities)
        return coverage

    def _has_every_cell(self, subject: Subject) -> bool:
        """Whether this run played all that a run with no --scenario or --protocol would."""
        if subject.origin in ("", "recording"):  # it was not installed, or not played here
            return False
        played = set()
        areas = set()
        for cell in self.cells_of(subject.id):
            if not cell.own_scenario:
                played.add((cell.scenario, cell.protocol))
                areas.add(cell.scenario.partition("/")[0])
        # Generating every scenario takes a while, and this spares a small run from it.
        if not areas.issuperset(DEFAULT_AREAS):
            return False

        usual_revision = DEFAULT_REVISION
        if subject.surface and subject.surface.launch.protocol:
            usual_revision = subject.surface.launch.protocol
        for scenario in all_scenarios().values():
            for revision in revisions_for(scenario, [], usual_revision):
                if (scenario.id, revision) not in played:
                    return False
        return True


def _with_lost_recording(results: list[Result], error: ConformError) -> list[Result]:
    """The cell's results, with an error that says that its recording is lost."""
    reason = f"The recording could not be saved.\nNext: {error.next_step}"
    lost = structs.replace(
        results[0], clause=CELL_CLAUSE, outcome="error", reason=reason, findings=[]
    )
    others = [result for result in results if result.clause != CELL_CLAUSE]
    return [*others, lost]


def _with_outcome(cell: Cell, results: list[Result], stderr: str) -> Cell:
    """The cell, with the summary of its results."""
    outcomes = [result.outcome for result in results]
    unjudged = unjudged_calls(results)
    cell = structs.replace(
        cell,
        outcome=cell_outcome(results),
        gaps=outcomes.count("unsupported"),
        refusals=unjudged.refusals,
        limits=unjudged.limits,
        choices=unjudged.choices,
    )
    if any(is_intermittent(result) and result.outcome != "known" for result in results):
        cell = structs.replace(cell, intermittent=True)
    # The server's log is of use only where something went wrong, and would swell run.json.
    if stderr and not set(outcomes) <= {"pass", "unsupported"}:
        cell = structs.replace(cell, stderr=stderr)
    return cell


def _clauses_of(results: list[Result]) -> dict[str, StoredClause]:
    """The clauses that the results name, as far as the contract still has them."""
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
