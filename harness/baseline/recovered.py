"""The baseline that a stored run was held to, as far as its findings show it.

`conform judge` needs it for a run whose baseline was a file on another machine.
"""

import glob
from dataclasses import replace

from harness.baseline import format1
from harness.baseline.entries import UNKNOWN_OWNER, Entry, EntryRow
from harness.baseline.layers import Baseline
from harness.contract.clauses import clauses
from harness.findings.sightings import Sighting, sightings_in
from harness.model.keys import ORDINARY
from harness.model.results import Result


def baseline_behind(results: list[Result]) -> Baseline:
    """A baseline that excuses the findings which had an entry in these results, and no more."""
    entries: dict[str, Entry] = {}
    for sighting in sightings_in(results):
        finding = sighting.finding
        if not sighting.is_listed or finding.returned:
            continue
        name = finding.fault
        if name not in entries:
            owner = UNKNOWN_OWNER if finding.owner is None else finding.owner
            entries[name] = Entry(name, finding.reason, (), owner, finding.link)
        entries[name] = replace(entries[name], rows=(*entries[name].rows, _row_for(sighting)))
    return Baseline(own=tuple(entries.values()))


def _row_for(sighting: Sighting) -> EntryRow:
    """The narrowest row that lists the finding."""
    key = sighting.key
    scenario = glob.escape(sighting.scenario)
    row = EntryRow(key.clause, scenarios=(scenario,), revisions=(sighting.result.protocol,))
    if not key.kind:  # a run of release 0.1.0 has no more than the operation of the step
        row = replace(row, or_clauses=format1.clauses_split_off(key.clause))
        clause = clauses().get(key.clause)
        if key.operation and clause and not clause.passive:
            row = replace(row, operations=(key.operation, sighting.tool))
        return row
    row = replace(row, kind=key.kind, aspects=(key.aspect,), operations=(key.operation,))
    if key.case.call:
        return replace(row, scenarios=(f"{scenario}:{key.case.call}",))
    if key.case.is_generated:
        varied = key.case.values or (("", ORDINARY),)
        argument, value = varied[0]
        return replace(row, arguments=(argument,), values=(value,))
    return row
