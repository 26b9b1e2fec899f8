"""A whole run: plan, install, record, judge, report."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Thread

from harness.baseline.layers import Baseline, fixed_entries
from harness.baseline.matching import stale_entries, unknown_reference
from harness.checks import all_checks
from harness.contract.clauses import clauses
from harness.install.overlap import fetch_python_early
from harness.judge import whole_cell
from harness.model.ports import Target
from harness.model.results import Cell, KnownFailure, Run, Stale
from harness.runner.cells import Played, without_playing
from harness.runner.installs import as_they_become_ready
from harness.runner.plan import (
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
)
from harness.runner.preflight import advise_on_drift, report_drift
from harness.runner.schedule import run_cells
from harness.runner.shards import Shard
from harness.runner.workers.remote import RemoteMachines
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.reasons import give_reasons
from harness.runs.writer import RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.support.errors import ConformError, InvalidFile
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
        finally:
            if live.warming:
                live.warming.join()
        return live.finish(why_unplayed)


def _warm_up(entries: list[KnownFailure]) -> None:
    """Load what judging and reporting will need, while we only wait for a server to start."""
    with contextlib.suppress(Exception):  # whatever it is comes again where it matters
        for load in (all_checks, clauses):
            load()
        for entry in entries:
            unknown_reference(entry)  # it loads the scenarios that the entry names
        for module in ("write", "terminal"):
            importlib.import_module(f"harness.report.{module}")
        importlib.import_module("harness.report.page").compile_templates()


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
        self._switched_off: dict[str, list[KnownFailure]] = {}  # by subject
        self._total = len(self._slots)
        self._has_room = False
        self.ports = [target.port.name for target in request.targets]
        self.writer = RunWriter(request.out)
        self.warming: Thread | None = None

    def install_and_play(self) -> None:
        for ready in self._installs():
            self._extend_plan(ready)
            cells = [cell for cell in self._plan.cells if cell.id not in self.writer.cells]
            if not self.warming:  # any sooner, it would slow down what starts the first server
                entries = [entry for each in ready.values() for entry in each.baseline.own]
                self.warming = Thread(target=_warm_up, args=(entries,), daemon=True)
                self.warming.start()
            plan, elsewhere = replace(self._plan, cells=cells), None
            if self._machines:
                elsewhere = functools.partial(self._machines.play, self._take)
            else:
                report_drift(plan, self._targets, self._progress)
            run_cells(plan, self._request.jobs, self._take, elsewhere, self._request.fail_fast)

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
        subject = self._plan.prepared_subjects[entry["subject"]].subject
        if self._request.fail_fast and entry["outcome"] == "fail" and not subject.get("untriaged"):
            raise _FirstFailure

    def _record(self, played: Played) -> Cell:
        plan, cell = self._plan, self._planned[played.cell]
        prepared = plan.prepared_subjects[cell.subject]
        advise_on_drift(played, self._targets[cell.subject].port, prepared)
        after = plan.after if played.after is None else played.after
        rerun = rerun_command(self._request, prepared, cell.key, after)
        entry = new_cell(cell.key, cell.repeat, plan.scenarios[cell.key["scenario"]], rerun)
        if cell.key["scenario"] in self._own_scenarios:
            entry["own_scenario"] = True
        entry["seconds"] = round(played.seconds, 2)
        if any("findings" in result for result in played.results):
            give_reasons(played.results, self._listed_faults(prepared))
        self.writer.add(entry, played.results, played.recording, played.stderr)
        self._on_cell(entry, len(self.writer.cells), self._total)
        return entry

    def _listed_faults(self, prepared: PreparedSubject) -> list[KnownFailure]:
        """With --no-baseline they excuse nothing, and still say why something fails."""
        if self._request.use_baseline:
            return prepared.known
        name, version = prepared.subject["id"], prepared.subject["version"]
        if name not in self._switched_off:
            try:
                self._switched_off[name] = Baseline.of(self._targets[name].port, version).excusing
            except InvalidFile:
                self._switched_off[name] = []
        return self._switched_off[name]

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
        leaves_out = why_unplayed == _STOPPED and not self._shard and request.only is None
        for cell in self._plan.cells:
            if cell.id not in self.writer.cells and not leaves_out:
                lost = Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", why_unplayed)])
                self._record(without_playing(self._plan, cell) or lost)
        order = [cell.id for cell in self._plan.cells if cell.id in self.writer.cells]
        subjects = [prepared.subject for prepared in self._plan.prepared_subjects.values()]
        if leaves_out:
            played = {cell["subject"] for cell in self.writer.cells.values()}
            subjects = [subject for subject in subjects if subject["id"] in played]
            if spared := self._total - len(order):
                subjects[0]["notes"].append(f"{_STOPPED} It left out {count(spared, 'cell')}.")
        interrupted = by_error or why_unplayed == _INTERRUPTED
        if self._shard:  # whether an entry is stale can rest on other shards, so merge decides
            shard = self._shard.describe(self._ready)
            return self.writer.finish(subjects, order, [], interrupted, {"shard": shard})
        stale, fixed = self._stale_and_fixed()
        return self.writer.finish(subjects, order, stale, interrupted, {"fixed": fixed})

    def _stale_and_fixed(self) -> tuple[list[Stale], list[Stale]]:
        stale: list[Stale] = []
        fixed: list[Stale] = []
        for name, prepared in self._plan.prepared_subjects.items():
            port, baseline = self._targets[name].port, prepared.baseline
            results = []
            for cell in self.writer.cells.values():
                if cell["subject"] == name:
                    results += self.writer.results[cell["id"]]
            stale += stale_entries(port, baseline.own, baseline.applying, results)
            fixed += fixed_entries(port.name, baseline.inherited, results)
        return distinct(stale), distinct(fixed)


def distinct(stale: list[Stale]) -> list[Stale]:
    return [entry for index, entry in enumerate(stale) if entry not in stale[:index]]
