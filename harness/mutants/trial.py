"""Put every check on trial against the reference server, its mutants and its fair habits."""

import fnmatch
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from harness.checks import all_checks
from harness.contract.clauses import clauses
from harness.contract.files import contracts_digest
from harness.contract.scenarios import expect_keys
from harness.evidence.view import View
from harness.findings.finding import Check, Finding
from harness.judge import judge, run_checks
from harness.model.recording import Recording
from harness.mutants import all_mutants, fairness
from harness.mutants.base import Editor, Mutant
from harness.mutants.cells import ReferenceCell, record
from harness.mutants.habits import Habit
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.schemas import FORMAT
from harness.support.text import count


class CheckedClause(NamedTuple):
    """One check with one of its clauses. Each such pair has to be seen to pass and to fail."""

    check: str
    clause: str


@dataclass
class Trial:
    """How many checks, mutants and habits were tried, and a sentence for each problem."""

    checks: int
    mutants: int
    habits: int
    survivors: list[str] = field(default_factory=list)  # wrong, and not caught
    vacuous: list[str] = field(default_factory=list)  # never seen to examine, or never to fail
    false_alarms: list[str] = field(default_factory=list)  # broken on a good recording

    def seal(self) -> Json:
        """The content of seal.json."""
        return {
            "format": FORMAT,
            "contracts": contracts_digest(),
            "clauses": len(clauses()),
            "checks": self.checks,
            "mutants": self.mutants,
            "habits": self.habits,
            "survivors": len(self.survivors),
            "vacuous": len(self.vacuous),
            "false_alarms": len(self.false_alarms),
        }


def hold_trial(
    patterns: list[str], habits: list[Habit], isolation: str, progress: Progress
) -> Trial:
    """Try the checks of the clauses that match these globs, and try these habits."""
    chosen: set[str] = set()
    for pattern in patterns:
        chosen.update(fnmatch.filter(clauses(), pattern))
    on_trial = _checks_of(chosen)
    mutants = [mutant for mutant in all_mutants() if mutant.clause in chosen]
    good_cells = sorted({ReferenceCell(mutant.scenario, mutant.revision) for mutant in mutants})
    plan = fairness.plan_habits(habits)
    recordings = _record_all(good_cells, mutants, plan, isolation, progress)

    trial = Trial(len(on_trial), len(mutants), len(habits))
    trial.false_alarms += fairness.false_alarms(plan, recordings)
    trial.vacuous += fairness.unproven(plan, recordings)
    passed = _try_good_cells(trial, good_cells, recordings)
    caught = _try_mutants(trial, mutants, recordings)
    trial.vacuous += _vacuous_checks(on_trial, passed, caught)
    # A key of `expect` may be read under any clause, so only a trial of all of them can tell.
    if chosen == clauses().keys():
        trial.vacuous += _vacuous_expect_keys(caught)
    for name in sorted(chosen - {each.clause for each in on_trial}):
        if not clauses()[name].unchecked:
            trial.vacuous.append(f"{name}: it has neither a check nor a reason for none")
    return trial


def _checks_of(chosen: set[str]) -> set[CheckedClause]:
    found = set()
    for check in all_checks():
        for clause in chosen.intersection(check.clauses):
            found.add(CheckedClause(check.name, clause))
    return found


def _record_all(
    good_cells: list[ReferenceCell],
    mutants: list[Mutant],
    plan: fairness.HabitPlan,
    isolation: str,
    progress: Progress,
) -> dict[ReferenceCell, Recording]:
    faulty = {_cell_of(mutant) for mutant in mutants if mutant.fault}
    plain = set(good_cells) | {control.cell for control in plan.controls}
    progress(
        f"Recording {count(len(plain), 'good cell')}, {len(faulty)} with a live fault "
        f"and {len(plan.cells)} with fair habits."
    )
    return record([*sorted(faulty), *plan.cells, *sorted(plain)], isolation, progress)


def _cell_of(mutant: Mutant) -> ReferenceCell:
    return ReferenceCell(mutant.scenario, mutant.revision, mutant.fault)


def _try_good_cells(
    trial: Trial, cells: list[ReferenceCell], recordings: dict[ReferenceCell, Recording]
) -> set[CheckedClause]:
    """The checks that passed something. One that fails is added to the trial's false alarms."""
    passed = set()
    for cell in cells:
        recording = recordings[cell]
        passed |= _checks_that_say("held", recording)
        passed |= _checks_that_say("held", _without_twin(recording))
        for _, clause in sorted(_checks_that_say("broken", recording)):
            trial.false_alarms.append(
                f"{clause}: broken on the reference server in {cell.scenario}, {cell.revision}"
            )
    return passed


def _try_mutants(
    trial: Trial, mutants: list[Mutant], recordings: dict[ReferenceCell, Recording]
) -> list[tuple[Check, Finding]]:
    """The findings that caught a mutant. One that none catches is added to the survivors."""
    all_caught = []
    for mutant in mutants:
        recording = _mutated(mutant, recordings[_cell_of(mutant)])
        caught = _catches(mutant, recording)
        if not caught:
            trial.survivors.append(f"{mutant.clause}: {mutant.name} in {mutant.scenario}")
        all_caught += caught
        # The checks for recordings that have no twin stand trial on the same mutants.
        all_caught += _catches(mutant, _without_twin(recording))
    return all_caught


def _vacuous_checks(
    on_trial: set[CheckedClause], passed: set[CheckedClause], caught: list[tuple[Check, Finding]]
) -> list[str]:
    failed = {CheckedClause(check.name, finding.clause) for check, finding in caught}
    vacuous = []
    for each in sorted(on_trial):
        if each not in passed:
            vacuous.append(f"{each.clause}: {each.check} examined nothing in any good recording")
        elif each not in failed:
            vacuous.append(f"{each.clause}: no mutant makes {each.check} fail")
    return vacuous


def _vacuous_expect_keys(caught: list[tuple[Check, Finding]]) -> list[str]:
    unproven = set(expect_keys())
    for _, finding in caught:
        unproven.difference_update(finding.expect_keys)
    return [f"expect.{key}: no mutant makes a check that reads it fail" for key in sorted(unproven)]


def _checks_that_say(status: str, recording: Recording) -> set[CheckedClause]:
    found = set()
    for check, finding in run_checks(View(recording)):
        if finding.status == status:
            found.add(CheckedClause(check.name, finding.clause))
    return found


def _mutated(mutant: Mutant, recording: Recording) -> Recording:
    if not mutant.change:
        return recording  # it was recorded with the mutant's fault
    editor = Editor(recording)
    mutant.change(editor)
    return editor.recording


def _without_twin(recording: Recording) -> Recording:
    steps = [replace(step, twin_before=None, twin_after=None) for step in recording.steps]
    return replace(recording, steps=steps, twin=[])


def _catches(mutant: Mutant, recording: Recording) -> list[tuple[Check, Finding]]:
    """The findings that break the mutant's own clause, provided that the verdict shows it too."""
    results = [result for result in judge(recording) if result.clause == mutant.clause]
    is_reported = any(result.findings for result in results)
    is_only_a_note = clauses()[mutant.clause].level == "note"
    if not is_reported and not is_only_a_note:
        return []
    caught = []
    for check, finding in run_checks(View(recording)):
        if finding.status == "broken" and finding.clause == mutant.clause:
            caught.append((check, finding))
    return caught
