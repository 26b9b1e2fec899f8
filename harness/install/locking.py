"""Write the locks: conda-forge's for the harness, and a release's for a port."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from harness.install import conda, uv
from harness.install.bubblewrap import in_bubblewrap_if_it_works
from harness.install.cache import CacheEntry
from harness.install.conda import SUBDIRS
from harness.install.ecosystems.python import as_of_upload
from harness.install.job import Word
from harness.install.packages import release_lock
from harness.install.ports import install_port
from harness.install.tools import provide_python
from harness.model.ports import Port, Target
from harness.support.backups import write_generated
from harness.support.errors import InstallError, UsageError
from harness.support.files import read_toml, require_replaceable
from harness.support.progress import Progress

_HEADER = "# Written by `conform lock`."


def _require_replaceable(lock: Path) -> None:
    next_step = "Move it away to have it written again."
    require_replaceable(lock.parent, lock.name, re.escape(_HEADER), next_step)


def lock_tool(name: str, progress: Progress) -> Path:
    """Solve the `specs` in the lock again. A new tmux version starts from its name."""
    path = conda.lock_path(name)
    _require_replaceable(path)
    specs = [name.replace("-", " ==", 1)]  # tmux-3.5 asks for "tmux ==3.5"
    if path.exists():
        specs = read_toml(path)["specs"]
    lines = [f"{_HEADER} Edit only `specs`.", f"specs = {json.dumps(specs)}"]
    entry = CacheEntry.of("lock", name)
    solved = []
    with entry.locked(name, progress), entry.job(name, progress) as job:
        for subdir in SUBDIRS:
            if table := conda.solve(job, subdir, specs):
                solved += ["", *table]
    if not solved:
        raise InstallError(
            f"conda-forge has no build of {', '.join(specs)}.\nLog: {job.log}",
            "Choose a version that it has.",
        )
    write_generated(path, "\n".join([*lines, *solved]) + "\n", progress)
    return path


def lock_release(port: Port, version: str, progress: Progress) -> Path:
    resolvers = {"python": _python_lock, "julia": _julia_lock}
    if port.install["ecosystem"] not in resolvers:
        raise UsageError(
            f"{port.name}: only Python and Julia releases have locks here.",
            "Install it without one; `conform install --json` lists what was resolved.",
        )
    path = release_lock(port, version)
    _require_replaceable(path)
    text = resolvers[port.install["ecosystem"]](port, version, progress)
    write_generated(path, f"{_HEADER}\n{text}", progress)
    return path


def _python_lock(port: Port, version: str, progress: Progress) -> str:
    """Resolve the release as of its upload, with the `pins` that port.toml gives for it."""
    python = provide_python(progress)
    requirement = f"{port.install['package']}=={version}"
    pins: Sequence[str] = port.install.get("pins", {}).get(version, ())
    entry = CacheEntry.of("lock", requirement)
    title = f"{port.name} {version}"
    with entry.locked(title, progress), entry.job(title, progress) as job:
        job.confinement = in_bubblewrap_if_it_works(progress)
        job.allow_reading(*python["mounts"])
        program = uv.configure(job)
        base = python["program"]
        # A pin may be newer than the release, so the latest of their dates is the cutoff.
        cutoff = max(as_of_upload(job, program, base, each) for each in (requirement, *pins))
        wanted = job.write_home("lock.in", "\n".join((requirement, *pins)).encode())
        command: list[Word] = [program, "pip", "compile", "--python", base, wanted, *cutoff]
        command += ["--generate-hashes", "--no-header", "--no-annotate", "--quiet"]
        command += ["--universal", "--python-version=3.11", *uv.without_builds_unless_confined(job)]
        return job.run("resolving", command, next_step=uv.NEXT_STEP)


def _julia_lock(port: Port, version: str, progress: Progress) -> str:
    """The versions that an install has now. Julia's registry has no dates to go back by."""
    dependencies = install_port(Target(port, version), progress).dependencies
    return "".join(f"{name}=={dependencies[name]}\n" for name in sorted(dependencies))
