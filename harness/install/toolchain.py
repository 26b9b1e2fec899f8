"""Compilers and runtimes: from conda-forge or their makers' archive, or else from PATH."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.install import conda, programs
from harness.install.archives import Archive, find_archive
from harness.install.job import ASK_SECONDS, CacheError, Job
from harness.support.errors import InstallError
from harness.support.files import Json


@dataclass(frozen=True)
class Provided:
    program: Path
    label: str  # such as "julia 1.12.5"
    mounts: list[str]
    notes: list[str] = field(default_factory=list)
    is_users: bool = False  # it is from PATH


@dataclass(frozen=True)
class Toolchain:
    lock: str
    package: str  # the locked package whose version is the toolchain's
    program: str  # within the prefix
    oldest: str
    version_option: str = "--version"
    locate: tuple[str, ...] = ()  # prints the real program, where PATH holds only a launcher

    @property
    def name(self) -> str:
        return Path(self.program).name

    def on_path(self) -> Path | None:
        found = programs.find(self.name)
        if found and self.locate and Path(real := programs.ask(*self.locate)).is_file():
            return Path(real).resolve()
        return found.resolve() if found else None

    def choose(self, title: str, oldest: str | None) -> Provided | None:
        """None if the lock or an archive will do; else the one on PATH. Downloads nothing."""
        needed = self._needed(oldest)
        archive = self._archive(needed)
        if self._lock_suffices(needed):
            return None
        if archive and (archive.is_users or archive.entry.ready() is not None):
            return None
        locked = conda.locked_version(self.lock, self.package)
        offer = f"the locked conda-forge build is {locked}" if locked else "none is locked here"
        cause = f"{title} needs {self.name} {needed} or newer, and {offer}."
        own = self._own(needed, cause)
        if own or archive:
            return own
        raise InstallError(
            f"{cause} PATH has {self._describe_own()}.",
            f"Put {self.name} {needed} or newer on PATH, or give a built server with --server.",
        )

    def provide(self, job: Job, oldest: str | None = None) -> Provided:
        """Get the toolchain, show it to the job's steps, and put it first on their PATH."""
        provided = self.choose(job.title, oldest) or self._fetched(job, self._needed(oldest))
        job.show(*provided.mounts)
        job.prefer(provided.program.parent)
        return provided

    def to_fetch(self, title: str, oldest: str | None) -> str:
        """What `provide` would download, in words; empty if nothing."""
        needed = self._needed(oldest)
        if self.choose(title, oldest):
            return ""
        if archive := self._archive(needed):
            return archive.file if archive.entry.ready() is None else ""
        if conda.entry(self.lock).ready() is not None:
            return ""
        return f"{self.name} {conda.locked_version(self.lock, self.package)} from conda-forge"

    def client(self, job: Job, oldest: str) -> Path:
        """A program to ask the registry with. Any at hand spares a download that may be in vain."""
        own = None if conda.entry(self.lock).ready() is not None else self._own(oldest, "")
        program = (own or self.provide(job)).program
        job.prefer(program.parent)  # its siblings: rustup's launchers fail in a private home
        return program

    def _needed(self, oldest: str | None) -> str:
        return max(oldest or "0", self.oldest, key=numbers)

    def _lock_suffices(self, needed: str) -> bool:
        locked = conda.locked_version(self.lock, self.package)
        return locked is not None and numbers(locked) >= numbers(needed)

    def _archive(self, needed: str) -> Archive | None:
        """The archive, if it is new enough and the lock will not do in its place."""
        archive = find_archive(self.lock)
        if archive is None or numbers(archive.version) < numbers(needed):
            return None
        has_lock = self._lock_suffices(needed) and conda.is_locked_here(self.lock)
        return archive if archive.is_users or not has_lock else None

    def _fetched(self, job: Job, needed: str) -> Provided:
        if archive := self._archive(needed):
            return self._unpacked(job, archive, needed)
        try:
            return self._locked(job)
        except conda.Unavailable as error:
            if own := self._own(needed, error.message.splitlines()[0]):
                return own
            raise conda.without_fallback(error, f"{self.name} {needed} or newer") from None

    def _check(self, job: Job, program: Path) -> Json:
        job.prefer(job.folder / "bin")
        job.run("checking it", [program, self.version_option], seconds=ASK_SECONDS)
        return {"version": self._version(program)}

    def _locked(self, job: Job) -> Provided:
        prefix, facts = conda.provide(
            self.lock, lambda inner: self._check(inner, inner.folder / self.program), job.progress
        )
        job.prefer(prefix / "bin")
        is_locked = conda.is_locked_here(self.lock)
        version = conda.locked_version(self.lock, self.package) if is_locked else facts["version"]
        label = f"{self.name} {version}"
        return Provided(prefix / self.program, label, [str(prefix)], facts.get("notes", []))

    def _unpacked(self, job: Job, archive: Archive, needed: str) -> Provided:
        program = archive.entry.folder / archive.program
        try:
            facts = archive.provide(lambda inner: self._check(inner, program), job.progress)
        except CacheError:
            raise
        except InstallError as error:
            next_step = f"{error.next_step} Or put {self.name} {needed} or newer on PATH."
            raise InstallError(error.message, next_step) from None
        return Provided(program, f"{self.name} {facts['version']}", [str(archive.entry.folder)])

    def _own(self, needed: str, cause: str) -> Provided | None:
        program = self.on_path()
        if program is None or numbers(version := self._version(program)) < numbers(needed):
            return None
        home = program.parent.parent if program.parent.name == "bin" else program.parent
        # The folder above bin/ holds the runtime, unless it is a place for everything.
        # ~/.cargo also holds the user's logins.
        shared = home.name in (".local", ".cargo")
        mounts = programs.mountable([*programs.needs(program), program if shared else home])
        label = f"{self.name} {version}"
        note = f"{cause} Using {label} at {program} instead."
        return Provided(program, label, mounts, [note], is_users=True)

    def _version(self, program: Path) -> str:
        found = re.search(r"\d+(\.\d+)*", programs.ask(program, self.version_option))
        return found[0] if found else "0"

    def _describe_own(self) -> str:
        program = self.on_path()
        return f"{self._version(program)} at {program}" if program else "none"


def numbers(version: str) -> tuple[int, ...]:
    """`1.10` and `1.10.0` as the same comparable value."""
    return tuple(map(int, [*re.findall(r"\d+", version), "0", "0", "0"][:3]))
