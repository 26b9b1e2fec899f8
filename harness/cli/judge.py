"""`conform judge`."""

import argparse
from pathlib import Path

from harness.cli import options
from harness.cli.conclusion import conclude
from harness.runs.rejudge import rejudge
from harness.support.progress import to_stderr

EXAMPLE = "conform judge site/src/data/mcp-transcripts/julia.json --out reports/judged"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="a recording, a transcript (ours or the docs site's), or a folder that holds some",
    )
    options.add_no_baseline_option(parser)
    options.add_fail_on_option(parser)
    options.add_out_option(parser)


def execute(args: argparse.Namespace) -> int:
    run = rejudge(args.files, args.out, not args.no_baseline, to_stderr, args.fail_on)
    return conclude(run, args.out)
