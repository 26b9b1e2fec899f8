"""PyPI releases, wheels and checkouts, each in a virtual environment of its own."""

import contextlib
import datetime
import importlib.metadata
import re
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.install import conda, uv
from harness.install.cache import Entry, remove
from harness.install.installer import Built, InstallRequest, read_manifest, require_program
from harness.install.job import ASK_SECONDS, Job, Word
from harness.install.tools import provide_python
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
    # A hard link is quicker, but would share any damage with a cache that is kept.
    link_mode = "copy" if request.is_incremental else "hardlink"
    job.env |= {"UV_CACHE_DIR": str(request.work / "uv"), "UV_LINK_MODE": link_mode}
    python = _python_and_wheels(request, job)
    notes = list(python.get("notes", ()))
    if request.is_incremental and (built := _install_over_dependencies(request, job, python)):
        return built
    environment = uv.Environment(job, python["program"])
    if request.source:
        environment.install("--reinstall", _local(request))
    elif request.lock.is_file():
        environment.install("--require-hashes", "--requirement", request.lock)
    else:
        requirement = f"{request.package}=={request.version}"
        cutoff = as_of_upload(job, environment.uv, python["program"], requirement)
        environment.install(*cutoff, requirement)
        when = f"as of {cutoff[-1]}" if cutoff else "as of today: the index gives no upload date"
        notes.append(f"{job.title} has no lock, so its dependencies are {when}.")
    versions = environment.versions()
    version = versions.pop(canonicalize_name(request.package), None)
    if version is None:
        raise request.wrong_source(f"it is not {request.package}")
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


def _python_and_wheels(request: InstallRequest, job: Job) -> Json:
    """Our Python. If it has to be fetched, the release's wheels come into uv's cache meanwhile."""
    if conda.entry("python").beside("ready").exists() or not request.lock.is_file():
        return provide_python(job.progress)
    python = in_background(lambda: provide_python(job.progress))
    fetch: list[Word] = [uv.configure(job), "pip", "install", "--python", sys.executable]
    fetch += [_PYTHON_VERSION, "--no-deps"]
    fetch += ["--only-binary=:all:", "--link-mode=symlink", "--target", job.scratch / "wheels"]
    with contextlib.suppress(InstallError):  # the install itself will say what is wrong
        job.run("fetching packages", [*fetch, "--require-hashes", "--requirement", request.lock])
    return python.result()


def _install_over_dependencies(request: InstallRequest, job: Job, python: Json) -> Built | None:
    """Install a checkout's own package, and share the rest with its other builds.

    None if it takes a dependency from a path or an address, since that may change with it.
    """
    project = _local(request)
    if read_manifest(project / "pyproject.toml").get("tool", {}).get("uv", {}).get("sources"):
        return None
    environment = uv.Environment(job, python["program"])
    environment.install("--no-deps", "--reinstall-package", request.package, project)
    packages = next(job.folder.glob("lib/python*/site-packages"))
    (own,) = importlib.metadata.distributions(path=[str(packages)])
    requirements = own.requires or []
    if any(Requirement(each).url for each in requirements):
        remove(job.folder)
        return None
    lock = request.lock.read_text() if request.lock.is_file() else ""

    def install_dependencies(inner: Job) -> Json:
        inner.env |= {name: job.env[name] for name in ("UV_CACHE_DIR", "UV_LINK_MODE")}
        shared = uv.Environment(inner, python["program"])
        wanted = inner.write_home("wanted.in", "\n".join(requirements).encode())
        # uv keeps the versions in its output file where they still fit. So a checkout gets the
        # dependencies of the release, whose known failures it is compared with.
        pins = inner.write_home("pins.txt", lock.encode())
        resolve: list[Word] = [shared.uv, "pip", "compile", "--python", shared.python, wanted]
        inner.run("resolving dependencies", [*resolve, "-q", "-o", pins], next_step=uv.NEXT_STEP)
        shared.install("--requirement", pins)
        return {"versions": shared.versions(), "mounts": python["mounts"]}

    entry = Entry.of(DEPENDENCIES, str(request.work), python["program"], requirements, lock)
    versions = entry.provide(job.title, install_dependencies, job.progress)["versions"]
    theirs = str(entry.folder / packages.relative_to(job.folder))
    write_atomic(packages / "dependencies.pth", f"import site; site.addsitedir({theirs!a})\n")
    # Importing it as a check would take longer than all the rest. The run shows such an error.
    return Built(
        command=[require_program(job, job.folder / "bin" / request.executable)],
        version=own.version,
        toolchain=f"python {python['version']}",
        dependencies=versions,
        mounts=[str(entry.folder), *python["mounts"]],
        notes=list(python.get("notes", ())),
    )


def _local(request: InstallRequest) -> Path:
    def declares(path: Path) -> bool:
        text = path.read_text(errors="replace")
        names = re.findall(r"""^name\s*=\s*["']([^"']+)""", text, re.MULTILINE)
        return canonicalize_name(request.package) in map(canonicalize_name, names[:1])

    if file := request.package_file(".whl", ".tar.gz", ".zip"):
        return file
    return request.manifest("pyproject.toml", declares).parent


def latest(request: InstallRequest, job: Job) -> str:
    package = _ask_index(job, uv.configure(job), sys.executable, request.package, _PYTHON_VERSION)
    return str(package["version"])


def _ask_index(job: Job, program: str, python: Word, requirement: str, *options: str) -> Json:
    """The release that uv picks, as a pylock.toml describes it."""
    wanted = job.write_home("release.in", requirement.encode())
    command: list[Word] = [program, "pip", "compile", "--python", python, "--no-deps", wanted]
    answer = job.run(
        "asking the index",
        [*command, *options, "--format=pylock.toml", "--quiet"],
        seconds=ASK_SECONDS,
        next_step=uv.NEXT_STEP,
    )
    package: Json = tomllib.loads(answer)["packages"][0]
    return package


def as_of_upload(job: Job, program: str, python: Word, requirement: str) -> list[str]:
    """uv's options that hide all that was published after the release, if the index dates it."""
    package = _ask_index(job, program, python, requirement)
    files = [*package.get("wheels", ()), package.get("sdist", {})]
    times = [file["upload-time"] for file in files if "upload-time" in file]
    if not times:
        return []
    cutoff = max(times) + datetime.timedelta(seconds=1)
    return ["--exclude-newer", cutoff.strftime("%Y-%m-%dT%H:%M:%SZ")]
