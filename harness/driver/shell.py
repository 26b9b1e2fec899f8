"""In place of the driver: a shell in the same folders, for `conform shell`."""

import os
import pty
import shlex
import subprocess
import sys
from typing import Any

from harness.driver.folders import PrivateFolders
from harness.driver.main import private_folders


def main(settings: dict[str, Any]) -> None:
    status = 1
    with private_folders(settings) as folders:
        places = {**folders.places(), "tmux": settings["tmux"]}
        folders.write(str(folders.home / "bin/server"), _launcher(settings, places))
        os.environ.clear()
        os.environ.update(folders.env, SOCKET=places["socket"])
        if settings["borrows_tmux"]:
            _lend_tmux(folders, settings["tmux"])
        status = _run_shell()
    if status < 0:
        status = 128 - status  # as a shell reports a death by that signal
    sys.exit(status)


def _launcher(settings: dict[str, Any], places: dict[str, str]) -> str:
    """The script that starts the server as a run would."""

    # Only the sandbox knows its places, so the adapter's placeholders are filled here.
    def filled(text: str) -> str:
        for name, place in places.items():
            text = text.replace(f"{{{name}}}", place)
        return text

    lines = ["#!/bin/sh"]
    for name, value in settings["env"].items():
        lines.append(shlex.join(["export", f"{name}={filled(value)}"]))
    command = settings["command"] + [filled(argument) for argument in settings["args"]]
    lines.append(f'exec {shlex.join(command)} "$@"')
    return "\n".join(lines) + "\n"


def _lend_tmux(folders: PrivateFolders, tmux: str) -> None:
    """Start a session, for a server that needs a running tmux."""
    client = [tmux, "-u", "-f", str(folders.home / ".tmux.conf"), "-S", folders.sockets["main"]]
    subprocess.run([*client, "new-session", "-d", "-s", "docs", "cat"], stdin=subprocess.DEVNULL)


def _run_shell() -> int:
    if not (os.isatty(0) and os.isatty(1)):
        return subprocess.run(["/bin/sh"]).returncode
    # A terminal of its own gives the shell job control, which ours cannot in a new session.
    columns, rows = os.get_terminal_size(1)
    sized = f"stty rows {rows} cols {columns}; exec /bin/sh -i"
    return os.waitstatus_to_exitcode(pty.spawn(["/bin/sh", "-c", sized]))
