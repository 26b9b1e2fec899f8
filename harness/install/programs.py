"""Find a program of the user's, and the paths that it needs to see in a sandbox."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

_ASK_SECONDS = 30
# A sandbox has its own of each of these, or already shows the host's.
_PROVIDED = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/proc", "/dev", "/sys", "/etc")
# Mounting one of these would show far more than one program's files.
_TOO_WIDE = ("/tmp", "/var", "/var/tmp", "/run", "/home", "/opt")
_MAX_LINKS = 40
_MAX_INTERPRETERS = 3  # how far a chain of scripts and environments is followed
_SHIM_OWNERS = {".pyenv": "pyenv", ".rbenv": "rbenv", ".nodenv": "nodenv", ".asdf": "asdf"}
# What shows that the folder above bin/ is one runtime, which its programs load files from.
_RUNTIME_SIGNS = (
    "conda-meta",
    "lib/python3*/os.py",
    "lib/jvm.cfg",
    "lib/ruby",
    "lib/*.jar",
    "share/julia/base",
)


def absolute(path: str | Path) -> Path:
    """The absolute path, with links kept: a venv's python works only through its link."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def find(name: str) -> Path | None:
    """The program on PATH or at that path. A version manager's shim gives what it would run."""
    found = shutil.which(absolute(name) if os.sep in name else name)
    if found is None:
        return None
    path = absolute(found)
    return _behind_shim(path) or path


def _behind_shim(path: Path) -> Path | None:
    """The program that a version manager's shim would run, if `path` is such a shim."""
    if path.parent.name != "shims":
        return None
    # Only a version manager that the user has put on PATH is run to ask about its shims.
    if str(path.parent) not in map(os.path.normpath, os.get_exec_path()):
        return None
    root = path.parent.parent
    owner = _SHIM_OWNERS.get(root.name, root.name)
    manager = shutil.which(owner, path=root / "bin") or shutil.which(owner)
    if manager is None:
        return None
    real = Path(output_of(manager, "which", path.name))
    return real if real.is_file() else None


def output_of(*command: str | Path, stderr: bool = True) -> str:
    """What one of the user's programs prints, or nothing if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    output = done.stdout
    if stderr and not output:  # `java -version` prints there
        output = done.stderr
    return os.fsdecode(output).strip()


def paths_needed_by(path: Path, depth: int = 0) -> Iterator[Path]:
    """`path`, what it links to, its interpreter, and the environments that these live in."""
    for step in _links(path):
        yield step
        yield from _environment(step, depth)
    if depth < _MAX_INTERPRETERS and (interpreter := interpreter_of(path)):
        yield from paths_needed_by(interpreter, depth + 1)


def _links(path: Path) -> Iterator[Path]:
    """`path`, each link on the way from it, and the real file."""
    for _ in range(_MAX_LINKS):
        yield path
        if not path.is_symlink():
            break
        path = absolute(path.parent.resolve() / path.readlink())
    yield Path(os.path.realpath(path))


def _environment(path: Path, depth: int) -> Iterator[Path]:
    """The node_modules, virtual environment or runtime that the program at `path` lives in."""
    for parent in reversed(path.parents):
        if parent.name == "node_modules":  # the outermost holds the others
            yield parent
            break
    if path.parent.name != "bin":
        return
    root = path.parent.parent
    if (root / "pyvenv.cfg").is_file():
        yield from _virtual_environment(root, path, depth)
    elif any(any(root.glob(sign)) for sign in _RUNTIME_SIGNS):
        yield root


def _virtual_environment(root: Path, program: Path, depth: int) -> Iterator[Path]:
    """The environment, its editable installs, and the Python that it was made from."""
    yield root
    for listing in root.glob("lib/python*/site-packages/*.pth"):
        for line in _head(listing).splitlines():
            if line.startswith("/"):
                yield Path(line)
    python = root / "bin/python"
    if depth < _MAX_INTERPRETERS and python.exists() and program.name != "python":
        yield from paths_needed_by(python, depth + 1)
    # Where python is a copy and no link, only this setting leads to the standard library.
    home = re.search(r"^home\s*=\s*(.+)$", _head(root / "pyvenv.cfg"), re.MULTILINE)
    if home:
        yield from _environment(Path(home[1].strip(), "python"), depth + _MAX_INTERPRETERS)


def interpreter_of(script: Path) -> Path | None:
    """The program that the script's `#!` line starts, if there is one."""
    first, _, rest = _head(script).partition("\n")
    if not first.startswith("#!"):
        return None
    # pip and uv write this form when the interpreter's path is long or holds a space.
    if wrapped := re.match(r"'''exec' (?:'([^']+)'|\"([^\"$]+)\"|(/\S+))", rest):
        return find(wrapped[1] or wrapped[2] or wrapped[3])
    words = first.removeprefix("#!").split()
    if words and Path(words[0]).name == "env":  # pass over its options and its NAME=VALUE words
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return find(words[0]) if words else None


def looks_on_path(script: Path) -> bool:
    """Whether the first line is a plain `#!/usr/bin/env NAME`."""
    return re.match(r"#! ?\S*/env +[^\s-]\S* *\n", _head(script)) is not None


def _head(path: Path) -> str:
    """The start of the file, or "" if it cannot be read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as stream:
            return os.fsdecode(stream.read(1024))
    except OSError:
        return ""


def libraries(program: Path) -> list[Path]:
    """The shared libraries that a program loads."""
    return libraries_in(output_of("ldd", program))


def libraries_in(listing: str) -> list[Path]:
    """The paths of the libraries in what `ldd` printed."""
    return [absolute(found) for found in re.findall(r"=> (/.+) \(0x", listing)]


def mountable(paths: Iterable[Path]) -> list[str]:
    """The fewest mounts that show `paths`, without the home, its parents or the system's."""
    homes = {Path.home(), Path.home().resolve()}
    wanted = set()
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises where access is denied
            continue
        holds_home = any(home.is_relative_to(path.resolve()) for home in homes)
        is_provided = any(path.is_relative_to(folder) for folder in _PROVIDED)
        if not holds_home and not is_provided and str(path) not in _TOO_WIDE:
            wanted.add(path)
    # A path inside another is shown by the other's mount.
    return sorted(str(path) for path in wanted if wanted.isdisjoint(path.parents))
