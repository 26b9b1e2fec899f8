"""`conform merge`."""

import argparse
from pathlib import Path

from harness.cli import options
from harness.cli.conclusion import conclude
from harness.runs.merge import merge
from harness.scheduling.matrix import read_matrix
from harness.support.progress import to_stderr

EXAMPLE = "conform merge shard-1 shard-2 shard-3 --out reports/latest"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="every shard of a run, or runs that have no cell in common",
    )
    parser.add_argument(
        "--expect", type=options.positive, metavar="N", help="refuse any other number of folders"
    )
    parser.add_argument(
        "--matrix",
        metavar="JSON",
        help="what `conform list --matrix` printed: a job that left no run is then an error "
        "in the report, and a port with no job is shown as not run",
    )
    options.add_fail_on_option(parser)
    options.add_out_option(parser)


def execute(args: argparse.Namespace) -> int:
    jobs = None if args.matrix is None else read_matrix(args.matrix)
    run = merge(args.folders, args.out, to_stderr, args.expect, jobs, args.fail_on)
    return conclude(run, args.out)
