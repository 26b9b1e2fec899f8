"""Which files of a folder are its source: all that its .gitignore files do not leave out."""

import codecs
import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from harness.install import programs
from harness.support.errors import UsageError
from harness.support.paths import cache_dir

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILES = 100_000
_NEVER_SOURCE = {".git", ".venv", ".nox", "__pycache__", "node_modules"}


def git(folder: Path, *arguments: str) -> str:
    """What a git command prints in `folder`, or "" if it fails. It changes nothing there."""
    # Without the first option, `status` would refresh the checkout's index. Without the second, it
    # would run whatever program the checkout's own settings name.
    options = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder)]
    return programs.output_of("git", *options, *arguments, stderr=False)


def listed_by_git(folder: Path) -> list[str]:
    """The files that git does not ignore. There are none without a repository or without git."""
    listing = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = []
    for name in sorted(set(listing.split("\0")) - {""}):
        path = folder / name
        # git still lists the files of a folder that a link has since replaced.
        if os.path.realpath(path.parent) != str(path.parent):
            continue
        if path.is_symlink() or path.is_file():
            files.append(name)
        elif (path / ".git").exists():  # a submodule
            files += [f"{name.rstrip('/')}/{inner}" for inner in listed_by_git(path)]
    return files


def walk(folder: Path, honour_gitignore: bool = True) -> list[str]:
    """List the folder's files and links without asking git. No link is followed."""
    ignored = IgnoreRules(folder)
    cache = cache_dir()
    files = []
    waiting = [folder]
    while waiting:
        for path in waiting.pop().iterdir():
            is_folder = path.is_dir() and not path.is_symlink()
            if path.name in _NEVER_SOURCE or path == cache:
                continue
            if honour_gitignore and ignored.matches(path, is_folder):
                continue
            # Tools mark their build output with this file, as cargo does its target/.
            if is_folder and not (path / "CACHEDIR.TAG").exists():
                waiting.append(path)
            elif path.is_symlink() or path.is_file():
                files.append(str(path.relative_to(folder)))
        if len(files) > MAX_FILES:
            raise UsageError(
                f"{folder} holds more than {MAX_FILES} files.", "Name the port's own folder."
            )
    return sorted(files)


class IgnoreRules:
    """The .gitignore files at and below one folder."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._by_folder: dict[Path, GitIgnoreSpec | None] = {}

    def matches(self, path: Path, is_folder: bool = False) -> bool:
        """Whether the path is ignored. As in git, the nearest file with a rule for it decides."""
        for folder in path.parents:
            if not folder.is_relative_to(self._top):
                break
            if rules := self._rules_in(folder):
                name = str(path.relative_to(folder))
                if is_folder:
                    name += "/"
                is_ignored = rules.check_file(name).include
                if is_ignored is not None:
                    return is_ignored
        return False

    def _rules_in(self, folder: Path) -> "GitIgnoreSpec | None":
        if folder not in self._by_folder:
            self._by_folder[folder] = _read_rules(folder / ".gitignore")
        return self._by_folder[folder]


def _read_rules(file: Path) -> "GitIgnoreSpec | None":
    if file.is_symlink() or not file.is_file():
        return None
    from pathspec import GitIgnoreSpec

    rules = GitIgnoreSpec([])
    # As bytes, since git takes a comment or a name in any encoding.
    for line in os.fsdecode(file.read_bytes().removeprefix(codecs.BOM_UTF8)).splitlines():
        with contextlib.suppress(ValueError):  # git too passes over a pattern that is malformed
            rules += GitIgnoreSpec.from_lines([line])
    return rules
