"""Compilers and runtimes: the locked one from conda-forge, or else a suitable one on PATH."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.install import conda, programs
from harness.install.job import ASK_SECONDS, Job
from harness.support.errors import InstallError
from harness.support.files import Json


@dataclass(frozen=True)
class Provided:
    program: Path
    label: str  # such as "julia 1.12.5"
    mounts: list[str]
    notes: list[str] = field(default_factory=list)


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
        """None if the locked one will do; else the one on PATH. Downloads nothing."""
        needed = max(oldest or "0", self.oldest, key=numbers)
        locked = conda.locked_version(self.lock, self.package)
        if locked and numbers(locked) >= numbers(needed):
            return None
        offer = f"the locked conda-forge build is {locked}" if locked else "none is locked here"
        cause = f"{title} needs {self.name} {needed} or newer, and {offer}."
        if own := self._own(needed, cause):
            return own
        raise InstallError(
            f"{cause} PATH has {self._describe_own()}.",
            f"Put {self.name} {needed} or newer on PATH, or give a built server with --server.",
        )

    def provide(self, job: Job, oldest: str | None = None) -> Provided:
        """Get the toolchain, and put it first on the job's PATH."""
        provided = self.choose(job.title, oldest) or self._locked(job, oldest)
        job.prefer(provided.program.parent)
        return provided

    def client(self, job: Job, oldest: str) -> Path:
        """A program to ask the registry with. Any at hand spares a download that may be in vain."""
        own = None if conda.entry(self.lock).ready() is not None else self._own(oldest, "")
        program = (own or self.provide(job)).program
        job.prefer(program.parent)  # its siblings: rustup's launchers fail in a private home
        return program

    def _locked(self, job: Job, oldest: str | None) -> Provided:
        def check(inner: Job) -> Json:
            command = [str(inner.folder / self.program), self.version_option]
            inner.prefer(inner.folder / "bin")
            inner.run("checking it", command, seconds=ASK_SECONDS)
            return {}

        try:
            prefix, _ = conda.provide(self.lock, check, job.progress)
        except conda.Unavailable as error:
            needed = max(oldest or "0", self.oldest, key=numbers)
            if own := self._own(needed, error.message.splitlines()[0]):
                return own
            raise conda.without_fallback(error, f"{self.name} {needed} or newer") from None
        job.prefer(prefix / "bin")
        label = f"{self.name} {conda.locked_version(self.lock, self.package)}"
        return Provided(prefix / self.program, label, [str(prefix)])

    def _own(self, needed: str, cause: str) -> Provided | None:
        program = self.on_path()
        if program is None or numbers(version := self._version(program)) < numbers(needed):
            return None
        home = program.parent.parent if program.parent.name == "bin" else program.parent
        # The folder above bin/ holds the runtime, unless it is a place for everything.
        shared = home.name == ".local"
        mounts = programs.mountable([*programs.needs(program), program if shared else home])
        label = f"{self.name} {version}"
        return Provided(program, label, mounts, [f"{cause} Using {label} at {program} instead."])

    def _version(self, program: Path) -> str:
        found = re.search(r"\d+(\.\d+)*", programs.ask(program, self.version_option))
        return found[0] if found else "0"

    def _describe_own(self) -> str:
        program = self.on_path()
        return f"{self._version(program)} at {program}" if program else "none"


def numbers(version: str) -> tuple[int, ...]:
    """`1.10` and `1.10.0` as the same comparable value."""
    return tuple(map(int, [*re.findall(r"\d+", version), "0", "0", "0"][:3]))
