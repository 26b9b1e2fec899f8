"""Answer requests, a line of JSON each, until stdin closes. Then leave nothing behind."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from harness.driver import processes
from harness.driver.commands import Commands
from harness.driver.folders import PrivateFolders, empty
from harness.driver.loop import DriverError, HarnessGone, Loop

_PR_SET_CHILD_SUBREAPER = 36


def main(settings: dict[str, Any]) -> None:
    with private_folders(settings) as folders:
        loop = Loop()
        _serve(loop, Commands(loop, folders, settings["tmux"]))


@contextlib.contextmanager
def private_folders(settings: dict[str, Any]) -> Iterator[PrivateFolders]:
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, _leave)
    # The folder is made here, not by the harness, so that whoever makes it lives to remove it.
    # It is in /tmp whatever TMPDIR says, because a socket's path holds only 107 bytes.
    root = None if settings["sandboxed"] else Path("/tmp", f"conform-{os.urandom(4).hex()}")
    try:
        if root:
            _adopt_orphans()
            root.mkdir(mode=0o700)
        yield PrivateFolders(root, settings["fixtures"], settings["path"], settings["socket_name"])
    except (HarnessGone, BrokenPipeError):
        pass
    finally:
        processes.end_all()
        if root and root.exists():
            empty(root)
            root.rmdir()


def _leave(*_: object) -> NoReturn:
    raise HarnessGone


def _adopt_orphans() -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _serve(loop: Loop, commands: Commands) -> None:
    received = bytearray()

    def on_stdin(data: bytes) -> None:
        if not data:
            raise HarnessGone
        received.extend(data)

    loop.read_into(0, on_stdin)
    _answer({"value": commands.places()})
    while True:
        while not received.endswith(b"\n"):
            loop.turn(None)
        name, values, arguments = json.loads(received)
        received.clear()
        try:
            _answer({"value": getattr(commands, name)(*values, **arguments)})
        except BrokenPipeError:
            raise
        except (DriverError, OSError) as error:
            _answer({"error": str(error)})


def _answer(answer: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
    sys.stdout.buffer.flush()
