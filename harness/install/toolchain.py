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
class ProvidedToolchain:
    """A toolchain that is on this machine, ready for a build to use."""

    program: Path
    label: str  # such as "julia 1.12.5"
    mounts: list[str]
    notes: list[str] = field(default_factory=list)
    is_users: bool = False  # it is from PATH


@dataclass(frozen=True)
class Toolchain:
    """How to get one ecosystem's compiler or runtime. Its installer calls `provide`."""

    lock: str  # the name of its conda-forge lock, and of its archive if it has one
    package: str  # the locked package whose version is the toolchain's
    program: str  # within the prefix
    oldest: str  # the oldest version that our installer works with
    version_option: str = "--version"
    locate: tuple[str, ...] = ()  # prints the real program, where PATH holds only a launcher

    @property
    def name(self) -> str:
        return Path(self.program).name

    def on_path(self) -> Path | None:
        found = programs.find(self.name)
        if found is None:
            return None
        if self.locate:
            real = Path(programs.output_of(*self.locate))
            if real.is_file():
                return real.resolve()
        return found.resolve()

    def choose(self, title: str, oldest: str | None) -> ProvidedToolchain | None:
        """The toolchain on PATH if that is the one to use, or None if ours is. Downloads nothing.

        Raises InstallError if none of them is new enough.
        """
        needed = self._needed_version(oldest)
        archive = self._archive(needed)
        if self._lock_suffices(needed):
            return None
        if archive and (archive.is_users or archive.entry.ready() is not None):
            return None
        locked = conda.locked_version(self.lock, self.package)
        offer = f"the locked conda-forge build is {locked}" if locked else "none is locked here"
        cause = f"{title} needs {self.name} {needed} or newer, and {offer}."
        # One on PATH that is new enough spares the download of an archive.
        if own := self._from_path(needed, cause):
            return own
        if archive:
            return None
        raise InstallError(
            f"{cause} PATH has {self._describe_path()}.",
            f"Put {self.name} {needed} or newer on PATH, or give a built server with --server.",
        )

    def provide(self, job: Job, oldest: str | None = None) -> ProvidedToolchain:
        """Get the toolchain, show it to the job's steps, and put it first on their PATH."""
        provided = self.choose(job.title, oldest) or self._download(
            job, self._needed_version(oldest)
        )
        job.allow_reading(*provided.mounts)
        job.put_first_on_path(provided.program.parent)
        return provided

    def to_fetch(self, title: str, oldest: str | None) -> str:
        """What `provide` would download, in words; empty if nothing."""
        needed = self._needed_version(oldest)
        if self.choose(title, oldest):
            return ""
        if archive := self._archive(needed):
            return archive.file if archive.entry.ready() is None else ""
        if conda.entry(self.lock).ready() is not None:
            return ""
        return f"{self.name} {conda.locked_version(self.lock, self.package)} from conda-forge"

    def client(self, job: Job, oldest: str) -> Path:
        """A program to ask the registry with.

        Until ours is installed, one on PATH is used, since the answer may make a download needless.
        """
        own = None
        if conda.entry(self.lock).ready() is None:
            own = self._from_path(oldest, "")
        program = (own or self.provide(job)).program
        # It must find its real siblings first: rustup's launchers fail in a private home.
        job.put_first_on_path(program.parent)
        return program

    def _needed_version(self, oldest: str | None) -> str:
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
        if has_lock and not archive.is_users:
            return None
        return archive

    def _download(self, job: Job, needed: str) -> ProvidedToolchain:
        if archive := self._archive(needed):
            return self._from_archive(job, archive, needed)
        try:
            return self._from_conda(job)
        except conda.Unavailable as error:
            if own := self._from_path(needed, error.message.splitlines()[0]):
                return own
            raise conda.without_fallback(error, f"{self.name} {needed} or newer") from None

    def _check(self, job: Job, program: Path) -> Json:
        job.put_first_on_path(job.folder / "bin")
        job.run("checking it", [program, self.version_option], seconds=ASK_SECONDS)
        return {"version": self._version(program)}

    def _from_conda(self, job: Job) -> ProvidedToolchain:
        prefix, facts = conda.provide(
            self.lock, lambda inner: self._check(inner, inner.folder / self.program), job.progress
        )
        job.put_first_on_path(prefix / "bin")
        if conda.is_locked_here(self.lock):
            version = conda.locked_version(self.lock, self.package)
        else:
            version = facts["version"]
        label = f"{self.name} {version}"
        return ProvidedToolchain(
            prefix / self.program, label, [str(prefix)], facts.get("notes", [])
        )

    def _from_archive(self, job: Job, archive: Archive, needed: str) -> ProvidedToolchain:
        program = archive.entry.folder / archive.program
        try:
            facts = archive.provide(lambda inner: self._check(inner, program), job.progress)
        except CacheError:
            raise
        except InstallError as error:
            next_step = f"{error.next_step} Or put {self.name} {needed} or newer on PATH."
            raise InstallError(error.message, next_step) from None
        return ProvidedToolchain(
            program, f"{self.name} {facts['version']}", [str(archive.entry.folder)]
        )

    def _from_path(self, needed: str, cause: str) -> ProvidedToolchain | None:
        """The one on PATH, if it is new enough. Its note gives `cause` for not using ours."""
        program = self.on_path()
        if program is None:
            return None
        version = self._version(program)
        if numbers(version) < numbers(needed):
            return None
        home = program.parent.parent if program.parent.name == "bin" else program.parent
        # The folder above bin/ holds the runtime, unless it is a place for everything.
        # ~/.cargo also holds the user's logins.
        needed_paths = [*programs.paths_needed_by(program), program]
        if home.name not in (".local", ".cargo"):
            needed_paths.append(home)
        mounts = programs.mountable(needed_paths)
        label = f"{self.name} {version}"
        note = f"{cause} Using {label} at {program} instead."
        return ProvidedToolchain(program, label, mounts, [note], is_users=True)

    def _version(self, program: Path) -> str:
        found = re.search(r"\d+(\.\d+)*", programs.output_of(program, self.version_option))
        return found[0] if found else "0"

    def _describe_path(self) -> str:
        program = self.on_path()
        return f"{self._version(program)} at {program}" if program else "none"


def numbers(version: str) -> tuple[int, ...]:
    """`1.10` and `1.10.0` as the same comparable value."""
    found = [int(number) for number in re.findall(r"\d+", version)]
    padded = [*found, 0, 0, 0]
    return tuple(padded[:3])
