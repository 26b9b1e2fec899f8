"""What the failing calls of a fault have in common, and which near call passed."""

from collections.abc import Iterable

from harness.contract.worlds import PLAIN, values, worlds
from harness.findings.cause import By
from harness.findings.grouping import Group
from harness.findings.sightings import SIMPLEST_CASE, Attempt, Sighting
from harness.model.recording import REVISIONS
from harness.support.text import count

_MOST_NAMED = 4


def pattern_of(group: Group) -> str:
    common = _what_they_share(group)
    if any(sighting.key.case == SIMPLEST_CASE for sighting in group.sightings):
        return common  # no call is nearer than the simplest
    for sighting in group.sightings:
        if near := _near_call(sighting, group):
            return f"{common} {near.tool or near.operation} passed {_conditions(near)}."
    return common


def _what_they_share(group: Group) -> str:
    cases = [sighting.key.case for sighting in group.sightings]
    if group.cause.by is By.RULE:
        revisions = {sighting.result.protocol for sighting in group.sightings}
        when = _listed(each for each in REVISIONS if each in revisions)
        # The scenario may be all that says what it takes, such as a request whose id is 0.
        return f"It fails on {when}, in {_listed(each.scenario for each in group.sightings)}."
    if SIMPLEST_CASE in cases:
        return "It fails even in the simplest call."
    if group.cause.by is By.ARGUMENT:
        return f"It fails when the call has `{group.cause.names[1]}`."
    conditions = []
    unusual = [name for case in cases for name in case.worlds if name != PLAIN and name in worlds()]
    if len(set(unusual)) == 1:
        conditions.append(worlds()[unusual[0]].title)
    elif unusual:
        conditions.append(f"in the worlds {_listed(unusual)}")
    in_plain = [case for case in cases if case.worlds == (PLAIN,)]
    awkward = [value for case in in_plain for _, value in case.values if value in values()]
    if awkward:
        noun = "value" if len(set(awkward)) == 1 else "values"
        conditions.append(f"with the {noun} {_listed(awkward)}")
    if not conditions:
        conditions.append(f"in {_listed(sighting.scenario for sighting in group.sightings)}")
    return f"It fails {', and '.join(conditions)}."


def _near_call(sighting: Sighting, group: Group) -> Attempt | None:
    """A call of the same operation that passed, as like the failing one as there is."""
    if group.cause.by is By.RULE:
        return None
    arguments = {argument for argument, _ in sighting.key.case.values}
    near = []
    for attempt in group.passed:
        if attempt.operation != sighting.key.operation or attempt.case.worlds != (PLAIN,):
            continue
        # That some awkward value passed says little, unless another one failed.
        if arguments or not any(value in values() for _, value in attempt.case.values):
            near.append(attempt)

    def distance(attempt: Attempt) -> tuple[bool, bool, int]:
        given = dict(attempt.case.values)
        is_awkward = any(value in values() for value in given.values())
        return is_awkward, not arguments & given.keys(), len(given)

    return min(near, key=distance, default=None)


def _conditions(attempt: Attempt) -> str:
    if not attempt.case.values:
        return "in its simplest call"
    argument, value = attempt.case.values[0]
    if value in values():
        return f"with the value {value}"
    if value == "ordinary":
        return f"with an ordinary `{argument}`"
    return f"with `{argument}` = {value}"


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _MOST_NAMED:
        rest = len(distinct) - _MOST_NAMED + 1
        distinct = [*distinct[: _MOST_NAMED - 1], count(rest, "other")]
    if len(distinct) == 1:
        return distinct[0]
    return f"{', '.join(distinct[:-1])} and {distinct[-1]}"
