"""Put every check on trial against the reference server, its mutants and its fair habits."""

import fnmatch
from dataclasses import dataclass, field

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
from harness.mutants.habits import Habit
from harness.mutants.takes import Take, record
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.schemas import FORMAT
from harness.support.text import count

Duty = tuple[str, str]  # a check's name, and one of its clauses


@dataclass
class Trial:
    checks: int
    mutants: int
    habits: int
    survivors: list[str] = field(default_factory=list)  # wrong, and not caught
    vacuous: list[str] = field(default_factory=list)  # never seen to examine, or never to fail
    false_alarms: list[str] = field(default_factory=list)  # broken on a good recording

    def seal(self) -> Json:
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
    """`patterns` are globs that choose the clauses."""
    chosen = {name for pattern in patterns for name in fnmatch.filter(clauses(), pattern)}
    duties = {(c.name, clause) for c in all_checks() for clause in c.clauses if clause in chosen}
    mutants = [each for each in all_mutants() if each.clause in chosen]
    trial = Trial(len(duties), len(mutants), len(habits))
    good = {Take(each.scenario, each.revision) for each in mutants}
    faulty = {Take(each.scenario, each.revision, each.fault) for each in mutants if each.fault}
    plan = fairness.plan_habits(habits)
    plain = good | {control.take for control in plan.controls}
    progress(
        f"Recording {count(len(plain), 'good cell')}, {len(faulty)} with a live fault "
        f"and {len(plan.takes)} with fair habits."
    )
    recordings = record([*sorted(faulty), *plan.takes, *sorted(plain)], isolation, progress)
    trial.false_alarms += fairness.false_alarms(plan, recordings)
    trial.vacuous += fairness.unproven(plan, recordings)

    held: dict[Take, set[Duty]] = {}
    for take in sorted(good):
        held[take] = _duties(recordings[take], "held")
        held[take] |= _duties(_without_twin(recordings[take]), "held")
        trial.false_alarms += [
            f"{clause}: broken on the reference server in {take.scenario}, {take.revision}"
            for _, clause in sorted(_duties(recordings[take], "broken"))
        ]
    failed: set[Duty] = set()
    failed_keys: set[str] = set()
    for each in mutants:
        recording = _mutated(each, recordings)
        caught = _catchers(each, recording)
        # The rules for recordings that have no twin stand trial on the same mutants.
        for check, finding in [*caught, *_catchers(each, _without_twin(recording))]:
            failed.add((check.name, finding.clause))
            failed_keys.update(finding.expect_keys)
        if not caught:
            trial.survivors.append(f"{each.clause}: {each.name} in {each.scenario}")
    examined = set().union(*held.values())
    for name, clause in sorted(duties):
        if (name, clause) not in examined:
            trial.vacuous.append(f"{clause}: {name} examined nothing in any good recording")
        elif (name, clause) not in failed:
            trial.vacuous.append(f"{clause}: no mutant makes {name} fail")
    if chosen == clauses().keys():
        for key in sorted(expect_keys() - failed_keys):
            trial.vacuous.append(f"expect.{key}: no mutant makes a check that reads it fail")
    trial.vacuous += [
        f"{name}: it has neither a check nor a reason for none"
        for name in sorted(chosen - {clause for _, clause in duties})
        if not clauses()[name].unchecked
    ]
    return trial


def _duties(recording: Recording, status: str) -> set[Duty]:
    findings = run_checks(View(recording))
    return {(check.name, found.clause) for check, found in findings if found.status == status}


def _mutated(mutant: Mutant, recordings: dict[Take, Recording]) -> Recording:
    recording = recordings[Take(mutant.scenario, mutant.revision, mutant.fault)]
    if not mutant.change:
        return recording
    editor = Editor(recording)
    mutant.change(editor)
    return editor.recording


def _without_twin(recording: Recording) -> Recording:
    steps = [replace(step, twin_before=None, twin_after=None) for step in recording.steps]
    return replace(recording, steps=steps, twin=[])


def _catchers(mutant: Mutant, recording: Recording) -> list[tuple[Check, Finding]]:
    """The checks that break the mutant's own clause, if that also reaches the verdict."""
    reported = any(r.clause == mutant.clause and bool(r.findings) for r in judge(recording))
    if not reported and clauses()[mutant.clause].level != "note":
        return []
    return [
        (check, finding)
        for check, finding in run_checks(View(recording))
        if finding.status == "broken" and finding.clause == mutant.clause
    ]
