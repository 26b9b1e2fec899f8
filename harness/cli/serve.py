"""`conform serve`."""

import argparse
import signal
from pathlib import Path

from harness.cli import options
from harness.sandbox.choose import SANDBOXES

EXAMPLE = "conform serve --max-runs 1 --mount /opt/my-server"


def configure(parser: argparse.ArgumentParser) -> None:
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
    from harness.serve.folder import Folder
    from harness.serve.server import build_server
    from harness.serve.tools import Tools
    from harness.serve.work import ProcessPool

    folder = Folder(Path.cwd(), [options.existing(mount, "--mount") for mount in args.mount])
    work = ProcessPool(folder.root, args.max_runs, args.max_seconds)
    # Dying at once is safe, since our work ends with us, and the SDK's reader would hold us up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    build_server(Tools(folder, work, args.isolation, args.agent)).run()
    return 0
