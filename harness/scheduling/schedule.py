"""Decide the order of cells and how many run at once."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from harness.contract.operations import operations
from harness.model.scenario import OperationStep, ScenarioData
from harness.scheduling.cell_job import cell_job, taking_played
from harness.scheduling.cells import CellRunner, Played, needs_own_process, without_playing
from harness.scheduling.kept import in_series
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.workers.jobs import WorkerGroup

_START_UP_COST = 3.0
# A worker loads the harness and starts a server of its own, which less work does not repay.
_COST_PER_WORKER = 6.0
_WAITING_PER_WORKER = 20.0


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # only Linux has it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def default_jobs() -> int:
    """The most cells to play at once. It is more than the cores, as many cells mostly wait."""
    return min(cores() * 4, 16)


def _jobs_for(plan: Plan, cells: list[PlannedCell]) -> int:
    """How many of these cells to play at once. A short run is quickest in this process alone."""
    subjects = {cell.subject for cell in cells}
    for name in subjects:
        if plan.prepared_subjects[name].surface.launch.needs_a_core:
            return min(cores(), default_jobs())
    cost = _START_UP_COST * (len(subjects) - 1)
    waiting = 0.0
    for cell in cells:
        scenario = plan.scenarios[cell.key.scenario]
        cost += expected_cost(cell.key.scenario, scenario)
        waiting += _expected_waiting(scenario)
    # One more than the cores keeps them busy. Further workers help only by sitting out waits.
    useful = cores() + 1 + int(waiting / _WAITING_PER_WORKER)
    return max(1, min(int(cost / _COST_PER_WORKER), useful, default_jobs()))


def expected_cost(scenario_id: str, scenario: ScenarioData) -> float:
    """Rough seconds, from the scenario alone, so that every machine agrees on it."""
    start_up = _START_UP_COST if needs_own_process(scenario_id, scenario) else 0.0
    return start_up + _expected_waiting(scenario) + 0.1 * len(scenario.steps)


def _expected_waiting(scenario: ScenarioData) -> float:
    waits = 0.0
    for step in scenario.steps:
        if isinstance(step, OperationStep) and (step.during or "timeout" in step.args):
            waits += 1 + sum(action.await_reply for action in step.during)
            if _sits_out_its_timeout(step):
                waits += step.args.get("timeout", 0)
    return waits


def _sits_out_its_timeout(step: OperationStep) -> bool:
    if step.expect.timed_out or step.expect.found is False:
        return True
    is_a_wait = operations()[step.op].clause == "wait.verdict"
    return is_a_wait and not step.actions and not step.expect.stated_keys


def _in_quickest_order(plan: Plan, cells: list[PlannedCell]) -> list[PlannedCell]:
    """A subject's cells stay together so that its server can be kept, and long ones go first.

    A cell that starts a server keeps a core busy, and a long one on a kept server mostly waits.
    So the two kinds alternate, and the quick cells fill in at the end.
    """

    def cost(cell: PlannedCell) -> float:
        return expected_cost(cell.key.scenario, plan.scenarios[cell.key.scenario])

    on_own_server: dict[str, list[PlannedCell]] = defaultdict(list)  # by subject
    on_kept_server: dict[str, list[PlannedCell]] = defaultdict(list)
    for cell in sorted(cells, key=cost, reverse=True):
        name = cell.key.scenario
        if needs_own_process(name, plan.scenarios[name]):
            on_own_server[cell.subject].append(cell)
        else:
            on_kept_server[cell.subject].append(cell)
    ordered: list[PlannedCell] = []
    for subject in plan.prepared_subjects:
        # A kept server speaks one revision, so the cells of a revision stay together too.
        by_revision = sorted(on_kept_server[subject], key=lambda cell: cell.key.protocol)
        for pair in itertools.zip_longest(on_own_server[subject], by_revision):
            ordered += [cell for cell in pair if cell is not None]
    return ordered


def run_cells(
    plan: Plan,
    jobs: int | None,
    take: Callable[[Played], None],
    elsewhere: Callable[[Plan], None] | None = None,
    as_given: bool = False,
) -> None:
    """Play the plan's cells, and pass each to `take` as it ends.

    `elsewhere` takes over the cells that need playing, in place of this machine.
    With `as_given` they start in the order of the plan, and not in the one that ends soonest.
    """
    cells = []
    for cell in plan.cells:
        if decided := without_playing(plan, cell):
            take(decided)
        else:
            cells.append(cell)
    if not as_given:
        cells = _in_quickest_order(plan, cells)
    if elsewhere and cells:
        elsewhere(replace(plan, cells=cells))
        return
    jobs = min(jobs or _jobs_for(plan, cells), len(in_series(cells)))
    if jobs > 1:
        # It imports pytest, which a run in this process can do without.
        from harness.scheduling.workers.pool import run_on_workers

        job = cell_job(replace(plan, cells=cells))
        run_on_workers([WorkerGroup(job, jobs)], taking_played(take))
        return
    runner = CellRunner(plan)
    try:
        for series in in_series(cells):
            for cell in series:
                take(runner.run(cell))
    finally:
        runner.close()
