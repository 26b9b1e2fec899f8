"""The other files in contracts/: their digest, and the fixtures of a sandbox's home."""

import functools
import hashlib

from harness.support.backups import is_backup
from harness.support.paths import CONTRACTS


@functools.cache
def contracts_digest() -> str:
    """The SHA-256 of everything in contracts/ but backups and the seal, which holds it."""
    digest = hashlib.sha256()
    for path in sorted(CONTRACTS.rglob("*")):
        if path.name == "seal.json" or is_backup(path):
            continue
        if path.is_file() and "__pycache__" not in path.parts:
            content = path.read_bytes().replace(b"\r\n", b"\n")
            name = path.relative_to(CONTRACTS).as_posix()
            digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()


@functools.cache
def home_fixtures() -> dict[str, str]:
    """The files of every sandbox's home. `dot-` stands for a dot, which packaging may drop."""
    folder = CONTRACTS / "fixtures"
    return {
        file.relative_to(folder).as_posix().replace("dot-", "."): file.read_text("utf-8")
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
