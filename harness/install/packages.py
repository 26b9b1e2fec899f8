"""Install a port's package: a release, a commit or a checkout, with any libraries of --with."""

import dataclasses
import re
from dataclasses import asdict
from pathlib import Path

from harness.install import conda, programs
from harness.install.archives import find_archive
from harness.install.cache import CacheEntry, remove
from harness.install.checkout import Source, read_source, tags_of
from harness.install.confinement import Confine
from harness.install.installer import InstallRequest, Library
from harness.install.job import Job
from harness.install.repository import Repository
from harness.install.workspace import Workspace
from harness.model.ports import Installed, Origin, Port, Target
from harness.support.errors import InstallError, UsageError
from harness.support.files import Json
from harness.support.progress import Progress
from harness.support.secrets import without_login
from harness.support.versions import is_commit

# A version reaches command lines and paths, so it may not look like an option or leave a folder.
_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+_!-]{0,99}")
# The ecosystems whose toolchain can be told to take a dependency from a folder.
_WITH_OVERRIDE = ("python", "cargo", "go", "npm", "julia", "rubygems", "maven")


def release_lock(port: Port, version: str) -> Path:
    if not _VERSION.fullmatch(version):
        raise UsageError(
            f"{port.name}@{version}: that is not a version.",
            f"Write it as in {port.name}@{port.version}.",
        )
    return port.file(f"locks/{version}.txt")


def release_entry(port: Port, version: str) -> CacheEntry:
    """Where a release, or a commit, is installed."""
    lock = release_lock(port, version)
    label = f"{port.name}-{version}"
    return CacheEntry.of(label, *_key_inputs(port), _key_of_lock(lock))


def _key_of_lock(lock: Path) -> bytes | bool:
    """What a lock adds to a cache key: its content, or False if there is no such file."""
    return lock.is_file() and lock.read_bytes()


def _key_inputs(port: Port) -> list[object]:
    """What every build of the port depends on: its settings, and its toolchain's lock or pin."""
    ecosystem = port.install["ecosystem"]
    lock = conda.lock_path(ecosystem)
    inputs: list[object] = [port.install, port.repository, _key_of_lock(lock)]
    if archive := find_archive(ecosystem):
        inputs.append(archive.sha256)
    return inputs


def require_programs(port: Port) -> None:
    """Raise unless PATH has every program that port.toml lists in `needs`."""
    missing = [name for name in port.install.get("needs", ()) if not programs.find(name)]
    if missing:
        names = " and ".join(missing)
        raise InstallError(
            f"Installing {port.name} needs {names}, which PATH lacks.",
            f"Install {names}, or use --isolation docker.",
        )


def require_override(target: Target) -> None:
    """Raise if the target has libraries that its kind of server cannot be built with."""
    ecosystem = target.port.install["ecosystem"]
    if not target.libraries:
        return
    if target.server is not None:
        raise UsageError("--with is for a server that is built here.", "Leave out one of the two.")
    if ecosystem not in _WITH_OVERRIDE:
        raise UsageError(
            f"--with: {target.port.name} cannot be built with another checkout of a library, "
            f"since its ecosystem, {ecosystem}, has no such override.",
            "Build the two together yourself, and give the result with --server.",
        )


def read_libraries(target: Target) -> list[Source]:
    libraries = []
    for path in target.libraries:
        library = read_source(path, "--with", target.is_copy)
        if not library.files:
            raise UsageError(f"--with {path}: not a folder.", "Give the library's checkout.")
        libraries.append(library)
    return libraries


def install_package(target: Target, confine: Confine, progress: Progress) -> Installed:
    package = _Package(target, confine, progress)
    return package.described(package.entry.provide(package.title, package.build, progress))


class _Package:
    """One target's package: where it is cached, how it is built, and what a report calls it."""

    def __init__(self, target: Target, confine: Confine, progress: Progress) -> None:
        self._target = target
        self._port = target.port
        self._confine = confine
        self._progress = progress
        self._version = target.version or target.port.version
        self._lock = release_lock(target.port, self._version)
        self._source = None
        self.title = f"{target.port.name} {self._version}"
        if target.source:
            self._source = read_source(target.source, is_copy=target.is_copy)
            self.title = f"{target.port.name} from {self._source.path}"
        self._libraries = read_libraries(target)
        self._checkouts = list(self._libraries)  # people edit these, so their output is kept
        if self._source and not self._source.is_packaged:
            self._checkouts.insert(0, self._source)
        self.entry = self._entry()

    def _entry(self) -> CacheEntry:
        if not self._source and not self._libraries:
            return release_entry(self._port, self._version)
        inputs = _key_inputs(self._port)
        inputs.append(self._source.fingerprint if self._source else self._version)
        inputs.append(_key_of_lock(self._lock))
        for checkout in self._checkouts:
            inputs.append([str(checkout.path), checkout.fingerprint, tags_of(checkout)])
        return CacheEntry.of(f"{self._port.name}-local", *inputs)

    def build(self, job: Job) -> Json:
        """Fill the entry, and give the fields of `Built` for the cache to keep."""
        require_programs(self._port)
        if not self._checkouts:
            return self._build_in(job.scratch, job)
        workspace = Workspace(self._port.name, [checkout.path for checkout in self._checkouts])
        with workspace.building(self.entry, self.title, self._progress) as lasting_job:
            facts = self._build_in(workspace.folder, lasting_job)
        workspace.keep_only(self.entry, facts["mounts"], self.title, self._progress)
        return facts

    def _build_in(self, work: Path, job: Job) -> Json:
        from harness.install.ecosystems import ECOSYSTEMS  # a warm start has no use for them

        ecosystem = ECOSYSTEMS[self._port.install["ecosystem"]]
        job.confinement = self._confine(self._progress)
        for name in ("git", *self._port.install.get("needs", ())):
            if program := programs.find(name):
                job.allow_reading(*programs.mountable(programs.paths_needed_by(program)))
        copy = given = commit = None
        if self._source:
            copy = self._source.copy_to(work / "source", ecosystem.build_output)
            given = self._source.path
        elif is_commit(self._version):
            copy = given = work / "source"
            remove(copy)
            commit = Repository(self._port.repository, job).copy_commit(self._version, copy)
        libraries = []
        for number, library in enumerate(self._libraries):
            place = library.copy_to(work / f"library-{number}", ecosystem.build_output)
            libraries.append(Library(place, library.path))
        request = InstallRequest(
            settings=self._port.install,
            repository=self._port.repository,
            version=self._version,
            lock=self._lock,
            work=work,
            source=copy,
            given=given,
            is_incremental=bool(self._checkouts),
            libraries=tuple(libraries),
        )
        built = ecosystem.install(request, job)
        return {
            **dataclasses.asdict(built),
            "command": [str(word) for word in built.command],
            "mounts": [str(job.folder), *built.mounts],
            "commit": commit or built.commit,
        }

    def described(self, facts: Json) -> Installed:
        facts = {**facts, "libraries": [library.described() for library in self._libraries]}
        repository = without_login(self._port.repository)
        if self._source:
            origin: Origin = "package" if self._source.is_packaged else "checkout"
            # A source that states no version has the one that the user gave it, if any.
            facts["version"] = facts["version"] or self._target.version or "local"
            return Installed(**{**facts, **asdict(self._source.described())}, origin=origin)
        if is_commit(self._version):
            # It states the version of some release, and must not be taken for that release.
            stated = facts["version"]
            commit = f"g{facts['commit'][:10]}"
            facts["version"] = f"{stated}+{commit}" if stated else commit
            return Installed(**facts, origin="commit", source=repository)
        facts["version"] = facts["version"] or self._version
        if facts["commit"] or "package" not in self._port.install:
            return Installed(**facts, origin="repository", source=repository)
        return Installed(**facts, origin="registry", source=self._port.install["package"])
