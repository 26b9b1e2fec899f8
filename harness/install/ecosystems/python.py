"""PyPI releases, wheels and checkouts, each in a virtual environment of its own."""

import contextlib
import datetime
import importlib.metadata
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.install import conda, uv
from harness.install.cache import CacheEntry, remove
from harness.install.ecosystems import python_projects
from harness.install.installer import Built, InstallRequest, require_program
from harness.install.job import ASK_SECONDS, SEE_THE_LOG, STEP_SECONDS, Job, Word
from harness.install.tools import SandboxPython, provide_python
from harness.install.workspace import DEPENDENCIES
from harness.support.background import in_background
from harness.support.errors import InstallError
from harness.support.files import Json, write_atomic

_PYTHON_VERSION = "--python-version=3.12"  # that of sandboxes, whichever we are running on
# Loads what the launcher loads, without starting the server.
_HEALTH_CHECK = """
import sys
from importlib.metadata import entry_points
for point in entry_points(group="console_scripts", name=sys.argv[1]):
    point.load()
"""


def install(request: InstallRequest, job: Job) -> Built:
    job.env["UV_CACHE_DIR"] = str(request.work / "uv")
    server: Word = f"{request.package}=={request.version}"
    if request.source:
        server = python_projects.server_in(request)
    libraries = python_projects.of_libraries(request)
    has_own_sources = python_projects.check_sources(request, server, libraries)
    python = _python_and_wheels(request, job)
    job.allow_reading(*python["mounts"])
    if request.is_incremental and not has_own_sources:
        return _install_over_dependencies(request, job, python, server, libraries)
    return _install_with_dependencies(request, job, python, server, libraries)


def _install_with_dependencies(
    request: InstallRequest,
    job: Job,
    python: SandboxPython,
    server: Word,
    libraries: dict[str, Path],
) -> Built:
    """Install the server and all that it needs into one environment."""
    notes = list(python["notes"])
    environment = uv.VirtualEnvironment(job, python["program"])
    if request.source:
        overrides = "".join(f"{name} @ {path.as_uri()}\n" for name, path in libraries.items())
        options: list[Word] = ["--overrides", job.write_home("overrides.txt", overrides.encode())]
        # An editable package would be looked for in the copy, which no run sees.
        environment.install("--reinstall", "--no-editable", *options, server, next_step=SEE_THE_LOG)
    elif request.lock.is_file():
        job.allow_reading(request.lock)
        environment.install("--require-hashes", "--requirement", request.lock)
    else:
        cutoff = as_of_upload(job, environment.uv, python["program"], str(server))
        environment.install(*cutoff, server)
        when = f"as of {cutoff[-1]}" if cutoff else "as of today: the index gives no upload date"
        notes.append(f"{job.title} has no lock, so its dependencies are {when}.")
    versions = environment.versions()
    version = versions.pop(canonicalize_name(request.package), None)
    if version is None:
        raise request.wrong_source(f"it is not {request.package}")
    request.require_libraries_used(libraries[name] for name in libraries if name in versions)
    launcher = require_program(job, job.folder / "bin" / request.executable)
    job.run("checking it", [environment.python, "-I", "-c", _HEALTH_CHECK, request.executable])
    return Built(
        command=[launcher],
        version=version,
        toolchain=f"python {python['version']}",
        dependencies=versions,
        mounts=python["mounts"],
        notes=notes,
    )


def _python_and_wheels(request: InstallRequest, job: Job) -> SandboxPython:
    """Our Python. If it has to be fetched, the release's wheels come into uv's cache meanwhile."""
    has_python = conda.entry("python").beside("ready").exists()
    if has_python or request.is_incremental or not request.lock.is_file():
        return provide_python(job.progress)
    python = in_background(lambda: provide_python(job.progress))
    # Only wheels, and they are only unpacked, so no package's code runs.
    command: list[Word] = [uv.configure(job), "pip", "install", "--python", sys.executable]
    command += [_PYTHON_VERSION, "--no-deps", "--require-hashes", "--requirement", request.lock]
    command += ["--only-binary=:all:", "--link-mode=symlink", "--target", job.scratch / "wheels"]
    with contextlib.suppress(InstallError):  # the install itself will say what is wrong
        job.ask("fetching packages", command, seconds=STEP_SECONDS)
    remove(job.scratch / "wheels")
    return python.result()


def _install_over_dependencies(
    request: InstallRequest,
    job: Job,
    python: SandboxPython,
    server: Word,
    libraries: dict[str, Path],
) -> Built:
    """Install the server and its libraries, and share the rest with the checkout's other builds."""
    environment = uv.VirtualEnvironment(job, python["program"])
    packages = next(job.folder.glob("lib/python*/site-packages"))
    name = canonicalize_name(request.package)
    own = _install_alone(environment, packages, name, server)
    if own is None:
        raise request.wrong_source(f"it is not {request.package}")
    requirements = [Requirement(text) for text in own.requires or ()]
    # Each library that is installed adds its own requirements, which may name another library.
    chosen: dict[str, Path] = {}
    library_versions = {}
    while library := python_projects.next_to_install(request, libraries, requirements, chosen):
        chosen[library] = libraries[library]
        if installed := _install_alone(environment, packages, library, libraries[library]):
            library_versions[library] = installed.version
            requirements += python_projects.needs_of(installed, requirements, python["version"])
    wanted = [str(each) for each in requirements if canonicalize_name(each.name) not in chosen]
    entry, versions = _dependencies(request, job, python, wanted)
    needed = {canonicalize_name(each.name) for each in requirements} | versions.keys()
    request.require_libraries_used(chosen[name] for name in library_versions if name in needed)
    # After our own folder, so a library of ours is found before a release that another one needs.
    theirs = str(entry.folder / packages.relative_to(job.folder))
    write_atomic(packages / "dependencies.pth", f"import site; site.addsitedir({theirs!a})\n")
    # Importing it as a check would take longer than all the rest. The run shows such an error.
    return Built(
        command=[require_program(job, job.folder / "bin" / request.executable)],
        version=own.version,
        toolchain=f"python {python['version']}",
        dependencies=dict(sorted({**versions, **library_versions}.items())),
        mounts=[str(entry.folder), *python["mounts"]],
        notes=list(python["notes"]),
    )


def _install_alone(
    environment: uv.VirtualEnvironment, packages: Path, name: str, project: Word
) -> importlib.metadata.Distribution | None:
    """Install `project` without its dependencies. Gives None if it is not the package `name`."""
    next_step = SEE_THE_LOG if isinstance(project, Path) else uv.NEXT_STEP
    environment.install("--no-deps", "--reinstall-package", name, project, next_step=next_step)
    for distribution in importlib.metadata.distributions(path=[str(packages)]):
        if canonicalize_name(distribution.name) == name:
            return distribution
    return None


def _dependencies(
    request: InstallRequest, job: Job, python: SandboxPython, wanted: list[str]
) -> tuple[CacheEntry, dict[str, str]]:
    """An environment with these requirements, and the version of each package in it."""
    lock = request.lock.read_text() if request.lock.is_file() else ""

    def build(inner: Job) -> Json:
        inner.confinement = job.confinement
        inner.allow_reading(*python["mounts"])
        inner.writable.append(request.work)
        inner.env["UV_CACHE_DIR"] = job.env["UV_CACHE_DIR"]
        shared = uv.VirtualEnvironment(inner, python["program"])
        listed = inner.write_home("wanted.in", "\n".join(wanted).encode())
        # uv keeps the versions in its output file where they still fit. So a checkout gets the
        # dependencies of the release, whose known failures it is compared with.
        pins = inner.write_home("pins.txt", lock.encode())
        resolve: list[Word] = [shared.uv, "pip", "compile", "--python", shared.python, listed]
        inner.run("resolving dependencies", [*resolve, "-q", "-o", pins], next_step=uv.NEXT_STEP)
        shared.install("--requirement", pins)
        return {"versions": shared.versions(), "mounts": python["mounts"]}

    entry = CacheEntry.of(DEPENDENCIES, str(request.work), python["program"], wanted, lock)
    return entry, entry.provide(job.title, build, job.progress)["versions"]


def latest(request: InstallRequest, job: Job) -> str:
    package = _ask_index(job, uv.configure(job), sys.executable, request.package, _PYTHON_VERSION)
    return str(package["version"])


def _ask_index(job: Job, program: str, python: Word, requirement: str, *options: str) -> Json:
    """The release that uv picks, as a pylock.toml describes it."""
    wanted = job.write_home("release.in", requirement.encode())
    command: list[Word] = [program, "pip", "compile", "--python", python, "--no-deps", wanted]
    command += [*options, *uv.without_builds_unless_confined(job)]
    command += ["--format=pylock.toml", "--quiet"]
    answer = job.run("asking the index", command, seconds=ASK_SECONDS, next_step=uv.NEXT_STEP)
    package: Json = tomllib.loads(answer)["packages"][0]
    return package


def as_of_upload(job: Job, program: str, python: Word, requirement: str) -> list[str]:
    """uv's options that hide all that was published after the release, if the index dates it."""
    package = _ask_index(job, program, python, requirement)
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    times = [file["upload-time"] for file in files if "upload-time" in file]
    if not times:
        return []
    # The extra second keeps the release's own last file in, though the time is cut to seconds.
    cutoff = max(times) + datetime.timedelta(seconds=1)
    return ["--exclude-newer", cutoff.strftime("%Y-%m-%dT%H:%M:%SZ")]
