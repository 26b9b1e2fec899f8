"""From a target to a server that is ready to start."""

import contextlib
import dataclasses
import os
import re
import shlex
import sys
from pathlib import Path

from harness.install import conda, programs, server
from harness.install.archives import find_archive
from harness.install.cache import Entry
from harness.install.checkout import read_folder, read_source, tags_of
from harness.install.installer import InstallRequest
from harness.install.job import Job
from harness.install.releases import resolve
from harness.install.repository import Repository
from harness.install.tools import provide_python
from harness.install.workspace import Workspace
from harness.model.ports import Installed, Origin, Port, Target
from harness.support.errors import InstallError, InvalidFile, UsageError
from harness.support.files import Json
from harness.support.paths import CONTRACTS, PACKAGE, PORTS
from harness.support.progress import Progress
from harness.support.versions import is_commit

# A version reaches command lines and paths, so it may not look like an option or leave a folder.
_VERSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z.+_!-]{0,99}")


def install_port(target: Target, progress: Progress) -> Installed:
    extra = [_mount(path) for path in target.mounts]
    installed = _install(resolve(target, progress), progress)
    return dataclasses.replace(installed, mounts=list(dict.fromkeys([*installed.mounts, *extra])))


def _mount(path: Path) -> str:
    place = programs.absolute(path)
    if not os.access(place, os.F_OK):
        raise UsageError(f"Cannot mount {place}: no such file or folder.", "Correct that path.")
    return str(place)


def _install(target: Target, progress: Progress) -> Installed:
    port = target.port
    if target.server is not None:
        return server.describe(target.server, target.version, Path.cwd())
    ecosystem = port.install["ecosystem"]
    if ecosystem == "server":
        return _default_server(target)
    if ecosystem == "bundled":
        return _bundled(target, progress)
    if ecosystem == "harness":
        return _own_server(port)
    return _package(target, progress)


def _own_server(port: Port) -> Installed:
    """`conform serve`, on the interpreter and libraries that we are running on."""
    command = [sys.executable, "-P", "-m", "harness", "serve"]
    found = server.describe(command, port.version, port.folder)
    mounts = programs.mountable([*map(Path, found.mounts), PACKAGE, PORTS, CONTRACTS])
    return dataclasses.replace(found, origin="bundled", source="conform serve", mounts=mounts)


def _default_server(target: Target) -> Installed:
    port = target.port
    if target.source is not None or "command" not in port.install:
        named = port.name if port.folder.parent == PORTS else shlex.quote(str(port.folder))
        raise InstallError(
            f"{port.name} has no package to install.",
            f"Build the server from {port.repository or 'its source'}, "
            f"then run `conform run {named} --server PATH`.",
        )
    installed = server.describe(port.install["command"], target.version, port.folder)
    extra = [_mount(port.folder / Path(p).expanduser()) for p in port.install.get("mounts", ())]
    return dataclasses.replace(installed, mounts=[*installed.mounts, *extra])


def _bundled(target: Target, progress: Progress) -> Installed:
    port = target.port
    folder = (target.source or port.folder / port.install["module"]).resolve()
    if not (folder / "__main__.py").is_file():
        raise InvalidFile(
            f"{port.folder / 'port.toml'}: install.module: {folder} has no __main__.py.",
            "Name the folder of a Python package, relative to port.toml.",
        )
    python = provide_python(progress)
    source = read_folder(folder)

    def build(job: Job) -> Json:
        copy = source.copy_to(job.folder / folder.name)
        job.run("compiling bytecode", [python["program"], "-I", "-m", "compileall", "-q", copy])
        return {}

    entry = Entry.of(port.name, source.fingerprint, folder.name, python["program"])
    entry.provide(port.name, build, progress)
    return Installed(
        command=[python["program"], "-I", "-S", str(entry.folder / folder.name)],
        version=port.version,
        origin="bundled",
        source=str(port.install["module"]),
        mounts=[str(entry.folder), *python["mounts"]],
        toolchain=f"python {python['version']}",
    )


def release_lock(port: Port, version: str) -> Path:
    if not _VERSION.fullmatch(version):
        raise UsageError(
            f"{port.name}@{version}: that is not a version.",
            f"Write it as in {port.name}@{port.version}.",
        )
    return port.file(f"locks/{version}.txt")


def release_entry(port: Port, version: str) -> Entry:
    """Where a release, or a commit, is installed."""
    lock = release_lock(port, version)
    label = f"{port.name}-{version}"
    return Entry.of(label, *_inputs(port), lock.is_file() and lock.read_bytes())


def _inputs(port: Port) -> list[object]:
    ecosystem = port.install["ecosystem"]
    lock = conda.lock_path(ecosystem)
    inputs: list[object] = [port.install, port.repository, lock.is_file() and lock.read_bytes()]
    if archive := find_archive(ecosystem):
        inputs.append(archive.sha256)
    return inputs


def require_programs(port: Port) -> None:
    """Those that port.toml says an install needs on PATH."""
    missing = [name for name in port.install.get("needs", ()) if not programs.find(name)]
    if missing:
        names = " and ".join(missing)
        raise InstallError(
            f"Installing {port.name} needs {names}, which PATH lacks.",
            f"Install {names}, or use --isolation docker.",
        )


def _package(target: Target, progress: Progress) -> Installed:
    port = target.port
    version = target.version or port.version
    lock = release_lock(port, version)
    source = read_source(target.source) if target.source else None
    at_commit = source is None and is_commit(version)
    workspace = Workspace(port.name, source.path) if source and not source.is_packaged else None
    if source:
        title = f"{port.name} from {source.path}"
        inputs = [*_inputs(port), source.fingerprint]
        if workspace:
            inputs += [str(source.path), tags_of(source), lock.is_file() and lock.read_bytes()]
        entry = Entry.of(f"{port.name}-local", *inputs)
    else:
        title = f"{port.name} {version}"
        entry = release_entry(port, version)

    def build(job: Job) -> Json:
        from harness.install.ecosystems import ECOSYSTEMS  # a warm start has no use for them

        require_programs(port)
        ecosystem = ECOSYSTEMS[port.install["ecosystem"]]
        with workspace.building(job) if workspace else contextlib.nullcontext(job) as job:
            work = workspace.folder if workspace else job.scratch
            copy, given, commit = None, None, None
            if source:
                copy, given = source.copy_to(work / "source", ecosystem.build_output), source.path
            elif at_commit:
                copy = given = work / "source"
                commit = Repository(port.repository, job).copy_commit(version, copy)
            request = InstallRequest(
                port.install, port.repository, version, lock, work, copy, given, bool(workspace)
            )
            built = ecosystem.install(request, job)
        mounts = [str(job.folder), *built.mounts]
        if workspace:
            workspace.keep_only(entry, mounts, title, progress)
        return {
            **dataclasses.asdict(built),
            "command": [str(word) for word in built.command],
            "mounts": mounts,
            "commit": commit or built.commit,
        }

    if workspace:
        workspace.use(entry)
    facts = entry.provide(title, build, progress)
    if source:
        origin: Origin = "package" if source.is_packaged else "checkout"
        # A source that states no version has the one that the user gave it, if any.
        stated = facts["version"] or target.version or "local"
        facts = {**facts, "version": stated, "commit": source.commit, "dirty": source.dirty}
        return Installed(**facts, origin=origin, source=str(source.path))
    if at_commit:
        # It states the version of some release, and must not be taken for that release.
        stated = "+".join(filter(None, [facts["version"], f"g{facts['commit'][:10]}"]))
        return Installed(**{**facts, "version": stated}, origin="commit", source=port.repository)
    facts = {**facts, "version": facts["version"] or version}
    if facts["commit"] or "package" not in port.install:
        return Installed(**facts, origin="repository", source=port.repository)
    return Installed(**facts, origin="registry", source=port.install["package"])
