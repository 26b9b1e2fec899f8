"""The path given with --from. It is only ever read: installers build in a copy."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from harness.install import programs, relevance
from harness.install.cache import remove
from harness.support.errors import UsageError
from harness.support.paths import cache_dir

_NEVER_SOURCE = {".git", ".venv", ".nox", "__pycache__", "node_modules"}
_PACKAGE_FILES = (".tgz", ".jar", ".gem")
MAX_FILES = 100_000


@dataclass(frozen=True)
class Source:
    path: Path
    files: list[str]  # relative to `path`; empty for a package file
    fingerprint: str
    commit: str | None = None
    dirty: bool = False

    @property
    def is_packaged(self) -> bool:
        """A package file, or a folder that holds nothing else."""
        return all(name.endswith(_PACKAGE_FILES) for name in self.files)

    def copy_to(self, destination: Path, build_output: Collection[str] = ()) -> Path:
        """Over an earlier copy, only what differs is written, so a compiler sees what changed.

        Other files there are removed, but for the folders named in `build_output`.
        """
        destination.mkdir(parents=True, exist_ok=True)
        if not self.files:
            return Path(shutil.copy(self.path, destination))
        self._remove_others(destination, build_output)
        for name in self.files:
            original, copy = self.path / name, destination / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            # A link that led back to the checkout would let a build write to it.
            if original.is_symlink() and original.resolve().is_relative_to(self.path):
                target = destination / original.resolve().relative_to(self.path)
                remove(copy)
                copy.symlink_to(os.path.relpath(target, copy.parent))
            elif original.is_file():
                content = original.read_bytes()
                if copy.is_symlink() or not copy.is_file() or copy.read_bytes() != content:
                    remove(copy)
                    copy.write_bytes(content)
                copy.chmod(0o755 if original.stat().st_mode & 0o100 else 0o644)
        return destination

    def _remove_others(self, copy: Path, build_output: Collection[str]) -> None:
        files = set(map(Path, self.files))
        folders = {parent for file in files for parent in file.parents}
        for folder in sorted(folders):  # each comes before those in it
            if not (copy / folder).is_dir():
                continue
            for path in (copy / folder).iterdir():
                is_folder = path.is_dir() and not path.is_symlink()
                if is_folder and (folder / path.name in folders or path.name in build_output):
                    continue
                if folder / path.name not in files:
                    remove(path)


def read_source(given: Path) -> Source:
    path = Path(os.path.realpath(given.expanduser()))
    advice = "Give --from the port's checkout or a package file."
    try:
        if path.is_file():
            return Source(path, [], _fingerprint(path.parent, [path.name]))
        if not path.is_dir():
            raise UsageError(f"--from {given}: no such file or folder.", advice)
        tracked = _git_files(path)
        files = tracked or walk(path)
        ours = relevance.our_paths(path, files)
        files = relevance.without(files, ours)
        if not files:
            raise UsageError(f"--from {given}: the folder is empty.", advice)
        commit = _git(path, "rev-parse", "--verify", "HEAD") if tracked else ""
        theirs = [".", *(f":(exclude,literal){name}" for name in ours)]
        dirty = bool(commit and _git(path, "status", "--porcelain", "-uall", "--", *theirs))
        fingerprint = _fingerprint(path, relevance.files_that_matter(path, files))
        return Source(path, files, fingerprint, commit or None, dirty)
    except OSError as error:
        raise UsageError(f"--from {given}: {error.filename}: {error.strerror}.", advice) from None


def read_folder(path: Path) -> Source:
    """Like `read_source`, for a folder of our own, without asking git."""
    files = walk(path)
    files = relevance.without(files, relevance.our_paths(path, files))
    return Source(path, files, _fingerprint(path, files))


def tags_of(source: Source) -> str:
    """Those in its history. A version may come from them, and a shallow clone has fewer."""
    return _git(source.path, "tag", "--merged", "HEAD") if source.commit else ""


def _git(folder: Path, *arguments: str) -> str:
    # Without this option, `status` would refresh the checkout's index.
    return programs.ask("git", "--no-optional-locks", "-C", folder, *arguments, stderr=False)


def _git_files(folder: Path) -> list[str]:
    """All that git does not ignore, so that build output neither counts nor is copied."""
    listing = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = []
    for name in sorted(set(listing.split("\0")) - {""}):
        path = folder / name
        if path.is_symlink() or path.is_file():
            files.append(name)
        elif (path / ".git").exists():  # a submodule
            files += [f"{name.rstrip('/')}/{inner}" for inner in _git_files(path)]
    return files


def walk(folder: Path) -> list[str]:
    files: list[str] = []
    cache = cache_dir()
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        links = [name for name in folders if (here / name).is_symlink()]
        folders[:] = [
            name
            for name in folders
            if name not in _NEVER_SOURCE
            and here / name != cache
            and not (here / name / "CACHEDIR.TAG").exists()
        ]
        files += [str((here / name).relative_to(folder)) for name in (*names, *links)]
        if len(files) > MAX_FILES:
            raise UsageError(
                f"{folder} holds more than {MAX_FILES} files.", "Name the port's own folder."
            )
    return sorted(files)


def _fingerprint(folder: Path, files: list[str]) -> str:
    total = hashlib.sha256()
    for name in files:
        path = folder / name
        total.update(os.fsencode(name) + b"\0")
        if path.is_file():
            with path.open("rb") as stream:
                total.update(hashlib.file_digest(stream, "sha256").digest())
            total.update(b"x" if path.stat().st_mode & 0o100 else b"-")
        elif path.is_symlink():
            total.update(os.fsencode(path.readlink()))
    return total.hexdigest()


def unpack(archive: tarfile.TarFile, folder: Path) -> None:
    """Python before 3.11.4 has no filters; what we unpack is about to be built or run anyway."""
    archive.extraction_filter = getattr(tarfile, "data_filter", None)
    archive.extractall(folder)
