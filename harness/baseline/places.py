"""The places where a known fault shows, and the scenarios that try each of them.

A place is a row that names at most one operation, world, argument, value and scenario. A fault is
mended place by place.
"""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import replace

from harness.baseline.entries import EntryRow, is_glob, matches, without_call
from harness.contract.clauses import applies, clauses
from harness.contract.operations import operations
from harness.contract.scenarios import Scenario, all_scenarios, areas, bundled_scenario
from harness.model.keys import Case, StoredCase
from harness.model.recording import REVISIONS
from harness.model.scenario import OperationStep
from harness.support.errors import did_you_mean

# In the order in which rows are joined: the lists that are longest in practice come last.
_JOINABLE = ("revisions", "aspects", "values", "scenarios", "worlds", "arguments", "operations")


def places_of(row: EntryRow) -> list[EntryRow]:
    """Split a row into its places."""
    # A loose row does not say which of its operations fails where, so it is not split by them.
    calls = [row] if row.is_loose else _one_for_each_call(row)
    places = []
    for call in calls:
        for revisions in _revisions_tried(call):
            places.append(replace(call, revisions=revisions))
    return places


def _one_for_each_call(row: EntryRow) -> list[EntryRow]:
    """A row for each combination of the operations, worlds, arguments, values and scenarios."""
    combinations = itertools.product(
        _each_alone(row.operations),
        _each_alone(row.worlds),
        _each_alone(row.arguments),
        _each_alone(row.values),
        _each_alone(row.scenarios),
    )
    rows = []
    for operation, world, argument, value, scenario in combinations:
        rows.append(
            replace(
                row,
                operations=operation,
                worlds=world,
                arguments=argument,
                values=value,
                scenarios=scenario,
            )
        )
    return rows


def _each_alone(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """A tuple for each name. An empty one stands for anything, and stays as it is."""
    if not names:
        return [()]
    return [(name,) for name in names]


def _revisions_tried(place: EntryRow) -> list[tuple[str, ...]]:
    """The `revisions` of each place into which this one is split.

    A scenario of the protocol is played on several revisions, and each is a place of its own.
    """
    played: set[str] = set()
    for name in place.seen_in or map(without_call, place.scenarios):
        if scenario := bundled_scenario(name):
            played.update(scenario.revisions)
    clause = clauses().get(place.clause)
    if not played or clause is None:
        return [place.revisions]
    tried: list[tuple[str, ...]] = []
    for revision in place.revisions or REVISIONS:
        if revision in played and applies(clause, revision):
            tried.append((revision,))
    return tried or [place.revisions]


def joined(rows: Iterable[EntryRow]) -> list[EntryRow]:
    """Fewer rows that list exactly the same keys."""
    rows = list(rows)
    for name in _JOINABLE:
        rows = _joined_by(name, rows)
    return rows


def _joined_by(name: str, rows: list[EntryRow]) -> list[EntryRow]:
    """Join the rows that differ only in the list of that name."""
    kept: list[EntryRow] = []
    index_by_rest: dict[str, int] = {}
    for row in rows:
        stored = row.stored()
        names = stored.pop(name, [])
        # An empty list stands for anything, so it is no part of a longer one.
        rest = repr((bool(names), stored))
        if rest not in index_by_rest:
            index_by_rest[rest] = len(kept)
            kept.append(row)
        elif names:
            earlier = kept[index_by_rest[rest]].stored()
            earlier[name] = sorted({*earlier[name], *names})
            kept[index_by_rest[rest]] = EntryRow.from_stored(earlier)
    return kept


def scenarios_for(place: EntryRow, others: Iterable[str] = ()) -> list[str]:
    """The scenarios of a default run that try a place. `others` are the ids of the user's own."""
    if place.seen_in:
        return list(place.seen_in)
    if place.scenarios and not any(is_glob(pattern) for pattern in place.scenarios):
        return [without_call(pattern) for pattern in place.scenarios]
    names = []
    for scenario in all_scenarios().values():
        if place.looks_in(scenario.id) and _has_call_for(place, scenario):
            names.append(scenario.id)
    if place.scenarios:
        names += [name for name in others if place.looks_in(name) and name not in names]
    return names


def names_operations(place: EntryRow) -> bool:
    """Whether its `operations` are the contract's. A finding about a message has a tool there."""
    return bool(place.operations) and operations().keys() >= set(place.operations)


def _has_call_for(place: EntryRow, scenario: Scenario) -> bool:
    """Whether the scenario makes a call that the place names."""
    if not names_operations(place) and not place.names_a_generated_case:
        return True
    anywhere = replace(place, scenarios=())
    for operation, case in _calls_of(scenario.id):
        if names_operations(place) and operation not in place.operations:
            continue
        if anywhere.fits(scenario.id, case):
            return True
    return False


@functools.cache
def _calls_of(scenario_id: str) -> list[tuple[str, Case]]:
    """The operation and the case of each call that the scenario is about."""
    calls = []
    for step in all_scenarios()[scenario_id].data.steps:
        if isinstance(step, OperationStep) and not step.aside:
            calls.append((step.op, Case.from_stored(step.case or StoredCase())))
    return calls


def unknown_reference(row: EntryRow, other_scenarios: Iterable[str]) -> str:
    """What the row names that does not exist, in words. It is "" if all of it exists."""
    if row.clause not in clauses() and not row.reused:
        return f"there is no clause {row.clause}. {did_you_mean(row.clause, clauses())}"
    others = list(other_scenarios)
    for pattern in row.scenarios:
        name = without_call(pattern)
        if name == "*" or pattern in others or any(matches(other, name) for other in others):
            continue
        # In an area that is not ours it may be the user's own, which this run did not load.
        if "/" in name and name.partition("/")[0] not in areas():
            continue
        if bundled_scenario(name) or any(matches(each, name) for each in all_scenarios()):
            continue
        return f"there is no scenario {name}. {did_you_mean(name, all_scenarios())}"
    return ""
