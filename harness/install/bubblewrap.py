"""Find a bubblewrap that works on this machine. Installs and cells both run in it."""

import contextlib
import subprocess
import sys
from pathlib import Path

from harness.install import programs
from harness.install.confinement import Confinement, InBubblewrap, Unconfined, system_view
from harness.install.tools import provide_bwrap
from harness.support import limits
from harness.support.errors import InstallError, SandboxError
from harness.support.progress import Progress

_LIMITED_TMPFS = ("--size", str(limits.FOLDER_BYTES), "--tmpfs")
# Not --die-with-parent: it leaks on an early kill. The driver ends when its stdin closes instead.
CELL_NAMESPACES = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "host", "--clearenv", "--as-pid-1"),
    *("--proc", "/proc", "--dev", "/dev"),
    *(*_LIMITED_TMPFS, "/tmp"),
    *(*_LIMITED_TMPFS, "/home/user"),
    *(*_LIMITED_TMPFS, "/dev/shm"),
    *("--remount-ro", "/dev"),
)
# Each is a kernel setting, the value that forbids user namespaces, and a value that allows them.
_NAMESPACE_SETTINGS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)


def in_bubblewrap(progress: Progress) -> Confinement:
    return InBubblewrap(working_bwrap(progress))


def in_bubblewrap_if_it_works(progress: Progress) -> Confinement:
    """Falls back to no sandbox, so use it only for code that the user or this project trusts."""
    try:
        return in_bubblewrap(progress)
    except SandboxError:
        return Unconfined()


def working_bwrap(progress: Progress) -> str:
    """The path of our bubblewrap or, if that is refused, of the system's.

    AppArmor allows a program by its path, so the system's may work where ours does not.
    """
    if sys.platform != "linux":
        raise SandboxError("bubblewrap runs only on Linux.", "Use --isolation docker.")
    try:
        ours = provide_bwrap(progress)
    except InstallError as error:
        raise SandboxError(error.message, error.next_step) from None
    refusal = _why_it_fails(ours)
    if refusal is None:
        return ours
    system = programs.find("bwrap")
    if system and _why_it_fails(str(system)) is None:
        return str(system)
    raise refusal


def _why_it_fails(program: str) -> SandboxError | None:
    """Start an empty sandbox as a cell would. Gives None if that works."""
    command = [program, *CELL_NAMESPACES, *system_view(), "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(command, capture_output=True, text=True, timeout=30, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return SandboxError(f"bubblewrap does not start: {error}.", "Run `conform clean`.")
    if tried.returncode == 0:
        return None
    return SandboxError(
        f"bubblewrap is refused here: {tried.stderr.strip()}", _how_to_allow_namespaces()
    )


def _how_to_allow_namespaces() -> str:
    for setting, restricted, allowed in _NAMESPACE_SETTINGS:
        with contextlib.suppress(OSError):
            if Path("/proc/sys", *setting.split(".")).read_text().strip() == restricted:
                return (
                    f"This host restricts user namespaces. Run `sudo sysctl {setting}={allowed}`, "
                    "install a bwrap that its security policy allows, or use --isolation docker."
                )
    return "Allow user namespaces, which a container refuses by default, or use --isolation docker."
