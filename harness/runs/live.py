"""A whole run: plan, install, record, judge, report."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from threading import Thread

from harness.baseline.matching import load_baseline, stale_entries
from harness.checks import all_checks
from harness.contract.clauses import clauses
from harness.contract.scenarios import all_scenarios
from harness.judge import whole_cell
from harness.model.ports import Target
from harness.model.results import Cell, Run, Stale
from harness.runner.cells import Played
from harness.runner.plan import Plan, Request, assemble, install, rerun_command, rows_of, slots_of
from harness.runner.preflight import report_drift
from harness.runner.schedule import run_cells
from harness.runner.shards import Shard
from harness.runner.workers.remote import RemoteMachines
from harness.runs.folder import claimed, make_room, require_room
from harness.runs.writer import RunWriter, new_cell
from harness.sandbox.choose import choose_isolation
from harness.support.progress import Progress

OnCell = Callable[[Cell, int, int], None]  # the cell, how many are done, and how many there are


def run(request: Request, progress: Progress, on_cell: OnCell = lambda *_: None) -> Run:
    slots = slots_of(request)
    shard = Shard(request, slots) if request.shard else None
    slots = shard.slots if shard else slots
    machines = RemoteMachines(request) if request.workers else None
    with claimed(request.out, progress):
        ports = [target.port.name for target in request.targets]
        require_room(request.out, ports)  # before an install that may take minutes
        writer = RunWriter(request.out)
        if machines:
            ready = machines.install(rows_of(slots), progress)
        else:
            isolation, why = choose_isolation(request.isolation, progress)
            progress(f"Isolation: {isolation} ({why}).")
            ready = install(request, rows_of(slots), isolation, progress)
        plan, targets = assemble(request, slots, ready)
        order = [cell.id for cell in plan.cells]
        make_room(request.out, ports, order)
        warming = Thread(target=_warm_up, daemon=True)
        warming.start()
        interrupted = _play(request, plan, machines, writer, progress, on_cell)
        warming.join()
        subjects = [prepared.subject for prepared in plan.prepared_subjects.values()]
        if shard:  # whether an entry is stale can rest on cells of other shards, so merge decides
            return writer.finish(subjects, order, [], interrupted, {"shard": shard.describe(ready)})
        stale = list(_stale(plan, targets, writer)) if request.use_baseline else []
        return writer.finish(subjects, order, distinct(stale), interrupted)


def _warm_up() -> None:
    """Load what judging and reporting will need, while we only wait for a server to start."""
    with contextlib.suppress(Exception):  # whatever it is comes again where it matters
        for load in (all_checks, clauses, all_scenarios):
            load()
        for module in ("write", "terminal"):
            importlib.import_module(f"harness.report.{module}")
        importlib.import_module("harness.report.page").compile_templates()


def _play(
    request: Request,
    plan: Plan,
    machines: RemoteMachines | None,
    writer: RunWriter,
    progress: Progress,
    on_cell: OnCell,
) -> bool:
    """Give the writer every cell of the plan, played or not, and say whether Ctrl-C came."""
    from_files = {scenario.id for scenario in request.scenarios if not scenario.is_bundled}
    planned = {cell.id: cell for cell in plan.cells}

    def take(played: Played) -> None:
        cell = planned[played.cell]
        after = next((r["served_before"] for r in played.results if "served_before" in r), [])
        rerun = rerun_command(
            request, plan.prepared_subjects[cell.subject], cell.key, after or plan.after
        )
        entry = new_cell(cell.key, cell.repeat, plan.scenarios[cell.key["scenario"]], rerun)
        if cell.key["scenario"] in from_files:
            entry["own_scenario"] = True
        entry["seconds"] = round(played.seconds, 2)
        writer.add(entry, played.results, played.recording, played.stderr)
        on_cell(entry, len(writer.cells), len(planned))

    interrupted = False
    try:
        if not machines:
            report_drift(plan, progress)
        run_cells(
            plan, request.jobs, take, functools.partial(machines.play, take) if machines else None
        )
    except KeyboardInterrupt:
        interrupted = True
    lost = "The run was interrupted." if interrupted else "Its worker died before it reported."
    for cell in plan.cells:
        if cell.id not in writer.cells:
            take(Played(cell.id, [whole_cell(cell.key, cell.repeat, "error", lost)]))
    return interrupted


def _stale(plan: Plan, targets: dict[str, Target], writer: RunWriter) -> Iterator[Stale]:
    for name, prepared in plan.prepared_subjects.items():
        port = targets[name].port
        results = (
            r for cell in plan.cells if cell.subject == name for r in writer.results[cell.id]
        )
        yield from stale_entries(port, load_baseline(port), prepared.known, results)


def distinct(stale: list[Stale]) -> list[Stale]:
    return [entry for index, entry in enumerate(stale) if entry not in stale[:index]]
