"""`conform run --last-failed`: narrow a run to what went wrong in the last one.

It takes three steps. `load_failures` reads the last run. `fill_in_options` completes the command
line with that run's ports, tmuxes and scenarios. That asks for every scenario on every port, so
`limited_to` then keeps only the cells that failed.
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.baseline.entries import matches
from harness.model.results import Cell
from harness.model.run import Run
from harness.model.subject import Choosing, Subject
from harness.runs.load import load_run
from harness.scheduling.plan import INSTALL_SCENARIO
from harness.scheduling.request import Request
from harness.scheduling.slots import slots_of
from harness.support.errors import UsageError


@dataclass(frozen=True)
class LastFailures:
    """The cells of the last run that are to be run again, and their subjects."""

    cells: list[Cell]
    subjects: list[Subject]


def load_failures(args: argparse.Namespace) -> LastFailures:
    if args.shard:
        raise UsageError("--last-failed cannot be split into shards.", "Leave one of them out.")
    if not (args.out / "run.json").is_file():
        raise UsageError(
            f"--last-failed: {args.out} holds no run.",
            "Run once without it, or give the earlier run's folder as --out.",
        )
    run = load_run(args.out)
    cells = [cell for cell in run.cells if _should_run_again(cell, run)]
    if any(cell.rerun_by for cell in cells):  # a command other than `conform run` made them
        raise UsageError(
            f"--last-failed: {args.out} holds judged recordings, and no run of a server.",
            "Run once without it.",
        )
    subject_ids = {cell.subject for cell in cells}
    subjects = [subject for subject in run.subjects if subject.id in subject_ids]
    return LastFailures(cells, subjects)


def _should_run_again(cell: Cell, run: Run) -> bool:
    if not cell.rerun:  # no command can run it
        return False
    if cell.outcome in ("fail", "error"):
        return True
    # A stale entry of the baseline failed the run too, so its scenarios count.
    for entry in run.stale:
        if entry.port != cell.port:
            continue
        if any(matches(cell.scenario, pattern) for pattern in entry.scenarios):
            return True
    return False


def fill_in_options(args: argparse.Namespace, failures: LastFailures) -> None:
    """Take from the last run each option that the command line leaves out."""
    cells = failures.cells
    names_a_server = args.ports or args.source or args.server is not None
    if not names_a_server:
        _fill_in_servers(args, failures.subjects)
    if not args.tmux:
        args.tmux = _distinct(_how_chosen(subject).tmux for subject in failures.subjects)
    if not args.after:
        served_first = []
        for cell in cells:
            served_first += cell.after
        args.after = _distinct(served_first)
    if any(cell.scenario.startswith("thorough/") for cell in cells):
        args.thorough = True

    # A port that was never installed has all its scenarios still to run.
    if any(cell.scenario == INSTALL_SCENARIO for cell in cells):
        return
    if not args.scenario:
        args.scenario = _distinct(cell.scenario_file or cell.scenario for cell in cells)
    if not args.protocol:
        args.protocol = _distinct(cell.protocol for cell in cells)


def _fill_in_servers(args: argparse.Namespace, subjects: list[Subject]) -> None:
    """Take the ports, and the options that say where their servers and baselines come from."""
    ports = []
    sources = []
    libraries = []
    mounts = []
    for subject in subjects:
        chosen = _how_chosen(subject)
        ports.append(chosen.target)
        # With PORT= before it, a path goes to the right port in any order.
        if chosen.source:
            sources.append(f"{chosen.target}={chosen.source}")
        for library in chosen.libraries:
            libraries.append(f"{chosen.target}={library}")
        mounts += chosen.mounts

        # A command line has only one of each of these.
        if chosen.server and not args.server:
            args.server = chosen.server
        if subject.baseline and not args.baseline:
            args.baseline = Path(subject.baseline)
        if subject.no_baseline:
            args.no_baseline = True

    args.ports = _distinct(ports)
    args.source = _distinct(sources)
    if not args.libraries:
        args.libraries = _distinct(libraries)
    if not args.mount:
        args.mount = [Path(mount) for mount in _distinct(mounts)]


def _how_chosen(subject: Subject) -> Choosing:
    if subject.chosen_by is not None:
        return subject.chosen_by
    # `conform merge` makes up a subject for a job that left no run. No command line chose that.
    return Choosing(target=f"{subject.port}@{subject.version}", tmux=subject.tmux)


def limited_to(request: Request, failures: LastFailures) -> Request:
    """Keep the cells that failed, and every cell of a port that could not be installed."""
    not_installed = {cell.port for cell in failures.cells if cell.scenario == INSTALL_SCENARIO}
    failed = {(cell.port, cell.protocol, cell.scenario) for cell in failures.cells}
    only = set()
    for slot in slots_of(request):
        port = request.targets[slot.target].port.name
        key = (port, slot.protocol, slot.scenario)
        if key in failed or port in not_installed:
            only.add(key)
    if not only:
        raise UsageError(
            f"--last-failed: what failed in {request.out} is not among these ports and scenarios.",
            "Name none, to run all that failed.",
        )
    return replace(request, only=frozenset(only), is_retry=True)


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
