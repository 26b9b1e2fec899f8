"""The calls that two servers can both make, and how those end differently."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.findings.sightings import Attempt, attempts_in, sightings_in
from harness.model.keys import Case
from harness.model.results import EXAMINED, Result
from harness.model.run import Run
from harness.report.releases import Release, results_of


class CallKey(NamedTuple):
    """What names one call in the run of any port."""

    scenario: str
    operation: str
    case: Case


class CheckKey(NamedTuple):
    """What names one check in the run of any port."""

    scenario: str
    protocol: str
    clause: str


class CallEndings:
    """How each call of one release ended, and which faults showed in it."""

    def __init__(self, run: Run, release: Release) -> None:
        results = results_of(run, release)
        self.calls: dict[CallKey, Attempt] = {}
        call_at_step: dict[object, CallKey] = {}
        for attempt in attempts_in(results):
            can_be_matched = attempt.case.is_generated or attempt.case.call
            if can_be_matched and not attempt.is_blocked:
                call = CallKey(attempt.scenario, attempt.operation, attempt.case)
                self.calls.setdefault(call, attempt)
                call_at_step[attempt.cell, attempt.step] = call

        # A finding about the protocol or the process belongs to no call, but to a check.
        self.faults: dict[CallKey | CheckKey, set[str]] = defaultdict(set)
        for sighting in sightings_in(results):
            if sighting.result.outcome != "error":
                place = call_at_step.get(sighting.step) or _check_of(sighting.result)
                self.faults[place].add(sighting.finding.fault)
        self._passed = {_check_of(each) for each in results if each.outcome == "pass"}
        self._examined = {_check_of(each) for each in results if each.outcome in EXAMINED}

    def has_verdict(self, place: CallKey | CheckKey) -> bool:
        return place in self.calls or place in self._examined

    def is_right(self, place: CallKey | CheckKey) -> bool:
        """Whether the release made this call or met this check, and showed no fault there."""
        if place in self.faults:
            return False
        return place in self.calls or place in self._passed


def _check_of(result: Result) -> CheckKey:
    return CheckKey(result.scenario, result.protocol, result.clause)


@dataclass
class CallDifferences:
    """What one release does where another does not."""

    # By operation: the awkward values, or else the scenarios, in which it alone refuses.
    refusals: dict[str, list[str]] = field(default_factory=dict)
    # For each fault, in how many places it shows where the other release is right.
    own_faults: Counter[str] = field(default_factory=Counter)
    # The faults that show only where the other release is wrong too.
    shared_faults: set[str] = field(default_factory=set)


def call_differences(side: CallEndings, other: CallEndings) -> CallDifferences:
    found = CallDifferences()
    for call, attempt in side.calls.items():
        theirs = other.calls.get(call)
        other_did_it = theirs is not None and theirs.was_carried_out and other.is_right(call)
        if attempt.was_refused and other_did_it:
            names = found.refusals.setdefault(attempt.operation, [])
            if (name := _what_was_refused(call)) not in names:
                names.append(name)
    for place, faults in side.faults.items():
        if other.is_right(place):
            found.own_faults.update(faults)
        elif other.has_verdict(place):
            found.shared_faults.update(faults)
    found.shared_faults -= found.own_faults.keys()
    return found


def _what_was_refused(call: CallKey) -> str:
    """The name of the call's awkward value, or of its scenario if it has none."""
    if not call.case.values:
        return call.scenario
    _, value = call.case.values[0]
    return value
