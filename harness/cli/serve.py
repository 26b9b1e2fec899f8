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
    parser.add_argument(
        "--max-runs",
        type=options.positive,
        default=2,
        metavar="N",
        help="runs at once; more wait their turn (default %(default)s)",
    )
    parser.add_argument(
        "--max-seconds",
        type=options.positive,
        default=1800,
        metavar="N",
        help="for one call, waiting included (default %(default)s)",
    )


def execute(args: argparse.Namespace) -> int:
    from harness.serve.folder import Folder, require_project_folder

    root = options.existing(args.folder, "--folder")
    if not root.is_dir():
        raise UsageError(f"--folder {args.folder}: not a folder.", "Name a project's folder.")
    require_project_folder(root)
    folder = Folder(root, [options.existing(mount, "--mount") for mount in args.mount])

    # The SDK is slow to import, so a wrong command line is refused before it.
    from harness.serve.process_pool import ProcessPool
    from harness.serve.server import build_server
    from harness.serve.tools import ServedTools

    os.chdir(root)  # so a caller's relative path means the same where it is checked and used
    pool = ProcessPool(folder.root, args.max_runs, args.max_seconds)
    # Dying at once is safe, since our work ends with us, and the SDK's reader would hold us up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    build_server(ServedTools(folder, pool, args.isolation, args.agent)).run()
    return 0
