"""Julia packages that are in no registry: from their repository at a revision, or a checkout."""

import dataclasses
import re
import shutil
from pathlib import Path

from harness.install.confinement import remove_unsafe_files
from harness.install.installer import Built, InstallRequest, Library, read_manifest, require_program
from harness.install.job import Job, Word
from harness.install.network import variables_from_user
from harness.install.repository import Repository
from harness.install.toolchain import Toolchain, numbers
from harness.support.files import read_toml, write_atomic

JULIA = Toolchain(
    "julia",
    "julia",
    "bin/julia",
    oldest="1.10",
    locate=("julia", "--startup-file=no", "-e", 'print(joinpath(Sys.BINDIR, "julia"))'),
)
_SCRIPT = Path(__file__).with_name("julia.jl")


def install(request: InstallRequest, job: Job) -> Built:
    request.refuse_package_file()
    declared = request.oldest_toolchain or "0"
    request, commit = _with_sources_in_entry(request, job)
    packages = _local_packages(request)
    julia = JULIA.provide(job, max(declared, _oldest_julia(packages), key=numbers))
    depot = job.folder / "depot"
    project = job.folder / "project"
    kept_depot = request.work / "depot"  # the dependencies, as the last install compiled them
    if kept_depot.is_dir():
        shutil.copytree(kept_depot, depot, symlinks=True)
        remove_unsafe_files(job.access)  # a relative link leads elsewhere from its new place
    _configure_network(job)
    # The empty entry stands for Julia's own depots, which hold the compiled standard library.
    job.env["JULIA_DEPOT_PATH"] = f"{depot}:"
    # Code for this machine's own CPU is compiled again, at every start, wherever a cache or an
    # image is restored on another. But a Julia that was built for one CPU cannot compile for
    # `generic` (JuliaLang/julia#54482), and one from PATH may be such.
    if not julia.is_users:
        job.env["JULIA_CPU_TARGET"] = "generic"
    job.env |= variables_from_user("JULIA_CPU_TARGET")
    notes = list(julia.notes)
    pins = ""
    if commit and request.lock.is_file():  # only a release has a commit here
        pins = request.lock.read_text()
    job.allow_reading(_SCRIPT)
    start: list[Word] = [julia.program, "--startup-file=no", f"--project={project}"]
    folders = [path.parent for path in packages]
    job.run(
        "resolving and precompiling",
        [*start, _SCRIPT, request.package, job.folder / "bin", *folders],
        env={"CONFORM_PINS": pins},
        next_step="If the log shows a download, check that Julia's package server, or "
        "JULIA_PKG_SERVER, can be reached. Otherwise the package does not compile on this Julia.",
    )
    if request.is_incremental and not kept_depot.is_dir():
        shutil.copytree(depot, job.scratch / "depot", symlinks=True).rename(kept_depot)
    launcher = require_program(job, job.folder / "bin" / request.executable)
    versions = {}
    uses_registry = False
    for name, entries in read_toml(project / "Manifest.toml")["deps"].items():
        versions[name] = str(entries[0].get("version", ""))
        if "git-tree-sha1" in entries[0]:
            uses_registry = True
    if commit and uses_registry and not pins:
        notes.append(f"{job.title} has no lock, so its dependencies are the newest that fit today.")
    return Built(
        command=[launcher],
        version=versions.pop(request.package),
        toolchain=julia.label,
        dependencies={name: version for name, version in versions.items() if version},
        env={"JULIA_DEPOT_PATH": f"{{tmp}}/julia-depot:{depot}:"},
        path=[str(julia.program.parent)],
        mounts=julia.mounts,
        notes=notes,
        commit=commit,
    )


def _with_sources_in_entry(request: InstallRequest, job: Job) -> tuple[InstallRequest, str | None]:
    """Copy the sources into the cache entry, since Julia loads a package from where it lies.

    Gives the request for those copies and, for a release, its commit.
    """
    source = job.folder / "source"
    commit = None
    if request.source:
        shutil.copytree(request.source, source, symlinks=True)
    else:
        # A missing Julia is the first thing to hear of, but its large download comes last.
        JULIA.choose(job.title, request.oldest_toolchain)
        repository = Repository(request.repository, job)
        commit = repository.copy_commit(repository.commit_of_release(request.version), source)
    libraries = []
    for library in request.libraries:
        copy = shutil.copytree(library.copy, job.folder / library.copy.name, symlinks=True)
        libraries.append(Library(copy, library.given))
    given = request.given or source
    moved = dataclasses.replace(request, source=source, given=given, libraries=tuple(libraries))
    return moved, commit


def latest(request: InstallRequest, job: Job) -> str:
    return Repository(request.repository, job).latest_release()


def _local_packages(request: InstallRequest) -> list[Path]:
    """The project files of the server and of what it needs from its repository and libraries."""
    assert request.source is not None
    by_name: dict[str, Path] = {}
    for path in request.files_with_libraries("Project.toml"):
        by_name.setdefault(_name_in(path), path)
    named = request.source / request.settings.get("subdirectory", "") / "Project.toml"
    if _name_in(named) != request.package:
        named = request.manifest("Project.toml", lambda path: _name_in(path) == request.package)
    found = [named]
    for path in found:  # it grows as dependencies are found
        for name in read_manifest(path).get("deps", {}):
            if name in by_name and by_name[name] not in found:
                found.append(by_name[name])
        _check_sources(request, path, by_name)
    request.require_libraries_used(found)
    return found


def _name_in(project: Path) -> str:
    return str(read_manifest(project).get("name", ""))


def _check_sources(request: InstallRequest, project: Path, local: dict[str, Path]) -> None:
    """Point the project's [sources] at the `local` packages, since that table outranks them."""
    import tomlkit

    content = read_manifest(project)
    for name, source in content.get("sources", {}).items():
        if name not in local:
            request.require_inside(project, name, source.get("path", "."))
        elif (project.parent / source.get("path", "")).resolve() != local[name].parent:
            content["sources"][name] = {"path": str(local[name].parent)}
            write_atomic(project, tomlkit.dumps(content))


def _oldest_julia(packages: list[Path]) -> str:
    """The oldest Julia that the [compat] tables of all these projects allow."""
    floors = []
    for path in packages:
        ranges = str(read_manifest(path).get("compat", {}).get("julia", ""))
        floors.append(min(re.findall(r"\d[\d.]*", ranges) or ["1"], key=numbers))
    return str(max(floors, key=numbers))


def _configure_network(job: Job) -> None:
    job.env |= variables_from_user(
        "JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE", "JULIA_SSL_NO_VERIFY_HOSTS"
    )
    if server := job.env.get("JULIA_PKG_SERVER"):
        address = server if "://" in server else f"https://{server}"
        verifies = "JULIA_SSL_NO_VERIFY_HOSTS" not in job.env
        relayed = job.network.mirror("JULIA_PKG_SERVER", address.rstrip("/"), verifies=verifies)
        job.env["JULIA_PKG_SERVER"] = relayed
