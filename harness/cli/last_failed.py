"""`conform run --last-failed`: narrow a run to what went wrong in the last one."""

import argparse
import fnmatch
from dataclasses import replace

from harness.model.results import Cell, Run
from harness.runner.plan import INSTALL_SCENARIO, Request, slots_of
from harness.runs.load import load_run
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
    failed = _failed_cells(load_run(args.out))
    if any(cell["rerun"][:2] != ["conform", "run"] for cell in failed):
        raise UsageError(
            f"--last-failed: {args.out} holds judged recordings, and no run of a server.",
            "Run once without it.",
        )
    reruns = [args.parser.parse_args(cell["rerun"][2:]) for cell in failed]
    if not args.ports and not args.source and args.server is None:
        _take_ports(args, reruns)
    args.tmux = args.tmux or _all_of(reruns, "tmux")
    args.after = args.after or _all_of(reruns, "after")
    # A port that was never installed has all its scenarios still to run.
    if all(cell["scenario"] != INSTALL_SCENARIO for cell in failed):
        args.scenario = args.scenario or _all_of(reruns, "scenario")
        args.protocol = args.protocol or _all_of(reruns, "protocol")
    args.thorough = args.thorough or any(c["scenario"].startswith("thorough/") for c in failed)
    return failed


def limited_to(request: Request, failed: list[Cell]) -> Request:
    uninstalled = {cell["port"] for cell in failed if cell["scenario"] == INSTALL_SCENARIO}
    wanted = {(cell["port"], cell["protocol"], cell["scenario"]) for cell in failed}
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
    return replace(request, only=frozenset(only))


def _failed_cells(run: Run) -> list[Cell]:
    """A stale entry failed the run too, so its scenarios count."""
    failed = []
    for cell in run["cells"]:
        stale = [each["scenario"] for each in run["stale"] if each["port"] == cell["port"]]
        is_stale = any(fnmatch.fnmatchcase(cell["scenario"], pattern) for pattern in stale)
        if cell["rerun"] and (is_stale or cell["outcome"] in ("fail", "error")):
            failed.append(cell)
    return failed


def _take_ports(args: argparse.Namespace, reruns: list[argparse.Namespace]) -> None:
    args.ports = _all_of(reruns, "ports")
    args.mount = args.mount or _all_of(reruns, "mount")
    sources, libraries = {}, []
    for rerun in reruns:
        libraries += [f"{rerun.ports[0]}={library}" for library in rerun.libraries]
        if rerun.source:
            sources[rerun.ports[0]] = f"{rerun.ports[0]}={rerun.source[0]}"
        args.server = args.server or rerun.server
        args.baseline = args.baseline or rerun.baseline
        args.no_baseline = args.no_baseline or rerun.no_baseline
    args.source = list(sources.values())
    args.libraries = args.libraries or list(dict.fromkeys(libraries))


def _all_of(reruns: list[argparse.Namespace], option: str) -> list[str]:
    return list(dict.fromkeys(word for rerun in reruns for word in getattr(rerun, option) or []))
