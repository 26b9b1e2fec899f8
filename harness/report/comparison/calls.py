"""The calls that two servers can both make, and how those end differently."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from harness.findings.sightings import Attempt, attempts_in, sightings_in
from harness.model.keys import Case
from harness.model.results import EXAMINED, Result
from harness.model.run import Run
from harness.report.faults import release_of
from harness.report.releases import Release

Call = tuple[str, str, Case]  # its scenario, operation and case
Check = tuple[str, str, str]  # a scenario, a revision and a clause


class Endings:
    """How each call of one release ended."""

    def __init__(self, run: Run, release: Release) -> None:
        name = release_of(release.subject)
        results = [each for each in run.results if release_of(each) == name]
        self.calls: dict[Call, Attempt] = {}
        at_step: dict[object, Call] = {}
        for attempt in attempts_in(results):
            if not attempt.is_blocked and (attempt.case.is_generated or attempt.case.call):
                call = attempt.scenario, attempt.operation, attempt.case
                self.calls.setdefault(call, attempt)
                at_step[attempt.cell, attempt.step] = call
        # A finding about the protocol or the process belongs to no call, but to a check.
        self.faults: dict[Call | Check, set[str]] = defaultdict(set)
        for sighting in sightings_in(results):
            if sighting.result.outcome != "error":
                place = at_step.get(sighting.step) or _check_of(sighting.result)
                self.faults[place].add(sighting.finding.fault)
        self._passed = {_check_of(each) for each in results if each.outcome == "pass"}
        self._examined = {_check_of(each) for each in results if each.outcome in EXAMINED}

    def has_verdict(self, place: Call | Check) -> bool:
        return place in self.calls or place in self._examined

    def is_right(self, place: Call | Check) -> bool:
        return place not in self.faults and (place in self.calls or place in self._passed)


def _check_of(result: Result) -> Check:
    return result.scenario, result.protocol, result.clause


@dataclass
class Outcomes:
    """What one side does where the other does not."""

    # By operation: the awkward values, or else the scenarios, in which it alone refuses.
    refusals: dict[str, list[str]] = field(default_factory=dict)
    own_faults: Counter[str] = field(default_factory=Counter)  # calls where the other is right
    shared_faults: set[str] = field(default_factory=set)  # the other fails wherever it was tried


def outcomes_of(side: Endings, other: Endings) -> Outcomes:
    outcomes = Outcomes()
    for call, attempt in side.calls.items():
        theirs = other.calls.get(call)
        if attempt.was_refused and theirs and theirs.was_carried_out and other.is_right(call):
            named = outcomes.refusals.setdefault(attempt.operation, [])
            for name in [value for _, value in attempt.case.values[:1]] or [attempt.scenario]:
                if name not in named:
                    named.append(name)
    for place, faults in side.faults.items():
        if other.is_right(place):
            outcomes.own_faults.update(faults)
        elif other.has_verdict(place):
            outcomes.shared_faults.update(faults)
    outcomes.shared_faults -= outcomes.own_faults.keys()
    return outcomes
