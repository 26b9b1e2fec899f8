"""Mark the findings that a baseline lists, and the results that it excuses."""

from harness.baseline.entries import UNKNOWN_OWNER, Entry
from harness.baseline.layers import Baseline
from harness.findings.sightings import sightings_in
from harness.model.keys import Key
from harness.model.results import Evidence, Result, keys_in


def apply_baseline(results: list[Result], baseline: Baseline, excuses: bool = True) -> None:
    """With --no-baseline, `excuses` is false: the entries then only name and explain faults."""
    for sighting in sightings_in(results):
        if sighting.result["outcome"] == "error":
            continue  # an error is never excused
        if entry := baseline.entry_for(sighting):
            _name_after(entry, sighting.finding)
            if excuses:
                sighting.finding["known"] = True
        elif entry := baseline.returned_entry_for(sighting):
            _name_after(entry, sighting.finding)
            sighting.finding["returned"] = True
    for result in results:
        settle_outcome(result)


def new_keys(results: list[Result], baseline: Baseline) -> set[Key]:
    """Of the errors, and of the findings that the baseline would not excuse. It marks nothing."""
    new: set[Key] = set()
    for result in results:
        if result["outcome"] == "error":
            new.update(keys_in(result))
    for sighting in sightings_in(results):
        if not baseline.entry_for(sighting):
            new.add(sighting.key)
    return new


def _name_after(entry: Entry, finding: Evidence) -> None:
    finding["fault"] = entry.name
    finding["reason"] = entry.reason
    if entry.owner != UNKNOWN_OWNER:
        finding["owner"] = entry.owner
    if entry.link:
        finding["link"] = entry.link


def settle_outcome(result: Result) -> None:
    """A fail or a warn is `known` once every one of its findings is."""
    if result["outcome"] not in ("fail", "warn"):
        return
    findings = result["findings"]
    # The new ones come first, so that they are what a reader sees.
    findings.sort(key=lambda finding: finding.get("known", False))
    if not findings[0].get("known"):
        return
    result["outcome"] = "known"
    result["reason"] = " ".join(dict.fromkeys(finding["reason"] for finding in findings))
    for finding in findings:
        if "link" in finding:
            result.setdefault("link", finding["link"])
