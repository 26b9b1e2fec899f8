"""`conform report`."""

import argparse
from pathlib import Path

from harness.cli import options
from harness.diagrams import drawer
from harness.model.stored import to_json
from harness.report.page import Extras
from harness.report.selection import only
from harness.report.write import append_to_job_summary, report_files
from harness.runs.file_names import HISTORY
from harness.runs.folder import claimed, make_room_for, write_file
from harness.runs.history_files import history_of, kept_history
from harness.runs.load import load_run
from harness.support.errors import UsageError
from harness.support.files import json_text
from harness.support.progress import to_stderr

EXAMPLE = "conform report reports/latest --port py --out reports/py"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a run's folder, or its run.json")
    parser.add_argument(
        "--port",
        action="append",
        default=[],
        metavar="PORT[@VERSION]",
        help="report only on this port; repeatable; needs --out",
    )
    parser.add_argument(
        "--history",
        action="extend",
        nargs="*",
        type=Path,
        metavar="EARLIER",
        help="show since when each fault is there, from earlier runs' folders or from the "
        "history.json that this option writes; with none, start a history",
    )
    parser.add_argument(
        "--out", type=options.output_path, metavar="DIR", help="default: the run's own folder"
    )


def execute(args: argparse.Namespace) -> int:
    """The status is 0 once the reports are written, whatever they say."""
    run = load_run(args.folder)
    folder = args.folder.parent if args.folder.is_file() else args.folder
    out = args.out or folder
    in_place = out.resolve() == folder.resolve()
    if args.port and in_place:
        raise UsageError("--port would replace the reports of the whole run.", "Add --out DIR.")
    if not in_place and (out / "run.json").exists():
        raise UsageError(f"--out {out} holds another run.", "Name another folder.")

    # A history is of the whole run, so it is made before --port narrows that.
    makes_history = args.history is not None  # an empty list starts a new one
    history = history_of(run, args.history) if makes_history else kept_history(run, folder)
    if args.port:
        run = only(run, args.port)

    with claimed(out, to_stderr):
        files = report_files(run, folder, to_stderr, Extras(history, drawer()))
        if history and makes_history:
            files[HISTORY] = json_text(to_json(history))
        make_room_for(out, list(files), to_stderr)
        for name, text in files.items():
            write_file(out, name, text)
    append_to_job_summary(run, to_stderr)
    to_stderr(f"Report: {out / 'index.html'}")
    return 0
