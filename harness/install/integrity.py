"""Notice a damaged cache entry, so that a port is never blamed for it."""

import json
import os
import stat
import threading
import zlib
from pathlib import Path

from harness.support.files import write_atomic

# Threads that hand the interpreter to each other at every file are slower than taking turns.
_ONE_AT_A_TIME = threading.Lock()


def write_listing(folder: Path, listing: Path) -> None:
    """Write the size, mode, time and checksum of every file in `folder` to `listing`."""
    files = {}
    for parent, _, names in os.walk(folder):
        place = os.path.relpath(parent, folder)
        for name in names:
            path = f"{parent}/{name}"
            status = os.lstat(path)
            checksum = _checksum(path, status)
            files[f"{place}/{name}"] = [status.st_size, _mode(status), status.st_mtime_ns, checksum]
    write_atomic(listing, json.dumps(files))


def matches_listing(folder: Path, listing: Path) -> bool:
    """Whether every file is as it was installed. A file is read only if its time has changed."""
    with _ONE_AT_A_TIME:
        for name, (size, mode, time, checksum) in json.loads(listing.read_bytes()).items():
            path = f"{folder}/{name}"
            status = os.lstat(path)
            if status.st_size != size or _mode(status) != mode:
                return False
            if status.st_mtime_ns != time and _checksum(path, status) != checksum:
                return False
    return True


def _mode(status: os.stat_result) -> int:
    """The owner's read and run bits. A restored or read-only cache changes the other bits."""
    return status.st_mode & (stat.S_IRUSR | stat.S_IXUSR)


def _checksum(path: str, status: os.stat_result) -> int:
    if not stat.S_ISREG(status.st_mode):
        return 0
    return zlib.crc32(Path(path).read_bytes())
