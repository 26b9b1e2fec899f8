"""What an ecosystem's module is given, and what it gives back."""

import fnmatch
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.install.job import Job, Word
from harness.support.errors import InstallError, InvalidFile, UsageError
from harness.support.files import Json, read_json, read_toml
from harness.support.versions import release_matches


@dataclass(frozen=True)
class InstallRequest:
    settings: Json  # the [install] table
    repository: str
    version: str  # the release to install, unless there is a source
    lock: Path  # where this release's lock is, if it has one
    work: Path  # for downloads and build output; kept between installs of one checkout
    source: Path | None = None  # a copy of the checkout or package file, free to change
    given: Path | None = None  # the original, for messages and for git
    is_incremental: bool = False  # `work` is kept for the next install

    @property
    def package(self) -> str:
        return str(self.settings["package"])

    @property
    def executable(self) -> str:
        return str(self.settings["executable"])

    @property
    def oldest_toolchain(self) -> str | None:
        """What port.toml says that this release needs. A checkout speaks for itself."""
        return None if self.source else oldest_toolchain(self.settings, self.version)

    def files(self, pattern: str) -> list[Path]:
        """Those of the checkout that fit, topmost first, without the packages that npm fetched."""
        assert self.source is not None
        found = []
        for parent, folders, names in os.walk(self.source):
            if "node_modules" in folders:
                folders.remove("node_modules")
            found += [Path(parent, name) for name in fnmatch.filter(names, pattern)]
        return sorted(found, key=lambda path: (len(path.parts), path))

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
            kinds = f"a {' or '.join(suffixes)} file" if suffixes else "a folder"
            raise self.wrong_source(f"not {kinds}")
        return self.source

    def package_files(self, suffix: str) -> list[Path]:
        """The source if it is such a file, or its files if it is a folder of nothing else."""
        if file := self.package_file(suffix):
            return [file]
        files = sorted(self.source.iterdir()) if self.source else []
        return files if all(file.name.endswith(suffix) for file in files) else []

    def wrong_source(self, cause: str) -> UsageError:
        return UsageError(
            f"--from {self.given}: {cause}.", f"Give a checkout of {self.repository}, from its top."
        )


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
    ranges: dict[str, str] = settings.get("toolchain", {})
    found = [need for span, need in ranges.items() if release_matches(version, span)]
    return found[-1] if found else None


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


def refused(registry: str) -> str:
    """The next step when a registry does not supply a release."""
    return (
        f"Check the version and that {registry} can be reached, "
        "or give a checkout with --from or a built server with --server."
    )
