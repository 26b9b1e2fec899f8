"""`conform record`."""

import argparse
from pathlib import Path

from harness.cli import options
from harness.cli.targets import targets_from, tmuxes_from
from harness.support.errors import UsageError
from harness.support.progress import to_stderr
from harness.support.text import count, printable

EXAMPLE = "conform record py --check"
_MOST_PROBLEMS = 40


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target_options(parser, ports=1)
    options.add_isolation_option(parser)
    parser.add_argument(
        "--check", action="store_true", help="record again, compare, and write nothing"
    )
    parser.add_argument(
        "--format",
        choices=("native", "docs"),
        default="native",
        help="recordings that `conform judge` reads in full (default), or the docs site's files",
    )
    parser.add_argument(
        "--allow-dirty", action="store_true", help="record a checkout with uncommitted changes"
    )
    parser.add_argument(
        "--repeat",
        type=options.positive,
        metavar="N",
        help="record N times, and refuse unless every take is the same (default 2; 1 to check)",
    )
    parser.add_argument(
        "--out",
        type=options.output_path,
        metavar="DIR",
        help="default: the port's transcripts/ for its release, otherwise a folder in reports/",
    )


def execute(args: argparse.Namespace) -> int:
    from harness.transcripts.record.job import RecordJob

    (target,) = targets_from(args)
    tmux, *more = tmuxes_from(args)
    if more:
        raise UsageError("A transcript is of one tmux.", "Give --tmux once.")
    # Only a second take shows a value that differs between runs and has no rule. With --check,
    # the stored transcript is the other take.
    usual_takes = 1 if args.check else 2
    takes = args.repeat or usual_takes
    job = RecordJob(target, to_stderr, tmux, args.isolation, args.format, args.allow_dirty, takes)
    folder = args.out or job.default_folder(args.check)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder.", "Name a folder with --out.")
    if args.check:
        return _show_problems(job.check(folder), folder)
    for path in job.write(folder):
        print(printable(f"Wrote {path}"))
    return 0


def _show_problems(problems: dict[str, list[str]], folder: Path) -> int:
    """Print the problems of each file, and give the exit status."""
    for name, found in problems.items():
        verdict = count(len(found), "problem") if found else "the same"
        lines = [f"{folder / name}: {verdict}", *found[:_MOST_PROBLEMS]]
        if len(found) > _MOST_PROBLEMS:
            lines.append(f"and {len(found) - _MOST_PROBLEMS} more")
        print(printable("\n  ".join(lines)))
    if not any(problems.values()):
        return 0
    print("If the changes are meant, run the same command without --check.")
    return 1
