"""`conform run`."""

import argparse
import contextlib
import re
import sys
from dataclasses import replace
from pathlib import Path

from harness.cli import last_failed, narrowing, options
from harness.cli.ending import ignore_interrupts, output_may_be_lost, say_last_line
from harness.contract.scenarios import all_scenarios
from harness.install.harness_output import RUN_FILES
from harness.model.exit_status import exit_status
from harness.model.ports import Target
from harness.model.recording import REVISIONS
from harness.model.results import Cell
from harness.model.run import Run
from harness.runs.live import run
from harness.scheduling.choosing import choose_scenarios
from harness.scheduling.installs import needs_built_server
from harness.scheduling.request import Request
from harness.support.errors import ConformError, UsageError
from harness.support.files import write_atomic
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import StatusLine, to_stderr
from harness.support.text import printable

EXAMPLE = "conform run py@0.1.0a22 --scenario 'literal/*' --tmux 3.3 --tmux 3.6a"
_IGNORED_BY_GIT = "".join(f"/{name}\n" for name in RUN_FILES)
_IGNORED_BY_EARLIER_RELEASES = (
    b"/.gitignore\n/run.json\n/index.html\n/junit.xml\n/summary.md\n/badges\n/drafts\n/recordings\n"
)


def add_matrix_options(parser: argparse.ArgumentParser) -> None:
    """The options that say which cells there are."""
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
    parser.add_argument("--no-baseline", action="store_true", help="excuse no known failure")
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
    """With no port named, those that can be installed. The others could only ever be errors."""
    targets = options.targets_from(args)
    if args.baseline:
        if len({target.port.name for target in targets}) > 1:
            raise UsageError("--baseline is for one port.", "Name exactly one port.")
        file = options.existing(args.baseline, "--baseline")
        return [replace(each, port=replace(each.port, baseline=file)) for each in targets]
    if args.ports:
        return targets
    for port in (target.port for target in targets if needs_built_server(target.port)):
        to_stderr(f"Left out: {port.name} has no package; `conform run {port.name} --server PATH`.")
    return [target for target in targets if not needs_built_server(target.port)]


def request_from(args: argparse.Namespace) -> Request:
    if args.tx and args.jobs:
        raise UsageError("--jobs is for this machine.", "Give a count in --tx, as in 4*ssh=HOST.")
    deadlines = {"startup_seconds": args.startup_timeout, "call_seconds": args.call_timeout}
    targets = _targets(args)
    ports = [target.port for target in targets]
    return Request(
        targets=targets,
        scenarios=choose_scenarios(args.scenario, ports, args.thorough),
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
        after=[each for pattern in args.after for each in choose_scenarios([pattern], ports)],
        fail_fast=args.fail_fast,
        fail_on=args.fail_on,
    )


def execute(args: argparse.Namespace) -> int:
    status = StatusLine()

    def on_cell(_: Cell, done: int, total: int) -> None:
        status.show(f"{done} of {total} cells done", is_last=done == total)

    failed = last_failed.narrow(args) if args.last_failed else None
    if args.last_failed and not failed:
        say_last_line(0, printable(f"Nothing failed in the run in {args.out}, so nothing was run."))
        return 0
    options.default_to_own_adapter(args)
    request = request_from(args)
    if failed:
        request = last_failed.limited_to(request, failed)
    if args.fault:
        request = narrowing.limited_to_faults(request, args.fault, may_choose_tmux=not args.tmux)
    if args.tool:
        request = narrowing.limited_to_tools(request, args.tool)
    return conclude(run(request, to_stderr, on_cell), args.out)


def conclude(finished: Run, folder: Path) -> int:
    """Show a run that has been written to `folder`, and give its exit status.

    The reports state that status by now, so nothing here may change it.
    """
    # Ctrl-C cuts only the listing short.
    with contextlib.suppress(KeyboardInterrupt), output_may_be_lost():
        from harness.report.terminal import show_findings

        if folder == DEFAULT_OUT:
            _hide_from_git(folder)
        show_findings(finished, folder=folder)
    ignore_interrupts()
    from harness.report.terminal import show_verdict

    with output_may_be_lost():
        sys.stdout.flush()
        to_stderr(f"Report: {folder / 'index.html'}")
    with output_may_be_lost():
        show_verdict(finished)
    return exit_status(finished)


def _hide_from_git(folder: Path) -> None:
    """A .gitignore that the user wrote or edited stays as it is."""
    path = folder / ".gitignore"
    is_outdated = path.is_file() and path.read_bytes() == _IGNORED_BY_EARLIER_RELEASES
    if path.is_symlink() or (path.exists() and not is_outdated):
        return
    try:
        write_atomic(path, _IGNORED_BY_GIT)
    except ConformError as error:
        to_stderr(error.message)
