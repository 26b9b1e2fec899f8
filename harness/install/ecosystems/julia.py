"""Julia packages that are in no registry: from their repository at a revision, or a checkout."""

import dataclasses
import re
import shutil
from pathlib import Path

from harness.install.confinement import remove_unsafe_files
from harness.install.installer import Built, InstallRequest, Library, read_manifest, require_program
from harness.install.job import Job, Word
from harness.install.network import inherited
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
    depot, project = job.folder / "depot", job.folder / "project"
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
    job.env |= inherited("JULIA_CPU_TARGET")
    notes = list(julia.notes)
    pins = request.lock.read_text() if request.lock.is_file() and commit else ""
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
    resolved = read_toml(project / "Manifest.toml")["deps"]
    versions = {name: str(found[0].get("version", "")) for name, found in resolved.items()}
    uses_registry = any("git-tree-sha1" in found[0] for found in resolved.values())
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
    """Julia loads a developed package from where it lies. Also gives a release's commit."""
    source, commit = job.folder / "source", None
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
    return dataclasses.replace(
        request, source=source, given=given, libraries=tuple(libraries)
    ), commit


def latest(request: InstallRequest, job: Job) -> str:
    return Repository(request.repository, job).latest_release()


def _local_packages(request: InstallRequest) -> list[Path]:
    """The project files of the server and of what it needs from its repository and libraries."""
    assert request.source is not None
    paths = [path for library in request.libraries for path in library.files("Project.toml")]
    by_name: dict[str, Path] = {}
    for path in (*paths, *request.files("Project.toml")):
        by_name.setdefault(_name_in(path), path)
    named = request.source / request.settings.get("subdirectory", "") / "Project.toml"
    if _name_in(named) != request.package:
        named = request.manifest("Project.toml", lambda path: _name_in(path) == request.package)
    found = [named]
    for path in found:
        needed = [by_name.get(name) for name in read_manifest(path).get("deps", {})]
        found += [other for other in needed if other and other not in found]
        _check_sources(request, path, by_name)
    request.require_libraries_used(found)
    return found


def _name_in(project: Path) -> str:
    return str(read_manifest(project).get("name", ""))


def _check_sources(request: InstallRequest, project: Path, local: dict[str, Path]) -> None:
    """A [sources] table outranks a developed package, so its entries must agree with ours."""
    import tomlkit

    content = read_manifest(project)
    for name, source in content.get("sources", {}).items():
        if name not in local:
            request.require_inside(project, name, source.get("path", "."))
        elif (project.parent / source.get("path", "")).resolve() != local[name].parent:
            content["sources"][name] = {"path": str(local[name].parent)}
            write_atomic(project, tomlkit.dumps(content))


def _oldest_julia(packages: list[Path]) -> str:
    floors = []
    for path in packages:
        ranges = str(read_manifest(path).get("compat", {}).get("julia", ""))
        floors.append(min(re.findall(r"\d[\d.]*", ranges) or ["1"], key=numbers))
    return str(max(floors, key=numbers))


def _configure_network(job: Job) -> None:
    job.env |= inherited("JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE", "JULIA_SSL_NO_VERIFY_HOSTS")
    if server := job.env.get("JULIA_PKG_SERVER"):
        address = server if "://" in server else f"https://{server}"
        verifies = "JULIA_SSL_NO_VERIFY_HOSTS" not in job.env
        relayed = job.network.mirror("JULIA_PKG_SERVER", address.rstrip("/"), verifies=verifies)
        job.env["JULIA_PKG_SERVER"] = relayed
