"""Bring a run or a recording of release 0.1.0 up to date as it is read. No file is changed.

Such a run has no `faults`, and its findings have words but no kind or case. So each keeps its
words, and is grouped by what its clause, its operation and its scenario can tell.
"""

import itertools
from pathlib import Path
from typing import cast

from harness.baseline import format1
from harness.baseline.layers import Baseline
from harness.contract.scenarios import bundled_scenario
from harness.contract.worlds import PLAIN, worlds
from harness.findings.faults import name_faults
from harness.findings.names import free_name, slug
from harness.model.keys import Case, StoredCase
from harness.model.recording import Recording
from harness.model.results import DRAFT_REASON, Cell, Choosing, Evidence, Result, Run, Subject
from harness.model.wire import dig, parse
from harness.support.files import Json
from harness.support.schemas import own_schema, validate_part
from harness.support.text import digest


def migrate_run(run: Run, path: Path) -> None:
    subjects = {subject["id"]: subject for subject in run["subjects"]}
    cells = {cell["id"]: cell for cell in run["cells"]}
    for cell in run["cells"]:
        _read_rerun(cell, subjects[cell["subject"]])
    names: dict[tuple[str, ...], str] = {}
    for result in run["results"]:
        _add_history(result, cells[result["cell"]])
        if result["outcome"] == "error" and "findings" not in result:
            # An error may name files, which reports spell otherwise.
            words = [word for word in result.get("reason", "").split(" ") if "/" not in word]
            result["id"] = _finding_id(result, " ".join(words))
        for finding in result.get("findings", []):
            _add_key(result, finding)
            _add_listing(result, finding, names)
    run["faults"] = name_faults(run["results"], run["subjects"])
    for entry in (*run["stale"], *run.get("fixed", [])):
        entry["fault"] = slug(entry["clause"], entry["failure"])
        entry["scenarios"] = [entry["scenario"]]
        cast(Json, entry).pop("fingerprint", None)
    for number, row in run.get("shard", {}).get("rows", {}).items():
        _convert_shard_row(cast(Json, row), path, number)


def _read_rerun(cell: Cell, subject: Subject) -> None:
    """That release kept how a cell was chosen only in its rerun command."""
    command, *words = cell["rerun"][1:] or [""]
    if "--no-baseline" in words:
        subject["no_baseline"] = True
    if command != "run":
        cell["rerun_by"] = command
    if command not in ("run", "explore") or not words:
        return
    options: dict[str, list[str]] = {}
    for flag, value in itertools.pairwise(words):
        if flag.startswith("--"):
            options.setdefault(flag, []).append(value)
    chosen = Choosing(target=words[0], tmux=options.get("--tmux", [cell["tmux"]])[0])
    for source in options.get("--from", []):
        chosen["source"] = source
    for server in options.get("--server", []):
        chosen["server"] = server
    chosen["mounts"] = options.get("--mount", [])
    chosen["libraries"] = options.get("--with", [])
    subject["chosen_by"] = chosen
    if words[0].startswith("/"):
        subject.setdefault("adapter", words[0])
    if "--after" in options:
        cell["after"] = options["--after"]
    for scenario in options.get("--scenario", []):
        if scenario != cell["scenario"]:
            cell["scenario_file"] = scenario


def _add_history(result: Result, cell: Cell) -> None:
    """The earliest runs have the scenarios that were served inside a finding."""
    for finding in result.get("findings", [])[:1]:
        served = dig(finding, "actual", "served_before")
        if result["clause"] == "reuse.independent" and isinstance(served, list):
            # A long list was folded in its middle.
            result["served_before"] = [str(n) for n in served if not str(n).startswith("...")]
    if result.get("served_before") and not cell.keys() & {"after", "rerun_by"}:
        cell["after"] = result["served_before"]
        for name in cell["after"]:
            cell["rerun"] += ["--after", name]


def _add_key(result: Result, finding: Evidence) -> None:
    finding["kind"] = ""
    finding["case"] = _case_of_scenario(result["scenario"])
    finding["id"] = _finding_id(result, finding["summary"])
    request = parse(finding.get("request", "")).value
    if dig(request, "method") == "tools/call" and isinstance(dig(request, "params", "name"), str):
        finding["tool"] = request["params"]["name"]
    if "served_before" in result:
        finding["after_use"] = True
    for gone in ("fingerprint", "former"):
        cast(Json, finding).pop(gone, None)


def _finding_id(result: Result, summary: str) -> str:
    return "f-" + digest(result["port"], result["version"], result["clause"], summary)


def _case_of_scenario(scenario: str) -> StoredCase:
    area, _, rest = scenario.partition("/")
    world = rest.partition(".")[0]
    if area in ("world", "thorough") and world in worlds() and world != PLAIN:
        return Case(worlds=(world,)).stored()
    return Case(scenario=scenario).stored()


def _add_listing(result: Result, finding: Evidence, names: dict[tuple[str, ...], str]) -> None:
    """Findings with one reason were one fault. A draft's stand-in reason shows no such thing."""
    if result["outcome"] == "known":
        finding["known"] = True
    if finding.get("known"):
        finding.setdefault("reason", result.get("reason", ""))
        if "link" in result:
            finding.setdefault("link", result["link"])
    if "reason" not in finding:
        return
    wanted = slug(finding.get("operation", ""), result["clause"])
    bug = (result["port"], finding["reason"])
    if finding["reason"].startswith(DRAFT_REASON):
        bug = (result["port"], wanted)
    if bug not in names:
        taken = [name for other, name in names.items() if other[0] == result["port"]]
        names[bug] = free_name(wanted, taken)
    finding["fault"] = names[bug]


def _convert_shard_row(row: Json, path: Path, number: str) -> None:
    layers = {"own": row.pop("applying", []), "inherited": dig(row, "inherited", "entries") or []}
    for entries in layers.values():
        schema = own_schema("known-1")["properties"]["known"]
        validate_part(entries, schema, path, ["shard", "rows", number])
    baseline = Baseline(
        own=format1.convert({"known": layers["own"]}).entries,
        own_file=row.get("baseline", ""),
        inherited=format1.convert({"known": layers["inherited"]}).entries,
        inherited_file=dig(row, "inherited", "file") or "",
    )
    row["known"] = baseline.stored()


def add_cases(recording: Recording) -> None:
    """A generated call had only a number, which leads to its case in today's scenario."""
    calls = [step["spec"] for step in recording["steps"] if "op" in step["spec"]]
    if not recording["scenario"].get("independent") or any("case" in spec for spec in calls):
        return
    scenario = bundled_scenario(recording["cell"]["scenario"])
    if scenario is None:
        return
    cases = {}
    for step in scenario.data["steps"]:
        if "case" in step:
            cases[step["if_offered"], step["op"]] = step["case"]
    for spec in calls:
        if case := cases.get((spec.get("if_offered", ""), spec["op"])):
            spec["case"] = case
