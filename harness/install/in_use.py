"""Which cache entries a run is using, so that nothing removes or replaces one under it.

A process takes a shared lock on an entry's NAME.used when it first uses the entry, and keeps it
until it exits. Whoever removes an entry needs an exclusive lock on that file.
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
_held_lock = threading.RLock()


def hold(lock_file: Path) -> None:
    # If the file cannot be opened, the cache is read-only, and nothing can remove the entry.
    with _held_lock, contextlib.suppress(OSError):
        while lock_file not in _held or not _is_still_at(_held[lock_file], lock_file):
            release(lock_file)
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            _held[lock_file] = lock_file.open("ab")
            fcntl.flock(_held[lock_file], fcntl.LOCK_SH)


def release(lock_file: Path) -> None:
    with _held_lock:
        if file := _held.pop(lock_file, None):
            file.close()


@contextlib.contextmanager
def exclusive(lock_file: Path, seconds: float = 0) -> Iterator[bool]:
    """Whether no run uses the entry, this one included. If so, none can until the block ends.

    It waits up to `seconds`, for a run that is only checking the entry to let go.
    """
    deadline = time.monotonic() + seconds
    with lock_file.open("ab") as file:
        is_unused = _try_exclusive_lock(file)
        while not is_unused and time.monotonic() < deadline:
            time.sleep(0.05)
            is_unused = _try_exclusive_lock(file)
        yield is_unused


def _try_exclusive_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_still_at(file: IO[bytes], lock_file: Path) -> bool:
    """Removing an entry removes its lock file, and a lock on a removed file stops nobody."""
    return lock_file.exists() and os.path.samestat(os.fstat(file.fileno()), lock_file.stat())
