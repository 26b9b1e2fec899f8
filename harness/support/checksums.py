"""A list of the checksums of what we wrote, which shows whether a file has changed since."""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from harness.support.files import cannot_write, write_atomic

HEADER = "# What conform wrote. It removes or replaces a file only if its checksum is here."
_LINE = re.compile(rb"(?P<digest>[0-9a-f]{64})  (?P<name>.+)")  # as sha256sum prints it


class Checksums:
    """The list at `path`, as it was when this object was made. A missing list is an empty one."""

    def __init__(self, path: Path) -> None:
        self._digests: dict[bytes, set[bytes]] = {}
        for line in _lines_of(path):
            if found := _LINE.fullmatch(line):
                self._digests.setdefault(found["name"], set()).add(found["digest"])

    def lists(self, name: str) -> bool:
        """Whether we wrote a file of this name, whatever it holds now."""
        return _escaped(name) in self._digests

    def is_unchanged(self, name: str, file: Path) -> bool:
        """Whether `file` holds what we wrote under this name."""
        if not self.lists(name) or file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        return digest.encode() in self._digests[_escaped(name)]


def add_checksum(path: Path, name: str, content: bytes) -> None:
    """Add a line to the list at `path`.

    Call this before the file is written, so that a kill never leaves a file that is not listed.
    """
    if not path.exists():
        write_atomic(path, f"{HEADER}\n")
    line = hashlib.sha256(content).hexdigest().encode() + b"  " + _escaped(name) + b"\n"
    try:
        with path.open("a+b") as stream:
            # A full disk may have cut the last line short.
            stream.seek(max(stream.tell() - 1, 0))
            if stream.read(1) != b"\n":
                line = b"\n" + line
            stream.write(line)
    except OSError as error:
        raise cannot_write(path, error) from None


def drop_checksums(path: Path, names: Collection[str]) -> None:
    """Forget files that have been removed. Every other line stays as it is."""
    dropped = {_escaped(name) for name in names}
    lines = _lines_of(path)
    kept = []
    for line in lines:
        found = _LINE.fullmatch(line)
        if not found or found["name"] not in dropped:
            kept.append(line)
    if kept != lines:
        write_atomic(path, b"\n".join(kept) + b"\n")


def _lines_of(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines() if path.is_file() else []


def _escaped(name: str) -> bytes:
    """The name as the list holds it, which is on one line."""
    return os.fsencode(name).replace(b"\n", b"\\n").replace(b"\r", b"\\r")
