"""The private home, project folder and sockets that a cell lives in.

A server can put anything in them. A FIFO would block us for ever, and a link could lead out of
them, so only plain files are opened and no link is followed.
"""

import contextlib
import os
import stat
import zlib
from pathlib import Path

from harness.driver.loop import DriverError, decode, encode
from harness.support import limits

_LARGEST_WITNESS = 1 << 20
_MOST_FILES_LISTED = 5000
_NEARLY_FULL = 1 << 20
# In case a server swaps a plain file for something else just after we have looked at it.
_CAUTIOUS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class PrivateFolders:
    """Makes the folders and the environment of a cell, and lists what has been left in them."""

    def __init__(
        self, root: Path | None, fixtures: dict[str, str], path: list[str], socket_name: str
    ) -> None:
        """`root` is a private folder to live in, or None inside a sandbox, which is all ours."""
        if root:
            self.home = root / "home"
            self.tmp = root / "tmp"
            hidden = root / "hidden"
            self._roots = [root]
            # These folders share the host's disk, whose use says nothing of the server.
            self._limited = []
        else:
            self.home = Path("/home/user")
            self.tmp = Path("/tmp")
            hidden = Path("/dev/shm/.hidden")
            self._roots = [self.home, self.tmp]
            self._limited = [self.home, self.tmp, Path("/dev/shm")]
        self.project = self.home / "project"
        self.witness = self.home / "witness"
        sockets = self.tmp / f"tmux-{os.getuid()}"
        self._not_listed = {str(self.project), str(self.witness), str(sockets)}
        self._written: set[str] = set()
        # The decoy takes the default socket, where a port that ignores its settings ends up.
        decoy_name = "decoy" if socket_name == "default" else "default"
        self.sockets = {
            "main": str(sockets / socket_name),
            "decoy": str(sockets / decoy_name),
            "twin": str(hidden / "twin"),  # where neither tmux nor any port looks for one
        }
        self.env = {
            "HOME": str(self.home),
            "USER": "user",
            "LOGNAME": "user",
            "SHELL": "/bin/sh",
            "ENV": str(self.home / ".shrc"),
            "HISTFILE": os.devnull,  # or a shell that is killed would leave a file
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "PATH": ":".join([str(self.home / "bin"), *path, "/usr/local/bin:/usr/bin:/bin"]),
            "TMPDIR": str(self.tmp),
            "TMUX_TMPDIR": str(self.tmp),
        }
        self._fixtures = fixtures
        sockets.mkdir(mode=0o700, parents=True, exist_ok=True)
        hidden.mkdir(mode=0o700, exist_ok=True)
        self.restore_fixtures()

    def places(self) -> dict[str, str]:
        return {
            "home": str(self.home),
            "tmp": str(self.tmp),
            "project": str(self.project),
            "socket": self.sockets["main"],
            "socket_name": Path(self.sockets["main"]).name,
        }

    def restore_fixtures(self) -> None:
        """Put the fixtures back as they were. The project folder stays: servers are in it."""
        for folder in (self.project, self.witness):
            self._make_folder(folder)
            _empty(folder)
        os.chdir(self.project)
        for name, text in self._fixtures.items():
            self.write(str(self.home / name), text.replace("@PATH@", self.env["PATH"]))

    def write(self, path: str, text: str | None) -> None:
        """Make a file, or a folder if there is no text. What a server put in the way goes."""
        target = Path(os.path.normpath(self.project / path))
        if text is None:
            self._make_folder(target)
            return
        self._make_folder(target.parent)
        if self._is_private(target) and not _can_be_rewritten(target):
            remove(target)
        self._written.add(str(target))
        fd = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | _CAUTIOUS, 0o600)
        with os.fdopen(fd, "wb") as stream:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise DriverError(f"{target} is not a plain file")
            stream.write(encode(text))
            os.fchmod(fd, 0o755 if text.startswith("#!") else 0o644)

    def lock(self, path: str) -> None:
        """Take every permission from a file or folder of our own."""
        target = Path(os.path.normpath(self.project / path))
        if not self._is_private(target) or target in self._roots:
            raise DriverError(f"{target} is not in the sandbox's own folders, so it stays open")
        target.chmod(0)

    def _is_private(self, path: Path) -> bool:
        """A scenario may name any path, and we remove nothing outside our own folders."""
        return any(path.is_relative_to(root) for root in self._roots)

    def _make_folder(self, folder: Path) -> None:
        """Make a real, writable folder of it and of its private parents, whatever is there."""
        if not self._is_private(folder):
            folder.mkdir(parents=True, exist_ok=True)
            return
        if folder not in self._roots:
            self._make_folder(folder.parent)
        if folder.is_symlink() or not folder.is_dir():
            remove(folder)
            folder.mkdir()
        elif not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            folder.chmod(0o700)

    def exceeded_limit(self) -> str:
        """The limit on files that has been reached, in words, or an empty string."""
        for folder in self._limited:
            usage = os.statvfs(folder)
            free_bytes = usage.f_bavail * usage.f_frsize
            files = usage.f_files - usage.f_ffree
            if free_bytes < _NEARLY_FULL:
                return f"{limits.FOLDER_BYTES // 2**20} MiB of files to {folder}"
            if files > limits.FOLDER_FILES:
                return f"more than {limits.FOLDER_FILES} files to {folder}"
        return ""

    # These run after every step, where pathlib would cost five times as much as scandir.

    def witnessed(self) -> dict[str, str]:
        """What the fixture programs wrote down: the keys and arguments that reached them."""
        found = {}
        for file in _entries(str(self.witness)):
            if _is_readable_file(file):
                found[file.name] = decode(read_plain_file(file.path))
        return found

    def project_files(self) -> dict[str, int]:
        """The checksum of each file in the project, by its path there."""
        found = {}
        for file in _walk([str(self.project)], set()):
            name = file.path.removeprefix(f"{self.project}/")
            found[name] = _checksum(file)
        return dict(sorted(found.items()))

    def other_files(self) -> dict[str, int]:
        """All else in HOME and TMPDIR. Only a file that we wrote has its checksum."""
        found = {}
        for file in _walk([str(self.home), str(self.tmp)], self._not_listed):
            found[file.path] = 0
            if file.path in self._written and _is_readable_file(file):
                found[file.path] = _checksum(file) or 1  # 0 is for files that are not ours
        # The fixture programs make only plain files there, so anything else is a stray.
        for file in _entries(str(self.witness)):
            if not _is_readable_file(file):
                found[file.path] = 0
        return found


def _entries(folder: str) -> list[os.DirEntry[str]]:
    if os.path.islink(folder):  # noqa: PTH114
        return []
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:  # it has gone, or cannot be entered
        return []


def _walk(folders: list[str], left_out: set[str]) -> list[os.DirEntry[str]]:
    """Everything in the folders, at any depth, but for the folders in `left_out`."""
    found: list[os.DirEntry[str]] = []
    # No mount is entered: what lies there is the host's, and may change at any time.
    devices = {os.stat(folder).st_dev for folder in folders if os.path.isdir(folder)}  # noqa: PTH112, PTH116
    while folders and len(found) < _MOST_FILES_LISTED:
        for entry in _entries(folders.pop()):
            if entry.path in left_out and entry.is_dir(follow_symlinks=False):
                continue
            found.append(entry)
            with contextlib.suppress(OSError):  # it has just gone
                if entry.is_dir(follow_symlinks=False) and entry.stat().st_dev in devices:
                    folders.append(entry.path)
    return found


def _is_readable_file(file: os.DirEntry[str]) -> bool:
    return file.is_file(follow_symlinks=False) and os.access(file.path, os.R_OK)


def _checksum(file: os.DirEntry[str]) -> int:
    if not file.is_file(follow_symlinks=False):
        return 0
    return zlib.crc32(read_plain_file(file.path))


def read_plain_file(path: str, most: int = _LARGEST_WITNESS) -> bytes:
    """The file's first bytes, or none if it has gone, cannot be read or is no plain file."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | _CAUTIOUS), "rb", buffering=0) as stream:
            status = os.fstat(stream.fileno())
            if not stat.S_ISREG(status.st_mode):
                return b""
            return stream.read(min(status.st_size + 1, most))
    except OSError:
        return b""


def _can_be_rewritten(path: Path) -> bool:
    """Whether it is a plain file that we may write, and has no other name."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and os.access(path, os.W_OK)


def remove(path: Path) -> None:
    """Remove whatever is there. Of a link, only the link goes."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        _empty(path)
        path.rmdir()


def _empty(folder: Path) -> None:
    folder.chmod(0o700)  # a server may have left a folder that cannot be entered
    for entry in folder.iterdir():
        remove(entry)
