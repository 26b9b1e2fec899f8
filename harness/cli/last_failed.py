"""`conform run --last-failed`: narrow a run to what went wrong in the last one."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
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


def narrow(args: argparse.Namespace) -> list[Cell]:
    """Give the cells to run again. What the command line leaves open is taken from their run."""
    if args.shard:
        raise UsageError("--last-failed cannot be split into shards.", "Leave one of them out.")
    if not (args.out / "run.json").is_file():
        raise UsageError(
            f"--last-failed: {args.out} holds no run.",
            "Run once without it, or give the earlier run's folder as --out.",
        )
    run = load_run(args.out)
    failed = _failed_cells(run)
    if any(bool(cell.rerun_by) for cell in failed):
        raise UsageError(
            f"--last-failed: {args.out} holds judged recordings, and no run of a server.",
            "Run once without it.",
        )
    with_failures = {cell.subject for cell in failed}
    subjects = [subject for subject in run.subjects if subject.id in with_failures]
    if not args.ports and not args.source and args.server is None:
        _take_ports(args, subjects)
    args.tmux = args.tmux or _distinct(_choosing_of(subject).tmux for subject in subjects)
    args.after = args.after or _distinct(name for cell in failed for name in cell.after)
    # A port that was never installed has all its scenarios still to run.
    if all(cell.scenario != INSTALL_SCENARIO for cell in failed):
        scenarios = _distinct((cell.scenario_file or cell.scenario) for cell in failed)
        args.scenario = args.scenario or scenarios
        args.protocol = args.protocol or _distinct(cell.protocol for cell in failed)
    args.thorough = args.thorough or any(c.scenario.startswith("thorough/") for c in failed)
    return failed


def limited_to(request: Request, failed: list[Cell]) -> Request:
    uninstalled = {cell.port for cell in failed if cell.scenario == INSTALL_SCENARIO}
    wanted = {(cell.port, cell.protocol, cell.scenario) for cell in failed}
    only = set()
    for slot in slots_of(request):
        key = request.targets[slot.target].port.name, slot.protocol, slot.scenario
        if key in wanted or key[0] in uninstalled:
            only.add(key)
    if not only:
        raise UsageError(
            f"--last-failed: what failed in {request.out} is not among these ports and scenarios.",
            "Name none, to run all that failed.",
        )
    return replace(request, only=frozenset(only), is_retry=True)


def _failed_cells(run: Run) -> list[Cell]:
    """A stale entry failed the run too, so its scenarios count."""
    failed = []
    for cell in run.cells:
        patterns = []
        for entry in run.stale:
            if entry.port == cell.port:
                patterns += entry.scenarios
        is_stale = any(matches(cell.scenario, pattern) for pattern in patterns)
        if cell.rerun and (is_stale or cell.outcome in ("fail", "error")):
            failed.append(cell)
    return failed


def _choosing_of(subject: Subject) -> Choosing:
    """A job that left no run has a row in a merged one, and was chosen by no command line."""
    usual = Choosing(target=f"{subject.port}@{subject.version}", tmux=subject.tmux)
    return usual if subject.chosen_by is None else subject.chosen_by


def _take_ports(args: argparse.Namespace, subjects: list[Subject]) -> None:
    sources, libraries, mounts = [], [], []
    for subject in subjects:
        chosen = _choosing_of(subject)
        if chosen.source:
            sources.append(f"{chosen.target}={chosen.source}")
        libraries += [f"{chosen.target}={each}" for each in chosen.libraries]
        mounts += chosen.mounts
        args.server = args.server or chosen.server or None
        if subject.baseline:
            args.baseline = args.baseline or Path(subject.baseline)
        args.no_baseline = args.no_baseline or subject.no_baseline
    args.ports = _distinct(_choosing_of(subject).target for subject in subjects)
    args.source = _distinct(sources)
    args.libraries = args.libraries or _distinct(libraries)
    args.mount = args.mount or [Path(mount) for mount in _distinct(mounts)]


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
