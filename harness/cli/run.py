"""`conform run`."""

import argparse
import re
from dataclasses import replace

from harness.cli import last_failed, narrowing, options
from harness.cli.conclusion import conclude
from harness.cli.ending import say_last_line
from harness.cli.targets import default_to_own_adapter, targets_from, tmuxes_from
from harness.cli.watching import RunWatcher
from harness.contract.scenarios import all_scenarios
from harness.model.ports import Target
from harness.model.recording import REVISIONS
from harness.runs.live import run
from harness.scheduling.choosing import choose_scenarios
from harness.scheduling.installs import needs_built_server
from harness.scheduling.request import Request
from harness.support.errors import UsageError
from harness.support.progress import to_stderr
from harness.support.text import printable

EXAMPLE = "conform run py@0.1.0a22 --scenario 'literal/*' --tmux 3.3 --tmux 3.6a"


def _add_cell_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that say which cells there are."""
    options.add_target_options(parser)
    scenario = parser.add_argument(
        "--scenario",
        action="append",
        default=[],
        metavar="GLOB",
        help="scenarios such as 'wait/*', or a file or folder of them; repeatable; all by default",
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
    _add_cell_options(parser)
    options.add_isolation_option(parser)
    for flag, about in (
        ("--jobs", "cells to run at once; by default up to four for each core, and 16 in all"),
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
    parser.add_argument(
        "--last-failed",
        action="store_true",
        help="run only what failed, or got no verdict, in the run that --out holds",
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="NAME",
        help="run only the cells that show this fault, and say how much is mended; repeatable",
    )
    parser.add_argument(
        "--tool",
        action="append",
        default=[],
        metavar="NAME",
        help="run only the cells that call this tool; repeatable",
    )
    options.add_fail_on_option(parser)
    parser.add_argument("--fail-fast", action="store_true", help="stop at the first new failure")
    options.add_baseline_option(parser, "your own known failures, in place of the adapter's")
    options.add_no_baseline_option(parser)
    parser.add_argument(
        "--advisory",
        action="store_true",
        help="for a release that has no baseline, report its faults but do not fail",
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
    targets = targets_from(args)
    if args.baseline:
        if len({target.port.name for target in targets}) > 1:
            raise UsageError("--baseline is for one port.", "Name exactly one port.")
        file = options.existing(args.baseline, "--baseline")
        return [replace(each, port=replace(each.port, baseline=file)) for each in targets]
    if args.ports:
        return targets

    # No port was named, and those that cannot be installed could only ever be errors.
    installable = []
    for target in targets:
        name = target.port.name
        if needs_built_server(target.port):
            to_stderr(f"Left out: {name} has no package; `conform run {name} --server PATH`.")
        else:
            installable.append(target)
    return installable


def request_from(args: argparse.Namespace) -> Request:
    if args.tx and args.jobs:
        raise UsageError("--jobs is for this machine.", "Give a count in --tx, as in 4*ssh=HOST.")
    targets = _targets(args)
    ports = [target.port for target in targets]
    scenarios = choose_scenarios(args.scenario, ports, args.thorough)

    after = []
    for pattern in args.after:  # one at a time, to keep their order and their repeats
        after += choose_scenarios([pattern], ports)

    deadlines = {}
    if args.startup_timeout:
        deadlines["startup_seconds"] = args.startup_timeout
    if args.call_timeout:
        deadlines["call_seconds"] = args.call_timeout

    return Request(
        targets=targets,
        scenarios=scenarios,
        tmuxes=tmuxes_from(args),
        protocols=list(dict.fromkeys(args.protocol)),
        isolation=args.isolation,
        jobs=args.jobs,
        repeat=args.repeat or 1,
        fresh=args.fresh,
        use_baseline=not args.no_baseline,
        deadlines=deadlines,
        out=args.out,
        shard=args.shard,
        workers=args.tx,
        advisory=args.advisory,
        after=after,
        fail_fast=args.fail_fast,
        fail_on=args.fail_on,
    )


def execute(args: argparse.Namespace) -> int:
    failures = None
    if args.last_failed:
        failures = last_failed.load_failures(args)
        if not failures.cells:
            words = f"Nothing failed in the run in {args.out}, so nothing was run."
            say_last_line(0, printable(words))
            return 0
        last_failed.fill_in_options(args, failures)
    default_to_own_adapter(args)  # second, since the last run's ports come before this default

    request = request_from(args)
    if failures:
        request = last_failed.limited_to(request, failures)
    if args.fault:
        request = narrowing.limited_to_faults(request, args.fault, may_choose_tmux=not args.tmux)
    if args.tool:
        request = narrowing.limited_to_tools(request, args.tool)
    return conclude(run(request, to_stderr, RunWatcher().on_cell), args.out)
