"""What every sandbox holds: tmux, and a Python with pytest. Also bubblewrap and fossil."""

import os
import re
import sys
from pathlib import Path

from harness.install import conda, programs
from harness.install.archives import Archive, all_archives, find_archive
from harness.install.cache import CacheEntry
from harness.install.job import ASK_SECONDS, STEP_SECONDS, Job
from harness.model.ports import DEFAULT_TMUX, Tools
from harness.support.errors import InstallError, UsageError, did_you_mean
from harness.support.files import Json, write_atomic
from harness.support.progress import Progress
from harness.support.versions import tmux_order

# By default the workers start through a socket, whose path a deep cache would make too long.
_COMPILE = """
import compileall, multiprocessing, re, sys
multiprocessing.set_start_method("spawn")
# No sandbox loads these, but for one lexer when pytest shows a failure.
unused = "test|lib2to3|idlelib|tkinter|turtledemo|pydoc_data"
unused += "|site-packages/pygments/lexers/(?!__init__|_mapping).*"
skipped = re.compile(re.escape(sys.argv[1]) + f"/({unused})(/|$)")
sys.exit(not compileall.compile_dir(sys.argv[1], rx=skipped, quiet=1, workers=0))
"""


def tmux_versions() -> list[str]:
    """Those that are locked or pinned, oldest first."""
    names = {lock.stem for lock in conda.LOCKS.glob("tmux-*.toml")}
    names |= {archive.name for archive in all_archives() if archive.name.startswith("tmux-")}
    return sorted((name.removeprefix("tmux-") for name in names), key=tmux_order)


def provide_tools(tmux: str, progress: Progress) -> Tools:
    """`tmux` is a version, `system`, or the path of a program."""
    multiplexer = _provide_tmux(tmux, progress)
    python = provide_python(progress)
    return Tools(
        python=python["program"],
        tmux=multiplexer["program"],
        tmux_version=multiplexer["version"],
        pytest_version=python["pytest"],
        path=[str(Path(part["program"]).parent) for part in (multiplexer, python)],
        mounts=[*multiplexer["mounts"], *python["mounts"]],
        notes=[*multiplexer.get("notes", ()), *python.get("notes", ())],
    )


def provide_bwrap(progress: Progress) -> str:
    return str(_locked_or_own("bubblewrap", "bwrap", "--version", progress))


def provide_fossil(progress: Progress, seconds: float | None = None) -> Path:
    """The program that renders Pikchr. A caller that can do without it gives `seconds`."""
    return _locked_or_own("fossil", "fossil", "version", progress, seconds)


def _locked_or_own(
    lock: str, program: str, question: str, progress: Progress, seconds: float | None = None
) -> Path:
    def check(job: Job) -> Json:
        job.run("checking it", [job.folder / "bin" / program, question], seconds=ASK_SECONDS)
        return {}

    own = programs.find(program)
    has_fallback = own is not None or seconds is not None
    try:
        prefix, _ = conda.provide(
            lock, check, progress, remember=has_fallback, seconds=seconds or STEP_SECONDS
        )
    except conda.Unavailable as error:
        if own is None:
            raise conda.without_fallback(error, lock) from None
        progress(conda.fallback_note(error, own))
        return own
    return prefix / "bin" / program


def _provide_tmux(choice: str, progress: Progress) -> Json:
    if choice in tmux_versions():
        if conda.lock_path(f"tmux-{choice}").exists():
            return _locked_tmux(choice, progress)
        return _pinned_tmux(choice, progress)
    if choice == "system":
        if own := programs.find("tmux"):
            return _own_tmux(own, progress)
        raise InstallError("No tmux is on PATH.", f"Install one, or use --tmux {DEFAULT_TMUX}.")
    if own := programs.find(str(programs.absolute(choice))):
        return _own_tmux(own, progress)
    if os.sep in choice:
        raise UsageError(f"--tmux {choice}: not a program.", "Give the path of a tmux binary.")
    raise UsageError(
        f"--tmux {choice}: no such version is locked.",
        f"{did_you_mean(choice, [*tmux_versions(), 'system'])} The path of a tmux also works.",
    )


def _locked_tmux(version: str, progress: Progress) -> Json:
    def check(job: Job) -> Json:
        return _check_tmux(job, [])

    if facts := conda.entry(f"tmux-{version}").ready():
        return facts
    if version == DEFAULT_TMUX and not conda.is_locked_here(f"tmux-{version}"):
        # conda-forge has none for Arm, so the default there is always the newest that is pinned.
        newest = tmux_versions()[-1]
        note = f"tmux {version} is not built for {conda.subdir()}, where the default is {newest}."
        return {**_pinned_tmux(newest, progress), "notes": [note]}
    # tmux is the oracle, so only the same version can stand in for it.
    own = programs.find("tmux")
    own_version = programs.ask(own, "-V").removeprefix("tmux ") if own else ""
    try:
        return conda.provide(f"tmux-{version}", check, progress, remember=own_version == version)[1]
    except conda.Unavailable as error:
        if own and own_version == version:
            note = conda.fallback_note(error, f"tmux {version} at {own}")
            return {**_own_tmux(own, progress), "notes": [note]}
        missing = conda.without_fallback(error, f"tmux {version}")
        if own:
            missing.next_step += f" Or judge by your own tmux {own_version}, with --tmux system."
        raise missing from None


def _pinned_tmux(version: str, progress: Progress) -> Json:
    archive = find_archive(f"tmux-{version}")
    try:
        if archive is None:
            raise InstallError(
                f"tmux {version} is not pinned for {conda.subdir()}.", "Use --isolation docker."
            )
        return _unpacked_tmux(archive, progress)
    except InstallError as error:
        own = programs.find("tmux")
        if own is None or programs.ask(own, "-V") != f"tmux {version}":
            raise
        return {**_own_tmux(own, progress), "notes": [f"{error.message} Using {own} instead."]}


def _unpacked_tmux(archive: Archive, progress: Progress) -> Json:
    def finish(job: Job) -> Json:
        if archive.program != "bin/tmux":
            (job.folder / "bin").mkdir(exist_ok=True)
            (job.folder / "bin/tmux").symlink_to(f"../{archive.program}")
        return _check_tmux(job, [])

    return archive.provide(finish, progress)


def _own_tmux(program: Path, progress: Progress) -> Json:
    """A folder with only this tmux in it, since its own folder may hold another pytest."""
    real = program.resolve()

    def build(job: Job) -> Json:
        (job.folder / "bin").mkdir()
        (job.folder / "bin/tmux").symlink_to(real)
        libraries = programs.libraries(real)
        return _check_tmux(job, [*programs.needs(real), *libraries, *_terminfo_of(libraries)])

    facts = real.stat()
    entry = CacheEntry.of("tmux-own", str(real), facts.st_size, facts.st_mtime_ns)
    return entry.provide(str(program), build, progress)


def _terminfo_of(libraries: list[Path]) -> list[Path]:
    """An ncurses outside /usr, as from Homebrew or Nix, looks for terminals in its own prefix."""
    folders = []
    for library in libraries:
        if library.name.startswith(("libtinfo", "libncurses")):
            for place in (library, library.resolve()):
                folders.append(place.parent.parent / "share/terminfo")
    return folders


def _check_tmux(job: Job, needed: list[Path]) -> Json:
    program = job.folder / "bin/tmux"
    advice = "Give --tmux a version, `system`, or the path of a working tmux."
    said = job.run("checking it", [program, "-V"], seconds=ASK_SECONDS, next_step=advice)
    if not (found := re.fullmatch(r"tmux (\S+)\s*", said)):
        raise UsageError(f"{job.title} is not tmux: -V printed {said[:80]!r}.", advice)
    mounts = [str(job.folder), *programs.mountable(needed)]
    return {"program": str(program), "version": found[1], "mounts": mounts}


def provide_python(progress: Progress) -> Json:
    """The `program`, `version`, `pytest` version, `mounts` and perhaps `notes` of our Python."""

    def finish(job: Job) -> Json:
        python = job.folder / "bin/python"
        # A sandbox cannot write bytecode, so it would compile the library at every start.
        library = next(job.folder.glob("lib/python3.*/os.py")).parent.resolve()
        _quote_prefix(library, job.folder)
        job.run("compiling bytecode", [python, "-I", "-c", _COMPILE, library])
        return _check_python(job, [])

    try:
        return conda.provide("python", finish, progress, remember=True)[1]
    except conda.Unavailable as error:
        base = Path(sys.executable).resolve()
        entry = CacheEntry.of("python-own", str(base), sys.version)
        facts = entry.provide("pytest", lambda job: _own_python(job, base), progress)
        return {**facts, "notes": [conda.fallback_note(error, base)]}


def _quote_prefix(library: Path, prefix: Path) -> None:
    """conda writes the prefix into Python's own strings as it is, and an apostrophe ends those."""
    if "'" not in str(prefix):
        return
    written = os.fsencode(prefix)
    for file in library.glob("_sysconfigdata*.py"):
        write_atomic(file, file.read_bytes().replace(written, written.replace(b"'", b"\\'")))


def _own_python(job: Job, base: Path) -> Json:
    from harness.install.uv import VirtualEnvironment

    VirtualEnvironment(job, base).install("--only-binary=:all:", "pytest")  # so no build runs
    return _check_python(job, list(programs.needs(base)))


def _check_python(job: Job, needed: list[Path]) -> Json:
    python = job.folder / "bin/python"
    said = [
        job.run("checking it", [program, "--version"], seconds=ASK_SECONDS).split()[-1]
        for program in (python, job.folder / "bin/pytest")
    ]
    mounts = [str(job.folder), *programs.mountable(needed)]
    return {"program": str(python), "version": said[0], "pytest": said[1], "mounts": mounts}
