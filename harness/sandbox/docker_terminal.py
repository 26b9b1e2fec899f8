"""A container on the user's own terminal, or on our stdin and stdout where they are not one."""

import contextlib
import os
import select
import shutil
import socket
import termios
import tty
from collections.abc import Iterator, Sequence

from harness.sandbox.docker_container import STDOUT, Container
from harness.sandbox.docker_engine import engine, explained
from harness.support.errors import SandboxError

_RESIZE_SECONDS = 0.25


def run_attached(image: str, mounts: Sequence[str], command: Sequence[str]) -> int:
    """Run the command in a new container until it ends, and return its exit status."""
    container = Container()
    is_terminal = os.isatty(0) and os.isatty(1)
    # With a terminal, the engine does not close stdin when we go, so we need a watcher throughout.
    with explained("run the container"), container.watched():
        # Asked for first: by the time a container's output ends, it may be gone with its status.
        endings = engine().events(
            decode=True, filters={"container": container.name, "event": "die"}
        )
        with contextlib.closing(endings):
            container.start(image, mounts, command, tty=is_terminal)
            with _raw_terminal() if is_terminal else contextlib.nullcontext():
                _relay(container, is_terminal)
            container.end()
            for ending in endings:
                return int(ending["Actor"]["Attributes"]["exitCode"])
    raise SandboxError("The engine stopped while the container ran.", "Run `conform doctor`.")


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _relay(container: Container, is_terminal: bool) -> None:
    """Copy our stdin to the container, and its output to ours, until that output ends."""
    connection = container.connection
    connection.settimeout(None)
    watched = [0, connection.fileno()]
    last_size = None
    while True:
        size = shutil.get_terminal_size()
        if is_terminal and size != last_size:
            last_size = size
            with contextlib.suppress(OSError):  # it may have ended already
                engine().resize(container.name, height=size.lines, width=size.columns)

        ready, _, _ = select.select(watched, [], [], _RESIZE_SECONDS)
        if connection.fileno() in ready:
            data = connection.recv(1 << 16)
            if not data:
                return
            _print_output(container, data)
        elif ready:
            with contextlib.suppress(ConnectionError):  # its last output is still to be read
                if typed := os.read(0, 1 << 12):
                    connection.sendall(typed)
                else:
                    watched.remove(0)
                    connection.shutdown(socket.SHUT_WR)


def _print_output(container: Container, data: bytes) -> None:
    for stream, content in container.frames(data):
        fd = 1 if stream == STDOUT else 2
        with open(fd, "wb", closefd=False) as output:
            output.write(content)
