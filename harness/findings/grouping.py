"""Group findings into faults. Every report, the baseline and the explorer use this one function."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import UNSET

from harness.findings.cause import By, Cause
from harness.findings.causes import find_causes
from harness.findings.harm import harm_of, rank_of
from harness.findings.names import free_name, slug
from harness.findings.sightings import SIMPLEST_CASE, Attempt, Sighting, attempts_in, sightings_in
from harness.model.results import Result

# An earlier step costs a reader about as much as this many characters of a request.
_STEP_SIZE = 150
_ESCAPE_SIZE = 20  # and a backslash, which each layer of quoting doubles


@dataclass(frozen=True)
class Group:
    """One fault of one release."""

    name: str
    cause: Cause
    sightings: list[Sighting]  # the best example first
    passed: list[Attempt]  # all the right calls of its release

    @property
    def example(self) -> Sighting:
        return self.sightings[0]


def group_into_faults(results: Iterable[Result]) -> list[Group]:
    """A finding that a baseline lists goes under its entry's name. The others go by their cause."""
    by_release: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.findings or result.calls is not None:
            by_release[result.port, result.version].append(result)
    groups = []
    for of_release in by_release.values():
        groups += _groups_of_release(of_release)
    return groups


def _groups_of_release(results: list[Result]) -> list[Group]:
    everything = sightings_in(results)
    sightings = [each for each in everything if each.result.outcome != "error"]
    passed = _passed_calls(results, everything)
    causes = find_causes(sightings, passed)
    listed: dict[str, list[Sighting]] = defaultdict(list)
    unlisted: dict[Cause, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        if sighting.is_listed:
            listed[sighting.finding.fault].append(sighting)
        else:
            unlisted[causes[sighting]].append(sighting)

    should_have_failed = {each.step for each in sightings if each.key.kind == "not-refused"}

    def best_example_first(members: list[Sighting]) -> list[Sighting]:
        return sorted(members, key=lambda each: _as_an_example(each, should_have_failed))

    groups = []
    for name, members in listed.items():
        cause = Counter(causes[each] for each in members).most_common(1)[0][0]
        groups.append(Group(name, cause, best_example_first(members), passed))
    # In a fixed order, so that two causes which want one name get the same names in every run.
    for cause in sorted(unlisted, key=lambda each: (each.by.value, each.names)):
        members = best_example_first(unlisted[cause])
        name = free_name(_name_of(cause, members), [group.name for group in groups])
        groups.append(Group(name, cause, members, passed))
    return groups


def _passed_calls(results: list[Result], sightings: list[Sighting]) -> list[Attempt]:
    """A flaw in the form of a reply does not count against what the call did."""
    failing = set()
    for sighting in sightings:
        if harm_of(sighting.key) != "protocol" or sighting.result.outcome == "error":
            failing.add(sighting.step)
    passed = []
    for attempt in attempts_in(results):
        if attempt.was_carried_out and (attempt.cell, attempt.step) not in failing:
            passed.append(attempt)
    return passed


def _name_of(cause: Cause, members: list[Sighting]) -> str:
    key = members[0].key
    match cause.by:
        case By.RULE | By.TRAP:
            return slug(cause.names[0])
        case By.VALUE | By.WORLD:
            return slug(cause.by.value, cause.names[0])
        case By.TOOL:
            return slug(cause.names[0], key.kind or key.clause)
        case By.ARGUMENT | By.MANY_VALUES:
            return slug(*cause.names)
        case By.STORED_VALUE:
            return slug(cause.names[0], "misreads")
        case By.SHARED_CODE:
            kind, aspect = cause.names[:2]
            if aspect:
                return slug(kind, aspect)
            return slug(key.kind, key.clause)
        case By.SYMPTOM:
            return slug(members[0].tool, key.clause)


def _as_an_example(
    sighting: Sighting, should_have_failed: set[tuple[str, int | None]]
) -> tuple[object, ...]:
    """Sorts the one that a reader should see first to the front: new, sure, bad and simple."""
    finding, case = sighting.finding, sighting.key.case
    request = finding.request
    size = len(request) + request.count("\\") * _ESCAPE_SIZE
    if case != SIMPLEST_CASE:
        size += (finding.step or 0) * _STEP_SIZE
    return (
        sighting.is_excused,
        finding.intermittent,
        sighting.needs_a_used_server,
        sighting.result.outcome == "warn",
        rank_of(harm_of(sighting.key)),
        # What else is wrong with a call that should have been refused is hard to follow.
        sighting.step in should_have_failed and sighting.key.kind != "not-refused",
        finding.expected is UNSET,  # Expected beside Actual is the easiest to read
        size // 10,  # so that the digits of a request's id do not choose another one in each run
        sighting.result.cell,
    )
