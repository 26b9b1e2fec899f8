"""Julia packages that are in no registry: from their repository at a revision, or a checkout."""

import dataclasses
import re
import shutil
from pathlib import Path

from harness.install.installer import Built, InstallRequest, read_manifest, require_program
from harness.install.job import Job, Word, inherited
from harness.install.repository import Repository
from harness.install.toolchain import Toolchain, numbers
from harness.support.files import read_toml

JULIA = Toolchain(
    "julia",
    "julia",
    "bin/julia",
    oldest="1.10",
    locate=("julia", "--startup-file=no", "-e", 'print(joinpath(Sys.BINDIR, "julia"))'),
)
_SCRIPT = Path(__file__).with_name("julia.jl")


def install(request: InstallRequest, job: Job) -> Built:
    request.package_file()
    # Julia loads a developed package from where it lies, so the source stays in the entry.
    source, commit = job.folder / "source", None
    declared = request.oldest_toolchain or "0"
    if request.source:
        shutil.copytree(request.source, source, symlinks=True)
    else:
        JULIA.provide(job, declared)  # a missing Julia is the first thing to hear of
        repository = Repository(request.repository, job)
        commit = repository.copy_commit(repository.commit_of_release(request.version), source)
    request = dataclasses.replace(request, source=source)
    packages = _local_packages(request)
    julia = JULIA.provide(job, max(declared, _oldest_julia(packages), key=numbers))
    depot, project = job.folder / "depot", job.folder / "project"
    kept_depot = request.work / "depot"  # the dependencies, as the last install compiled them
    if kept_depot.is_dir():
        shutil.copytree(kept_depot, depot, symlinks=True)
    # The empty entry stands for Julia's own depots, which hold the compiled standard library.
    job.env |= {**_network(julia.program), "JULIA_DEPOT_PATH": f"{depot}:"}
    # Code for this machine's own CPU is compiled again, at every start, wherever a cache or an
    # image is restored on another.
    job.env |= {"JULIA_CPU_TARGET": "generic", **inherited("JULIA_CPU_TARGET")}
    start: list[Word] = [julia.program, "--startup-file=no", f"--project={project}"]
    folders = [path.parent for path in packages]
    job.run(
        "resolving and precompiling",
        [*start, _SCRIPT, request.package, job.folder / "bin", *folders],
        next_step="If the log shows a download, check that Julia's package server, or "
        "JULIA_PKG_SERVER, can be reached. Otherwise the package does not compile on this Julia.",
    )
    if request.is_incremental and not kept_depot.is_dir():
        shutil.copytree(depot, job.scratch / "depot", symlinks=True).rename(kept_depot)
    launcher = require_program(job, job.folder / "bin" / request.executable)
    resolved = read_toml(project / "Manifest.toml")["deps"]
    versions = {name: str(found[0].get("version", "")) for name, found in resolved.items()}
    return Built(
        command=[launcher],
        version=versions.pop(request.package),
        toolchain=julia.label,
        dependencies={name: version for name, version in versions.items() if version},
        env={"JULIA_DEPOT_PATH": f"{{tmp}}/julia-depot:{depot}:"},
        path=[str(julia.program.parent)],
        mounts=julia.mounts,
        notes=julia.notes,
        commit=commit,
    )


def latest(request: InstallRequest, job: Job) -> str:
    return Repository(request.repository, job).latest_release()


def _local_packages(request: InstallRequest) -> list[Path]:
    """The project files of the server and of what it needs from the same repository."""
    assert request.source is not None
    paths = sorted(request.source.rglob("Project.toml"), key=lambda path: -len(path.parts))
    by_name = {read_manifest(path).get("name"): path for path in paths}
    named = request.source / request.settings.get("subdirectory", "") / "Project.toml"
    if read_manifest(named).get("name") != request.package:
        named = request.manifest("Project.toml", lambda path: path == by_name.get(request.package))
    found = [named]
    for path in found:
        needed = [by_name.get(name) for name in read_manifest(path).get("deps", {})]
        found += [other for other in needed if other and other not in found]
    return found


def _oldest_julia(packages: list[Path]) -> str:
    floors = []
    for path in packages:
        ranges = str(read_manifest(path).get("compat", {}).get("julia", ""))
        floors.append(min(re.findall(r"\d[\d.]*", ranges) or ["1"], key=numbers))
    return str(max(floors, key=numbers))


def _network(julia: Path) -> dict[str, str]:
    settings = inherited("JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE", "JULIA_SSL_*")
    bundle = julia.parent.parent / "ssl/cacert.pem"  # conda-forge's build does not look here itself
    if bundle.is_file() and not inherited("SSL_CERT_FILE", "SSL_CERT_DIR"):
        settings.setdefault("JULIA_SSL_CA_ROOTS_PATH", str(bundle))
    return settings
