"""`conform explain`."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path
from typing import cast

from harness.cli import options
from harness.contract.clauses import clauses
from harness.contract.scenarios import all_scenarios, select_scenarios
from harness.model.recording import DEFAULT_REVISION
from harness.model.results import Result, Run
from harness.report.explanation import WHOLE, Room, explain
from harness.report.explanation_text import Printer
from harness.report.summary import clause_of, find_finding, findings_of, only
from harness.report.terminal import console
from harness.runs.choosing import recording_if_kept, worst_cell
from harness.runs.load import load_run
from harness.support.errors import UsageError, did_you_mean
from harness.support.paths import DEFAULT_OUT

EXAMPLE = "conform explain name.exact"
_FINDING = re.compile(r"f-[\w-]*")
_USUAL = Room(value=600, line=200, lines=12)
_FULL = Room(WHOLE, WHOLE, WHOLE)


def configure(parser: argparse.ArgumentParser) -> None:
    name = parser.add_argument(
        "name",
        nargs="?",
        metavar="FINDING|CLAUSE|SCENARIO",
        help="its id; by default the run's worst finding",
    )
    options.completes(name, lambda: [*clauses(), *all_scenarios()])
    parser.add_argument("--run", type=Path, metavar="DIR", help=f"default: {DEFAULT_OUT}")
    parser.add_argument("--port", metavar="PORT[@VERSION]", help="look only at this port")
    parser.add_argument("--full", action="store_true", help="shorten no value and no list")


def execute(args: argparse.Namespace) -> int:
    """0 once it is explained, whatever the verdict was."""
    place, room = args.run or DEFAULT_OUT, _FULL if args.full else _USUAL
    # A clause or a scenario can be explained before anything has run.
    needs_run = args.run or args.port or args.name is None or _FINDING.fullmatch(args.name)
    run = load_run(place) if needs_run or (place / "run.json").exists() else None
    if run and args.port:
        run = only(run, [args.port])
    printer = Printer(console(), room)
    findings = findings_of(run) if run else {}
    name = next(iter(findings), None) if args.name is None else args.name
    if name is None:
        printer.heading(f"{place} has no finding. Name a clause or a scenario to see that.")
    elif run and _FINDING.fullmatch(name):
        fault = find_finding(run, name)
        findings.pop(name, None)
        recording = recording_if_kept(place, fault.cells[0])
        printer.finding(name, fault, explain(run, fault, recording, room))
        if findings and args.name is None:
            printer.blank()
            printer.heading("Other findings")
            printer.findings(findings)
    elif run and (cell := worst_cell(run, name)):
        printer.cell(run, cell, recording_if_kept(place, cell))
    elif clause := _clause(run, name):
        printer.clause(name, clause, run)
    elif name in all_scenarios() or ".toml" in name.lower():
        for scenario in select_scenarios([name]):
            printer.scenario(scenario.id, scenario.data)
    else:
        known = {*clauses(), *all_scenarios()}
        if run:
            known.update(cell["scenario"] for cell in run["cells"])
        raise UsageError(f"No finding, clause or scenario is {name!r}.", did_you_mean(name, known))
    return 0


def _clause(run: Run | None, name: str) -> dict[str, object] | None:
    """As the run has it, if it was judged there."""
    known = {name: asdict(clauses()[name])} if name in clauses() else {}
    known |= run["clauses"] if run else {}
    if name not in known:
        return None
    result = cast(Result, {"clause": name, "protocol": DEFAULT_REVISION})
    return clause_of(cast(Run, {"clauses": known}), result)
