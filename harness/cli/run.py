"""`conform run`."""

import argparse
import re
from pathlib import Path

from harness.cli import options
from harness.contract.scenarios import all_scenarios, select_scenarios
from harness.model.ports import Target
from harness.model.recording import REVISIONS
from harness.model.results import Cell, Run, exit_status
from harness.runner.plan import Request, needs_built_server
from harness.runs.live import run
from harness.support.errors import UsageError
from harness.support.progress import StatusLine, to_stderr

EXAMPLE = "conform run py@0.1.0a22 --scenario 'literal/*' --tmux 3.3 --tmux 3.6a"


def add_matrix_options(parser: argparse.ArgumentParser) -> None:
    """The options that say which cells there are."""
    options.add_target_options(parser)
    scenario = parser.add_argument(
        "--scenario",
        action="append",
        default=[],
        metavar="GLOB",
        help="scenarios such as 'wait/*', or a scenario file; repeatable; all by default",
    )
    options.completes(scenario, all_scenarios)
    parser.add_argument(
        "--thorough", action="store_true", help="add every value in every world; it takes hours"
    )
    parser.add_argument(
        "--protocol",
        action="append",
        default=[],
        choices=REVISIONS,
        metavar="REVISION",
        help=f"one of {', '.join(REVISIONS)}; repeatable",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)
    options.add_isolation_option(parser)
    for flag, about in (
        ("--jobs", "cells to run at once; by default twice the cores, and one"),
        ("--repeat", "run each cell N times, and name those whose verdicts differ"),
        ("--startup-timeout", "seconds for a server's first reply"),
        ("--call-timeout", "seconds for each later reply"),
    ):
        parser.add_argument(flag, type=options.positive, metavar="N", help=about)
    parser.add_argument("--fresh", action="store_true", help="a new server for every cell")
    parser.add_argument(
        "--after",
        action="append",
        default=[],
        metavar="SCENARIO",
        help="have each cell's server serve this first, unjudged; repeatable, in order",
    )
    parser.add_argument("--no-baseline", action="store_true", help="excuse no known failure")
    parser.add_argument(
        "--advisory",
        action="store_true",
        help="for a release that has no baseline, report failures and draft one, but do not fail",
    )
    parser.add_argument(
        "--shard", type=_shard, metavar="I/N", help="run part I of N; `conform merge` joins them"
    )
    parser.add_argument(
        "--tx",
        action="append",
        default=[],
        metavar="SPEC",
        help="run on these pytest-xdist workers, such as 4*ssh=HOST, not here; repeatable",
    )
    options.add_out_option(parser)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])


def _targets(args: argparse.Namespace) -> list[Target]:
    """With no port named, those that can be installed. The others could only ever be errors."""
    targets = options.targets_from(args)
    if args.ports:
        return targets
    for port in (target.port for target in targets if needs_built_server(target.port)):
        to_stderr(f"Left out: {port.name} has no package; `conform run {port.name} --server PATH`.")
    return [target for target in targets if not needs_built_server(target.port)]


def request_from(args: argparse.Namespace) -> Request:
    if args.tx and args.jobs:
        raise UsageError("--jobs is for this machine.", "Give a count in --tx, as in 4*ssh=HOST.")
    deadlines = {"startup_seconds": args.startup_timeout, "call_seconds": args.call_timeout}
    return Request(
        targets=_targets(args),
        scenarios=select_scenarios(args.scenario, args.thorough),
        tmuxes=options.tmuxes_from(args),
        protocols=list(dict.fromkeys(args.protocol)),
        isolation=args.isolation,
        jobs=args.jobs,
        repeat=args.repeat or 1,
        fresh=args.fresh,
        use_baseline=not args.no_baseline,
        deadlines={name: seconds for name, seconds in deadlines.items() if seconds},
        out=args.out,
        shard=args.shard,
        workers=args.tx,
        advisory=args.advisory,
        after=[each for pattern in args.after for each in select_scenarios([pattern])],
    )


def execute(args: argparse.Namespace) -> int:
    status = StatusLine()

    def on_cell(_: Cell, done: int, total: int) -> None:
        status.show(f"{done} of {total} cells done", is_last=done == total)

    return conclude(run(request_from(args), to_stderr, on_cell), args.out)


def conclude(finished: Run, folder: Path) -> int:
    """Show a run that has been written to `folder`, and give its exit status."""
    from harness.report.terminal import show_run

    show_run(finished)
    to_stderr(f"Report: {folder / 'index.html'}")
    return exit_status(finished)
