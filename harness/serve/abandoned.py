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
    """A file that someone else has put there or changed stays, and so does the folder then."""
    if (folder / RUN).exists() or not folder.is_dir():
        return
    remove_unchanged(folder, files_matching(folder, (*RUN_PATTERNS, "explore/*.toml")))
    remove_partial_files(folder)
    # A kill can come between the making of a folder and the writing of its first file.
    for inner in (*folder.glob("recordings/*"), *folder.glob("*")):
        with contextlib.suppress(OSError):
            inner.rmdir()
    if list(folder.iterdir()) == [folder / CHECKSUMS]:
        (folder / CHECKSUMS).unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


if __name__ == "__main__":
    remove_if_abandoned(Path(sys.argv[1]))
