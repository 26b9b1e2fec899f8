"""What stands between a package's code and the user's machine while it is installed."""

import os
import stat
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness.support.progress import Progress

SANDBOX_USER = 1000
# Programs in /usr link into these. /etc/profile is left out, because it resets PATH in panes.
_SYSTEM_ETC = ("alternatives", "ld.so.cache", "terminfo", "java*")
# What a build needs besides, to find a host and to trust it. No folder of private keys is here.
_NETWORK_ETC = (
    *("resolv.conf", "hosts", "nsswitch.conf", "services", "protocols", "os-release"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "crypto-policies"),
    *("pki/ca-trust", "pki/java", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf"),
    *("maven/m2.conf", "maven/logging"),
)


@dataclass(frozen=True)
class Access:
    """What one step may see, besides the system and the network."""

    readable: Sequence[Path]
    writable: Sequence[Path]
    private: Path  # a folder of ours that the step cannot write to


class Confinement(Protocol):
    """A way to run a build's steps apart from the user's files. `Job.run` uses it."""

    def command(self, words: list[str], cwd: Path, access: Access) -> list[str]:
        """The command that runs `words` with only that access."""


# Gives a confinement. It is called only for a build, since finding one may need a download.
Confine = Callable[[Progress], Confinement]


class Unconfined:
    """Runs each step as the user, with all the user's access."""

    def command(self, words: list[str], cwd: Path, access: Access) -> list[str]:
        return words


@dataclass(frozen=True)
class InBubblewrap:
    """Runs each step in a sandbox that shares the network and nothing else."""

    program: str

    def command(self, words: list[str], cwd: Path, access: Access) -> list[str]:
        user = str(SANDBOX_USER)
        arguments = [self.program, "--unshare-all", "--share-net", "--unshare-user"]
        arguments += ["--uid", user, "--gid", user, "--cap-drop", "ALL", "--new-session"]
        arguments += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        arguments += system_view(*_NETWORK_ETC)
        # Tools look their user up, and the host's list of accounts is not shown.
        accounts = {"passwd": f"user:x:{user}:{user}::/tmp:/bin/sh\n", "group": f"user:x:{user}:\n"}
        for name, text in accounts.items():
            (access.private / name).write_text(text)
            arguments += ["--ro-bind", str(access.private / name), f"/etc/{name}"]
        for path in sorted(set(access.readable)):
            if not path.is_relative_to("/usr"):  # which is shown already
                arguments += ["--ro-bind", str(path), str(path)]
        for path in access.writable:
            arguments += ["--bind", str(path), str(path)]
        return [*arguments, "--remount-ro", "/", "--chdir", str(cwd), "--", *words]


class AsAnotherUser:
    """For an image's build, where we are root. The step's user owns what it may write, no more."""

    def command(self, words: list[str], cwd: Path, access: Access) -> list[str]:
        user = str(SANDBOX_USER)
        subprocess.run(["chown", "-hR", f"{user}:{user}", *access.writable], check=True)
        become = [f"--reuid={user}", f"--regid={user}", "--clear-groups", "--no-new-privs"]
        return ["setpriv", *become, "--", *words]


def system_view(*more_of_etc: str) -> list[str]:
    """bubblewrap's arguments that show the host's programs and libraries, read-only."""
    arguments = ["--ro-bind", "/usr", "/usr"]
    for folder in map(Path, ("/bin", "/sbin", "/lib", "/lib32", "/lib64")):
        if folder.is_symlink():
            arguments += ["--symlink", str(folder.readlink()), str(folder)]
        elif folder.is_dir():
            arguments += ["--ro-bind", str(folder), str(folder)]
    for pattern in (*_SYSTEM_ETC, *more_of_etc):
        for shared in sorted(Path("/etc").glob(pattern)):
            arguments += ["--ro-bind-try", str(shared), str(shared)]
    return arguments


def remove_unsafe_files(access: Access) -> None:
    """Remove the links, pipes and sockets with which a step could steer what we do after it.

    We read, copy and write in its folders as the user, and would follow a link to the user's files.
    """
    waiting = [str(folder) for folder in access.writable if folder.is_dir()]
    while waiting:
        folder = waiting.pop()
        if not os.access(folder, os.R_OK | os.X_OK):  # or a link in it would go unseen
            Path(folder).chmod(0o700)
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
                continue
            if entry.is_file(follow_symlinks=False) or _is_safe_link(entry, access):
                continue
            Path(folder).chmod(Path(folder).stat().st_mode | stat.S_IWUSR)
            Path(entry.path).unlink()


def _is_safe_link(entry: os.DirEntry[str], access: Access) -> bool:
    """Whether it is a link to what the step could write, or to a file that it could read."""
    if not entry.is_symlink():
        return False
    target = Path(os.path.realpath(entry.path))
    if any(target.is_relative_to(os.path.realpath(folder)) for folder in access.writable):
        return True
    # A link to a file, such as a venv's python, is safe: we replace files, never write into them.
    for shown in (Path("/usr"), *access.readable):
        if target.is_relative_to(os.path.realpath(shown)):
            return os.path.isfile(target)  # noqa: PTH113 - Path.is_file raises where access is denied
    return False
