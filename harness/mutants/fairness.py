"""Proof that a right server passes: no fair habit of the reference server fails a check."""

import functools
from dataclasses import dataclass, field

from harness.contract.scenarios import select_scenarios
from harness.judge import judge
from harness.model.recording import DEFAULT_REVISION, Recording
from harness.mutants.habits import REFERENCE, Habit, all_groups, declarations
from harness.mutants.signs import facts_in, is_seen
from harness.mutants.takes import Take

_ALARMING = ("fail", "warn", "error")


@dataclass(frozen=True)
class Sighting:
    """A cell in which a habit must show."""

    habit: Habit
    take: Take


@dataclass
class HabitPlan:
    """The cells in which some habits are tried."""

    takes: list[Take] = field(default_factory=list)  # each with all the chosen habits of a group
    sightings: list[Sighting] = field(default_factory=list)
    controls: list[Sighting] = field(default_factory=list)  # the plain server, where none may show


def plan_habits(chosen: list[Habit]) -> HabitPlan:
    plan = HabitPlan()
    for group in all_groups():
        habits = [habit for habit in group.habits if habit in chosen]
        if not habits:
            continue
        names = tuple(habit.name for habit in habits)
        usual = declarations(habits)["launch"].get("protocol", DEFAULT_REVISION)
        for habit in habits:
            scenarios = [_located(name) for name in habit.scenarios]
            for scenario in scenarios:
                take = Take(scenario, habit.revision or usual, habits=names)
                plan.sightings.append(Sighting(habit, take))
                plan.takes.append(take)
            control = Take(scenarios[0], habit.revision or DEFAULT_REVISION)
            plan.controls.append(Sighting(habit, control))
        for other in select_scenarios(group.also_plays):
            plan.takes.append(Take(other.id, usual, habits=names))
    plan.takes = list(dict.fromkeys(plan.takes))
    return plan


def _located(scenario: str) -> str:
    """A habit that the contract gives no occasion for has a scenario file of its own."""
    if scenario.endswith(".toml"):
        return str(REFERENCE / "scenarios" / scenario)
    return scenario


def false_alarms(plan: HabitPlan, recordings: dict[Take, Recording]) -> list[str]:
    alarms = []
    for take in plan.takes:
        for result in judge(recordings[take]):
            if result.outcome not in _ALARMING:
                continue
            summaries = [finding.summary for finding in result.findings]
            why = summaries[0] if summaries else result.reason
            alarms.append(
                f"{result.clause}: {result.outcome} in {take.scenario}, {take.revision}, "
                f"with the habits of {_group_of(take)}: {why}"
            )
    return alarms


def _group_of(take: Take) -> str:
    for group in all_groups():
        if any(habit.name in take.habits for habit in group.habits):
            return group.name
    raise AssertionError(f"{take.habits} are in no group")


def unproven(plan: HabitPlan, recordings: dict[Take, Recording]) -> list[str]:
    """The habits whose pass says nothing, since their branch may not have been taken."""
    facts = functools.cache(lambda take: facts_in(recordings[take]))
    problems = []
    for sighting in plan.sightings:
        habit, take = sighting.habit, sighting.take
        if not is_seen(habit.sign, facts(take)):
            problems.append(f"{habit.name}: its sign is not seen in {take.scenario}")
    for control in plan.controls:
        habit, take = control.habit, control.take
        if is_seen(habit.sign, facts(take)):
            problems.append(f"{habit.name}: its sign is seen without it, in {take.scenario}")
    return problems
