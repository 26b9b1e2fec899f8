"""Which cache entries a run is using, so that nothing removes or replaces one under it.

A process takes a shared lock on an entry's mark when it first uses the entry, and keeps it until it
exits. Whoever removes an entry needs that lock alone.
"""

import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_held: dict[Path, IO[bytes]] = {}
_one_thread = threading.RLock()


def hold(mark: Path) -> None:
    with _one_thread, contextlib.suppress(OSError):  # nothing changes a cache that is read-only
        while mark not in _held or not _is_still_at(_held[mark], mark):
            release(mark)
            mark.parent.mkdir(parents=True, exist_ok=True)
            _held[mark] = mark.open("ab")
            fcntl.flock(_held[mark], fcntl.LOCK_SH)


def release(mark: Path) -> None:
    with _one_thread:
        if file := _held.pop(mark, None):
            file.close()


@contextlib.contextmanager
def alone(mark: Path, seconds: float = 0) -> Iterator[bool]:
    """Whether no run uses the entry, this one included. If so, none can until the block ends.

    `seconds` gives those that are only looking at the entry time to let go.
    """
    deadline = time.monotonic() + seconds
    with mark.open("ab") as file:
        while not (is_alone := _take_alone(file)) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield is_alone


def _take_alone(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_still_at(file: IO[bytes], mark: Path) -> bool:
    """Removing an entry removes its mark, and a lock on that file then holds nothing."""
    return mark.exists() and os.path.samestat(os.fstat(file.fileno()), mark.stat())
