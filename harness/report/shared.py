"""Which ports fall into each trap, which are free of it, and which were not tried."""

from dataclasses import dataclass

from harness.contract.scenarios import bundled_scenario
from harness.contract.traps import traps
from harness.contract.worlds import traps_in
from harness.model.run import Run
from harness.report.comparison.calls import Endings
from harness.report.faults import Fault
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
            if fault.record and fault.record.trap and fault.record.trap in rows:
                rows[fault.record.trap].faults.setdefault(release, fault)
            elif fault.clause.startswith("mcp."):
                text = f"Breaks a rule: {run.clauses[fault.clause].text}"
                row = rows.setdefault(fault.clause, SharedRow(fault.clause, text, "", {}, []))
                row.faults.setdefault(release, fault)
    endings = {release: Endings(run, release) for release in releases}
    for release in releases:
        met = _traps_met(release, endings[release])
        for row in rows.values():
            if release not in row.faults and _is_free(release, row, endings, met):
                row.free.append(release)
    return sorted(rows.values(), key=lambda row: (-len(row.faults), not row.free))


def _is_free(
    release: Release, row: SharedRow, endings: dict[Release, Endings], met: set[str]
) -> bool:
    """If another port has the fault, this one must have got one of the very same calls right."""
    if not row.faults:
        return row.name in met
    for other, fault in row.faults.items():
        for place, names in endings[other].faults.items():
            if fault.name in names and endings[release].is_right(place):
                return True
    return False


def _traps_met(release: Release, endings: Endings) -> set[str]:
    """Those that it met and came through, with no wrong call wherever it met them."""
    passed: set[str] = set()
    failed: set[str] = set()
    for name, cell in release.scenarios.items():
        scenario = bundled_scenario(name)
        if scenario and cell.outcome == "pass":
            passed.add(scenario.data.settings.trap)
    for call, attempt in endings.calls.items():
        if call in endings.faults:
            failed.update(traps_in(attempt.case))
        elif attempt.was_carried_out:
            passed.update(traps_in(attempt.case))
    return passed - failed
