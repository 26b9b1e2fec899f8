"""How `run`, `explore`, `judge` and `merge` end: their last line gives their exit status."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import TextIO

COMMANDS_WITH_LAST_LINE = ("run", "explore", "judge", "merge")


def say_last_line(status: int, words: str) -> None:
    """Print the last line of a command that has no saved run to take a verdict from."""
    ignore_interrupts()
    with output_may_be_lost():
        print(f"Exit status {status}. {words}", flush=True)


def ignore_interrupts() -> None:
    """Call this once the status is settled, so that a late Ctrl-C cannot change it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


@contextlib.contextmanager
def output_may_be_lost() -> Iterator[None]:
    """Go on if the output's reader has gone, as in `conform run | head`."""
    try:
        yield
    except OSError:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                discard_output(stream)


def discard_output(stream: TextIO) -> None:
    """Point a broken stream at /dev/null. Python would flush it at exit, and then exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
