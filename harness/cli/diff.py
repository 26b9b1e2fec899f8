"""`conform diff`."""

import argparse
from pathlib import Path

from harness.report.diff import compare
from harness.report.diff_text import as_markdown, for_terminal
from harness.report.summary import only
from harness.runs.load import load_run
from harness.support.progress import to_stderr

EXAMPLE = "conform diff reports/before reports/latest --markdown"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="A", help="the older run's folder or run.json")
    parser.add_argument("after", type=Path, metavar="B", help="the newer run's; it may be A again")
    parser.add_argument("--old", metavar="PORT[@VERSION]", help="take only this from A")
    parser.add_argument("--new", metavar="PORT[@VERSION]", help="take only this from B")
    parser.add_argument("--markdown", action="store_true", help="print Markdown")


def execute(args: argparse.Namespace) -> int:
    old, new = load_run(args.before), load_run(args.after)
    old = old if args.old is None else only(old, [args.old])
    new = new if args.new is None else only(new, [args.new])
    difference = compare(old, new, as_one_port=bool(args.old and args.new))
    if args.markdown:
        print(as_markdown(difference), end="")
    else:
        from harness.report.terminal import console

        out = console()
        for line, style in for_terminal(difference):
            out.print(line, style=style)
    if not difference.compared:
        to_stderr("Next: compare runs of the same scenarios; --old and --new say what to pair.")
    return difference.exit_status
