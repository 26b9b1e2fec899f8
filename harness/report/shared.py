"""The faults that several ports have, and how much there was to compare."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from harness.model.results import Evidence, Result, Run
from harness.report.faults import Fault, release_of
from harness.report.releases import Release


@dataclass
class SharedFault:
    """Ports that break one clause, at one call of one scenario."""

    clause: str
    scenario: str
    faults: list[tuple[Release, Fault, Result]]  # each with its example in that scenario
    free: list[Release]  # those that passed this clause in this scenario


def shared_faults(run: Run, releases: list[Release]) -> list[SharedFault]:
    """Those of the most ports first. `releases` are of different ports."""
    places: dict[tuple[str, str, str], dict[Release, tuple[Fault, Result]]] = defaultdict(dict)
    for release in releases:
        for fault in release.faults:
            for result in fault.examples:
                for finding in result.get("findings", []):
                    place = (result["clause"], result["scenario"], _call_of(finding))
                    places[place].setdefault(release, (fault, {**result, "findings": [finding]}))
    shared: list[SharedFault] = []
    told: list[set[Fault]] = []
    for (clause, scenario, _), found in sorted(places.items(), key=lambda each: -len(each[1])):
        names = {fault for fault, _ in found.values()}
        if len(found) > 1 and not any(names <= earlier for earlier in told):
            told.append(names)
            faults = [(release, *each) for release, each in found.items()]
            shared.append(SharedFault(clause, scenario, faults, []))
    _add_free_ports(run, releases, shared)
    return shared


def _call_of(finding: Evidence) -> str:
    """In words that every port shares. A scenario may try many values, and ids differ."""
    words = [finding.get("operation", ""), *finding.get("plain", [])]
    return re.sub(r"[%@$]\d+", "", " ".join(words))


def _add_free_ports(run: Run, releases: list[Release], shared: list[SharedFault]) -> None:
    wanted = {(each.clause, each.scenario) for each in shared}
    outcomes: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for result in run["results"] if shared else ():
        if (result["clause"], result["scenario"]) in wanted:
            key = (release_of(result), result["clause"], result["scenario"])
            outcomes[key].add(result["outcome"])
    for each in shared:
        for release in releases:
            if outcomes[release_of(release.subject), each.clause, each.scenario] == {"pass"}:
                each.free.append(release)


def comparable(releases: list[Release]) -> dict[Release, int]:
    """For each release, the number of scenarios on which it and another have a verdict."""
    verdicts = Counter(name for release in releases for name in release.examined)
    return {each: sum(verdicts[name] > 1 for name in each.examined) for each in releases}
