"""Notice a damaged cache entry, so that a port is never blamed for it."""

import json
import os
import stat
import threading
import zlib
from pathlib import Path

from harness.support.files import Json, write_atomic

# Threads that hand the interpreter to each other at every file are slower than taking turns.
_ONE_AT_A_TIME = threading.Lock()


def take(folder: Path, listing: Path) -> None:
    """Write the size, mode, time and checksum of every file to `listing`."""
    files = {}
    for parent, _, names in os.walk(folder):
        place = os.path.relpath(parent, folder)
        for name in names:
            facts = os.lstat(f"{parent}/{name}")
            checksum = _checksum(f"{parent}/{name}", facts)
            files[f"{place}/{name}"] = [facts.st_size, _mode(facts), facts.st_mtime_ns, checksum]
    write_atomic(listing, json.dumps(files))


def inspect(folder: Path, listing: Path) -> bool:
    """Whether every file is as it was installed. Only one with a new time is read."""
    with _ONE_AT_A_TIME:
        return _is_as_listed(folder, json.loads(listing.read_bytes()))


def _is_as_listed(folder: Path, files: Json) -> bool:
    for name, (size, mode, time, checksum) in files.items():
        path = f"{folder}/{name}"
        facts = os.lstat(path)
        if facts.st_size != size or _mode(facts) != mode:
            return False
        if facts.st_mtime_ns != time and _checksum(path, facts) != checksum:
            return False
    return True


def _mode(facts: os.stat_result) -> int:
    """Whether the owner can read and run it. A restored or read-only cache changes the rest."""
    return facts.st_mode & (stat.S_IRUSR | stat.S_IXUSR)


def _checksum(path: str, facts: os.stat_result) -> int:
    return zlib.crc32(Path(path).read_bytes()) if stat.S_ISREG(facts.st_mode) else 0
