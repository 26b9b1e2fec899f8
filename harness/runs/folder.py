"""The files of a run's folder: what they are called, and which of them we may replace.

A file is ours by what it holds, not by its name. So the folder needs no list of its own, and one
that an older release wrote is ours too.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.model.results import badge_file, cell_id
from harness.model.wire import dig, objects
from harness.support.errors import InvalidFile, UsageError
from harness.support.files import has_signature, is_partial, read_json, require_replaceable
from harness.support.progress import Progress

_SIGNATURES = {
    "run.json": r'\A(?=.*"harness": *")(?=.*"contracts": *")(?=.*"subjects": *\[)',
    "index.html": r"\A<!doctype html>.{0,600}<title>libtmux conformance</title>",
    "junit.xml": r'\A<\?xml [^>]*>\s*<testsuites name="libtmux-conform"',
    "summary.md": r"\A## libtmux-conform\n\n\*\*",
}
_BADGE = r"\A<svg [^>]*><title>(\S+) .*\.name\{fill:#3a424d\}"
DRAFT_HEADER = "# A draft by conform. Confirm each entry, then add it to the port's known.toml."
_DRAFT = rf"\A{re.escape(DRAFT_HEADER)}\n"
_RECORDING = r'\A(?=.*"cell": *\{)(?=.*"servers": *\[)(?=.*"states": *\[)'


@contextlib.contextmanager
def claimed(folder: Path, progress: Progress) -> Iterator[None]:
    """Have the folder to ourselves, so that two runs cannot mix their files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(
            f"{folder}: {error.strerror}.", "Choose another folder with --out."
        ) from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(
                f"Waiting for the run that is writing to {folder}; --out chooses another folder."
            )
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def badge_name(port: str) -> str:
    return f"badges/{badge_file(port)}"


def draft_name(port: str) -> str:
    return f"drafts/{Path(badge_file(port)).stem}.toml"


def recording_name(cell: str) -> str:
    """Where the recording of the cell with this id goes."""
    release, tmux, rest = re.split(r"(/tmux-[^/]*)/", cell, maxsplit=1)
    subject, name = (re.sub(r"[^\w.@+-]", "_", part) for part in (release + tmux, rest))
    return f"recordings/{subject}/{name}.json.gz"


def require_room(folder: Path, ports: Iterable[str], cells: Iterable[str] = ()) -> None:
    """Raise UsageError if a run of these ports and cells would replace a file of the user's."""
    for name, signature in _SIGNATURES.items():
        require_replaceable(folder, name, signature)
    for port in ports:
        require_replaceable(folder, badge_name(port), _BADGE)
        require_replaceable(folder, draft_name(port), _DRAFT)
    listed = _listed_recordings(folder)
    for cell in cells:
        name = recording_name(cell)
        if name not in listed or not _is_plain_file(folder, folder / name):
            require_replaceable(folder, name, _RECORDING)


def make_room(folder: Path, ports: Iterable[str], cells: Iterable[str]) -> None:
    """Remove the last run, and only that, so that it is never taken for the next one."""
    require_room(folder, ports, cells)
    old_files = _files_of_last_run(folder)
    for path in old_files:
        path.unlink()
    for parent in {path.parent for path in old_files} - {folder}:
        with contextlib.suppress(OSError):  # it holds a file of the user's
            parent.rmdir()


def _files_of_last_run(folder: Path) -> list[Path]:
    found = [folder / name for name in _SIGNATURES]
    for path in folder.glob("badges/*.svg"):
        if _is_our_badge(folder, path):
            found.append(path)
    for path in folder.glob("drafts/*.toml"):
        if has_signature(path, _DRAFT) and f"drafts/{path.name}" in _listed_drafts(folder):
            found.append(path)
    listed = _listed_recordings(folder)
    for path in folder.glob("recordings/*/*.json.gz"):
        name = path.relative_to(folder).as_posix()
        # A run that was killed leaves recordings, and no run.json to list them.
        without_repeat = re.sub(r"_\d+(?=\.json\.gz$)", "", name)
        if name in listed or _own_name(path) in (name, without_repeat):
            found.append(path)
    for pattern in (".*", "badges/.*", "drafts/.*", "recordings/*/.*"):
        found += filter(is_partial, folder.glob(pattern))
    return [path for path in found if _is_plain_file(folder, path)]


def _is_plain_file(folder: Path, path: Path) -> bool:
    """Whether it is a file, and no link leads to it from `folder`."""
    return path.is_file() and path.resolve() == folder.resolve() / path.relative_to(folder)


def _is_our_badge(folder: Path, path: Path) -> bool:
    """A badge under another name than its port's is a copy that the user keeps."""
    found = has_signature(path, _BADGE) and re.search(_BADGE, path.read_text(errors="replace"))
    return bool(found and folder / badge_name(found[1]) == path)


def _listed_recordings(folder: Path) -> set[str]:
    try:
        run = read_json(folder / "run.json")
    except InvalidFile:
        return set()
    return {str(cell.get("recording")) for cell in objects(dig(run, "cells"))}


def _listed_drafts(folder: Path) -> set[str]:
    """A draft under another name is a copy that the user keeps."""
    try:
        subjects = objects(dig(read_json(folder / "run.json"), "subjects"))
    except InvalidFile:
        return set()
    return {draft_name(str(each.get("port"))) for each in subjects if each.get("untriaged")}


def _own_name(recording: Path) -> str | None:
    """The name that we give a recording of that cell, or None if the file is no recording."""
    try:
        return recording_name(cell_id(read_json(recording)["cell"]))
    except (InvalidFile, LookupError, TypeError, ValueError):
        return None
