"""The rows that list some findings: as few as will do, and no wider than the run has shown."""

import glob
from collections import defaultdict
from dataclasses import replace

from harness.baseline.entries import EntryRow
from harness.baseline.places import joined, scenarios_for
from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.contract.worlds import PLAIN, values, worlds
from harness.findings.sightings import Attempt, Sighting, attempts_in, sightings_in
from harness.model.keys import ORDINARY, Case
from harness.model.ports import DEFAULT_TMUX
from harness.model.recording import REVISIONS
from harness.model.results import EXAMINED, Result, cell_id
from harness.support.versions import tmux_order

# A fault of a passive clause that shows in more scenarios than this is taken to show in any.
_MOST_SCENARIOS_NAMED = 10
_SCENARIOS_TO_LOOK_IN = 3


class Drafter:
    """Drafts rows from the results of one port at one version."""

    def __init__(self, results: list[Result]) -> None:
        self._attempts = attempts_in(results)
        self._failing_steps = {sighting.step for sighting in sightings_in(results)}
        self._scenarios = {result.scenario for result in results}
        # By scenario, one result of each cell that was judged, to stand for that cell.
        self._judged_cells: dict[str, list[Result]] = defaultdict(list)
        seen = set()
        for result in results:
            if result.outcome in EXAMINED and result.cell not in seen:
                seen.add(result.cell)
                self._judged_cells[result.scenario].append(result)

    def rows_for(self, sightings: list[Sighting]) -> list[EntryRow]:
        """Rows that list these findings."""
        by_symptom: dict[EntryRow, list[Sighting]] = defaultdict(list)
        for sighting in sightings:
            by_symptom[_symptom_of(sighting)].append(sighting)
        rows = []
        for symptom, alike in by_symptom.items():
            for row, showing in self._rows_of_symptom(symptom, alike).items():
                rows.append(self._with_limits(row, showing))
        return joined(rows)

    def _rows_of_symptom(
        self, symptom: EntryRow, alike: list[Sighting]
    ) -> dict[EntryRow, list[Sighting]]:
        """Rows that say where one symptom shows, each with the findings that it lists."""
        scenarios = sorted({sighting.scenario for sighting in alike})
        if clauses()[symptom.clause].passive and len(scenarios) > _MOST_SCENARIOS_NAMED:
            return {replace(symptom, seen_in=tuple(scenarios[:_SCENARIOS_TO_LOOK_IN])): alike}
        if self._fails_everywhere(symptom, alike):
            return {symptom: alike}
        cases = {sighting.key.case for sighting in alike}
        rows: dict[EntryRow, list[Sighting]] = defaultdict(list)
        for sighting in alike:
            if not sighting.key.case.is_generated:
                row = replace(symptom, scenarios=(self._call_in_scenario(sighting),))
            else:
                row = _for_generated_case(symptom, sighting.key.case, cases)
                if sighting.key.operation not in operations():
                    # The contract cannot say which scenarios call a tool of that name.
                    row = replace(row, seen_in=(sighting.scenario,))
            rows[row].append(sighting)
        return rows

    def _fails_everywhere(self, symptom: EntryRow, alike: list[Sighting]) -> bool:
        """Whether every scenario of the operation was played, and none of its calls passed."""
        operation = alike[0].key.operation
        if operation not in operations():
            return False
        if not any(_is_simplest(sighting.key.case) for sighting in alike):
            return False
        for attempt in self._attempts:
            if attempt.operation == operation and self._did_its_work(attempt):
                return False
        return self._scenarios.issuperset(scenarios_for(symptom))

    def _did_its_work(self, attempt: Attempt) -> bool:
        """Whether the call was one that had to succeed, and did."""
        if not attempt.was_carried_out or (attempt.cell, attempt.step) in self._failing_steps:
            return False
        if not attempt.case.is_generated:
            return False  # it may be a call that had to be refused
        world = worlds()[attempt.case.worlds[0]]
        return world.outcome_of(operations()[attempt.operation]) not in ("refusal", "guarded")

    def _call_in_scenario(self, sighting: Sighting) -> str:
        """The scenario's id, and which call it is if the scenario makes several."""
        key = sighting.key
        name = glob.escape(sighting.scenario)
        calls = 0
        for attempt in self._attempts:
            if attempt.cell == sighting.result.cell and attempt.operation == key.operation:
                calls += 1
        if key.case.call and calls > 1:
            return f"{name}:{key.case.call}"
        return name

    def _with_limits(self, row: EntryRow, showing: list[Sighting]) -> EntryRow:
        """Limit a row to where it showed, as far as the run can tell."""
        failed = [sighting.result for sighting in showing]
        played = []
        for scenario in {sighting.scenario for sighting in showing}:
            played += self._judged_cells[scenario]

        # What was never seen on the default tmux is not expected there.
        tmuxes = {cell.tmux for cell in failed}
        if tmuxes != {cell.tmux for cell in played} or DEFAULT_TMUX not in tmuxes:
            row = replace(row, tmux=tuple(sorted(tmuxes, key=tmux_order)))

        revisions = {cell.protocol for cell in failed}
        possible = clauses()[row.clause].revisions or REVISIONS
        if revisions != {cell.protocol for cell in played if cell.protocol in possible}:
            row = replace(row, revisions=tuple(sorted(revisions)))

        if all(sighting.needs_a_used_server for sighting in showing):
            return replace(row, reused=True)
        did_not_come_back = any(sighting.finding.intermittent for sighting in showing)
        if did_not_come_back or _has_a_repeat_without_it(failed, played):
            return replace(row, intermittent=True)
        return row


def _has_a_repeat_without_it(failed: list[Result], played: list[Result]) -> bool:
    """Whether a cell that showed a fault was also played without showing it."""
    failed_repeats = {result.cell for result in failed}
    failed_cells = {cell_id(result) for result in failed}  # whichever repeat it was
    for result in played:
        if cell_id(result) in failed_cells and result.cell not in failed_repeats:
            return True
    return False


def _symptom_of(sighting: Sighting) -> EntryRow:
    """A row with what went wrong, and nothing yet of where: clause, kind, aspect and operation."""
    key = sighting.key
    row = EntryRow(key.clause, key.kind)
    if key.aspect:
        row = replace(row, aspects=(key.aspect,))
    if key.operation:
        row = replace(row, operations=(key.operation,))
    return row


def _is_simplest(case: Case) -> bool:
    """Whether the call was made in the plain world, with ordinary values."""
    return case.worlds == (PLAIN,) and not case.values


def _for_generated_case(symptom: EntryRow, case: Case, failing: set[Case]) -> EntryRow:
    """A row that names the world or the value that makes the case fail, or else both.

    `failing` are all the cases in which the symptom shows.
    """
    if _is_simplest(case):
        return replace(symptom, worlds=(PLAIN,), values=(ORDINARY,))

    # The world is to blame if it fails with ordinary values too.
    unusual = [world for world in case.worlds if world != PLAIN]
    for world in unusual:
        if not case.values or Case(worlds=(world,)) in failing:
            return replace(symptom, worlds=(world,))
    if not case.values:
        return replace(symptom, worlds=case.worlds[:1])

    # A value is to blame if it fails in the plain world too.
    for argument, value in case.values:
        if Case(worlds=(PLAIN,), values=((argument, value),)) in failing:
            return replace(symptom, arguments=(argument,), values=(value,))

    awkward = [(argument, value) for argument, value in case.values if value in values()]
    argument, value = awkward[0] if awkward else case.values[0]
    return replace(symptom, worlds=tuple(unusual[:1]), arguments=(argument,), values=(value,))
