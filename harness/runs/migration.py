"""Bring a run or a recording of release 0.1.0 up to date as it is read. No file is changed.

Such a run has no `faults`, and its findings have words but no kind or case. So each keeps its
words, and is grouped by what its clause, its operation and its scenario can tell.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from harness.baseline import format1
from harness.baseline.layers import Baseline
from harness.contract.scenarios import bundled_scenario
from harness.contract.worlds import PLAIN, worlds
from harness.findings.faults import name_faults
from harness.findings.names import free_name, slug
from harness.model.keys import Case, StoredCase
from harness.model.recording import Recording
from harness.model.results import DRAFT_REASON, Cell, Evidence, Result
from harness.model.run import Run
from harness.model.scenario import OperationStep
from harness.model.subject import Choosing, Subject
from harness.model.wire import dig, parse
from harness.support.files import Json
from harness.support.schemas import own_schema, validate_part
from harness.support.text import digest


def is_of_first_release(data: Json) -> bool:
    """Whether release 0.1.0 wrote this run.json."""
    return "faults" not in data


def add_required_keys(data: Json, path: Path) -> None:
    """Make the JSON of such a run fit our classes. `migrate_run` then does the rest."""
    data["faults"] = []
    for result in data["results"]:
        for finding in result.get("findings", []):
            finding["kind"] = ""
            finding["case"] = {}
    for entry in [*data["stale"], *data.get("fixed", [])]:
        entry["fault"] = slug(entry["clause"], entry["failure"])
        entry["scenarios"] = [entry["scenario"]]
    if "shard" in data:
        for number, row in data["shard"]["rows"].items():
            _convert_shard_row(row, path, number)


def migrate_run(run: Run) -> Run:
    """The run with all that can be worked out of what release 0.1.0 did not record."""
    subjects = {subject.id: subject for subject in run.subjects}
    cells = {}
    for cell in run.cells:
        rerun = _RerunCommand.parse(cell.rerun)
        subjects[cell.subject] = _subject_chosen_by(rerun, subjects[cell.subject], cell.tmux)
        cells[cell.id] = _cell_chosen_by(rerun, cell)

    fault_names = _FaultNames()
    results = []
    for result in run.results:
        result = _with_history(result)
        cells[result.cell] = _rerun_after(cells[result.cell], result.served_before)
        results.append(_with_keys(result, fault_names))
    results, faults = name_faults(results, list(subjects.values()))
    return structs.replace(
        run,
        subjects=list(subjects.values()),
        cells=list(cells.values()),
        results=results,
        faults=faults,
    )


@dataclass(frozen=True)
class _RerunCommand:
    """A cell's rerun command, which is the only place where that release says how it was chosen."""

    subcommand: str
    arguments: list[str]

    @classmethod
    def parse(cls, words: list[str]) -> "_RerunCommand":
        subcommand = words[1] if len(words) > 1 else ""
        return cls(subcommand, words[2:])

    @property
    def chooses_a_port(self) -> bool:
        return self.subcommand in ("run", "explore") and bool(self.arguments)

    def values_of(self, option: str) -> list[str]:
        return [value for flag, value in itertools.pairwise(self.arguments) if flag == option]

    def last_value_of(self, option: str) -> str:
        values = self.values_of(option)
        return values[-1] if values else ""


def _subject_chosen_by(rerun: _RerunCommand, subject: Subject, tmux: str) -> Subject:
    if "--no-baseline" in rerun.arguments:
        subject = structs.replace(subject, no_baseline=True)
    if not rerun.chooses_a_port:
        return subject
    target = rerun.arguments[0]
    tmuxes = rerun.values_of("--tmux") or [tmux]
    chosen = Choosing(
        target=target,
        tmux=tmuxes[0],
        source=rerun.last_value_of("--from"),
        libraries=rerun.values_of("--with"),
        server=rerun.last_value_of("--server"),
        mounts=rerun.values_of("--mount"),
    )
    if target.startswith("/") and not subject.adapter:
        subject = structs.replace(subject, adapter=target)
    return structs.replace(subject, chosen_by=chosen)


def _cell_chosen_by(rerun: _RerunCommand, cell: Cell) -> Cell:
    if rerun.subcommand != "run":
        cell = structs.replace(cell, rerun_by=rerun.subcommand)
    if not rerun.chooses_a_port:
        return cell
    if after := rerun.values_of("--after"):
        cell = structs.replace(cell, after=after)
    for scenario in rerun.values_of("--scenario"):
        if scenario != cell.scenario:
            cell = structs.replace(cell, scenario_file=scenario)
    return cell


def _with_history(result: Result) -> Result:
    """The earliest runs have the scenarios that were served before inside a finding."""
    if result.clause != "reuse.independent" or not result.findings:
        return result
    served = dig(result.findings[0].actual, "served_before")
    if not isinstance(served, list):
        return result
    # A long list was folded in its middle.
    names = [str(name) for name in served if not str(name).startswith("...")]
    return structs.replace(result, served_before=names)


def _rerun_after(cell: Cell, served_before: list[str]) -> Cell:
    """The cell with a rerun command that plays those scenarios first."""
    if not served_before or cell.after or cell.rerun_by:
        return cell
    rerun = list(cell.rerun)
    for name in served_before:
        rerun += ["--after", name]
    return structs.replace(cell, after=served_before, rerun=rerun)


class _FaultNames:
    """Names the faults that a baseline listed. Findings with one reason were one fault."""

    def __init__(self) -> None:
        self._by_port: dict[str, dict[str, str]] = defaultdict(dict)

    def name_for(self, result: Result, finding: Evidence) -> str:
        names = self._by_port[result.port]
        wanted = slug(finding.operation, result.clause)
        bug = finding.reason
        if finding.reason.startswith(DRAFT_REASON):
            bug = wanted  # a draft's stand-in reason does not tell one bug from another
        if bug not in names:
            names[bug] = free_name(wanted, names.values())
        return names[bug]


def _with_keys(result: Result, fault_names: _FaultNames) -> Result:
    """The result with what tells each of its findings, or its error, from any other."""
    if result.findings:
        findings = []
        for finding in result.findings:
            finding = _with_baseline_entry(result, _with_key(result, finding))
            if finding.known or finding.reason:
                finding = structs.replace(finding, fault=fault_names.name_for(result, finding))
            findings.append(finding)
        return structs.replace(result, findings=findings)
    if result.outcome == "error":
        # An error may name files, which reports spell otherwise.
        words = [word for word in result.reason.split(" ") if "/" not in word]
        return structs.replace(result, id=_finding_id(result, " ".join(words)))
    return result


def _with_key(result: Result, finding: Evidence) -> Evidence:
    request = parse(finding.request).value
    tool = dig(request, "params", "name")
    if dig(request, "method") == "tools/call" and isinstance(tool, str):
        finding = structs.replace(finding, tool=tool)
    return structs.replace(
        finding,
        case=_case_of_scenario(result.scenario),
        id=_finding_id(result, finding.summary),
        after_use=finding.after_use or bool(result.served_before),
    )


def _finding_id(result: Result, summary: str) -> str:
    """The id by which that release's reports name a finding, which `conform explain` accepts."""
    return "f-" + digest(result.port, result.version, result.clause, summary)


def _case_of_scenario(scenario: str) -> StoredCase:
    """All that a scenario's id tells of the case of its calls: at most their world."""
    area, _, rest = scenario.partition("/")
    world = rest.partition(".")[0]
    if area in ("world", "thorough") and world in worlds() and world != PLAIN:
        return Case(worlds=(world,)).stored()
    return Case(scenario=scenario).stored()


def _with_baseline_entry(result: Result, finding: Evidence) -> Evidence:
    """That release could keep the entry's reason and link on the result alone."""
    if result.outcome != "known" and not finding.known:
        return finding
    reason = finding.reason or result.reason
    return structs.replace(finding, known=True, reason=reason, link=finding.link or result.link)


def _convert_shard_row(row: Json, path: Path, number: str) -> None:
    """Give a row of a shard's plan its `known`, from the entries of format 1 that it has."""
    own = row.get("applying", [])
    inherited = dig(row, "inherited", "entries") or []
    schema = own_schema("known-1")["properties"]["known"]
    for entries in (own, inherited):
        validate_part(entries, schema, path, ["shard", "rows", number])
    baseline = Baseline(
        own=format1.convert({"known": own}).entries,
        own_file=row.get("baseline", ""),
        inherited=format1.convert({"known": inherited}).entries,
        inherited_file=dig(row, "inherited", "file") or "",
    )
    row["known"] = baseline.stored()


def add_cases(recording: Recording) -> None:
    """Give each generated call of such a recording its case, in place.

    The call had only a number, which leads to its case in the scenario that the contract has.
    """
    calls = [step.spec for step in recording.steps if isinstance(step.spec, OperationStep)]
    if not recording.scenario.independent or any(spec.case is not None for spec in calls):
        return
    scenario = bundled_scenario(recording.cell.scenario)
    if scenario is None:
        return
    cases = {}
    for step in scenario.data.steps:
        if isinstance(step, OperationStep) and step.case is not None:
            cases[step.if_offered, step.op] = step.case
    for played in recording.steps:
        spec = played.spec
        if isinstance(spec, OperationStep) and (spec.if_offered, spec.op) in cases:
            played.spec = structs.replace(spec, case=cases[spec.if_offered, spec.op])
