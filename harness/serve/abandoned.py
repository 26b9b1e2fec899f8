"""Remove the folder of a run that never finished: `python -m harness.serve.abandoned FOLDER`.

The guard starts it once the run's processes are gone, so it happens though the server was killed.
"""

import contextlib
import sys
from pathlib import Path

from harness.runs.file_names import CHECKSUMS, RUN
from harness.runs.folder import (
    RUN_PATTERNS,
    files_matching,
    remove_partial_files,
    remove_unchanged,
)


def remove_if_abandoned(folder: Path) -> None:
    """Remove what we wrote. A file that someone else added or changed stays, in its folder."""
    if (folder / RUN).exists() or not folder.is_dir():
        return
    remove_unchanged(folder, files_matching(folder, (*RUN_PATTERNS, "explore/*.toml")))
    remove_partial_files(folder)
    # A kill can come between the making of a folder and the writing of its first file.
    for inner in (*folder.glob("recordings/*"), *folder.glob("*")):
        with contextlib.suppress(OSError):
            inner.rmdir()
    # The checksums say which files are ours, so they go only when nothing else is left.
    if list(folder.iterdir()) == [folder / CHECKSUMS]:
        (folder / CHECKSUMS).unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


if __name__ == "__main__":
    remove_if_abandoned(Path(sys.argv[1]))
