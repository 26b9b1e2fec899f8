"""Mark the findings that a baseline lists, and the results that it excuses."""

from msgspec import structs

from harness.baseline.entries import UNKNOWN_OWNER, Entry
from harness.baseline.layers import Baseline
from harness.findings.sightings import Sighting, sightings_in
from harness.model.keys import Key
from harness.model.results import Evidence, Result, keys_in


def apply_baseline(results: list[Result], baseline: Baseline, excuses: bool = True) -> list[Result]:
    """The results, with the findings that the baseline lists marked as known.

    With --no-baseline, `excuses` is false: the entries then only name and explain faults.
    """
    applied = []
    for result in results:
        if result.findings and result.outcome != "error":  # an error is never excused
            findings = [_marked(each, baseline, excuses) for each in sightings_in([result])]
            result = settle_outcome(structs.replace(result, findings=findings))
        applied.append(result)
    return applied


def new_keys(results: list[Result], baseline: Baseline) -> set[Key]:
    """Of the errors, and of the findings that the baseline would not excuse. It marks nothing."""
    new: set[Key] = set()
    for result in results:
        if result.outcome == "error":
            new.update(keys_in(result))
    for sighting in sightings_in(results):
        if not baseline.entry_for(sighting):
            new.add(sighting.key)
    return new


def _marked(sighting: Sighting, baseline: Baseline, excuses: bool) -> Evidence:
    """The finding, with what the baseline says of it."""
    if entry := baseline.entry_for(sighting):
        named = _named_after(entry, sighting.finding)
        return structs.replace(named, known=True) if excuses else named
    if entry := baseline.returned_entry_for(sighting):
        return structs.replace(_named_after(entry, sighting.finding), returned=True)
    return sighting.finding


def _named_after(entry: Entry, finding: Evidence) -> Evidence:
    owner = finding.owner if entry.owner == UNKNOWN_OWNER else entry.owner
    link = entry.link or finding.link
    return structs.replace(finding, fault=entry.name, reason=entry.reason, owner=owner, link=link)


def settle_outcome(result: Result) -> Result:
    """The result with its final outcome: a fail or a warn is `known` if all its findings are."""
    if result.outcome not in ("fail", "warn"):
        return result
    # The new ones come first, so that they are what a reader sees.
    findings = sorted(result.findings, key=lambda finding: finding.known)
    if not findings[0].known:
        return structs.replace(result, findings=findings)
    reason = " ".join(dict.fromkeys(finding.reason for finding in findings))
    link = result.link
    for finding in findings:
        link = link or finding.link
    return structs.replace(result, findings=findings, outcome="known", reason=reason, link=link)
