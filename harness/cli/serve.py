"""`conform serve`."""

import argparse
import os
import signal
from pathlib import Path

from harness.cli import options
from harness.sandbox.choose import SANDBOXES
from harness.support.errors import UsageError

EXAMPLE = "conform serve --folder ~/my-port --max-runs 1 --mount /opt/my-server"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--folder",
        type=options.output_path,
        default=Path(),
        metavar="DIR",
        help="the one folder that callers may read and write, never a home; default: the current",
    )
    parser.add_argument(
        "--isolation",
        choices=("auto", *SANDBOXES),
        default="auto",
        help="auto takes the first that works here; nothing is run without one",
    )
    options.add_mount_option(parser, "let callers show this to a sandbox too")
    parser.add_argument(
        "--agent", metavar="COMMAND", help="a coding agent that speaks ACP, for the generate_ tools"
    )
    for flag, default, about in (
        ("--max-runs", 2, "runs at once; more wait their turn"),
        ("--max-seconds", 1800, "for one call, waiting included"),
    ):
        about = f"{about} (default {default})"
        parser.add_argument(flag, type=options.positive, default=default, metavar="N", help=about)


def execute(args: argparse.Namespace) -> int:
    from harness.serve.folder import Folder, require_project_folder
    from harness.serve.server import build_server
    from harness.serve.tools import Tools
    from harness.serve.work import ProcessPool

    root = options.existing(args.folder, "--folder")
    if not root.is_dir():
        raise UsageError(f"--folder {args.folder}: not a folder.", "Name a project's folder.")
    require_project_folder(root)
    folder = Folder(root, [options.existing(mount, "--mount") for mount in args.mount])
    os.chdir(root)  # so a caller's relative path means the same where it is checked and used
    work = ProcessPool(folder.root, args.max_runs, args.max_seconds)
    # Dying at once is safe, since our work ends with us, and the SDK's reader would hold us up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    build_server(Tools(folder, work, args.isolation, args.agent)).run()
    return 0
