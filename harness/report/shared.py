"""Which ports fall into each trap, which are free of it, and which were not tried."""

from collections import defaultdict
from dataclasses import dataclass

from harness.contract.scenarios import bundled_scenario
from harness.contract.traps import traps
from harness.contract.worlds import traps_in
from harness.findings.sightings import attempts_in, sightings_in
from harness.model.results import Result, Run
from harness.report.faults import Fault, release_of
from harness.report.releases import Release


@dataclass
class SharedRow:
    """A trap; or a rule of the protocol that some port breaks."""

    name: str
    title: str
    remedy: str
    faults: dict[Release, Fault]
    free: list[Release]  # they met it, and did not fall in


def shared_rows(run: Run, releases: list[Release]) -> list[SharedRow]:
    """Those of the most ports first. `releases` are of different ports."""
    rows = {
        name: SharedRow(name, trap.title, trap.remedy, {}, []) for name, trap in traps().items()
    }
    for release in releases:
        for fault in release.faults:
            if fault.record and "trap" in fault.record and fault.record["trap"] in rows:
                rows[fault.record["trap"]].faults.setdefault(release, fault)
            elif fault.clause.startswith("mcp."):
                text = run["clauses"][fault.clause]["text"]
                row = rows.setdefault(fault.clause, SharedRow(fault.clause, text, "", {}, []))
                row.faults.setdefault(release, fault)
    results: dict[str, list[Result]] = defaultdict(list)
    for result in run["results"]:
        results[release_of(result)].append(result)
    for release in releases:
        for name in _passed_by(release, results[release_of(release.subject)]) & rows.keys():
            if release not in rows[name].faults:
                rows[name].free.append(release)
    return sorted(rows.values(), key=lambda row: (-len(row.faults), not row.free))


def _passed_by(release: Release, results: list[Result]) -> set[str]:
    """The traps and clauses that it met, with no failure of any fault where it met them."""
    passed: set[str] = set()
    failed: set[str] = set()
    for result in results:
        if result["outcome"] == "pass":
            passed.add(result["clause"])
        elif "findings" in result:
            failed.add(result["clause"])
    for trap in traps().values():
        if passed.intersection(trap.clauses) and not failed.intersection(trap.clauses):
            passed.add(trap.name)
    for name, cell in release.scenarios.items():
        scenario = bundled_scenario(name)
        if scenario and cell["outcome"] == "pass":
            passed.add(scenario.data.get("trap", ""))
    for attempt in attempts_in(results):
        if attempt.was_carried_out:
            passed.update(traps_in(attempt.case))
    for sighting in sightings_in(results):
        if sighting.key.kind in ("altered", "not-done", "wrong-answer"):
            failed.update(traps_in(sighting.key.case))
    return passed - failed
