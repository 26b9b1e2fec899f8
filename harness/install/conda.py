"""Programs from conda-forge, each in a prefix of its own, exactly as its lock lists them."""

import contextlib
import json
import os
import platform
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness.install.cache import CacheEntry, digest
from harness.install.job import STEP_SECONDS, CacheError, Job, Word
from harness.support.errors import InstallError
from harness.support.files import Json, read_toml, write_atomic
from harness.support.progress import Progress

LOCKS = Path(__file__).with_name("locks")
SUBDIRS = ("linux-64", "linux-aarch64")  # where sandboxes run
# So that each run on a closed network does not wait for the same refusal.
_RETRY_SECONDS = 3600
_NEXT_STEP = "Check the network, or name a mirror of conda-forge in CONFORM_CONDA_CHANNEL."


class Unavailable(InstallError):
    """conda-forge cannot supply this here. A program on PATH may do instead."""


def channel() -> str:
    return os.environ.get("CONFORM_CONDA_CHANNEL") or "conda-forge"


def subdir() -> str:
    """This machine's platform as conda spells it, such as `linux-64`."""
    machine = platform.machine()
    if machine == "x86_64":
        machine = "64"
    system = "osx" if sys.platform == "darwin" else sys.platform
    return f"{system}-{machine}"


def lock_path(name: str) -> Path:
    return LOCKS / f"{name}.toml"


def locked_version(name: str, package: str) -> str | None:
    """The version of `package` in lock `name`.

    On a platform that the lock lacks, it is linux-64's, which solving is likely to find there too.
    """
    if subdir() not in SUBDIRS:
        return None
    lock = read_toml(lock_path(name))
    files = lock.get(subdir()) or lock.get(SUBDIRS[0], {})
    for file in files:
        # A file is listed as SUBDIR/NAME-VERSION-BUILD.conda.
        found, version, _ = file.partition("/")[2].rsplit("-", 2)
        if found == package:
            return str(version)
    return None


def is_locked_here(name: str) -> bool:
    return subdir() in read_toml(lock_path(name))


def entry(name: str) -> CacheEntry:
    return CacheEntry.of(name, lock_path(name).read_bytes(), subdir())


def provide(
    name: str,
    finish: Callable[[Job], Json],
    progress: Progress,
    *,
    retries_at_once: bool = True,
    seconds: float = STEP_SECONDS,
) -> tuple[Path, Json]:
    """The prefix of lock `name`, and what `finish`, its health check, reported.

    A caller that has a fallback turns `retries_at_once` off: a download that has failed within the
    hour is then not tried again.
    `seconds` limits the download.
    """
    cached = entry(name)
    failure = cached.beside("unavailable")
    if not retries_at_once and _failed_lately(failure) and cached.ready() is None:
        cause = f"{name}: conda-forge failed within the hour.\nLog: {cached.beside('log')}"
        raise Unavailable(cause, _NEXT_STEP)

    def build(job: Job) -> Json:
        if subdir() not in SUBDIRS:
            raise Unavailable(f"{name}: no conda-forge build is locked for {subdir()}.")
        try:
            lock = _lock_for_this_platform(name, job)
            step = "fetching from conda-forge"
            rattler(job, step, "install", subdir(), lock, job.folder, seconds=seconds)
        except CacheError:
            raise
        except InstallError as error:
            write_atomic(failure, digest(channel()))
            raise Unavailable(error.message, _NEXT_STEP) from None
        try:
            facts = finish(job)
        except CacheError:
            raise
        except InstallError as error:  # it was fetched, and does not work on this machine
            raise Unavailable(error.message, error.next_step) from None
        if not is_locked_here(name):
            facts["notes"] = [f"{name} has no lock for {subdir()}, and was solved on install."]
        return facts

    return cached.folder, cached.provide(name, build, progress)


def solve(job: Job, platform: str, specs: list[str]) -> list[str]:
    """A lock's lines for one platform. There are none if conda-forge has no such build."""
    files = json.loads(rattler(job, f"solving for {platform}", "solve", platform, *specs))
    if not files:
        return []
    lines = [f'"{file}" = "{files[file]}"' for file in sorted(files)]
    return [f"[{platform}]", *lines]


def _lock_for_this_platform(name: str, job: Job) -> Path:
    """The lock itself or, if it lacks this platform, a temporary one solved from its `specs`."""
    if is_locked_here(name):
        return lock_path(name)
    lines = solve(job, subdir(), read_toml(lock_path(name))["specs"])
    if not lines:
        raise InstallError(f"{name}: conda-forge has no build for {subdir()}.")
    return job.write_home("solved.toml", "\n".join(lines).encode())


def _failed_lately(failure: Path) -> bool:
    """Whether the file records a recent failure of the channel that is chosen now."""
    with contextlib.suppress(OSError, ValueError):
        recent = time.time() - failure.stat().st_mtime < _RETRY_SECONDS
        return recent and failure.read_text() == digest(channel())
    return False


def rattler(job: Job, step: str, verb: str, *arguments: Word, seconds: float = STEP_SECONDS) -> str:
    """Run rattler in a process of its own, so that it too sees only the job's environment."""
    script = Path(__file__).with_name("conda_script.py")
    libraries = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path if folder)
    return job.fetch(
        step,
        [sys.executable, "-P", script, verb, *arguments],
        # Not as an argument, which any user of the machine can read.
        env={"PYTHONPATH": libraries, "CHANNEL": channel()},
        seconds=seconds,
        next_step=_NEXT_STEP,
    )


def fallback_note(error: Unavailable, used: object) -> str:
    return f"{error.message.splitlines()[0]} Using {used} instead; `conform install` tries again."


def without_fallback(error: Unavailable, wanted: str) -> InstallError:
    return InstallError(error.message, f"Put {wanted} on PATH. {error.next_step}".strip())
