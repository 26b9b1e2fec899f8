"""What the files of a run's folder are called."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

from harness.model.run import badge_file

RUN = "run.json"
REPORTS = ("index.html", "junit.xml", "summary.md")
HISTORY = "history.json"
CHECKSUMS = "conform-checksums.txt"  # not a hidden name, since uploads of artifacts drop those
SET_ASIDE = "set-aside"

_RECORDING_SUFFIX = ".json.gz"
# File systems allow 255 bytes in a name, and the temporary name of `write_atomic` adds 18.
_LONGEST_STEM = 255 - 18 - len(_RECORDING_SUFFIX)
_SHORTENED_STEM = 180


def badge_name(port: str) -> str:
    return f"badges/{badge_file(port)}"


def draft_name(port: str, number: int = 1) -> str:
    stem = Path(badge_file(port)).stem
    return f"drafts/{stem}.toml" if number == 1 else f"drafts/{stem}-{number}.toml"


def recording_name(cell: str) -> str:
    """The usual name for the recording of the cell with this id. Two cells may have the same."""
    subject, stem = _subject_and_stem(cell)
    if len(stem.encode()) > _LONGEST_STEM:
        stem = _with_digest(stem, cell)
    return f"recordings/{subject}/{stem}{_RECORDING_SUFFIX}"


class RecordingNames:
    """Gives each cell of a run a file of its own: under its usual name, unless that is taken."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def take(self, cell: str) -> str:
        """A name for the recording of the cell with this id, which no later call will give."""
        name = recording_name(cell)
        subject, stem = _subject_and_stem(cell)
        attempt = 0
        while _folded(name) in self._taken or os.path.lexists(self._folder / name):
            attempt += 1
            own_stem = _with_digest(stem, f"{cell} {attempt}")
            name = f"recordings/{subject}/{own_stem}{_RECORDING_SUFFIX}"
        self._taken.add(_folded(name))
        return name


def _subject_and_stem(cell: str) -> tuple[str, str]:
    """The names of a recording's folder and file, from its cell's id. The second may be long."""
    release, tmux, rest = re.split(r"(/tmux-[^/]*)/", cell, maxsplit=1)
    subject = _without_punctuation(release + tmux)
    if len(subject.encode()) > 255:
        subject = _with_digest(subject, release + tmux)
    return subject, _without_punctuation(rest)


def _without_punctuation(text: str) -> str:
    return re.sub(r"[^\w.@+-]", "_", text)


def _with_digest(stem: str, source: str) -> str:
    """The start of the stem, and a digest of `source` that makes it unique."""
    start = stem.encode()[:_SHORTENED_STEM].decode(errors="ignore")
    digest = hashlib.sha256(source.encode(errors="backslashreplace")).hexdigest()
    # No usual name has a ~, so this never takes one that a later cell needs.
    return f"{start}~{digest[:8]}"


def _folded(name: str) -> str:
    """The name as macOS and Windows compare it, since a run's folder may be copied there."""
    return unicodedata.normalize("NFD", name).casefold()
