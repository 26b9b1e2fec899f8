"""The `faults` of run.json: each group of findings, with its harm, its owner and its title."""

from collections.abc import Iterable

from harness.contract.clauses import clauses
from harness.contract.traps import traps
from harness.findings.causes import By
from harness.findings.grouping import Group, group_into_faults
from harness.findings.harm import harm_of, rank_of
from harness.findings.wording.patterns import pattern_of
from harness.model.results import FaultRecord, Outcome, Owner, Result, Subject, worst
from harness.model.wire import dig


def name_faults(results: list[Result], subjects: list[Subject]) -> list[FaultRecord]:
    """Give each finding the name of its fault. New faults come first, and then the worst."""
    records = []
    for group in group_into_faults(results):
        for sighting in group.sightings:
            sighting.finding["fault"] = group.name
        records.append(_record_of(group, subjects))
    return sorted(records, key=_in_the_worklist)


def _in_the_worklist(record: FaultRecord) -> tuple[object, ...]:
    return (
        record["outcome"] == "known",
        rank_of(record["harm"]),
        record["outcome"] == "warn",
        -len(record["cells"]),
        record["name"],
    )


def _record_of(group: Group, subjects: list[Subject]) -> FaultRecord:
    example = group.example
    outcomes: list[Outcome] = []
    for sighting in group.sightings:
        outcomes.append("known" if sighting.is_excused else sighting.result["outcome"])
    record = FaultRecord(
        name=group.name,
        port=example.result["port"],
        version=example.result["version"],
        outcome=worst(outcomes),
        harm=min((harm_of(sighting.key) for sighting in group.sightings), key=rank_of),
        owner=example.finding.get("owner") or _guess_owner(group, subjects),
        owner_is_guess="owner" not in example.finding,
        title=example.finding["summary"],
        pattern=pattern_of(group),
        tools=_distinct(sighting.finding.get("tool", "") for sighting in group.sightings),
        cells=_distinct(sighting.result["cell"] for sighting in group.sightings),
        example={
            "cell": example.result["cell"],
            "clause": example.key.clause,
            "finding": _index_of(example.finding, example.result),
        },
    )
    if trap := traps().get(group.cause.trap):
        record["trap"] = trap.name
        record["title"] = trap.title
        record["remedy"] = trap.remedy
    if example.is_listed:
        record["reason"] = example.finding["reason"]
    if "link" in example.finding:
        record["link"] = example.finding["link"]
    if any(sighting.finding.get("returned") for sighting in group.sightings):
        record["returned"] = True
    return record


def _index_of(finding: object, result: Result) -> int:
    return next(index for index, each in enumerate(result["findings"]) if each is finding)


def _distinct(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]


def _guess_owner(group: Group, subjects: list[Subject]) -> Owner:
    clause = clauses().get(group.example.key.clause)
    if clause is None or not group.example.key.kind:
        return "unknown"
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
    surface = None
    for subject in subjects:
        if (subject["port"], subject["version"]) == (release["port"], release["version"]):
            surface = subject.get("surface", surface)
    working = {attempt.operation for attempt in group.passed if _did_work(attempt.case.worlds)}
    for sighting in group.sightings:
        operation = sighting.key.operation
        if not dig(surface, "operations", operation, "unverified") or operation in working:
            return False
    return True


def _did_work(worlds: tuple[str, ...]) -> bool:
    """A call that had to be refused passes with any mapping at all."""
    return worlds == ("plain",)
