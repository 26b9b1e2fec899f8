"""Python environments through uv."""

import json

from harness.install.confinement import Unconfined
from harness.install.job import ASK_SECONDS, Job, Word
from harness.install.mirrors import python_indexes

NEXT_STEP = "Check that the release exists and that PyPI, or your pip or uv index, can be reached."


def configure(job: Job) -> str:
    """Give the job the user's index settings, and give the path of uv."""
    from uv import find_uv_bin

    python_indexes.configure(job)
    # A hard link cannot lead from one of a sandbox's folders to another.
    job.env |= {"UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "copy"}
    program = str(find_uv_bin())
    job.allow_reading(program)
    return program


def without_builds_unless_confined(job: Job) -> list[str]:
    """uv's options for resolving. To resolve an sdist, uv would run the package's code."""
    if isinstance(job.confinement, Unconfined):
        return ["--no-build"]
    return []


class VirtualEnvironment:
    """A new virtual environment in the job's folder."""

    def __init__(self, job: Job, base: Word) -> None:
        self.job = job
        self.uv = configure(job)
        self.python = job.folder / "bin/python"
        create: list[Word] = [self.uv, "venv", "--no-project", "--python", base, job.folder]
        job.run("making an environment", create, seconds=ASK_SECONDS)

    def install(self, *arguments: Word, next_step: str = NEXT_STEP) -> None:
        command: list[Word] = [self.uv, "pip", "install", "--python", self.python]
        command += ["--compile-bytecode", *arguments]
        self.job.run("installing packages", command, next_step=next_step)

    def versions(self) -> dict[str, str]:
        command: list[Word] = [self.uv, "pip", "list", "--python", self.python, "--format=json"]
        listing = json.loads(self.job.run("listing packages", command, seconds=ASK_SECONDS))
        return {package["name"]: package["version"] for package in listing}
