"""Which ports fall into each trap, which are free of it, and which were not tried."""

from dataclasses import dataclass, field

from harness.contract.scenarios import bundled_scenario
from harness.contract.traps import traps
from harness.contract.worlds import traps_in
from harness.model.run import Run
from harness.report.comparison.calls import CallEndings
from harness.report.faults import Fault
from harness.report.releases import Release


@dataclass
class SharedRow:
    """A row of the table of shared faults: a trap, or a rule of MCP that some port breaks."""

    name: str
    title: str
    remedy: str = ""
    faults: dict[Release, Fault] = field(default_factory=dict)  # of the ports that have it
    free: list[Release] = field(default_factory=list)  # they met it, and did not fall in
    declaring: list[Release] = field(default_factory=list)  # their adapters say that they do


def shared_rows(run: Run, releases: list[Release]) -> list[SharedRow]:
    """The rows, with those that most ports have first. `releases` are of different ports."""
    rows = {name: SharedRow(name, trap.title, trap.remedy) for name, trap in traps().items()}
    for release in releases:
        for fault in release.faults:
            if fault.trap in rows:
                rows[fault.trap].faults.setdefault(release, fault)
            elif fault.clause.startswith("mcp."):
                title = f"Breaks a rule: {run.clauses[fault.clause].text}"
                row = rows.setdefault(fault.clause, SharedRow(fault.clause, title))
                row.faults.setdefault(release, fault)
    # Who is free of a fault can be told only once it is known where the others have it.
    endings = {release: CallEndings(run, release) for release in releases}
    for release in releases:
        avoided = _traps_avoided(release, endings[release])
        for row in rows.values():
            if release in row.faults:
                continue
            if _declares(release, row.name):
                row.declaring.append(release)
            elif _is_free(release, row, endings, avoided):
                row.free.append(release)
    return sorted(rows.values(), key=lambda row: (-len(row.faults), not row.free))


def _declares(release: Release, trap: str) -> bool:
    admissions = traps()[trap].declared_by if trap in traps() else {}
    return any(release.conventions.get(name) == choice for name, choice in admissions.items())


def _is_free(
    release: Release, row: SharedRow, endings: dict[Release, CallEndings], avoided: set[str]
) -> bool:
    if not row.faults:
        return row.name in avoided
    # Another port has the fault, so this one must have got one of the very same calls right.
    for other, fault in row.faults.items():
        for place, names in endings[other].faults.items():
            if fault.name in names and endings[release].is_right(place):
                return True
    return False


def _traps_avoided(release: Release, endings: CallEndings) -> set[str]:
    """The traps that the release met, and in which none of its calls went wrong."""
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
