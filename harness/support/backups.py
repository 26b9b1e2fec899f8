"""Replace a file in one of the user's own folders, and lose no edit of theirs."""

import contextlib
import os
import re
from pathlib import Path

from harness.support.checksums import Checksums, add_checksum
from harness.support.errors import ConformError
from harness.support.files import as_bytes, write_atomic
from harness.support.paths import cache_dir
from harness.support.progress import Progress


def write_generated(path: Path, content: str | bytes, progress: Progress) -> None:
    """Write a transcript, a diagram, a lock or the seal.

    The old file is kept as NAME.bak, unless its checksum shows that nobody has edited it.
    """
    data = as_bytes(content)
    checksums = cache_dir() / "written-checksums.txt"
    name = str(path.parent.resolve() / path.name)
    is_up_to_date = path.is_file() and path.read_bytes() == data
    is_as_we_wrote_it = Checksums(checksums).is_unchanged(name, path)
    if is_up_to_date and is_as_we_wrote_it:
        return
    # A cache that cannot be written costs only a needless backup, the next time.
    with contextlib.suppress(ConformError):
        add_checksum(checksums, name, data)
    if is_up_to_date:
        return
    if path.is_file() and not is_as_we_wrote_it:
        keep_backup(path, progress)
    write_atomic(path, data)


def keep_backup(path: Path, progress: Progress) -> None:
    """Copy the file to the first of NAME.bak, NAME.bak1, NAME.bak2 and so on that is free."""
    backup = Path(f"{path}.bak")
    number = 0
    while os.path.lexists(backup):
        number += 1
        backup = Path(f"{path}.bak{number}")
    write_atomic(backup, path.read_bytes())
    progress(f"Kept the old {path.name} as {backup}.")


def is_backup(path: Path) -> bool:
    return re.fullmatch(r"\.bak[0-9]*", path.suffix) is not None
