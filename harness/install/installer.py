"""What an ecosystem's module is given, and what it gives back."""

import fnmatch
import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness.install import programs
from harness.install.checkout import PACKAGE_SUFFIXES
from harness.install.job import ASK_SECONDS, Job, Word
from harness.support.errors import InstallError, InvalidFile, UsageError
from harness.support.files import Json, read_json, read_toml
from harness.support.secrets import without_login
from harness.support.versions import release_matches


@dataclass(frozen=True)
class Library:
    """A checkout that was given with --with."""

    copy: Path  # free to change
    given: Path

    def files(self, pattern: str) -> list[Path]:
        return files_in(self.copy, pattern)


@dataclass(frozen=True)
class InstallRequest:
    """What to install: a release, or else the `source`. An ecosystem's `install` is given one."""

    settings: Json  # the [install] table
    repository: str
    version: str  # the release to install, unless there is a source
    lock: Path  # where this release's lock is, if it has one
    work: Path  # for downloads and build output; kept between installs of one checkout
    source: Path | None = None  # a copy of the checkout or package file, free to change
    given: Path | None = None  # the original, for messages and for git
    is_incremental: bool = False  # `work` is kept for the next install
    libraries: tuple[Library, ...] = ()

    @property
    def package(self) -> str:
        return str(self.settings["package"])

    @property
    def executable(self) -> str:
        return str(self.settings["executable"])

    @property
    def oldest_toolchain(self) -> str | None:
        """The toolchain version that port.toml asks for. A checkout's own files say it instead."""
        if self.source:
            return None
        return oldest_toolchain(self.settings, self.version)

    @property
    def copies(self) -> list[Path]:
        """The top of each library's copy, and last that of the server's checkout."""
        assert self.source is not None
        libraries = [library.copy for library in self.libraries]
        return [*libraries, self.source]

    def files(self, pattern: str) -> list[Path]:
        assert self.source is not None
        return files_in(self.source, pattern)

    def files_with_libraries(self, pattern: str) -> list[Path]:
        """Like `files`, with those of the libraries first, so that they win over the checkout's."""
        found = []
        for library in self.libraries:
            found += library.files(pattern)
        return found + self.files(pattern)

    def manifest(self, pattern: str, names_package: Callable[[Path], bool]) -> Path:
        """The topmost file of the checkout that fits `pattern` and declares the package."""
        for path in self.files(pattern):
            if names_package(path):
                return path
        raise self.wrong_source(f"no {pattern} in it declares {self.package}")

    def package_file(self, *suffixes: str) -> Path | None:
        """The source, if it is a file. It must then be of a kind that the ecosystem installs."""
        if self.source is None or self.source.is_dir():
            return None
        if not self.source.name.endswith(suffixes):
            raise self.wrong_source(f"not a {' or '.join(suffixes)} file")
        return self.source

    def refuse_package_file(self) -> None:
        """Raise if the source is a file. This is for an ecosystem that has no package files."""
        if self.source is not None and not self.source.is_dir():
            raise self.wrong_source("not a folder")

    def package_files(self, suffix: str) -> list[Path]:
        """The source if it is such a file, or its files if it is a folder of nothing else."""
        if file := self.package_file(suffix):
            return [file]
        if self.source is None:
            return []
        files = sorted(self.source.iterdir())
        if all(file.name.endswith(suffix) for file in files):
            return files
        return []

    def wrong_source(self, cause: str) -> UsageError:
        return UsageError(
            f"--from {self.given}: {cause}.",
            f"Give a checkout of {without_login(self.repository)}, from its top.",
        )

    def require_checkout_for_libraries(self) -> None:
        """Refuse --with for a release, if the toolchain can add a library only to a checkout."""
        if self.libraries and not self.is_checkout:
            raise UsageError(
                "--with: this toolchain cannot put a library into a release or a package file.",
                "Give the server's checkout too, with --from.",
            )

    @property
    def is_checkout(self) -> bool:
        if self.source is None or not self.source.is_dir():
            return False
        return not all(file.suffix in PACKAGE_SUFFIXES for file in self.source.iterdir())

    def require_libraries_used(self, used: Iterable[Path]) -> None:
        """Refuse a library that holds none of `used`, the paths that went into the build.

        The report would otherwise name a library that was never tested.
        """
        paths = list(used)
        for library in self.libraries:
            if not any(path.is_relative_to(library.copy) for path in paths):
                raise UsageError(
                    f"--with {library.given}: {self.package} depends on no package in it.",
                    "Give the checkout of a library that the server uses, from its top.",
                )

    def require_inside(self, manifest: Path, dependency: str, path: str) -> None:
        """Refuse a dependency that `manifest`, a file of a copy, takes from outside that copy."""
        if not self.leads_out(manifest, path):
            return
        copy, given = self.checkout_of(manifest)
        original = given / manifest.relative_to(copy)
        place = os.path.normpath(original.parent / path)
        raise UsageError(
            f"{original}: {dependency} comes from {place}, which a build does not see.",
            f"Give that checkout too: --with {shlex.quote(place)}",
        )

    def leads_out(self, manifest: Path, path: str) -> bool:
        """Whether `path`, as `manifest` states it, lies outside the copy that holds `manifest`."""
        copy, _ = self.checkout_of(manifest)
        return not Path(os.path.normpath(manifest.parent / path)).is_relative_to(copy)

    def checkout_of(self, manifest: Path) -> tuple[Path, Path]:
        """The copy that holds the file, and its original."""
        for library in self.libraries:
            if manifest.is_relative_to(library.copy):
                return library.copy, library.given
        assert self.source and self.given
        return self.source, self.given


def files_in(checkout: Path, pattern: str) -> list[Path]:
    """The files whose name fits `pattern`, topmost first. Those in node_modules are left out."""
    found = []
    for parent, folders, names in os.walk(checkout):
        if "node_modules" in folders:
            folders.remove("node_modules")
        found += [Path(parent, name) for name in fnmatch.filter(names, pattern)]
    return sorted(found, key=lambda path: (len(path.parts), path))


@dataclass(frozen=True)
class Built:
    """The fields of `Installed` that only the ecosystem knows."""

    command: list[Word]
    version: str  # empty if the source states none
    toolchain: str
    dependencies: dict[str, str]
    env: dict[str, str] = field(default_factory=dict)
    path: list[str] = field(default_factory=list)
    mounts: list[str] = field(default_factory=list)  # besides the job's folder
    notes: list[str] = field(default_factory=list)
    commit: str | None = None


def oldest_toolchain(settings: Json, version: str) -> str | None:
    """The toolchain version that a release needs. The last range that holds the release decides."""
    oldest = None
    for releases, needed in settings.get("toolchain", {}).items():
        if release_matches(version, releases):
            oldest = needed
    return oldest


def read_manifest(path: Path) -> Json:
    """A TOML or JSON file of a checkout; empty if it is broken, as test data often is."""
    try:
        content = read_json(path) if path.suffix == ".json" else read_toml(path)
    except InvalidFile:
        return {}
    return content if isinstance(content, dict) else {}


def require_program(job: Job, path: Path) -> Path:
    if not path.is_file():
        raise InstallError(
            f"{job.title}: the package holds no {path.name}.\nLog: {job.log}",
            "Check the [install] table of port.toml against what the package provides.",
        )
    return path


def shared_libraries(job: Job, program: Path) -> str:
    """What `ldd` says of a program that a package built. It may run some of that program."""
    # It fails for a script or a static program, which needs none.
    command: list[Word] = ["sh", "-c", 'ldd "$0" 2>&1 || true', program]
    return job.run("listing its libraries", command, seconds=ASK_SECONDS)


def mounts_for(job: Job, program: Path) -> list[str]:
    """The program's libraries outside /usr.

    A package could name any of the user's files as a library, so only those that the build was
    allowed to read count.
    """
    libraries = []
    for library in programs.libraries_in(shared_libraries(job, program)):
        if any(library.is_relative_to(shown) for shown in job.readable):
            libraries.append(library)
    return programs.mountable(libraries)


def advice_if_refused(registry: str) -> str:
    """The next step when a registry does not supply a release."""
    return (
        f"Check the version and that {registry} can be reached, "
        "or give a checkout with --from or a built server with --server."
    )
