"""Write the locks that pin a release's dependencies, tmux or a toolchain."""

import argparse
import re

from harness.adapters.ports import find_port
from harness.install import conda
from harness.install.releases import LATEST, resolve
from harness.model.ports import Target
from harness.support.errors import UsageError, did_you_mean
from harness.support.progress import to_stderr
from harness.support.text import printable

EXAMPLE = "conform lock py@0.1.0a22 --tool tmux-3.6a"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("releases", nargs="*", metavar="PORT[@VERSION]", help="a release to lock")
    parser.add_argument(
        "--tool",
        action="append",
        default=[],
        metavar="NAME",
        help="a conda-forge lock to solve again, such as python, or tmux-VERSION to add one",
    )


def execute(args: argparse.Namespace) -> int:
    from harness.install.locking import lock_release, lock_tool

    if not args.releases and not args.tool:
        raise UsageError("Nothing was named to lock.", f"Name a release or a tool: {EXAMPLE}")
    known = [lock.stem for lock in conda.LOCKS.glob("*.toml")]
    for name in args.tool:
        is_tmux = re.fullmatch(r"tmux-\d+\.\d+[a-z]?", name)  # any version of it may be added
        if name not in known and not is_tmux:
            raise UsageError(f"--tool {name}: there is no such lock.", did_you_mean(name, known))

    # Every name is checked before any lock is written.
    releases = []
    for release in args.releases:
        name, _, version = release.partition("@")
        releases.append((find_port(name), version))

    for name in args.tool:
        print(printable(f"Wrote {lock_tool(name, to_stderr)}"))
    for port, version in releases:
        if version == LATEST:
            version = resolve(Target(port, version), to_stderr).version or version
        print(printable(f"Wrote {lock_release(port, version or port.version, to_stderr)}"))
    return 0
