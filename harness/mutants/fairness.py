"""Proof that a right server passes: no fair habit of the reference server fails a check."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.contract.scenarios import select_scenarios
from harness.judge import judge
from harness.model.recording import DEFAULT_REVISION, Recording
from harness.mutants.cells import ReferenceCell
from harness.mutants.habits import REFERENCE, Habit, all_groups, declarations
from harness.mutants.signs import facts_in, is_seen

_ALARMING = ("fail", "warn", "error")


class SignSearch(NamedTuple):
    """A cell in which to look for a habit's sign."""

    habit: Habit
    cell: ReferenceCell


@dataclass
class HabitPlan:
    """The cells in which some habits are tried."""

    # Each of these has all the chosen habits of one group, and no check may fail in it.
    cells: list[ReferenceCell] = field(default_factory=list)
    # Each of these is one of those cells, in which a habit's sign must be seen.
    sightings: list[SignSearch] = field(default_factory=list)
    # Each of these is on the plain server, where the sign must not be seen.
    controls: list[SignSearch] = field(default_factory=list)


def plan_habits(chosen: list[Habit]) -> HabitPlan:
    plan = HabitPlan()
    for group in all_groups():
        habits = [habit for habit in group.habits if habit in chosen]
        if not habits:
            continue
        names = tuple(habit.name for habit in habits)
        usual_revision = declarations(habits)["launch"].get("protocol", DEFAULT_REVISION)
        for habit in habits:
            scenarios = [_id_or_path(name) for name in habit.scenarios]
            for scenario in scenarios:
                cell = ReferenceCell(scenario, habit.revision or usual_revision, habits=names)
                plan.sightings.append(SignSearch(habit, cell))
                plan.cells.append(cell)
            control = ReferenceCell(scenarios[0], habit.revision or DEFAULT_REVISION)
            plan.controls.append(SignSearch(habit, control))
        for other in select_scenarios(group.also_plays):
            plan.cells.append(ReferenceCell(other.id, usual_revision, habits=names))
    plan.cells = list(dict.fromkeys(plan.cells))
    return plan


def _id_or_path(scenario: str) -> str:
    """A habit that the contract gives no occasion for has a scenario file of its own."""
    if scenario.endswith(".toml"):
        return str(REFERENCE / "scenarios" / scenario)
    return scenario


def false_alarms(plan: HabitPlan, recordings: dict[ReferenceCell, Recording]) -> list[str]:
    """A sentence for each clause that fails, warns or is an error on a server with fair habits."""
    alarms = []
    for cell in plan.cells:
        for result in judge(recordings[cell]):
            if result.outcome not in _ALARMING:
                continue
            why = result.findings[0].summary if result.findings else result.reason
            alarms.append(
                f"{result.clause}: {result.outcome} in {cell.scenario}, {cell.revision}, "
                f"with the habits of {_group_of(cell)}: {why}"
            )
    return alarms


def _group_of(cell: ReferenceCell) -> str:
    for group in all_groups():
        if any(habit.name in cell.habits for habit in group.habits):
            return group.name
    raise AssertionError(f"{cell.habits} are in no group")


def unproven(plan: HabitPlan, recordings: dict[ReferenceCell, Recording]) -> list[str]:
    """The habits whose pass says nothing, since their branch may not have been taken."""
    facts = functools.cache(lambda cell: facts_in(recordings[cell]))
    problems = []
    for habit, cell in plan.sightings:
        if not is_seen(habit.sign, facts(cell)):
            problems.append(f"{habit.name}: its sign is not seen in {cell.scenario}")
    for habit, cell in plan.controls:
        if is_seen(habit.sign, facts(cell)):
            problems.append(f"{habit.name}: its sign is seen without it, in {cell.scenario}")
    return problems
