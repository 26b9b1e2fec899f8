"""What is still on its way from tmux to a pane's program, and shows in no reading of tmux."""

import contextlib
import fcntl
import os
import re
import select
import struct
import termios
from collections.abc import Iterator

from harness.model.tmux import SentRow

_PSEUDO_TERMINAL = re.compile(r"/dev/pts/[0-9]+")


@contextlib.contextmanager
def _opened(row: SentRow) -> Iterator[int]:
    # A dead pane's terminal may since have been given to something else.
    if row["dead"] or not _PSEUDO_TERMINAL.fullmatch(row["tty"]):
        raise FileNotFoundError(row["tty"])
    fd = os.open(row["tty"], os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        yield fd
    finally:
        os.close(fd)


def deliver_keys(rows: list[SentRow]) -> None:
    """Return once all that tmux has written to these panes has reached their programs.

    Linux hands keys to a kernel worker, which can lag on a busy machine. Until it has run, the
    program sleeps and nothing is echoed, so the pane looks at rest. Polling a terminal waits for
    that worker (see n_tty_poll), and takes no input away. tmux's own polling does the same for
    what the program prints.
    """
    for row in rows:
        with contextlib.suppress(OSError), _opened(row) as fd:
            terminal = select.poll()
            terminal.register(fd, select.POLLIN)
            terminal.poll(0)


def awaits_resize(row: SentRow) -> bool:
    """Whether the pane's terminal has yet to be given the size that tmux shows for the pane.

    tmux resizes a terminal at most four times a second, and puts off the rest.
    """
    with contextlib.suppress(OSError, termios.error), _opened(row) as fd:
        height, width, _, _ = struct.unpack("HHHH", fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8)))
        return bool((height, width) != (row["height"], row["width"]))
    return False
