"""The rows that list some findings: as few as will do, and no wider than the run has shown."""

import glob
from collections import Counter, defaultdict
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

_MOST_SCENARIOS_NAMED = 10
_SCENARIOS_TO_LOOK_IN = 3


class Drafter:
    """Drafts rows from the results of one port at one version."""

    def __init__(self, results: list[Result]) -> None:
        self._attempts = attempts_in(results)
        self._failing_steps = {sighting.step for sighting in sightings_in(results)}
        self._scenarios = {result.scenario for result in results}
        self._judged_cells: dict[str, list[Result]] = defaultdict(list)  # by scenario
        seen = set()
        for result in results:
            if result.outcome in EXAMINED and result.cell not in seen:
                seen.add(result.cell)
                self._judged_cells[result.scenario].append(result)

    def rows_for(self, sightings: list[Sighting]) -> list[EntryRow]:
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
        if operation not in operations() or not any(_is_simplest(s.key.case) for s in alike):
            return False
        for attempt in self._attempts:
            if attempt.operation == operation and self._did_its_work(attempt):
                return False
        return self._scenarios.issuperset(scenarios_for(symptom))

    def _did_its_work(self, attempt: Attempt) -> bool:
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
        calls = Counter(a.operation for a in self._attempts if a.cell == sighting.result.cell)
        if key.case.call and calls[key.operation] > 1:
            return f"{name}:{key.case.call}"
        return name

    def _with_limits(self, row: EntryRow, showing: list[Sighting]) -> EntryRow:
        """Limit a row to where it showed, as far as the run can tell."""
        failed = [sighting.result for sighting in showing]
        played = []
        for scenario in {sighting.scenario for sighting in showing}:
            played += self._judged_cells[scenario]
        tmuxes = {cell.tmux for cell in failed}
        if tmuxes != {cell.tmux for cell in played} or DEFAULT_TMUX not in tmuxes:
            row = replace(row, tmux=tuple(sorted(tmuxes, key=tmux_order)))
        revisions = {cell.protocol for cell in failed}
        possible = clauses()[row.clause].revisions or REVISIONS
        if revisions != {cell.protocol for cell in played if cell.protocol in possible}:
            row = replace(row, revisions=tuple(sorted(revisions)))
        failed_repeats = {cell.cell for cell in failed}
        failed_once = {cell_id(cell) for cell in failed}  # whichever repeat it was
        for cell in played:
            if cell_id(cell) in failed_once and cell.cell not in failed_repeats:
                row = replace(row, intermittent=True)
        if any(sighting.finding.intermittent for sighting in showing):
            row = replace(row, intermittent=True)
        if all(sighting.needs_a_used_server for sighting in showing):
            row = replace(row, reused=True, intermittent=False)
        return row


def _symptom_of(sighting: Sighting) -> EntryRow:
    key = sighting.key
    row = EntryRow(key.clause, key.kind)
    if key.aspect:
        row = replace(row, aspects=(key.aspect,))
    if key.operation:
        row = replace(row, operations=(key.operation,))
    return row


def _is_simplest(case: Case) -> bool:
    return case.worlds == (PLAIN,) and not case.values


def _for_generated_case(symptom: EntryRow, case: Case, failing: set[Case]) -> EntryRow:
    """Name the world or the value that makes it fail, or both if neither does alone."""
    if _is_simplest(case):
        return replace(symptom, worlds=(PLAIN,), values=(ORDINARY,))
    unusual = [world for world in case.worlds if world != PLAIN]
    for world in unusual:
        if not case.values or Case(worlds=(world,)) in failing:
            return replace(symptom, worlds=(world,))
    if not case.values:
        return replace(symptom, worlds=case.worlds[:1])
    for argument, value in case.values:
        if Case(worlds=(PLAIN,), values=((argument, value),)) in failing:
            return replace(symptom, arguments=(argument,), values=(value,))
    awkward = [pair for pair in case.values if pair[1] in values()]
    argument, value = (awkward or list(case.values))[0]
    return replace(symptom, worlds=tuple(unusual[:1]), arguments=(argument,), values=(value,))
