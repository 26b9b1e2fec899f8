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
_TOO_WIDE = ("/tmp", "/var", "/var/tmp", "/run", "/home", "/opt")
_MAX_LINKS = 40
_SHIM_OWNERS = {".pyenv": "pyenv", ".rbenv": "rbenv", ".nodenv": "nodenv", ".asdf": "asdf"}


def absolute(path: str | Path) -> Path:
    """Without `..`, but with links kept: a venv's python is known by where its link lies."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def find(name: str) -> Path | None:
    """The program on PATH or at that path. A version manager's shim gives what it would run."""
    found = shutil.which(absolute(name) if os.sep in name else name)
    if found is None:
        return None
    path = absolute(found)
    # Only a version manager that the user has put on PATH is run to ask about its shims.
    if path.parent.name == "shims" and str(path.parent) in map(
        os.path.normpath, os.get_exec_path()
    ):
        root = path.parent.parent
        owner = _SHIM_OWNERS.get(root.name, root.name)
        manager = shutil.which(owner, path=root / "bin") or shutil.which(owner)
        if manager and Path(real := ask(manager, "which", path.name)).is_file():
            return Path(real)
    return path


def ask(*command: str | Path, stderr: bool = True) -> str:
    """What one of the user's programs prints, or nothing if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ASK_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return os.fsdecode(done.stdout or (done.stderr if stderr else b"")).strip()


def needs(path: Path, depth: int = 0) -> Iterator[Path]:
    """`path`, what it links to, its interpreter, and the environments that these live in."""
    for step in _links(path):
        yield step
        yield from _environment(step, depth)
    if depth < 3 and (interpreter := interpreter_of(path)):
        yield from needs(interpreter, depth + 1)


def _links(path: Path) -> Iterator[Path]:
    for _ in range(_MAX_LINKS):
        yield path
        if not path.is_symlink():
            break
        path = absolute(path.parent.resolve() / path.readlink())
    yield Path(os.path.realpath(path))


def _environment(path: Path, depth: int) -> Iterator[Path]:
    packages = [parent for parent in path.parents if parent.name == "node_modules"]
    yield from packages[-1:]
    if path.parent.name != "bin":
        return
    root = path.parent.parent
    if (root / "pyvenv.cfg").is_file():
        yield root
        for listing in root.glob("lib/python*/site-packages/*.pth"):  # editable installs
            yield from (Path(line) for line in _head(listing).splitlines() if line[:1] == "/")
        if depth < 3 and (root / "bin/python").exists() and path.name != "python":
            yield from needs(root / "bin/python", depth + 1)
        home = re.search(r"^home\s*=\s*(.+)$", _head(root / "pyvenv.cfg"), re.MULTILINE)
        if home:
            yield from _environment(Path(home[1].strip(), "python"), depth + 3)
    elif any(next(root.glob(sign), None) for sign in _RUNTIME_SIGNS):
        yield root


# What shows that the folder above bin/ is one runtime, which its programs load files from.
_RUNTIME_SIGNS = (
    "conda-meta",
    "lib/python3*/os.py",
    "lib/jvm.cfg",
    "lib/ruby",
    "lib/*.jar",
    "share/julia/base",
)


def interpreter_of(script: Path) -> Path | None:
    first, _, rest = _head(script).partition("\n")
    if not first.startswith("#!"):
        return None
    # pip and uv write this form when the interpreter's path is long or holds a space.
    if wrapped := re.match(r"'''exec' (?:'([^']+)'|\"([^\"$]+)\"|(/\S+))", rest):
        return find(wrapped[1] or wrapped[2] or wrapped[3])
    words = first[2:].split()
    if words and Path(words[0]).name == "env":
        words = [word for word in words[1:] if not word.startswith("-") and "=" not in word]
    return find(words[0]) if words else None


def looks_on_path(script: Path) -> bool:
    """Whether the first line is a plain `#!/usr/bin/env NAME`."""
    return re.match(r"#! ?\S*/env +[^\s-]\S* *\n", _head(script)) is not None


def _head(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as stream:
            return os.fsdecode(stream.read(1024))
    except OSError:
        return ""


def libraries(program: Path) -> list[Path]:
    """The shared libraries that a program loads."""
    return libraries_in(ask("ldd", program))


def libraries_in(listing: str) -> list[Path]:
    """Those that `ldd` has listed."""
    return [absolute(found) for found in re.findall(r"=> (/.+) \(0x", listing)]


def mountable(paths: Iterable[Path]) -> list[str]:
    """The fewest mounts that show `paths`, without the home, its parents or the system's."""
    homes = {Path.home(), Path.home().resolve()}
    wanted = {
        path
        for path in paths
        if os.path.exists(path)  # noqa: PTH110 - Path.exists raises where access is denied
        and str(path) not in _TOO_WIDE
        and not any(home.is_relative_to(path.resolve()) for home in homes)
        and not any(path.is_relative_to(folder) for folder in _PROVIDED)
    }
    return sorted(str(path) for path in wanted if wanted.isdisjoint(path.parents))
