"""Give each finding the cause that a baseline knows for it. Reports group faults by that."""

import glob
from collections.abc import Iterable

from harness.baseline.matching import covers, matches
from harness.model.results import KnownFailure, Result


def give_reasons(results: Iterable[Result], entries: list[KnownFailure]) -> None:
    """It changes no verdict, so it is also for a run whose baseline is switched off."""
    for result in results:
        for finding in result.get("findings", []):
            for entry in entries:
                if matches(entry, result, finding) and covers(entry, result):
                    finding["reason"] = entry["reason"]
                    if "link" in entry:
                        finding["link"] = entry["link"]
                    break


def entries_behind(results: Iterable[Result]) -> list[KnownFailure]:
    """The baseline that these results were held to, as far as they show it."""
    entries = []
    for result in results:
        for finding in result.get("findings", []):
            if "reason" not in finding:
                continue
            entry = KnownFailure(
                scenario=glob.escape(result["scenario"]),
                revisions=[result["protocol"]],
                clause=result["clause"],
                failure=finding["summary"],
                reason=finding["reason"],
            )
            if "fingerprint" in finding:
                entry["fingerprint"] = finding["fingerprint"]
            if "link" in finding:
                entry["link"] = finding["link"]
            entries.append(entry)
    return entries
