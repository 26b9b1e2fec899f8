"""bubblewrap: new namespaces around the host's /usr and the installed programs, all read-only."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.model.ports import Target
from harness.sandbox.backend import Environment, Pipes, ProcessPipes, install_on_host
from harness.support import limits
from harness.support.errors import InstallError, SandboxError
from harness.support.progress import Progress

_LIMITED = ("--size", str(limits.FOLDER_BYTES), "--tmpfs")
# Not --die-with-parent: it leaks on an early kill. The driver ends when its stdin closes instead.
_NAMESPACES = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "host", "--clearenv", "--as-pid-1"),
    *("--proc", "/proc", "--dev", "/dev"),
    *(*_LIMITED, "/tmp", *_LIMITED, "/home/user", *_LIMITED, "/dev/shm", "--remount-ro", "/dev"),
)
_MADE_UP_ETC = {
    "/etc/passwd": "user:x:1000:1000:user:/home/user:/bin/sh\n",
    "/etc/group": "user:x:1000:\n",
    "/etc/hosts": "127.0.0.1 localhost host\n",
}
# Programs in /usr link into these. /etc/profile is left out, because it resets PATH in panes.
_SHARED_ETC = ("alternatives", "ld.so.cache", "terminfo", "java*")


def _system() -> list[str]:
    arguments = ["--ro-bind", "/usr", "/usr"]
    for folder in map(Path, ("/bin", "/sbin", "/lib", "/lib32", "/lib64")):
        if folder.is_symlink():
            arguments += ["--symlink", str(folder.readlink()), str(folder)]
        elif folder.is_dir():
            arguments += ["--ro-bind", str(folder), str(folder)]
    for pattern in _SHARED_ETC:
        for shared in sorted(Path("/etc").glob(pattern)):
            arguments += ["--ro-bind-try", str(shared), str(shared)]
    return arguments


@contextlib.contextmanager
def sandbox_command(
    environment: Environment, command: list[str], *, interactive: bool = False
) -> Iterator[tuple[list[str], tuple[int, ...]]]:
    """The bwrap command line, and the descriptors that it must inherit."""
    arguments = [environment.details["bwrap"], *_NAMESPACES, *_system()]
    arguments.append("--new-session")
    if interactive:  # a shell's stdin is the user's, and does not close when we go
        arguments.append("--die-with-parent")
    for mount in sorted({*environment.installed.mounts, *environment.tools.mounts}):
        if not Path(mount).is_relative_to("/usr"):
            arguments += ["--ro-bind", mount, mount]
    descriptors = []
    try:
        for path, text in _MADE_UP_ETC.items():
            reading, writing = os.pipe()
            descriptors.append(reading)
            os.write(writing, text.encode())
            os.close(writing)
            arguments += ["--file", str(reading), path]
        yield [*arguments, "--remount-ro", "/", "--chdir", "/", *command], tuple(descriptors)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


class Bubblewrap:
    sandboxed = True

    def unavailable(self, progress: Progress) -> SandboxError | None:
        try:
            _working_bwrap(progress)
        except SandboxError as error:
            return error
        return None

    def prepare(self, target: Target, tmux: str, progress: Progress) -> Environment:
        environment = install_on_host("bwrap", target, tmux, progress)
        return replace(environment, details={"bwrap": _working_bwrap(progress)})

    def start(self, environment: Environment, command: list[str]) -> Pipes:
        with sandbox_command(environment, command) as (arguments, descriptors):
            return ProcessPipes(arguments, descriptors)


def _working_bwrap(progress: Progress) -> str:
    """Ours, or else the system's: AppArmor allows a program by its path."""
    from harness.install import programs, provide_bwrap

    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs only on Linux.", "Use --isolation docker.")
    try:
        ours = provide_bwrap(progress)
    except InstallError as error:
        raise SandboxError(error.message, error.next_step) from None
    refusal = _refusal(ours)
    if refusal is None:
        return ours
    system = programs.find("bwrap")
    if system and _refusal(str(system)) is None:
        return str(system)
    raise refusal


def _refusal(program: str) -> SandboxError | None:
    command = [program, *_NAMESPACES, *_system(), "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(command, capture_output=True, text=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return SandboxError(f"bubblewrap does not start: {error}.", "Run `conform clean`.")
    if tried.returncode == 0:
        return None
    return SandboxError(f"bubblewrap is refused here: {tried.stderr.strip()}", _remedy())


def _remedy() -> str:
    for setting, restricted, allowed in (
        ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
        ("kernel.unprivileged_userns_clone", "0", "1"),
        ("user.max_user_namespaces", "0", "15000"),
    ):
        with contextlib.suppress(OSError):
            if Path("/proc/sys", *setting.split(".")).read_text().strip() == restricted:
                return (
                    f"This host restricts user namespaces. Run `sudo sysctl {setting}={allowed}`, "
                    "install a bwrap that its security policy allows, or use --isolation docker."
                )
    return "Inside a container use --isolation none; elsewhere try --isolation docker."


BACKEND = Bubblewrap()
