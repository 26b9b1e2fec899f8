"""`conform explain`."""

import argparse
import contextlib
from collections.abc import Iterable
from pathlib import Path

from harness.adapters.ports import port_names
from harness.baseline.entries import Entry
from harness.baseline.layers import Baseline
from harness.cli import options
from harness.cli.targets import has_own_adapter, port_and_version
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
    """The status is 0 once it is explained, whatever the verdict was."""
    printer = Printer(console(), _text_limits(args))
    run = _run_if_any(args)
    if args.example and args.name and not (run and look_up_fault(run, args.name)):
        raise UsageError(
            f"{_run_folder(args)} has no fault {args.name!r}, so there is no example to show.",
            f"If it is a known fault, play it first with `conform run --fault {args.name}`.",
        )
    if run is None:
        _explain_contract(printer, args, run)
    elif args.name is None:
        _explain_worst(printer, args, run)
    elif fault := look_up_fault(run, args.name):
        _explain_fault(printer, args, run, fault)
    elif cell := worst_cell(run, args.name):
        printer.cell(run, cell, recording_if_kept(_run_folder(args), cell))
    else:
        _explain_contract(printer, args, run)
    return 0


def _text_limits(args: argparse.Namespace) -> TextLimits:
    return _FULL if args.full else _USUAL


def _run_folder(args: argparse.Namespace) -> Path:
    folder: Path = args.run or DEFAULT_OUT
    return folder


def _run_if_any(args: argparse.Namespace) -> Run | None:
    # A trap, a clause, a scenario or a known fault can be explained before anything has run.
    needs_a_run = args.run or args.name is None
    if not needs_a_run and not (_run_folder(args) / "run.json").exists():
        return None
    run = load_run(_run_folder(args))
    if args.port:
        return only(run, [args.port])
    return run


def _explain_worst(printer: Printer, args: argparse.Namespace, run: Run) -> None:
    faults = faults_by_word(run)  # the worst first
    if not faults:
        printer.heading(
            f"{_run_folder(args)} has no fault. Name a clause or a scenario to see that."
        )
        return
    worst = faults.pop(next(iter(faults)))
    _explain_fault(printer, args, run, worst)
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
    recording = recording_if_kept(_run_folder(args), fault.cells[0])
    explanation = explain(run, fault, recording, _text_limits(args))
    printer.fault(fault.name, fault, explanation)
    printer.examples(args.name or fault.name, examples)


def _explain_contract(printer: Printer, args: argparse.Namespace, run: Run | None) -> None:
    """Explain a clause, a known fault, a trap or a scenario from its definition."""
    name = args.name
    entries = _known_entries(args.port)
    if clause := _clause(run, name):
        printer.clause(name, clause, run)
    elif name in traps() or name in entries:
        # A known fault may be named after its trap, and then both are shown.
        for port, entry in entries.get(name, []):
            printer.entry(port, entry)
        if name in traps():
            printer.trap(traps()[name])
    elif name in all_scenarios() or ".toml" in name.lower():
        for scenario in select_scenarios([name]):
            printer.scenario(scenario.id, scenario.document)
    else:
        raise _unknown_name(name, entries, run)


def _unknown_name(name: str, known_faults: Iterable[str], run: Run | None) -> UsageError:
    message = f"No fault, trap, clause or scenario is {name!r}."
    known = {*traps(), *known_faults, *clauses(), *all_scenarios()}
    if run is None:
        return UsageError(message, f"There is no run in {DEFAULT_OUT}. {did_you_mean(name, known)}")
    known.update(faults_by_word(run))
    known.update(cell.scenario for cell in run.cells)
    return UsageError(message, did_you_mean(name, known))


def _known_entries(only_port: str | None) -> dict[str, list[tuple[str, Entry]]]:
    """By a known fault's name, each port whose baseline has it, with that baseline's entry."""
    if only_port:
        words = [only_port]
    elif has_own_adapter():
        words = [str(options.OWN_ADAPTER)]
    else:
        words = port_names()
    entries: dict[str, list[tuple[str, Entry]]] = {}
    for word in words:
        with contextlib.suppress(UsageError):  # a port of the run may have no adapter here
            port, version = port_and_version(word)
            for entry in Baseline.of(port, version or port.version).entries:
                entries.setdefault(entry.name, []).append((word, entry))
    return entries


def _clause(run: Run | None, name: str) -> StoredClause | None:
    """The clause as the run stored it, if it was judged there, or else as the contract has it."""
    if run and name in run.clauses:
        clause = run.clauses[name]
    elif name in clauses():
        clause = clauses()[name].stored()
    else:
        return None
    return clause_for_revision(clause, DEFAULT_REVISION)
