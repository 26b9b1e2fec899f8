"""Answer requests, a line of JSON each, until stdin closes. Then leave nothing behind."""

import contextlib
import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from harness.driver import processes
from harness.driver.commands import Commands
from harness.driver.folders import PrivateFolders, remove
from harness.driver.loop import DriverError, EventLoop, HarnessGone
from harness.driver.pauses import lost_seconds

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_STUCK_SECONDS = 1.0  # for the loop to see by itself that stdin has closed


def main(settings: dict[str, Any]) -> None:
    with private_folders(settings) as folders:
        threading.Thread(target=_interrupt_after_hang_up, daemon=True).start()
        loop = EventLoop()
        _serve(loop, Commands(loop, folders, settings["tmux"]))


@contextlib.contextmanager
def private_folders(settings: dict[str, Any]) -> Iterator[PrivateFolders]:
    """Set the folders up. However the block ends, end every process and remove what we made."""
    for ending in _ENDING_SIGNALS:
        signal.signal(ending, _leave)
    # The folder is made here, not by the harness, so that whoever makes it lives to remove it.
    # It is in /tmp whatever TMPDIR says, because a socket's path holds only 107 bytes.
    root = None
    if not settings["sandboxed"]:
        root = Path("/tmp", f"conform-{os.urandom(4).hex()}")
    try:
        if root:
            _stand_in_for_a_sandbox()
            root.mkdir(mode=0o700)
        yield PrivateFolders(root, settings["fixtures"], settings["path"], settings["socket_name"])
    except (HarnessGone, BrokenPipeError):
        pass
    finally:
        # We are leaving already, and a signal now would cut the clearing up short.
        for ending in _ENDING_SIGNALS:
            signal.signal(ending, signal.SIG_IGN)
        processes.end_all()
        if root:
            remove(root)


def _leave(*_: object) -> NoReturn:
    raise HarnessGone


def _interrupt_after_hang_up() -> None:
    """A request that is stuck never returns to the loop, which would see stdin close."""
    stdin = select.poll()
    stdin.register(0, select.POLLHUP | select.POLLRDHUP)  # as a pipe closes, or a socket
    stdin.poll()
    time.sleep(_STUCK_SECONDS)
    main_thread = threading.main_thread().ident
    assert main_thread
    signal.pthread_kill(main_thread, signal.SIGTERM)


def _stand_in_for_a_sandbox() -> None:
    """Arrange what the first process of a sandbox gets from the kernel."""
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    # Orphans become our children, so that we can find and end them.
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A server can stop us with SIGSTOP. If the harness then dies, we must go on and clear up.
    prctl(_PR_SET_PDEATHSIG, signal.SIGCONT, 0, 0, 0)


def _serve(loop: EventLoop, commands: Commands) -> None:
    received = bytearray()

    def on_stdin(data: bytes) -> None:
        if not data:
            raise HarnessGone
        received.extend(data)

    loop.read_into(0, on_stdin)
    _answer({"value": commands.places()})  # to the first request, which brought our source
    while True:
        while not received.endswith(b"\n"):
            loop.turn(None)
        name, positional, named = json.loads(received)
        received.clear()
        method = getattr(commands, name)
        try:
            _answer({"value": method(*positional, **named)})
        except BrokenPipeError:  # the harness is gone, so there is nobody to tell
            raise
        except (DriverError, OSError) as error:
            _answer({"error": str(error)})


def _answer(answer: dict[str, Any]) -> None:
    answer["lost_seconds"] = lost_seconds()
    sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
    sys.stdout.buffer.flush()
