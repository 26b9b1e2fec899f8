"""The `faults` of run.json: each group of findings, with its harm, its owner and its title."""

from collections.abc import Iterable

from msgspec.structs import replace

from harness.contract.clauses import clauses
from harness.contract.traps import traps
from harness.contract.worlds import PLAIN
from harness.findings.cause import By
from harness.findings.grouping import Group, group_into_faults
from harness.findings.harm import harm_of, rank_of
from harness.findings.wording.patterns import pattern_of
from harness.model.adapter import OperationMapping
from harness.model.results import Owner, Result, worst
from harness.model.run import ExampleRef, FaultRecord
from harness.model.subject import Subject


def name_faults(
    results: list[Result], subjects: list[Subject]
) -> tuple[list[Result], list[FaultRecord]]:
    """The results, with the name of its fault on each finding, and the faults themselves.

    New faults come first, and then the worst.
    """
    records = []
    names: dict[tuple[str, str, int], str] = {}  # by the finding's cell, clause and index
    for group in group_into_faults(results):
        records.append(_record_of(group, subjects))
        for sighting in group.sightings:
            names[sighting.result.cell, sighting.result.clause, sighting.index] = group.name
    named_results = []
    for result in results:
        findings = []
        for index, finding in enumerate(result.findings):
            name = names.get((result.cell, result.clause, index), finding.fault)
            findings.append(replace(finding, fault=name))
        if findings:
            result = replace(result, findings=findings)
        named_results.append(result)
    return named_results, sorted(records, key=_in_the_worklist)


def _in_the_worklist(record: FaultRecord) -> tuple[object, ...]:
    return (
        record.outcome == "known",
        rank_of(record.harm),
        record.outcome == "warn",
        -len(record.cells),
        record.name,
    )


def _record_of(group: Group, subjects: list[Subject]) -> FaultRecord:
    example = group.example
    record = FaultRecord(
        name=group.name,
        port=example.result.port,
        version=example.result.version,
        outcome=worst(sighting.outcome for sighting in group.sightings),
        harm=min((harm_of(sighting.key) for sighting in group.sightings), key=rank_of),
        owner=example.finding.owner or _guess_owner(group, subjects),
        owner_is_guess=example.finding.owner is None,
        title=example.finding.summary,
        pattern=pattern_of(group),
        tools=_distinct(sighting.finding.tool for sighting in group.sightings),
        cells=_distinct(sighting.result.cell for sighting in group.sightings),
        example=ExampleRef(example.result.cell, example.key.clause, example.index),
        reason=example.finding.reason,
        link=example.finding.link,
        returned=any(sighting.finding.returned for sighting in group.sightings),
    )
    if trap := traps().get(group.cause.trap):
        return replace(record, trap=trap.name, title=trap.title, remedy=trap.remedy)
    return record


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]


def _guess_owner(group: Group, subjects: list[Subject]) -> Owner:
    clause = clauses().get(group.example.key.clause)
    if clause is None or not group.example.key.kind:
        return "unknown"
    # The SDK hands a URI that fits a template to the server's own code.
    if all(sighting.key.aspect == "templated URI" for sighting in group.sightings):
        return "server"
    if clause.usual_owner:
        return clause.usual_owner
    if _is_on_untried_mappings(group, subjects):
        return "adapter"
    # What several tools get wrong in the same way is in the code that runs tmux for them all.
    tools = {sighting.tool for sighting in group.sightings}
    if group.cause.by in (By.TRAP, By.VALUE) and len(tools) > 2:
        return "library"
    return "server"


def _is_on_untried_mappings(group: Group, subjects: list[Subject]) -> bool:
    """Whether each failing call used a mapping that has never been seen to work."""
    release = group.example.result
    mappings: dict[str, OperationMapping] = {}
    for subject in subjects:
        if subject.surface and (subject.port, subject.version) == (release.port, release.version):
            mappings = subject.surface.operations
    untried = {name for name, mapping in mappings.items() if mapping.unverified}
    for attempt in group.passed:
        # In another world the call may have had to be refused, which passes with any mapping.
        if attempt.case.worlds == (PLAIN,):
            untried.discard(attempt.operation)
    return all(sighting.key.operation in untried for sighting in group.sightings)
