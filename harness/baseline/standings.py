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
    """What a run shows of one place. The first that any tmux shows is that of the place."""

    STILL_THERE = "still there"
    FAILS_OTHERWISE = "fails in another way"
    MENDED = "mended"
    LACKS_REVISION = "lacks the revision"  # so it is no place for this port
    NOT_RUN = "not run"


@dataclass
class Standing:
    """One place, on each version of tmux that the run had."""

    place: EntryRow
    by_tmux: dict[str, PlaceState] = field(default_factory=dict)
    failing_in: list[str] = field(default_factory=list)  # scenarios

    @property
    def state(self) -> PlaceState:
        """The state over all versions of tmux. It is mended only if none shows otherwise."""
        for state in PlaceState:
            if state in self.by_tmux.values():
                return state
        return PlaceState.NOT_RUN

    def tmuxes_with(self, *states: PlaceState) -> set[str]:
        return {tmux for tmux, state in self.by_tmux.items() if state in states}


class _CellResults:
    """The results of one cell, with the findings and the calls in them."""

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
        self._by_tmux: dict[str, list[_CellResults]] = defaultdict(list)
        for of_one_cell in by_cell.values():
            self._by_tmux[of_one_cell[0].tmux].append(_CellResults(of_one_cell))
        self.sightings = sightings_in(results)
        self.scenarios = list(dict.fromkeys(result.scenario for result in results))

    def tried(self, row: EntryRow) -> bool:
        """Whether any cell could have shown the row. It is quick, as it generates no scenario."""
        for cells in self._by_tmux.values():
            for cell in cells:
                if not _is_in_scope(row, cell):
                    continue
                if not _is_about_calls(row) or _attempts(row, cell):
                    return True
        return False

    def standing(self, place: EntryRow, earlier: list[EntryRow]) -> Standing:
        """What the results show of a place.

        `earlier` are the rows of all the known faults. What they list is no new way to fail.
        """
        standing = Standing(place)
        for tmux, cells in self._by_tmux.items():
            if place.tmux and tmux not in place.tmux:
                continue
            in_scope = [cell for cell in cells if _is_in_scope(place, cell)]
            if still_in := self._scenarios_showing(place, tmux):
                standing.by_tmux[tmux] = PlaceState.STILL_THERE
                standing.failing_in += still_in
            elif changed_in := _scenarios_failing_otherwise(place, in_scope, earlier):
                standing.by_tmux[tmux] = PlaceState.FAILS_OTHERWISE
                standing.failing_in += changed_in
            else:
                standing.by_tmux[tmux] = self._state_without_failures(place, in_scope)
        return standing

    def _scenarios_showing(self, place: EntryRow, tmux: str) -> list[str]:
        scenarios = []
        for sighting in self.sightings:
            if sighting.result.tmux == tmux and place.lists(sighting):
                scenarios.append(sighting.scenario)
        return scenarios

    def _state_without_failures(self, place: EntryRow, in_scope: list[_CellResults]) -> PlaceState:
        """The state of a place at which nothing failed: it is mended only if it was fully tried."""
        if not any(_was_judged(place, cell) for cell in in_scope):
            if in_scope and all(_lacks_revision(place, cell) for cell in in_scope):
                return PlaceState.LACKS_REVISION
            return PlaceState.NOT_RUN
        played = {cell.scenario for cell in in_scope if cell.has_verdict}
        needed = scenarios_for(place, self.scenarios)
        if needed and played.issuperset(needed):
            return PlaceState.MENDED
        return PlaceState.NOT_RUN


def _scenarios_failing_otherwise(
    place: EntryRow, cells: list[_CellResults], earlier: list[EntryRow]
) -> list[str]:
    return [cell.scenario for cell in cells if _fails_otherwise(place, cell, earlier)]


def _is_in_scope(place: EntryRow, cell: _CellResults) -> bool:
    """Whether the cell has a tmux, a revision and a scenario in which the place may show."""
    return place.holds_on(cell.key) and place.looks_in(cell.scenario)


def _is_about_calls(place: EntryRow) -> bool:
    """Whether the place names certain calls, and is not about a cell as a whole."""
    return names_operations(place) or place.names_a_generated_case


def _attempts(place: EntryRow, cell: _CellResults) -> list[Attempt]:
    """The calls of the cell that the place names."""
    attempts = []
    for attempt in cell.attempts:
        name = attempt.operation if names_operations(place) else attempt.tool
        if place.operations and name not in place.operations:
            continue
        if place.fits(cell.scenario, attempt.case):
            attempts.append(attempt)
    return attempts


def _fails_otherwise(place: EntryRow, cell: _CellResults, earlier: list[EntryRow]) -> bool:
    """Whether the cell has a finding at this place that no known row lists."""
    steps = {attempt.step for attempt in _attempts(place, cell)}
    for sighting in cell.sightings:
        if sighting.result.outcome == "error":
            continue
        if any(row.lists(sighting) for row in earlier):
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
    """Whether the finding bears on what the call did."""
    # A flaw in the form of every reply says nothing of whether this call is mended.
    clause = clauses()[sighting.key.clause]
    return clause.id == place.clause or clause.blocks or not clause.passive


def _was_judged(place: EntryRow, cell: _CellResults) -> bool:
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


def _lacks_revision(place: EntryRow, cell: _CellResults) -> bool:
    """Whether the place is about one revision, which the port does not speak."""
    return len(place.revisions) == 1 and cell.outcomes == {"unsupported"}
