"""A whole run: plan, install, record, judge, report."""

import functools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from enum import Enum

from msgspec import structs

from harness.baseline.excusing import apply_baseline
from harness.baseline.progress import Review, review
from harness.install.early_downloads import fetch_python_early
from harness.judge import whole_cell
from harness.model.ports import Target
from harness.model.results import Cell, Result
from harness.model.run import Run
from harness.model.subject import Subject
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.preloading import preload
from harness.runs.time_left import TimeLeft
from harness.runs.worked_examples import EXAMPLES, examples_in_words, why_hopeless
from harness.runs.writer import RunDetails, RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.scheduling.cells import Played, without_playing
from harness.scheduling.installs import ReadySubjects, as_they_become_ready, not_installed
from harness.scheduling.plan import Plan, PlannedCell, assemble
from harness.scheduling.preflight import advise_on_drift, report_drift
from harness.scheduling.prepared import PreparedSubject
from harness.scheduling.remote_machines import RemoteMachines
from harness.scheduling.request import Request
from harness.scheduling.rerun import rerun_command, word_for_scenario
from harness.scheduling.schedule import run_cells
from harness.scheduling.shards import Shard
from harness.scheduling.slots import slots_of, subjects_of
from harness.support.errors import ConformError
from harness.support.progress import Progress
from harness.support.text import count


@dataclass(frozen=True)
class Advance:
    """A cell that has just ended, and how far the run is."""

    cell: Cell
    results: list[Result]
    done: int
    total: int
    seconds_left: float | None  # None while that cannot be told


OnCell = Callable[[Advance], None]


class _Ending(Enum):
    """How a run ended. The value is the reason given for each cell that it did not reach."""

    COMPLETE = "Its worker died before it reported."
    INTERRUPTED = "The run was interrupted."
    FIRST_FAILURE = "The run stopped at its first failure."
    ERROR = "The run was stopped"


class _FirstFailure(Exception):
    """Ends a run with --fail-fast."""


def run(request: Request, progress: Progress, on_cell: OnCell = lambda _: None) -> Run:
    """Play what was asked for, and write the run, even if it is cut short."""
    live = _LiveRun(request, progress, on_cell)
    with claimed(request.out, progress):
        require_room(request.out, live.ports)  # before an install that may take minutes
        try:
            live.install_and_play()
            ending = _Ending.COMPLETE
        except KeyboardInterrupt:
            ending = _Ending.INTERRUPTED
        except _FirstFailure:
            ending = _Ending.FIRST_FAILURE
        except ConformError as error:
            if live.writer.cells:  # other ports have run by now, and their verdicts are kept
                live.finish(_Ending.ERROR, f"{_Ending.ERROR.value}: {error}")
            raise
        return live.finish(ending, ending.value)


class _LiveRun:
    """A run whose plan grows as its ports are installed.

    Call `install_and_play`, and then `finish`, however the first call ended.
    """

    def __init__(self, request: Request, progress: Progress, on_cell: OnCell) -> None:
        self._request = request
        self._progress = progress
        self._on_cell = on_cell
        self.ports = [target.port.name for target in request.targets]
        self._own_scenarios = {each.id for each in request.scenarios if not each.is_bundled}

        self._slots = slots_of(request)
        self._shard = None
        if request.shard:
            self._shard = Shard(request, self._slots)
            self._slots = self._shard.slots
        self._requested = subjects_of(self._slots)
        self._machines = RemoteMachines(request) if request.workers else None
        self.writer = RunWriter(request.out)
        self._time_left = TimeLeft()

        # The rest are filled in as the installs end.
        self._isolation = ""
        self._has_room = False  # whether the last run has been cleared out of the folder
        self._ready: ReadySubjects = {}
        self._plan = Plan({}, {}, [], request.fresh)
        self._targets: dict[str, Target] = {}  # by subject
        self._planned: dict[str, PlannedCell] = {}  # by id
        self._total = len(self._slots)  # how many cells the run is expected to have
        # The subjects whose worked examples showed that no cell can run, each with a note of that.
        self._given_up: dict[str, str] = {}
        self._preloading: Future[None] | None = None

    def install_and_play(self) -> None:
        for ready in self._installs():
            self._extend_plan(ready)
            cells = [cell for cell in self._plan.cells if cell.id not in self.writer.cells]
            if self._preloading is None:
                subjects = self._plan.prepared_subjects.values()
                self._preloading = preload([each.excusing for each in subjects])
            self._play(cells)

    def _play(self, cells: list[PlannedCell]) -> None:
        # The worked examples go first: they say within seconds whether the rest can be judged.
        examples = [cell for cell in cells if cell.key.scenario.startswith(EXAMPLES)]
        # A shard has to account for every cell of its part, so it never stops early.
        if len(examples) == len(cells) or self._shard:
            examples = []
        self._run_cells(examples)

        # This comes after the examples, whose list of tools spares it a start of the server.
        drifted: dict[str, list[str]] = {}
        if not self._machines:
            plan = replace(self._plan, cells=cells)
            drifted = report_drift(plan, self._targets, self.writer.listed_tools(), self._progress)
        for subject in dict.fromkeys(cell.subject for cell in examples):
            self._review_examples(subject, drifted.get(subject, []))

        rest = []
        for cell in cells:
            if cell.id not in self.writer.cells and cell.subject not in self._given_up:
                rest.append(cell)
                self._time_left.expect(self._plan, cell)
        self._run_cells(rest)

    def _run_cells(self, cells: list[PlannedCell]) -> None:
        elsewhere = None
        if self._machines:
            elsewhere = functools.partial(self._machines.play, self._take)
        plan = replace(self._plan, cells=cells)
        run_cells(plan, self._request.jobs, self._take, elsewhere, self._request.fail_fast)

    def _review_examples(self, name: str, drifted: list[str]) -> None:
        """Say how a subject's worked examples went, and give it up if the rest cannot be judged."""
        subject = self._plan.prepared_subjects[name].subject
        cells = self.writer.cells_of(name)
        results = self.writer.results_of(cell.id for cell in cells)
        self._progress(examples_in_words(subject, cells, results))
        if why := why_hopeless(subject, results, drifted):
            spared = sum(cell.subject == name for cell in self._plan.cells) - len(cells)
            self._given_up[name] = f"{why}, so {count(spared, 'other cell')} were not played."
            self._total -= spared

    def _installs(self) -> Iterator[ReadySubjects]:
        """Each time that some installs have ended, the subjects that they made ready."""
        subjects = self._requested
        if self._machines:
            yield self._machines.install(subjects, self._progress)
            return
        if self._request.isolation in ("auto", "bwrap"):
            fetch_python_early(self._progress)
        self._isolation, why = choose_isolation(
            self._request.isolation, self._request.targets, self._progress
        )
        self._progress(f"Isolation: {self._isolation} ({why}).")
        yield from as_they_become_ready(self._request, subjects, self._isolation, self._progress)

    def _extend_plan(self, more: ReadySubjects) -> None:
        """Plan the cells of all that is installed, in the order in which it was asked for."""
        known = self._ready | more
        ready = {each: known[each] for each in self._requested if each in known}
        slots = [slot for slot in self._slots if slot.subject in ready]
        plan, targets = assemble(self._request, slots, ready)
        # The last run is cleared away only here, so that it outlives a mistake in the command.
        if not self._has_room:
            cells = [cell.id for cell in plan.cells]
            make_room(self._request.out, self.ports, cells, self._progress)
            self._has_room = True
        self._ready = ready
        self._plan = plan
        self._targets = targets
        self._planned = {cell.id: cell for cell in plan.cells}
        still_installing = len(self._slots) - len(slots)
        self._total = len(plan.cells) + still_installing

    def _take(self, played: Played) -> None:
        """Record a cell that has ended, and stop the run there if --fail-fast says so."""
        cell = self._record(played)
        subject = self._plan.prepared_subjects[cell.subject].subject
        if self._request.fail_fast and cell.outcome == "fail" and not subject.untriaged:
            raise _FirstFailure

    def _record(self, played: Played) -> Cell:
        planned = self._planned[played.cell]
        prepared = self._plan.prepared_subjects[planned.subject]
        results = advise_on_drift(played, self._targets[planned.subject].port, prepared)
        results = apply_baseline(results, prepared.baseline, self._request.use_baseline)
        cell = self._new_cell(planned, prepared, played)
        cell = self.writer.add(cell, results, played.recording, played.stderr)
        now = time.monotonic()
        self._time_left.note(cell.id, played.seconds, now)
        is_installing = len(self._ready) < len(self._requested)
        seconds_left = None if is_installing else self._time_left.seconds(now)
        self._on_cell(Advance(cell, results, len(self.writer.cells), self._total, seconds_left))
        return cell

    def _new_cell(self, planned: PlannedCell, prepared: PreparedSubject, played: Played) -> Cell:
        """The cell, with all that it takes to run it again."""
        scenario = planned.key.scenario
        after = self._plan.after if played.after is None else played.after
        rerun = rerun_command(self._request, prepared, planned.key, after)
        cell = structs.replace(
            new_cell(planned.key, planned.repeat, self._plan.scenarios[scenario].settings, rerun),
            after=[word_for_scenario(self._request, name) for name in after],
            seconds=round(played.seconds, 2),
        )
        if scenario in self._own_scenarios:
            file = word_for_scenario(self._request, scenario)
            cell = structs.replace(cell, own_scenario=True, scenario_file=file)
        return cell

    def finish(self, ending: _Ending, why_unplayed: str) -> Run:
        """Account for every subject and cell that was not reached, and write the run."""
        if self._preloading:
            wait([self._preloading])  # or its work would be done twice
        self._plan_uninstalled_subjects(why_unplayed)
        subjects = self._subjects()
        # --fail-fast leaves out what it spared, unless a merge or the next --last-failed needs it.
        needs_every_cell = self._shard is not None or self._request.is_retry
        if ending is _Ending.FIRST_FAILURE and not needs_every_cell:
            subjects = self._without_unplayed(subjects)
        else:
            self._record_unplayed_cells(why_unplayed)

        order = [cell.id for cell in self._plan.cells if cell.id in self.writer.cells]
        if self._shard:
            reviewed = Review()  # whether an entry is stale can rest on other shards
            shard = self._shard.describe(self._ready)
        else:
            reviewed = self._review(order)
            shard = None
        interrupted = ending in (_Ending.INTERRUPTED, _Ending.ERROR)
        details = RunDetails(fail_on=self._request.fail_on, shard=shard)
        return self.writer.finish(subjects, order, reviewed, interrupted, details)

    def _plan_uninstalled_subjects(self, why: str) -> None:
        """Give each subject whose install never ended its one cell, which will be an error."""
        missing = {}
        for each in self._requested:
            if each not in self._ready:
                target = self._request.targets[each.target]
                missing[each] = not_installed(target, each.tmux, self._isolation, why)
        if missing or not self._has_room:
            self._extend_plan(missing)

    def _record_unplayed_cells(self, why: str) -> None:
        """Record them as errors, so that the run cannot look whole."""
        for cell in self._plan.cells:
            if cell.id in self.writer.cells or cell.subject in self._given_up:
                continue
            lost = Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", why)])
            self._record(without_playing(self._plan, cell) or lost)

    def _subjects(self) -> list[Subject]:
        subjects = []
        for prepared in self._plan.prepared_subjects.values():
            subject = prepared.subject
            if note := self._given_up.get(subject.id):
                subject = structs.replace(subject, notes=[*subject.notes, note], stopped_early=True)
            subjects.append(subject)
        return subjects

    def _without_unplayed(self, subjects: list[Subject]) -> list[Subject]:
        """The subjects that have a cell. The first gets a note of how many cells were spared."""
        played = [subject for subject in subjects if self.writer.cells_of(subject.id)]
        if spared := self._total - len(self.writer.cells):
            note = f"{_Ending.FIRST_FAILURE.value} It left out {count(spared, 'cell')}."
            played[0] = structs.replace(played[0], notes=[*played[0].notes, note])
        return played

    def _review(self, order: list[str]) -> Review:
        baselines = {}
        for prepared in self._plan.prepared_subjects.values():
            if not prepared.subject.error:
                baselines[prepared.subject.port, prepared.subject.version] = prepared.excusing
        return review(self.writer.results_of(order), baselines, self._request.faults)
