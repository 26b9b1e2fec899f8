"""How `run`, `explore`, `judge` and `merge` end: their last line gives their exit status."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

COMMANDS_WITH_LAST_LINE = ("run", "explore", "judge", "merge")


def say_last_line(status: int, words: str) -> None:
    """For a command that ends with no saved run to give its verdict."""
    ignore_interrupts()
    with output_may_be_lost():
        print(f"Exit status {status}. {words}", flush=True)


def ignore_interrupts() -> None:
    """The status is settled, and a late Ctrl-C must not make the last line untrue."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def output_may_be_lost() -> Iterator[None]:
    """A reader that has gone, as in `conform run | head`, does not change the status."""
    try:
        yield
    except OSError:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # Python would flush it again at exit, and then exit with 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
