"""`conform explain`."""

import argparse
import contextlib
from pathlib import Path

from harness.adapters.ports import port_names
from harness.baseline.entries import Entry
from harness.baseline.layers import Baseline
from harness.cli import options
from harness.contract.clauses import clauses
from harness.contract.scenarios import all_scenarios, select_scenarios
from harness.contract.traps import traps
from harness.model.recording import DEFAULT_REVISION
from harness.model.run import Run, StoredClause
from harness.report.clause_text import clause_for_revision
from harness.report.explanation import WHOLE, TextLimits, explain
from harness.report.explanation_text import Printer
from harness.report.faults import (
    Fault,
    distinct_examples,
    faults_by_word,
    led_by,
    look_up_fault,
)
from harness.report.selection import only
from harness.report.terminal import console
from harness.runs.cell_lookup import recording_if_kept, worst_cell
from harness.runs.load import load_run
from harness.support.errors import UsageError, did_you_mean
from harness.support.paths import DEFAULT_OUT
from harness.support.text import count

EXAMPLE = "conform explain final-semicolon"
_USUAL = TextLimits(value=600, line=200, lines=12)
_FULL = TextLimits(WHOLE, WHOLE, WHOLE)


def configure(parser: argparse.ArgumentParser) -> None:
    name = parser.add_argument(
        "name",
        nargs="?",
        metavar="FAULT|TRAP|CLAUSE|SCENARIO",
        help="its name; by default the run's worst fault",
    )
    options.completes(name, lambda: [*traps(), *clauses(), *all_scenarios()])
    parser.add_argument("--run", type=Path, metavar="DIR", help=f"default: {DEFAULT_OUT}")
    parser.add_argument("--port", metavar="PORT[@VERSION]", help="look only at this port")
    parser.add_argument(
        "--example", type=options.positive, metavar="N", help="show the fault's Nth example"
    )
    parser.add_argument("--full", action="store_true", help="shorten no value and no list")


def execute(args: argparse.Namespace) -> int:
    """0 once it is explained, whatever the verdict was."""
    place = args.run or DEFAULT_OUT
    printer = Printer(console(), _FULL if args.full else _USUAL)
    # All but a fault's evidence can be explained before anything has run.
    run = None
    if args.run or args.name is None or (place / "run.json").exists():
        run = load_run(place)
        if args.port:
            run = only(run, [args.port])
    if run and args.name is None:
        _explain_worst(printer, args, run)
    elif run and (fault := look_up_fault(run, args.name)):
        _explain_fault(printer, args, run, fault)
    elif run and (cell := worst_cell(run, args.name)):
        printer.cell(run, cell, recording_if_kept(place, cell))
    else:
        _explain_contract(printer, args, run)
    return 0


def _explain_worst(printer: Printer, args: argparse.Namespace, run: Run) -> None:
    faults = faults_by_word(run)
    if not faults:
        place = args.run or DEFAULT_OUT
        printer.heading(f"{place} has no fault. Name a clause or a scenario to see that.")
        return
    _explain_fault(printer, args, run, faults.pop(next(iter(faults))))
    if faults:
        printer.blank()
        printer.heading("Other faults")
        printer.faults(faults)


def _explain_fault(printer: Printer, args: argparse.Namespace, run: Run, fault: Fault) -> None:
    examples = distinct_examples(fault)
    if args.example:
        if args.example > len(examples):
            raise UsageError(
                f"{fault.name} has {count(len(examples), 'example')}.", "Give a lower --example."
            )
        fault = led_by(fault, examples[args.example - 1])
    recording = recording_if_kept(args.run or DEFAULT_OUT, fault.cells[0])
    told = explain(run, fault, recording, _FULL if args.full else _USUAL)
    printer.fault(fault.name, fault, told)
    printer.examples(args.name or fault.name, examples)


def _explain_contract(printer: Printer, args: argparse.Namespace, run: Run | None) -> None:
    name = args.name
    entries = _known_entries(args.port)
    if clause := _clause(run, name):
        printer.clause(name, clause, run)
    elif name in traps() or name in entries:
        for port, entry in entries.get(name, []):
            printer.entry(port, entry)
        if name in traps():
            printer.trap(traps()[name])
    elif name in all_scenarios() or ".toml" in name.lower():
        for scenario in select_scenarios([name]):
            printer.scenario(scenario.id, scenario.document)
    else:
        known = {*traps(), *entries, *clauses(), *all_scenarios()}
        where = f"There is no run in {DEFAULT_OUT}. "
        if run:
            known.update(faults_by_word(run), (cell.scenario for cell in run.cells))
            where = ""
        raise UsageError(
            f"No fault, trap, clause or scenario is {name!r}.", where + did_you_mean(name, known)
        )


def _known_entries(only_port: str | None) -> dict[str, list[tuple[str, Entry]]]:
    """By name, the entries that the ports' baselines have, each with its port."""
    words = [only_port] if only_port else port_names()
    if not only_port and (options.OWN_ADAPTER / "port.toml").is_file():
        words = [str(options.OWN_ADAPTER)]
    entries: dict[str, list[tuple[str, Entry]]] = {}
    for word in words:
        with contextlib.suppress(UsageError):  # a port of the run may have no adapter here
            port, version = options.port_and_version(word)
            for entry in Baseline.of(port, version or port.version).entries:
                entries.setdefault(entry.name, []).append((word, entry))
    return entries


def _clause(run: Run | None, name: str) -> StoredClause | None:
    """As the run has it, if it was judged there."""
    known = {name: clauses()[name].stored()} if name in clauses() else {}
    known |= run.clauses if run else {}
    if name not in known:
        return None
    return clause_for_revision(known[name], DEFAULT_REVISION)
