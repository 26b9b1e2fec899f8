"""What every sandbox holds: tmux, and a Python with pytest. Also bubblewrap and fossil."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from harness.install import conda, programs
from harness.install.archives import all_archives, find_archive
from harness.install.cache import CacheEntry
from harness.install.job import ASK_SECONDS, STEP_SECONDS, CacheError, Job
from harness.model.ports import DEFAULT_TMUX, Tools
from harness.support.errors import InstallError, UsageError, did_you_mean
from harness.support.files import Json, write_atomic
from harness.support.progress import Progress
from harness.support.versions import tmux_order

_OR_SYSTEM_TMUX = "Or judge by a tmux on PATH, with --tmux system."
# By default the workers start through a socket, whose path a deep cache would make too long.
_COMPILE_LIBRARY = """
import compileall, multiprocessing, re, sys
multiprocessing.set_start_method("spawn")
# No sandbox loads these, but for one lexer when pytest shows a failure.
unused = "test|lib2to3|idlelib|tkinter|turtledemo|pydoc_data"
unused += "|site-packages/pygments/lexers/(?!__init__|_mapping).*"
skipped = re.compile(re.escape(sys.argv[1]) + f"/({unused})(/|$)")
sys.exit(not compileall.compile_dir(sys.argv[1], rx=skipped, quiet=1, workers=0))
"""


@dataclass(frozen=True)
class SandboxTmux:
    """The tmux that cells run, and the paths that a sandbox must show for it."""

    program: str
    version: str
    mounts: list[str]
    notes: Sequence[str] = ()


class SandboxPython(TypedDict):
    """The Python that runs the driver in a sandbox, and that Python servers are installed on."""

    program: str
    version: str
    pytest: str  # its version
    mounts: list[str]
    notes: list[str]


def tmux_versions() -> list[str]:
    """The versions that have a conda-forge lock or a pinned archive, oldest first."""
    names = {lock.stem for lock in conda.LOCKS.glob("tmux-*.toml")}
    names |= {archive.name for archive in all_archives() if archive.name.startswith("tmux-")}
    return sorted((name.removeprefix("tmux-") for name in names), key=tmux_order)


def provide_tools(tmux: str, progress: Progress) -> Tools:
    """`tmux` is a version, `system`, or the path of a program."""
    chosen_tmux = provide_tmux(tmux, progress)
    python = provide_python(progress)
    return Tools(
        python=python["program"],
        tmux=chosen_tmux.program,
        tmux_version=chosen_tmux.version,
        pytest_version=python["pytest"],
        path=[str(Path(chosen_tmux.program).parent), str(Path(python["program"]).parent)],
        mounts=[*chosen_tmux.mounts, *python["mounts"]],
        notes=[*chosen_tmux.notes, *python["notes"]],
    )


def provide_bwrap(progress: Progress) -> str:
    return str(_locked_or_on_path("bubblewrap", "bwrap", "--version", progress))


def provide_fossil(progress: Progress, seconds: float | None = None) -> Path:
    """The program that renders Pikchr. A caller that can do without it gives `seconds`."""
    return _locked_or_on_path("fossil", "fossil", "version", progress, seconds)


def _locked_or_on_path(
    lock: str, program: str, version_option: str, progress: Progress, seconds: float | None = None
) -> Path:
    """conda-forge's build of the program or, if that is unavailable, the one on PATH."""

    def check(job: Job) -> Json:
        command = [str(job.folder / "bin" / program), version_option]
        job.run("checking it", command, seconds=ASK_SECONDS)
        return {}

    on_path = programs.find(program)
    can_do_without = on_path is not None or seconds is not None
    try:
        prefix, _ = conda.provide(
            lock,
            check,
            progress,
            retries_at_once=not can_do_without,
            seconds=seconds or STEP_SECONDS,
        )
    except conda.Unavailable as error:
        if on_path is None:
            raise conda.without_fallback(error, lock) from None
        progress(conda.fallback_note(error, on_path))
        return on_path
    return prefix / "bin" / program


def provide_tmux(choice: str, progress: Progress) -> SandboxTmux:
    """The tmux that --tmux names. It is the oracle, so no other is used if it cannot be had."""
    if choice in tmux_versions():
        if conda.lock_path(f"tmux-{choice}").exists():
            return _tmux_from_conda(choice, progress)
        return _tmux_from_archive(choice, progress)
    if choice == "system":
        if on_path := programs.find("tmux"):
            return _users_tmux(on_path, progress)
        raise InstallError("No tmux is on PATH.", f"Install one, or use --tmux {DEFAULT_TMUX}.")
    if program := programs.find(str(programs.absolute(choice))):
        return _users_tmux(program, progress)
    if os.sep in choice:
        raise UsageError(f"--tmux {choice}: not a program.", "Give the path of a tmux binary.")
    raise UsageError(
        f"--tmux {choice}: no such version is locked.",
        f"{did_you_mean(choice, [*tmux_versions(), 'system'])} The path of a tmux also works.",
    )


def _tmux_from_conda(version: str, progress: Progress) -> SandboxTmux:
    lock = f"tmux-{version}"
    if facts := conda.entry(lock).ready():
        return SandboxTmux(**facts)
    if version == DEFAULT_TMUX and not conda.is_locked_here(lock):
        # conda-forge has none for Arm, so the default there is always the newest that is pinned.
        newest = tmux_versions()[-1]
        note = f"tmux {version} is not built for {conda.subdir()}, where the default is {newest}."
        return replace(_tmux_from_archive(newest, progress), notes=[note])
    try:
        _, facts = conda.provide(lock, check_tmux, progress)
    except conda.Unavailable as error:
        raise InstallError(error.message, f"{error.next_step} {_OR_SYSTEM_TMUX}".strip()) from None
    return SandboxTmux(**facts)


def _tmux_from_archive(version: str, progress: Progress) -> SandboxTmux:
    archive = find_archive(f"tmux-{version}")
    if archive is None:
        raise InstallError(
            f"tmux {version} is not pinned for {conda.subdir()}.",
            f"Use --isolation docker. {_OR_SYSTEM_TMUX}",
        )

    def link_and_check(job: Job) -> Json:
        if archive.program != "bin/tmux":
            (job.folder / "bin").mkdir(exist_ok=True)
            (job.folder / "bin/tmux").symlink_to(f"../{archive.program}")
        return check_tmux(job)

    try:
        return SandboxTmux(**archive.provide(link_and_check, progress))
    except CacheError:
        raise
    except InstallError as error:
        raise InstallError(error.message, f"{error.next_step} {_OR_SYSTEM_TMUX}") from None


def _users_tmux(program: Path, progress: Progress) -> SandboxTmux:
    """Link to it from an empty folder, since its own may put another pytest on a pane's PATH."""
    real = program.resolve()

    def build(job: Job) -> Json:
        (job.folder / "bin").mkdir()
        (job.folder / "bin/tmux").symlink_to(real)
        libraries = programs.libraries(real)
        return check_tmux(
            job, [*programs.paths_needed_by(real), *libraries, *_terminfo_of(libraries)]
        )

    status = real.stat()
    entry = CacheEntry.of("tmux-own", str(real), status.st_size, status.st_mtime_ns)
    return SandboxTmux(**entry.provide(str(program), build, progress))


def _terminfo_of(libraries: list[Path]) -> list[Path]:
    """An ncurses outside /usr, as from Homebrew or Nix, looks for terminals in its own prefix."""
    folders = []
    for library in libraries:
        if library.name.startswith(("libtinfo", "libncurses")):
            for place in (library, library.resolve()):
                folders.append(place.parent.parent / "share/terminfo")
    return folders


def check_tmux(job: Job, needed: Sequence[Path] = ()) -> Json:
    """Run the job's tmux, and give the fields of its `SandboxTmux` for the cache to keep."""
    program = job.folder / "bin/tmux"
    advice = "Give --tmux a version, `system`, or the path of a working tmux."
    said = job.run("checking it", [program, "-V"], seconds=ASK_SECONDS, next_step=advice)
    if not (found := re.fullmatch(r"tmux (\S+)\s*", said)):
        raise UsageError(f"{job.title} is not tmux: -V printed {said[:80]!r}.", advice)
    mounts = [str(job.folder), *programs.mountable(needed)]
    return {"program": str(program), "version": found[1], "mounts": mounts}


def provide_python(progress: Progress) -> SandboxPython:
    """conda-forge's Python or, if that is unavailable, an environment on the one that we run on."""
    try:
        _, facts = conda.provide("python", _prepare_conda_python, progress, retries_at_once=False)
        notes = facts.get("notes", [])
    except conda.Unavailable as error:
        base = Path(sys.executable).resolve()
        entry = CacheEntry.of("python-own", str(base), sys.version)
        facts = entry.provide("pytest", lambda job: _make_environment(job, base), progress)
        notes = [conda.fallback_note(error, base)]
    return SandboxPython(
        program=facts["program"],
        version=facts["version"],
        pytest=facts["pytest"],
        mounts=facts["mounts"],
        notes=notes,
    )


def _prepare_conda_python(job: Job) -> Json:
    python = job.folder / "bin/python"
    library = next(job.folder.glob("lib/python3.*/os.py")).parent.resolve()
    _quote_prefix(library, job.folder)
    # A sandbox cannot write bytecode, so it would compile the library at every start.
    job.run("compiling bytecode", [python, "-I", "-c", _COMPILE_LIBRARY, library])
    return _check_python(job, [])


def _quote_prefix(library: Path, prefix: Path) -> None:
    """conda writes the prefix into Python's own strings as it is, and an apostrophe ends those."""
    if "'" not in str(prefix):
        return
    written = os.fsencode(prefix)
    for file in library.glob("_sysconfigdata*.py"):
        write_atomic(file, file.read_bytes().replace(written, written.replace(b"'", b"\\'")))


def _make_environment(job: Job, base: Path) -> Json:
    from harness.install.uv import VirtualEnvironment

    VirtualEnvironment(job, base).install("--only-binary=:all:", "pytest")  # so no build runs
    return _check_python(job, list(programs.paths_needed_by(base)))


def _check_python(job: Job, needed: list[Path]) -> Json:
    """Run the job's Python and pytest, and give what the cache is to keep about them."""

    def version_of(program: Path) -> str:
        return job.run("checking it", [program, "--version"], seconds=ASK_SECONDS).split()[-1]

    python = job.folder / "bin/python"
    return {
        "program": str(python),
        "version": version_of(python),
        "pytest": version_of(job.folder / "bin/pytest"),
        "mounts": [str(job.folder), *programs.mountable(needed)],
    }
