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

from harness.install import harness_output
from harness.install.cache import remove
from harness.install.checkout_files import IgnoreRules, git, listed_by_git, walk
from harness.model.ports import Checkout
from harness.support.errors import InstallError, UsageError

# The kinds of package file that may be given as a folder of several.
PACKAGE_SUFFIXES = (".tgz", ".jar", ".gem")


@dataclass(frozen=True)
class Source:
    """A checkout or a package file, as `read_source` found it. `copy_to` copies it for a build."""

    path: Path
    files: list[str]  # relative to `path`; empty for a package file
    fingerprint: str  # of all that is copied
    commit: str | None = None
    dirty: bool = False

    @property
    def is_packaged(self) -> bool:
        """Whether it is a package file, or a folder that holds only package files."""
        return all(name.endswith(PACKAGE_SUFFIXES) for name in self.files)

    def described(self) -> Checkout:
        return Checkout(source=str(self.path), commit=self.commit, dirty=self.dirty)

    def copy_to(self, destination: Path, build_output: Collection[str] = ()) -> Path:
        """Copy it into the folder `destination`, and give the path of the copy.

        Over an earlier copy, only what differs is written, so a compiler sees what changed.
        Other files there are removed, except for the folders named in `build_output`.
        """
        if destination.is_symlink():
            destination.unlink()
        destination.mkdir(parents=True, exist_ok=True)
        if not self.files:
            copy = Path(shutil.copy(self.path, destination))
            self._require_same(_fingerprint(destination, [copy.name]))
            return copy
        folders: set[Path] = set()
        for name in self.files:
            folders.update(Path(name).parents)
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
        is_plain_file = copy.is_file() and not copy.is_symlink()
        if not is_plain_file or copy.read_bytes() != content:
            remove(copy)
            copy.touch(mode=0o600)  # it may be private, and gets its own mode below
            copy.write_bytes(content)
        copy.chmod(_mode(original))

    def _remove_others(
        self, copy: Path, folder: Path, folders: set[Path], build_output: Collection[str]
    ) -> None:
        """Remove what one folder of an earlier copy holds and the source does not."""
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
        """Refuse a copy of other content, whose build would be cached under the wrong key."""
        if copied != self.fingerprint:
            raise InstallError(f"{self.path} changed while it was being copied.", "Run again.")


def read_source(given: Path, option: str = "--from", is_copy: bool = False) -> Source:
    """List and hash what the user gave with `option`.

    `is_copy` is for a folder that `Source.copy_to` has filled, of which every file counts.
    """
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
        ours = harness_output.our_paths(path, files)
        files = _without_links_out(path, harness_output.without(files, ours))
        if not files:
            raise UsageError(f"{option} {given}: the folder is empty.", advice)
        commit = git(path, "rev-parse", "--verify", "HEAD") if tracked else ""
        dirty = bool(commit) and _has_changes(path, ignored=ours)
        return Source(path, files, _fingerprint(path, files), commit or None, dirty)
    except OSError as error:
        raise UsageError(f"{option} {given}: {error.filename}: {error.strerror}.", advice) from None


def _has_changes(checkout: Path, ignored: list[str]) -> bool:
    exclusions = [f":(exclude,literal){name}" for name in ignored]
    return bool(git(checkout, "status", "--porcelain", "-uall", "--", ".", *exclusions))


def read_folder(path: Path) -> Source:
    """Like `read_source`, for a Python package that needs no build, without asking git."""
    files = walk(path)
    ours = harness_output.our_paths(path, files)
    files = _without_links_out(path, harness_output.without(files, ours))
    return Source(path, files, _fingerprint(path, files))


def tags_of(source: Source) -> str:
    """The tags in its history. They are part of a build's key, as a version may come from one."""
    if not source.commit:
        return ""
    return git(source.path, "tag", "--merged", "HEAD")


def _without_links_out(folder: Path, files: list[str]) -> list[str]:
    """`files` without the links that lead out of `folder` and are dangling or ignored by git.

    Any other such link is refused: if the build needs it, leaving it out would get the port blamed.
    """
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
    """The link's target as a relative path, so that a copy of it never leads to the original."""
    link = folder / name
    return os.path.relpath(os.path.realpath(link), os.path.realpath(link.parent))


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
    """Extract into `folder`. A device, or a member that lands or links outside, is an error."""
    # Python has a filter for this only from 3.11.4, and Debian 12 has 3.11.2.
    archive.extraction_filter = getattr(tarfile, "fully_trusted_filter", None)
    top = os.path.realpath(folder)
    for member in archive:
        places = [folder / member.name]
        if member.issym():
            places.append((folder / member.name).parent / member.linkname)
        elif member.islnk():
            places.append(folder / member.linkname)
        is_inside = all(Path(os.path.realpath(place)).is_relative_to(top) for place in places)
        if member.isdev() or not is_inside:
            raise tarfile.ExtractError(f"{member.name} leads out of the archive")
        _make_ours(member)
        archive.extract(member, folder)


def _make_ours(member: tarfile.TarInfo) -> None:
    """Have it extracted as ours, readable by us, not setuid, and writable by nobody else."""
    member.mode &= 0o755
    member.mode |= stat.S_IRWXU if member.isdir() else stat.S_IRUSR
    member.uid = os.getuid()
    member.gid = os.getgid()
    member.uname = member.gname = ""  # tarfile would prefer a name to a number
