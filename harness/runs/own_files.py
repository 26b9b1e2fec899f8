"""Know the files of a run by what they hold, where no list of checksums names them.

Earlier releases kept no list. A signature shows that we wrote a file, and not that it is unchanged,
so such a file is never removed.
"""

import re
from pathlib import Path

import msgspec

from harness.model.recording import CellKey
from harness.model.results import cell_id
from harness.model.stored import from_json
from harness.model.wire import dig, objects
from harness.runs.file_names import HISTORY, RUN, badge_name, recording_name
from harness.support.errors import InvalidFile
from harness.support.files import has_signature, read_json

# For each file with a fixed name, a pattern that only what we write there matches.
_BY_NAME = {
    RUN: r'\A(?=.*"harness": *")(?=.*"contracts": *")(?=.*"subjects": *\[)',
    HISTORY: r'\A(?=.*"format": *\d)(?=.*"runs": *\[)(?=.*"faults": *\{)',
    "index.html": r"\A<!doctype html>.{0,600}<title>libtmux conformance</title>",
    "junit.xml": r'\A<\?xml [^>]*>\s*<testsuites name="libtmux-conform"',
    "summary.md": r"\A## libtmux-conform\n\n\*\*",
}
# Its group is the name of the port.
_BADGE = r"\A<svg [^>]*><title>(\S+) .*\.name\{fill:#3a424d\}"


class FileRecognizer:
    """Tells, by what they hold, which of the files in a run's folder we wrote."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._recordings: set[str] | None = None  # those that run.json names, once it is read

    def is_ours(self, name: str) -> bool:
        """Whether we wrote the file under this name.

        A badge or a recording under another name than its own is a copy that the user keeps.
        """
        path = self._folder / name
        if path.is_symlink() or not path.is_file():
            return False
        if name.startswith("badges/"):
            return _own_badge_name(path) == name
        if name.startswith("recordings/"):
            return self._is_our_recording(name)
        return name in _BY_NAME and has_signature(path, _BY_NAME[name])

    def _is_our_recording(self, name: str) -> bool:
        if self._recordings is None:
            self._recordings = _recordings_in_run(self._folder)
        if name in self._recordings:
            return True
        # A run that was killed leaves recordings, and no run.json to name them.
        without_repeat = re.sub(r"_\d+(?=\.json\.gz$)", "", name)
        return _own_recording_name(self._folder / name) in (name, without_repeat)


def _own_badge_name(path: Path) -> str | None:
    """The name that we would give this badge, or None if it is none of ours."""
    found = re.search(_BADGE, path.read_text(errors="replace"), re.S)
    return badge_name(found[1]) if found else None


def _recordings_in_run(folder: Path) -> set[str]:
    """The recordings that run.json names. It may be damaged, so it is not loaded as a Run."""
    try:
        run = read_json(folder / RUN)
    except InvalidFile:
        return set()
    return {str(cell.get("recording")) for cell in objects(dig(run, "cells"))}


def _own_recording_name(path: Path) -> str | None:
    """The name that we would give this recording, or None if it is no recording."""
    try:
        return recording_name(cell_id(from_json(read_json(path)["cell"], CellKey)))
    except (InvalidFile, LookupError, TypeError, ValueError, msgspec.ValidationError):
        return None
