"""The other files in contracts/: their digest, and the fixtures of a sandbox's home."""

import functools
import hashlib
from pathlib import Path

from harness.support.backups import is_backup
from harness.support.paths import CONTRACTS


@functools.cache
def contracts_digest() -> str:
    """The SHA-256 of everything in contracts/ but backups and the seal, which holds it."""
    digest = hashlib.sha256()
    for path in _files_under(CONTRACTS):
        if path.name == "seal.json" or is_backup(path):
            continue
        # A checkout with CRLF line ends has the same contract.
        content = path.read_bytes().replace(b"\r\n", b"\n")
        name = path.relative_to(CONTRACTS).as_posix()
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()


@functools.cache
def home_fixtures() -> dict[str, str]:
    """The text of each file in a sandbox's home, by its path there."""
    folder = CONTRACTS / "fixtures"
    fixtures = {}
    for path in _files_under(folder):
        # `dot-` stands for a dot, since packaging may drop a hidden file.
        name = path.relative_to(folder).as_posix().replace("dot-", ".")
        fixtures[name] = path.read_text("utf-8")
    return fixtures


def _files_under(folder: Path) -> list[Path]:
    """Its files in a fixed order, without the bytecode that pip makes of a fixture."""
    paths = sorted(folder.rglob("*"))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
