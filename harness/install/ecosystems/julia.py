"""Julia packages that are in no registry: from their repository at a revision, or a checkout."""

import dataclasses
import re
import shutil
from pathlib import Path

from harness.install import programs
from harness.install.installer import Built, InstallRequest, read_manifest, refused, require_program
from harness.install.job import ASK_SECONDS, Job, Word, inherited
from harness.install.toolchain import Toolchain, numbers
from harness.support.errors import InstallError
from harness.support.files import read_toml

JULIA = Toolchain(
    "julia",
    "julia",
    "bin/julia",
    oldest="1.10",
    locate=("julia", "--startup-file=no", "-e", 'print(joinpath(Sys.BINDIR, "julia"))'),
)
_SCRIPT = Path(__file__).with_name("julia.jl")
_GIT_SETTINGS = r"^(https?\..*|url\..*\.insteadof)$"


def install(request: InstallRequest, job: Job) -> Built:
    request.package_file()
    # Julia loads a developed package from where it lies, so the source stays in the entry.
    source, commit = job.folder / "source", None
    if request.source:
        shutil.move(request.source, source)
    else:
        JULIA.choose(job.title, request.oldest_toolchain)
        commit = _clone(request, job, source)
    request = dataclasses.replace(request, source=source)
    packages = _local_packages(request)
    julia = JULIA.provide(job, _oldest_julia(packages))
    depot, project = job.folder / "depot", job.folder / "project"
    # The empty entry stands for Julia's own depots, which hold the compiled standard library.
    job.env |= {**_network(julia.program), "JULIA_DEPOT_PATH": f"{depot}:"}
    start: list[Word] = [julia.program, "--startup-file=no", f"--project={project}"]
    folders = [path.parent for path in packages]
    job.run(
        "resolving and precompiling",
        [*start, _SCRIPT, request.package, job.folder / "bin", *folders],
        next_step=refused("Julia's General registry"),
    )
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


def _clone(request: InstallRequest, job: Job, folder: Path) -> str:
    """Check out the release's tag, or a commit. Not a branch: it would move on from the cache."""
    git = programs.find("git")
    if git is None:
        raise InstallError(
            f"{job.title} needs git.", "Install git, or give a checkout with --from."
        )
    address = request.repository
    if re.fullmatch(r"[\w.-]+/[\w.-]+", address):
        address = f"https://github.com/{address}.git"
    job.env |= {**inherited("GIT_SSL_*"), "GIT_TERMINAL_PROMPT": "0"}
    settings = programs.ask(git, "config", "--global", "--get-regexp", _GIT_SETTINGS, stderr=False)
    for key, _, value in (line.partition(" ") for line in settings.splitlines()):
        job.env |= _git_setting(job, key, value)
    advice = refused(request.repository)
    ask: list[Word] = [git, "ls-remote", "--tags", "--refs", "--", address]
    tags = job.run("asking the repository", ask, seconds=ASK_SECONDS, next_step=advice).split()
    revision = f"refs/tags/v{request.version.removeprefix('v')}"
    if revision not in tags:
        revision = request.version
        if not re.fullmatch(r"[0-9a-f]{7,40}", revision):
            known = ", ".join(tag.removeprefix("refs/tags/") for tag in tags[1::2][-8:])
            raise InstallError(
                f"{job.title}: {request.repository} has no such tag. It has: {known or 'none'}.",
                "Name a release or a commit after the @.",
            )
    job.run("cloning", [git, "clone", "-qn", "--", address, folder], next_step=advice)
    job.run("checking out", [git, "checkout", "-q", revision, "--"], cwd=folder, next_step=advice)
    commit = job.run("naming it", [git, "rev-parse", "HEAD"], cwd=folder, seconds=ASK_SECONDS)
    shutil.rmtree(folder / ".git")
    return commit.strip()


def _git_setting(job: Job, key: str, value: str) -> dict[str, str]:
    """As variables, since a proxy's address may hold a password and commands are logged."""
    number = int(job.env.get("GIT_CONFIG_COUNT", "0"))
    return {
        f"GIT_CONFIG_KEY_{number}": key,
        f"GIT_CONFIG_VALUE_{number}": value,
        "GIT_CONFIG_COUNT": str(number + 1),
    }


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
    settings = inherited("JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE", "JULIA_SSL_*", "JULIA_CPU_TARGET")
    bundle = julia.parent.parent / "ssl/cacert.pem"  # conda-forge's build does not look here itself
    if bundle.is_file() and not inherited("SSL_CERT_FILE", "SSL_CERT_DIR"):
        settings.setdefault("JULIA_SSL_CA_ROOTS_PATH", str(bundle))
    return settings
