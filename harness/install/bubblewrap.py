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

_LIMITED = ("--size", str(limits.FOLDER_BYTES), "--tmpfs")
# Not --die-with-parent: it leaks on an early kill. The driver ends when its stdin closes instead.
CELL_NAMESPACES = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "host", "--clearenv", "--as-pid-1"),
    *("--proc", "/proc", "--dev", "/dev"),
    *(*_LIMITED, "/tmp", *_LIMITED, "/home/user", *_LIMITED, "/dev/shm", "--remount-ro", "/dev"),
)


def in_bubblewrap(progress: Progress) -> Confinement:
    return InBubblewrap(working_bwrap(progress))


def in_bubblewrap_if_it_works(progress: Progress) -> Confinement:
    """Only for code that the user, or we, vouch for."""
    try:
        return in_bubblewrap(progress)
    except SandboxError:
        return Unconfined()


def working_bwrap(progress: Progress) -> str:
    """Ours, or else the system's: AppArmor allows a program by its path."""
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
    command = [program, *CELL_NAMESPACES, *system_view(), "/bin/sh", "-c", ":"]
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
    return "Allow user namespaces, which a container refuses by default, or use --isolation docker."
