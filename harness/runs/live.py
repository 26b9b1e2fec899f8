"""A whole run: plan, install, record, judge, report."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from harness.baseline.excusing import apply_baseline
from harness.baseline.progress import Review, review
from harness.install.overlap import fetch_python_early
from harness.judge import whole_cell
from harness.model.ports import Target
from harness.model.results import Cell
from harness.model.run import Run
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.worked_examples import EXAMPLES, examples_in_words, why_hopeless
from harness.runs.writer import RunDetails, RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.scheduling.cells import Played, without_playing
from harness.scheduling.installs import as_they_become_ready
from harness.scheduling.plan import (
    Plan,
    PlannedCell,
    PreparedSubject,
    Request,
    Row,
    assemble,
    not_installed,
    rerun_command,
    rows_of,
    slots_of,
    word_for_scenario,
)
from harness.scheduling.preflight import advise_on_drift, report_drift
from harness.scheduling.schedule import run_cells
from harness.scheduling.shards import Shard
from harness.scheduling.workers.remote import RemoteMachines
from harness.support.errors import ConformError
from harness.support.progress import Progress
from harness.support.text import count

OnCell = Callable[[Cell, int, int], None]  # the cell, how many are done, and how many there are

_INTERRUPTED = "The run was interrupted."
_STOPPED = "The run stopped at its first failure."


class _FirstFailure(Exception):
    """Ends a run with --fail-fast."""


def run(request: Request, progress: Progress, on_cell: OnCell = lambda *_: None) -> Run:
    live = _LiveRun(request, progress, on_cell)
    with claimed(request.out, progress):
        require_room(request.out, live.ports)  # before an install that may take minutes
        try:
            live.install_and_play()
            why_unplayed = "Its worker died before it reported."
        except KeyboardInterrupt:
            why_unplayed = _INTERRUPTED
        except _FirstFailure:
            why_unplayed = _STOPPED
        except ConformError as error:
            if live.writer.cells:  # other ports have run by now, and their verdicts are kept
                live.finish(f"The run was stopped: {error}", by_error=True)
            raise
        return live.finish(why_unplayed)


class _LiveRun:
    """A run whose plan grows as its ports are installed."""

    def __init__(self, request: Request, progress: Progress, on_cell: OnCell) -> None:
        self._request, self._progress, self._on_cell = request, progress, on_cell
        self._slots = slots_of(request)
        self._shard = Shard(request, self._slots) if request.shard else None
        if self._shard:
            self._slots = self._shard.slots
        self._machines = RemoteMachines(request) if request.workers else None
        self._own_scenarios = {each.id for each in request.scenarios if not each.is_bundled}
        self._isolation = ""
        self._ready: dict[Row, PreparedSubject] = {}
        self._plan = Plan({}, {}, [], request.fresh)
        self._targets: dict[str, Target] = {}  # by subject
        self._planned: dict[str, PlannedCell] = {}
        # Subjects whose worked examples showed that no cell can run, each with a note of that.
        self._given_up: dict[str, str] = {}
        self._total = len(self._slots)
        self._has_room = False
        self.ports = [target.port.name for target in request.targets]
        self.writer = RunWriter(request.out)

    def install_and_play(self) -> None:
        for ready in self._installs():
            self._extend_plan(ready)
            cells = [cell for cell in self._plan.cells if cell.id not in self.writer.cells]
            self._play(cells)

    def _play(self, cells: list[PlannedCell]) -> None:
        """The worked examples go first: they say within seconds whether the rest can be judged."""
        drifted: dict[str, list[str]] = {}
        if not self._machines:
            drifted = report_drift(replace(self._plan, cells=cells), self._targets, self._progress)
        examples = [cell for cell in cells if cell.key.scenario.startswith(EXAMPLES)]
        # A shard has to account for every cell of its part, so it never stops early.
        if 0 < len(examples) < len(cells) and not self._shard:
            self._run_cells(examples)
            for subject in dict.fromkeys(cell.subject for cell in examples):
                self._review_examples(subject, drifted.get(subject, []))
        rest = [cell for cell in cells if cell.id not in self.writer.cells]
        self._run_cells([cell for cell in rest if cell.subject not in self._given_up])

    def _run_cells(self, cells: list[PlannedCell]) -> None:
        elsewhere = None
        if self._machines:
            elsewhere = functools.partial(self._machines.play, self._take)
        plan = replace(self._plan, cells=cells)
        run_cells(plan, self._request.jobs, self._take, elsewhere, self._request.fail_fast)

    def _review_examples(self, name: str, drifted: list[str]) -> None:
        subject = self._plan.prepared_subjects[name].subject
        cells = [cell for cell in self.writer.cells.values() if cell.subject == name]
        results = [result for cell in cells for result in self.writer.results[cell.id]]
        self._progress(examples_in_words(subject, cells, results))
        if why := why_hopeless(subject, results, drifted):
            spared = sum(cell.subject == name for cell in self._plan.cells) - len(cells)
            self._given_up[name] = f"{why}, so {count(spared, 'other cell')} were not played."
            self._total -= spared

    def _installs(self) -> Iterator[dict[Row, PreparedSubject]]:
        rows = rows_of(self._slots)
        if self._machines:
            yield self._machines.install(rows, self._progress)
            return
        if self._request.isolation in ("auto", "bwrap"):
            fetch_python_early(self._progress)
        self._isolation, why = choose_isolation(
            self._request.isolation, self._request.targets, self._progress
        )
        self._progress(f"Isolation: {self._isolation} ({why}).")
        yield from as_they_become_ready(self._request, rows, self._isolation, self._progress)

    def _extend_plan(self, more: dict[Row, PreparedSubject]) -> None:
        known = self._ready | more
        ready = {row: known[row] for row in rows_of(self._slots) if row in known}
        slots = [slot for slot in self._slots if slot.row in ready]
        plan, targets = assemble(self._request, slots, ready)
        if not self._has_room:
            cells = [cell.id for cell in plan.cells]
            make_room(self._request.out, self.ports, cells, self._progress)
        self._has_room, self._ready, self._plan, self._targets = True, ready, plan, targets
        self._planned = {cell.id: cell for cell in plan.cells}
        self._total = len(plan.cells) + len(self._slots) - len(slots)

    def _take(self, played: Played) -> None:
        entry = self._record(played)
        subject = self._plan.prepared_subjects[entry.subject].subject
        if self._request.fail_fast and entry.outcome == "fail" and not subject.untriaged:
            raise _FirstFailure

    def _record(self, played: Played) -> Cell:
        plan, cell = self._plan, self._planned[played.cell]
        prepared = plan.prepared_subjects[cell.subject]
        results = advise_on_drift(played, self._targets[cell.subject].port, prepared)
        after = plan.after if played.after is None else played.after
        rerun = rerun_command(self._request, prepared, cell.key, after)
        entry = new_cell(cell.key, cell.repeat, plan.scenarios[cell.key.scenario].settings, rerun)
        words = [word_for_scenario(self._request, name) for name in after]
        entry = structs.replace(entry, after=words, seconds=round(played.seconds, 2))
        if cell.key.scenario in self._own_scenarios:
            file = word_for_scenario(self._request, cell.key.scenario)
            entry = structs.replace(entry, own_scenario=True, scenario_file=file)
        results = apply_baseline(results, prepared.baseline, self._request.use_baseline)
        entry = self.writer.add(entry, results, played.recording, played.stderr)
        self._on_cell(entry, len(self.writer.cells), self._total)
        return entry

    def finish(self, why_unplayed: str, by_error: bool = False) -> Run:
        """Account for every row and cell that was not reached, and write the run."""
        request, missing = self._request, {}
        for index, tmux in rows_of(self._slots):
            if (index, tmux) not in self._ready:
                target = request.targets[index]
                missing[index, tmux] = not_installed(target, tmux, self._isolation, why_unplayed)
        if missing or not self._has_room:
            self._extend_plan(missing)
        # --fail-fast leaves out what it spared, unless a merge or the next --last-failed needs it.
        leaves_out = why_unplayed == _STOPPED and not self._shard and not request.is_retry
        for cell in self._plan.cells:
            is_spared = leaves_out or cell.subject in self._given_up
            if cell.id not in self.writer.cells and not is_spared:
                lost = Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", why_unplayed)])
                self._record(without_playing(self._plan, cell) or lost)
        order = [cell.id for cell in self._plan.cells if cell.id in self.writer.cells]
        subjects = []
        for prepared in self._plan.prepared_subjects.values():
            subject = prepared.subject
            if note := self._given_up.get(subject.id):
                subject = structs.replace(subject, notes=[*subject.notes, note], stopped_early=True)
            subjects.append(subject)
        if leaves_out:
            played = {cell.subject for cell in self.writer.cells.values()}
            subjects = [subject for subject in subjects if subject.id in played]
            if spared := self._total - len(order):
                note = f"{_STOPPED} It left out {count(spared, 'cell')}."
                subjects[0] = structs.replace(subjects[0], notes=[*subjects[0].notes, note])
        interrupted = by_error or why_unplayed == _INTERRUPTED
        if self._shard:  # whether an entry is stale can rest on other shards, so merge decides
            details = RunDetails(fail_on=request.fail_on, shard=self._shard.describe(self._ready))
            return self.writer.finish(subjects, order, Review(), interrupted, details)
        details = RunDetails(fail_on=request.fail_on)
        return self.writer.finish(subjects, order, self._review(order), interrupted, details)

    def _review(self, order: list[str]) -> Review:
        baselines = {}
        for prepared in self._plan.prepared_subjects.values():
            if not prepared.subject.error:
                baselines[prepared.subject.port, prepared.subject.version] = prepared.excusing
        results = [result for cell in order for result in self.writer.results[cell]]
        return review(results, baselines, self._request.faults)
