"""A path given with --from or --with. It is only ever read: installers build in a copy."""

import hashlib
import os
import shutil
import stat
import tarfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.install import own_files
from harness.install.cache import remove
from harness.install.checkout_files import IgnoreRules, git, listed_by_git, walk
from harness.model.ports import Checkout
from harness.support.errors import InstallError, UsageError

_PACKAGE_FILES = (".tgz", ".jar", ".gem")


@dataclass(frozen=True)
class Source:
    path: Path
    files: list[str]  # relative to `path`; empty for a package file
    fingerprint: str  # of all that is copied
    commit: str | None = None
    dirty: bool = False

    @property
    def is_packaged(self) -> bool:
        """A package file, or a folder that holds nothing else."""
        return all(name.endswith(_PACKAGE_FILES) for name in self.files)

    def described(self) -> Checkout:
        return Checkout(source=str(self.path), commit=self.commit, dirty=self.dirty)

    def copy_to(self, destination: Path, build_output: Collection[str] = ()) -> Path:
        """Over an earlier copy, only what differs is written, so a compiler sees what changed.

        Other files there are removed, but for the folders named in `build_output`.
        """
        if destination.is_symlink():
            destination.unlink()
        destination.mkdir(parents=True, exist_ok=True)
        if not self.files:
            copy = Path(shutil.copy(self.path, destination))
            self._require_same(_fingerprint(destination, [copy.name]))
            return copy
        folders = {parent for name in self.files for parent in Path(name).parents}
        for folder in sorted(folders):  # each comes before those in it
            (destination / folder).mkdir(exist_ok=True)
            (destination / folder).chmod(_mode(self.path / folder) | stat.S_IRWXU)
            self._remove_others(destination, folder, folders, build_output)
        for name in self.files:
            self._copy_file(name, destination / name)
        self._require_same(_fingerprint(destination, self.files))
        return destination

    def _copy_file(self, name: str, copy: Path) -> None:
        original = self.path / name
        if original.is_symlink():
            remove(copy)
            copy.symlink_to(_link_within(self.path, name))
            return
        content = original.read_bytes()
        if copy.is_symlink() or not copy.is_file() or copy.read_bytes() != content:
            remove(copy)
            copy.touch(mode=0o600)
            copy.write_bytes(content)
        copy.chmod(_mode(original))

    def _remove_others(
        self, copy: Path, folder: Path, folders: set[Path], build_output: Collection[str]
    ) -> None:
        for path in (copy / folder).iterdir():
            name = folder / path.name
            if path.is_dir() and not path.is_symlink():
                is_wanted = name in folders or path.name in build_output
            else:
                is_wanted = str(name) in self._names
            if not is_wanted:
                remove(path)

    @cached_property
    def _names(self) -> set[str]:
        return set(self.files)

    def _require_same(self, copied: str) -> None:
        """Or the build would be cached as that of the code before the edit."""
        if copied != self.fingerprint:
            raise InstallError(f"{self.path} changed while it was being copied.", "Run again.")


def read_source(given: Path, option: str = "--from", is_copy: bool = False) -> Source:
    """`is_copy` is for a folder that `Source.copy_to` has filled, of which every file counts."""
    path = Path(os.path.realpath(given.expanduser()))
    advice = f"Give {option} a checkout, from its top."
    if option == "--from":
        advice = "Give --from the port's checkout or a package file."
    try:
        if path.is_file():
            return Source(path, [], _fingerprint(path.parent, [path.name]))
        if not path.is_dir():
            raise UsageError(f"{option} {given}: no such file or folder.", advice)
        tracked = [] if is_copy else listed_by_git(path)
        files = tracked or walk(path, honour_gitignore=not is_copy)
        ours = own_files.our_paths(path, files)
        files = _without_links_out(path, own_files.without(files, ours))
        if not files:
            raise UsageError(f"{option} {given}: the folder is empty.", advice)
        commit = git(path, "rev-parse", "--verify", "HEAD") if tracked else ""
        theirs = [".", *(f":(exclude,literal){name}" for name in ours)]
        dirty = bool(commit and git(path, "status", "--porcelain", "-uall", "--", *theirs))
        return Source(path, files, _fingerprint(path, files), commit or None, dirty)
    except OSError as error:
        raise UsageError(f"{option} {given}: {error.filename}: {error.strerror}.", advice) from None


def read_folder(path: Path) -> Source:
    """Like `read_source`, for a Python package that needs no build, without asking git."""
    files = walk(path)
    files = _without_links_out(path, own_files.without(files, own_files.our_paths(path, files)))
    return Source(path, files, _fingerprint(path, files))


def tags_of(source: Source) -> str:
    """Those in its history. A version may come from them, and a shallow clone has fewer."""
    return git(source.path, "tag", "--merged", "HEAD") if source.commit else ""


def _without_links_out(folder: Path, files: list[str]) -> list[str]:
    """Leaving out a link that the build needs could have the port blamed, so that is refused."""
    ignored = IgnoreRules(folder)
    kept = []
    for name in files:
        path = folder / name
        if not path.is_symlink() or Path(os.path.realpath(path)).is_relative_to(folder):
            kept.append(name)
        elif os.access(path, os.F_OK) and not ignored.matches(path):
            raise UsageError(
                f"{path} is a link out of the checkout, and no such link is followed.",
                "If the build does without it, list it in .gitignore. Otherwise put a copy in its "
                "place, or give the library that it leads to with --with.",
            )
    return kept


def _link_within(folder: Path, name: str) -> str:
    """Where the link leads, from where it lies. So in a copy it never leads to the original."""
    return os.path.relpath(
        os.path.realpath(folder / name), os.path.realpath((folder / name).parent)
    )


def _mode(path: Path) -> int:
    return path.stat().st_mode & 0o777


def _fingerprint(folder: Path, files: list[str]) -> str:
    total = hashlib.sha256()
    for name in files:
        path = folder / name
        if path.is_symlink():
            content = f"link {_link_within(folder, name)}"
        else:
            with path.open("rb") as stream:
                content = f"{_mode(path):o} {hashlib.file_digest(stream, 'sha256').hexdigest()}"
        total.update(os.fsencode(f"{name}\0{content}\0"))
    return total.hexdigest()


def unpack(archive: tarfile.TarFile, folder: Path) -> None:
    """No member may land outside `folder`, nor lead out of it."""
    # Python has a filter for this only from 3.11.4, and Debian 12 has 3.11.2.
    archive.extraction_filter = getattr(tarfile, "fully_trusted_filter", None)
    top = os.path.realpath(folder)
    for member in archive:
        places = [folder / member.name]
        if member.issym():
            places.append((folder / member.name).parent / member.linkname)
        elif member.islnk():
            places.append(folder / member.linkname)
        if member.isdev() or not all(Path(os.path.realpath(p)).is_relative_to(top) for p in places):
            raise tarfile.ExtractError(f"{member.name} leads out of the archive")
        member.mode = member.mode & 0o755 | (stat.S_IRWXU if member.isdir() else stat.S_IRUSR)
        member.uid, member.gid, member.uname, member.gname = os.getuid(), os.getgid(), "", ""
        archive.extract(member, folder)
