"""From a target to a server that is ready to start."""

import dataclasses
import os
import shlex
import sys
from pathlib import Path

from harness.install import programs, server
from harness.install.bubblewrap import in_bubblewrap
from harness.install.cache import CacheEntry
from harness.install.checkout import read_folder
from harness.install.confinement import Confine
from harness.install.job import Job
from harness.install.packages import install_package, require_override
from harness.install.releases import resolve
from harness.install.tools import provide_python
from harness.model.ports import Installed, Port, Target
from harness.support.errors import InstallError, InvalidFile, UsageError
from harness.support.files import Json
from harness.support.paths import CONTRACTS, PACKAGE, PORTS
from harness.support.progress import Progress
from harness.support.secrets import without_login


def install_port(target: Target, progress: Progress, confine: Confine = in_bubblewrap) -> Installed:
    """Install the target's server, or find it cached. `confine` is called only for a build."""
    extra = [_mount(path) for path in target.mounts]
    installed = _install(resolve(target, progress), confine, progress)
    without_repeats = dict.fromkeys([*installed.mounts, *extra])
    return dataclasses.replace(installed, mounts=list(without_repeats))


def _mount(path: Path) -> str:
    place = programs.absolute(path)
    if not os.access(place, os.F_OK):
        raise UsageError(f"Cannot mount {place}: no such file or folder.", "Correct that path.")
    return str(place)


def _install(target: Target, confine: Confine, progress: Progress) -> Installed:
    port = target.port
    require_override(target)
    if target.server is not None:
        return server.describe(target.server, target.version, Path.cwd())
    ecosystem = port.install["ecosystem"]
    if ecosystem == "server":
        return _default_server(target)
    if ecosystem == "bundled":
        return _bundled(target, confine, progress)
    if ecosystem == "harness":
        return _own_server(port)
    return install_package(target, confine, progress)


def _own_server(port: Port) -> Installed:
    """`conform serve`, on the interpreter and libraries that we are running on."""
    command = [sys.executable, "-P", "-m", "harness", "serve"]
    found = server.describe(command, port.version, port.folder)
    mounts = programs.mountable([*map(Path, found.mounts), PACKAGE, PORTS, CONTRACTS])
    return dataclasses.replace(found, origin="bundled", source="conform serve", mounts=mounts)


def _default_server(target: Target) -> Installed:
    """The `command` in port.toml, for a port that has no package and was given no --server."""
    port = target.port
    if target.source is not None or "command" not in port.install:
        named = port.name if port.folder.parent == PORTS else shlex.quote(str(port.folder))
        raise InstallError(
            f"{port.name} has no package to install.",
            f"Build the server from {without_login(port.repository) or 'its source'}, "
            f"then run `conform run {named} --server PATH`.",
        )
    installed = server.describe(port.install["command"], target.version, port.folder)
    extra = []
    for path in port.install.get("mounts", ()):
        extra.append(_mount(port.folder / Path(path).expanduser()))
    return dataclasses.replace(installed, mounts=[*installed.mounts, *extra])


def _bundled(target: Target, confine: Confine, progress: Progress) -> Installed:
    """A Python package beside port.toml that needs only the standard library."""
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
        job.confinement = confine(progress)
        job.allow_reading(*python["mounts"])
        job.run("compiling bytecode", [python["program"], "-I", "-m", "compileall", "-q", copy])
        return {}

    entry = CacheEntry.of(port.name, source.fingerprint, folder.name, python["program"])
    entry.provide(port.name, build, progress)
    return Installed(
        command=[python["program"], "-I", "-S", str(entry.folder / folder.name)],
        version=port.version,
        origin="bundled",
        source=str(port.install["module"]),
        mounts=[str(entry.folder), *python["mounts"]],
        toolchain=f"python {python['version']}",
    )
