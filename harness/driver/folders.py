"""The private home, project folder and sockets that a cell lives in."""

import contextlib
import os
import zlib
from pathlib import Path

from harness.driver.loop import decode, encode
from harness.support import limits

_LARGEST_WITNESS = 1 << 20
_MOST_FILES_LISTED = 5000
_NEARLY_FULL = 1 << 20


class PrivateFolders:
    def __init__(
        self, root: Path | None, fixtures: dict[str, str], path: list[str], socket_name: str
    ) -> None:
        """`root` is a private folder to live in, or None inside a sandbox, which is all ours."""
        self.home = Path(root, "home") if root else Path("/home/user")
        self.tmp = Path(root, "tmp") if root else Path("/tmp")
        self.project = self.home / "project"
        self.witness = self.home / "witness"
        sockets = self.tmp / f"tmux-{os.getuid()}"
        # Neither tmux nor any port looks for a socket here.
        hidden = Path(root, "hidden") if root else Path("/dev/shm/.hidden")
        self._not_listed = {str(self.project), str(self.witness), str(sockets)}
        self._written: set[str] = set()
        # The decoy takes the default socket, where a port that ignores its settings ends up.
        self.sockets = {
            "main": str(sockets / socket_name),
            "decoy": str(sockets / ("decoy" if socket_name == "default" else "default")),
            "twin": str(hidden / "twin"),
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
        # Without a sandbox these share the host's disk, whose use says nothing of the server.
        self._limited = [] if root else [self.home, self.tmp, Path("/dev/shm")]
        sockets.mkdir(mode=0o700, parents=True, exist_ok=True)
        hidden.mkdir(mode=0o700, exist_ok=True)
        self.project.mkdir(parents=True, exist_ok=True)
        os.chdir(self.project)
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
        self.witness.mkdir(exist_ok=True)
        empty(self.project)
        empty(self.witness)
        for name, text in self._fixtures.items():
            self.write(str(self.home / name), text.replace("@PATH@", self.env["PATH"]))

    def write(self, path: str, text: str | None) -> None:
        """Make a file, or a folder if there is no text."""
        target = self.project / path
        (target if text is None else target.parent).mkdir(parents=True, exist_ok=True)
        if text is not None:
            self._written.add(str(target))
            target.write_bytes(encode(text))
            target.chmod(0o755 if text.startswith("#!") else 0o644)

    def excess(self) -> str:
        """The limit on files that has been reached, if any."""
        for folder in self._limited:
            usage = os.statvfs(folder)
            if usage.f_bavail * usage.f_frsize < _NEARLY_FULL:
                return f"{limits.FOLDER_BYTES // 2**20} MiB of files to {folder}"
            if usage.f_files - usage.f_ffree > limits.FOLDER_FILES:
                return f"more than {limits.FOLDER_FILES} files to {folder}"
        return ""

    # These run after every step, where pathlib would cost five times as much as scandir.

    def witnessed(self) -> dict[str, str]:
        """What the fixture programs wrote down: the keys and arguments that reached them."""
        return {file.name: decode(_head(file)) for file in _entries(str(self.witness))}

    def project_files(self) -> dict[str, int]:
        found = {}
        for file in _walk([str(self.project)], set()):
            name = file.path.removeprefix(f"{self.project}/")
            found[name] = zlib.crc32(_head(file)) if file.is_file() else 0
        return dict(sorted(found.items()))

    def other_files(self) -> dict[str, int]:
        """All else in HOME and TMPDIR. Only a file that we wrote has its checksum."""
        found = {}
        for file in _walk([str(self.home), str(self.tmp)], self._not_listed):
            is_ours = file.path in self._written and file.is_file()
            found[file.path] = zlib.crc32(_head(file)) or 1 if is_ours else 0
        return found


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:  # it has gone, or cannot be entered
        return []


def _walk(folders: list[str], left_out: set[str]) -> list[os.DirEntry[str]]:
    """It enters no mount: what lies there is the host's, and may change at any time."""
    found: list[os.DirEntry[str]] = []
    devices = {os.stat(folder).st_dev for folder in folders if os.path.isdir(folder)}  # noqa: PTH112, PTH116
    while folders and len(found) < _MOST_FILES_LISTED:
        for entry in _entries(folders.pop()):
            if entry.path in left_out:
                continue
            found.append(entry)
            with contextlib.suppress(OSError):  # it has just gone
                if entry.is_dir(follow_symlinks=False) and entry.stat().st_dev in devices:
                    folders.append(entry.path)
    return found


def _head(file: os.DirEntry[str]) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
            return stream.read(min(file.stat().st_size + 1, _LARGEST_WITNESS))
    except FileNotFoundError:
        return b""


def empty(folder: Path) -> None:
    folder.chmod(0o700)  # a server may have left a folder that cannot be entered
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            empty(entry)
            entry.rmdir()
        else:
            entry.unlink()
