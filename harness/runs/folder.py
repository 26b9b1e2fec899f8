"""Write and remove the files of a run's folder, and lose nothing that the user put there.

The folder has a list of the checksums of what we wrote. Only a file that matches it is removed or
replaced. One that has our signature and is not listed is set aside. All others stay where they are.
"""

import contextlib
import fcntl
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.runs.file_names import (
    CHECKSUMS,
    REPORTS,
    RUN,
    SET_ASIDE,
    badge_name,
    draft_name,
    recording_name,
)
from harness.runs.own_files import FileRecognizer
from harness.support.checksums import HEADER, Checksums, add_checksum, drop_checksums
from harness.support.errors import UsageError
from harness.support.files import (
    as_bytes,
    foreign_file,
    is_partial,
    require_replaceable,
    unfit_parent,
    write_atomic,
)
from harness.support.progress import Progress
from harness.support.text import count

# run.json is first, so that a kill part of the way through leaves nothing that passes for a run.
RUN_PATTERNS = (RUN, *REPORTS, "badges/*.svg", "drafts/*.toml", "recordings/*/*.json.gz")
_MOVE_IT = "Move it, or choose another --out."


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


def require_room(folder: Path, ports: Iterable[str], cells: Iterable[str] = ()) -> None:
    """Raise UsageError if a run of these ports and cells would replace a file of the user's."""
    names = [RUN, *REPORTS]
    for port in ports:
        names.append(badge_name(port))
        # A draft takes the next free name, so only its folder can be in the way.
        _require_plain_parents(folder, draft_name(port))
    for cell in cells:
        names.append(recording_name(cell))
    _require_replaceable(folder, names)


def make_room(folder: Path, ports: Iterable[str], cells: Iterable[str], progress: Progress) -> None:
    """Clear the last run away, so that it is never taken for the next one."""
    require_room(folder, ports, cells)
    names = files_matching(folder, RUN_PATTERNS)
    _set_aside(folder, names, progress)
    remove_unchanged(folder, names)
    remove_partial_files(folder)


def make_room_for(folder: Path, names: list[str], progress: Progress) -> None:
    """Get ready to replace only these files, and to leave the run itself as it is."""
    _require_replaceable(folder, names)
    _set_aside(folder, names, progress)


def write_file(folder: Path, name: str, content: str | bytes) -> None:
    """Write a file, and list its checksum. Raises UsageError if one of the user's is in the way."""
    # Room may have been made an hour ago, so what is there is checked again.
    path = folder / name
    obstacle = unfit_parent(folder, name)
    if os.path.lexists(path) and not Checksums(folder / CHECKSUMS).is_unchanged(name, path):
        obstacle = obstacle or path
    if obstacle:
        raise UsageError(
            f"{obstacle} is in the way: it was made or changed while conform ran, and is kept.",
            "Move it, and run again.",
        )
    data = as_bytes(content)
    # The checksum comes first, so that a kill between the two leaves no file of ours unlisted.
    add_checksum(folder / CHECKSUMS, name, data)
    write_atomic(path, data)


def files_matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    """The names of the plain files that match, leaving out any that is reached through a link.

    Names never come from the list of checksums, since a folder may have come from anywhere.
    """
    names = []
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            name = path.relative_to(folder).as_posix()
            if path.is_file() and not path.is_symlink() and not unfit_parent(folder, name):
                names.append(name)
    return names


def remove_unchanged(folder: Path, names: list[str]) -> None:
    """Remove those of these files that are still as we wrote them."""
    checksums = Checksums(folder / CHECKSUMS)
    for name in names:
        if checksums.is_unchanged(name, folder / name):
            (folder / name).unlink()
    gone = [name for name in names if not os.path.lexists(folder / name)]
    _remove_empty_parents(folder, gone)
    drop_checksums(folder / CHECKSUMS, gone)


def remove_partial_files(folder: Path) -> None:
    """Remove what a run left half written when it was killed."""
    for name in files_matching(folder, (".*", "badges/.*", "drafts/.*", "recordings/*/.*")):
        if is_partial(folder / name):
            (folder / name).unlink()
            _remove_empty_parents(folder, [name])


def _require_replaceable(folder: Path, names: list[str]) -> None:
    """Raise UsageError if any of these files is there, and is the user's or was edited."""
    require_replaceable(folder, CHECKSUMS, re.escape(HEADER))
    checksums = Checksums(folder / CHECKSUMS)
    recognizer = FileRecognizer(folder)
    for name in names:
        _require_plain_parents(folder, name)
        path = folder / name
        if not os.path.lexists(path) or checksums.is_unchanged(name, path):
            continue
        if checksums.lists(name):
            raise UsageError(
                f"{path} is in the way, and was changed after conform wrote it. "
                "Nothing was changed.",
                _MOVE_IT,
            )
        if not recognizer.is_ours(name):
            raise foreign_file(path, _MOVE_IT)


def _require_plain_parents(folder: Path, name: str) -> None:
    if parent := unfit_parent(folder, name):
        raise foreign_file(parent, _MOVE_IT)


def _set_aside(folder: Path, names: list[str], progress: Progress) -> None:
    """Move those of these files that we wrote, but cannot show to be unchanged."""
    checksums = Checksums(folder / CHECKSUMS)
    recognizer = FileRecognizer(folder)
    unlisted = [name for name in names if not checksums.lists(name) and recognizer.is_ours(name)]
    if not unlisted:
        return
    _require_plain_parents(folder, f"{SET_ASIDE}/1")
    number = 1
    while os.path.lexists(folder / SET_ASIDE / str(number)):
        number += 1
    aside = folder / SET_ASIDE / str(number)
    for name in unlisted:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(aside / name)
    progress(
        f"Moved {count(len(unlisted), 'file')} of an earlier run to {aside}, "
        "as nothing shows whether they were edited."
    )


def _remove_empty_parents(folder: Path, names: list[str]) -> None:
    parents: set[Path] = set()
    for name in names:
        parents.update(Path(name).parents[:-1])
    for parent in sorted(parents, reverse=True):  # the innermost first
        with contextlib.suppress(OSError):  # it still holds something
            (folder / parent).rmdir()
