"""Tell a tool's own bug from the traps that it only seems to fall into.

A tool that mangles every quote fails with `a;`, with `$HOME` and with two spaces. Each value has
another first suspect, and most of those are traps. But the failures look alike, and harmless
values are among them, so they are one bug.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from harness.findings.cause import By, Cause, join
from harness.findings.contrast import TOOLS_THAT_SHARE_CODE
from harness.findings.sightings import Sighting, Symptom

# One symptom with this many unrelated suspects has none of them for its cause.
_TOO_MANY_SUSPECTS = 3
# These were found from more evidence than one tool has.
_SETTLED = (By.RULE, By.SHARED_CODE)
# A generated call shows these, and no trap explains them.
_HARMLESS = (By.VALUE, By.WORLD, By.TOOL, By.ARGUMENT)


@dataclass
class Family:
    """Findings of one operation that are linked, because they look alike or came from one call."""

    sightings: list[Sighting]
    suspects: set[Cause]
    has_own_bug: bool


def blame_own_bugs(causes: dict[Sighting, Cause]) -> None:
    """Give one cause to the findings of each family whose suspects do not hold up."""
    families = _families(causes)
    widespread = _widespread_suspects(causes)
    # A trap or a world in which some tool fails, with nothing else wrong, is a real cause.
    confirmed: set[Cause] = set()
    for family in families:
        if not family.has_own_bug:
            confirmed.update(cause for cause in family.suspects if cause.by in (By.TRAP, By.WORLD))

    for family in families:
        unexplained = [each for each in family.sightings if causes[each] not in confirmed]
        if not family.has_own_bug or not unexplained:
            continue
        shared = family.suspects & widespread
        if shared and all(cause.by is not By.TOOL for cause in family.suspects):
            bug = min(shared, key=lambda cause: cause.names)
        else:
            bug = _own_bug(unexplained, causes)
        for sighting in unexplained:
            causes[sighting] = bug
    _join_widespread_suspects(causes, families, widespread)


def _widespread_suspects(causes: dict[Sighting, Cause]) -> set[Cause]:
    """The harmless values and worlds with which so many tools fail that they share the bug."""
    tools: dict[Cause, set[str]] = defaultdict(set)
    for sighting, cause in causes.items():
        if cause.by in (By.VALUE, By.WORLD):
            tools[cause].add(sighting.tool)
    return {cause for cause in tools if len(tools[cause]) >= TOOLS_THAT_SHARE_CODE}


def _join_widespread_suspects(
    causes: dict[Sighting, Cause], families: list[Family], widespread: set[Cause]
) -> None:
    """Two such values or worlds are one bug if several tools fail alike in both."""
    for first, second in itertools.combinations(sorted(widespread, key=lambda c: c.names), 2):
        with_both = [family for family in families if {first, second} <= family.suspects]
        if len(with_both) >= TOOLS_THAT_SHARE_CODE:
            join(causes, {second}, into=first)


def _families(causes: dict[Sighting, Cause]) -> list[Family]:
    open_sightings = [each for each in causes if causes[each].by not in _SETTLED]
    # Each symptom starts as a set of its own. The sets of one call's symptoms are then united.
    linked: dict[Symptom, frozenset[Symptom]] = {}
    by_call: dict[object, list[Symptom]] = defaultdict(list)
    for sighting in open_sightings:
        linked[sighting.symptom] = frozenset([sighting.symptom])
        # A side effect may come with every call of the tool, whatever else goes wrong.
        if sighting.finding.step is not None and not sighting.is_a_side_effect:
            by_call[sighting.step].append(sighting.symptom)
    for symptoms in by_call.values():
        united = frozenset().union(*(linked[symptom] for symptom in symptoms))
        for symptom in united:
            linked[symptom] = united

    members: dict[frozenset[Symptom], list[Sighting]] = defaultdict(list)
    for sighting in open_sightings:
        members[linked[sighting.symptom]].append(sighting)
    families = []
    for sightings in members.values():
        suspects = {causes[each] for each in sightings}
        families.append(Family(sightings, suspects, _has_own_bug(sightings, causes)))
    return families


def _has_own_bug(sightings: list[Sighting], causes: dict[Sighting, Cause]) -> bool:
    """Whether one symptom of the family comes with too many suspects for any to be the cause."""
    suspects_by_symptom: dict[Symptom, set[Cause]] = defaultdict(set)
    for sighting in sightings:
        if sighting.key.case.is_generated:
            suspects_by_symptom[sighting.symptom].add(causes[sighting])
    for symptom, suspects in suspects_by_symptom.items():
        harmless = [cause for cause in suspects if cause.by in _HARMLESS]
        if len(harmless) > 1:
            return True
        if len(suspects) >= _TOO_MANY_SUSPECTS and (harmless or not _any_trap_ends_so(symptom)):
            return True
    return False


def _any_trap_ends_so(symptom: Symptom) -> bool:
    """A refusal, or a command that never reports its end, does not make failures alike."""
    is_an_unfinished_run = symptom.operation == "run" and symptom.kind == "not-done"
    return symptom.kind == "refused" or is_an_unfinished_run


def _own_bug(sightings: list[Sighting], causes: dict[Sighting, Cause]) -> Cause:
    """The one cause for all these findings of one operation."""
    suspects = sorted({causes[each] for each in sightings}, key=lambda cause: cause.names)
    for by in (By.TOOL, By.ARGUMENT):
        for cause in suspects:
            if cause.by is by:
                return cause
    # Other tools may mangle the same argument in the same helper, so the tool is left out of it.
    varied = set()
    for sighting in sightings:
        if sighting.key.case.values and causes[sighting].by in (By.TRAP, By.VALUE):
            argument, _ = sighting.key.case.values[0]
            varied.add((sighting.key.clause, argument))
    if varied:
        return Cause(By.MANY_VALUES, min(varied))
    return Cause(By.TOOL, (sightings[0].tool,))
