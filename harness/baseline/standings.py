"""What one release's results show of a place where a fault is known: is it still there?"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

from harness.baseline.entries import EntryRow
from harness.baseline.places import names_operations, scenarios_for
from harness.contract.clauses import applies, clauses
from harness.findings.sightings import Attempt, Sighting, attempts_in, sightings_in
from harness.model.results import EXAMINED, Result


class PlaceState(Enum):
    STILL_THERE = "still there"
    FAILS_OTHERWISE = "fails in another way"
    MENDED = "mended"
    NOT_RUN = "not run"
    NOT_SPOKEN = "not spoken"  # the port lacks the revision, so it is no place for this port


@dataclass
class Standing:
    """One place, on each version of tmux that the run had."""

    place: EntryRow
    by_tmux: dict[str, PlaceState] = field(default_factory=dict)
    failing_in: list[str] = field(default_factory=list)  # scenarios

    @property
    def state(self) -> PlaceState:
        """It is mended only if no tmux shows otherwise."""
        for state in (
            PlaceState.STILL_THERE,
            PlaceState.FAILS_OTHERWISE,
            PlaceState.MENDED,
            PlaceState.NOT_SPOKEN,
        ):
            if state in self.by_tmux.values():
                return state
        return PlaceState.NOT_RUN

    def tmuxes_with(self, *states: PlaceState) -> set[str]:
        return {tmux for tmux, state in self.by_tmux.items() if state in states}


class _Cell:
    def __init__(self, results: list[Result]) -> None:
        self.results = results
        self.key = results[0]
        self.scenario = results[0].scenario
        self.outcomes = {result.outcome for result in results}
        self.sightings = sightings_in(results)
        self.attempts = attempts_in(results)

    @property
    def has_verdict(self) -> bool:
        return "error" not in self.outcomes and self.outcomes != {"blocked"}


class ReleaseResults:
    """The results of one port at one version, laid out so that each place is quick to look up."""

    def __init__(self, results: list[Result]) -> None:
        by_cell: dict[str, list[Result]] = defaultdict(list)
        for result in results:
            by_cell[result.cell].append(result)
        self._by_tmux: dict[str, list[_Cell]] = defaultdict(list)
        for of_one_cell in by_cell.values():
            self._by_tmux[of_one_cell[0].tmux].append(_Cell(of_one_cell))
        self.sightings = sightings_in(results)
        self.scenarios = list(dict.fromkeys(result.scenario for result in results))

    def tried(self, row: EntryRow) -> bool:
        """Whether any cell could have shown the row. It needs none of the contract's scenarios."""
        for cells in self._by_tmux.values():
            for cell in cells:
                if _is_in_scope(row, cell) and (not _is_about_calls(row) or _attempts(row, cell)):
                    return True
        return False

    def standing(self, place: EntryRow, earlier: list[EntryRow]) -> Standing:
        """`earlier` are the faults that were known beside it, which are no new way to fail."""
        standing = Standing(place)
        for tmux, cells in self._by_tmux.items():
            if place.tmux and tmux not in place.tmux:
                continue
            standing.by_tmux[tmux], failing_in = self._state_on(place, tmux, cells, earlier)
            standing.failing_in += failing_in
        return standing

    def _state_on(
        self, place: EntryRow, tmux: str, cells: list[_Cell], earlier: list[EntryRow]
    ) -> tuple[PlaceState, list[str]]:
        """The state, and the scenarios that fail."""
        showing = [s.scenario for s in self.sightings if s.result.tmux == tmux and place.lists(s)]
        if showing:
            return PlaceState.STILL_THERE, showing
        in_scope = [cell for cell in cells if _is_in_scope(place, cell)]
        changed = [cell.scenario for cell in in_scope if _fails_otherwise(place, cell, earlier)]
        if changed:
            return PlaceState.FAILS_OTHERWISE, changed
        if not any(_was_judged(place, cell) for cell in in_scope):
            lacks_revision = bool(in_scope) and all(_lacks_revision(place, c) for c in in_scope)
            return (PlaceState.NOT_SPOKEN if lacks_revision else PlaceState.NOT_RUN), []
        played = {cell.scenario for cell in in_scope if cell.has_verdict}
        needed = scenarios_for(place, self.scenarios)
        if needed and played.issuperset(needed):
            return PlaceState.MENDED, []
        return PlaceState.NOT_RUN, []


def _is_in_scope(place: EntryRow, cell: _Cell) -> bool:
    return place.holds_on(cell.key) and place.looks_in(cell.scenario)


def _is_about_calls(place: EntryRow) -> bool:
    return names_operations(place) or place.names_a_generated_case


def _attempts(place: EntryRow, cell: _Cell) -> list[Attempt]:
    attempts = []
    for attempt in cell.attempts:
        name = attempt.operation if names_operations(place) else attempt.tool
        if place.operations and name not in place.operations:
            continue
        if place.fits(cell.scenario, attempt.case):
            attempts.append(attempt)
    return attempts


def _fails_otherwise(place: EntryRow, cell: _Cell, earlier: list[EntryRow]) -> bool:
    steps = {attempt.step for attempt in _attempts(place, cell)}
    for sighting in cell.sightings:
        if sighting.result.outcome == "error" or any(row.lists(sighting) for row in earlier):
            continue
        if _is_about_calls(place):
            if sighting.finding.step in steps and _is_about_the_work(sighting, place):
                return True
            continue
        is_of_its_tools = not place.operations or sighting.key.operation in place.operations
        if sighting.key.clause == place.clause and is_of_its_tools:
            return True
    return False


def _is_about_the_work(sighting: Sighting, place: EntryRow) -> bool:
    """A flaw in the form of every reply says nothing of whether this call is now right."""
    clause = clauses()[sighting.key.clause]
    return clause.id == place.clause or clause.blocks or not clause.passive


def _was_judged(place: EntryRow, cell: _Cell) -> bool:
    """Whether the cell had its chance to fail in this way."""
    clause = clauses().get(place.clause)
    if clause is None or clause.level == "note" or not applies(clause, cell.key.protocol):
        return False  # it can no longer fail here, which is no news about the port
    if not cell.has_verdict:
        return False
    if _is_about_calls(place):
        for attempt in _attempts(place, cell):
            if not attempt.is_blocked and place.clause not in attempt.unsupported:
                return True
        return False
    for result in cell.results:
        if result.clause == place.clause:
            return result.outcome in EXAMINED
    # Many clauses speak only of what goes wrong.
    return cell.outcomes <= EXAMINED


def _lacks_revision(place: EntryRow, cell: _Cell) -> bool:
    return len(place.revisions) == 1 and cell.outcomes == {"unsupported"}
