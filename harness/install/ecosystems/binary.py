"""A program that is attached to a release of its repository, with its SHA-256 beside it."""

import platform
import shutil
from pathlib import Path

from harness.install.download import download, published_hash
from harness.install.installer import Built, InstallRequest, shared_libraries
from harness.install.job import Job
from harness.install.repository import Repository, address_of
from harness.support import secrets
from harness.support.errors import InstallError
from harness.support.text import fold, printable

_BUILD_IT = "Build the server, and give it with --server."


def install(request: InstallRequest, job: Job) -> Built:
    if request.source and request.source.is_dir():
        raise InstallError(f"{job.title}: this port cannot be built here.", _BUILD_IT)
    if request.source:
        version = ""  # a file states none
        file = request.source
    else:
        version = request.version.removeprefix("v")
        file = _download_release(request, job, version)
    program = job.folder / request.executable
    shutil.move(file, program)
    program.chmod(0o755)
    _require_libraries(job, program)
    return Built(command=[program], version=version, toolchain="", dependencies={})


def _download_release(request: InstallRequest, job: Job, version: str) -> Path:
    secrets.remember_login("repository", request.repository)
    name = f"{request.executable}-{version}-{this_platform(request, job.title)}"
    address = f"{address_of(request.repository)}/releases/download/v{version}/{name}"
    try:
        return download(job, address, published_hash(job, address))
    except InstallError as error:
        both = f"Both {name} and its .sha256 must be there."
        next_step = f"{error.next_step} {both} Or give a built server with --server."
        raise InstallError(error.message, next_step) from None


def latest(request: InstallRequest, job: Job) -> str:
    return Repository(request.repository, job).latest_release()


def this_platform(request: InstallRequest, title: str) -> str:
    """This machine as a file's name has it, such as `linux-x86_64`. Raises if no file is for it."""
    here = f"{platform.system().lower()}-{platform.machine()}"
    if here not in request.settings["platforms"]:
        built = ", ".join(request.settings["platforms"])
        raise InstallError(f"{title} is published for {built}, and this is {here}.", _BUILD_IT)
    return here


def _require_libraries(job: Job, program: Path) -> None:
    """Refuse a program that was built for a newer system, or the port would be blamed for it."""
    for line in shared_libraries(job, program).splitlines():
        if "not found" in line:
            lacking = fold(printable(line.replace(f"{program}: ", "").strip()), 300)
            raise InstallError(
                f"{job.title} needs a newer system: {lacking}",
                "Use --isolation docker with CONFORM_BASE_IMAGE=debian:trixie-slim, "
                "or build the server and give it with --server.",
            )
