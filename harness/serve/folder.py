"""The folder that the server may use. Whatever a caller names must lie within it."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from harness.adapters.ports import OWN_SERVERS, find_port, load_port, port_names
from harness.contract.scenarios import areas, scenario_files, split_file_and_case
from harness.install import programs
from harness.install.server import describe
from harness.model.ports import Port
from harness.model.wire import dig
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import read_toml
from harness.support.homes import homes
from harness.support.paths import DEFAULT_OUT
from harness.support.versions import is_release

_TMUX_VERSION = re.compile(r"system|[0-9]+\.[0-9]+[a-z]?")


def require_project_folder(root: Path) -> None:
    """Refuse the root folder, a home, and any folder that holds a home.

    Callers can read all that is in the folder, and a client may start us in any.
    """
    next_step = "Name a project's folder: conform serve --folder PATH."
    if root == Path(root.anchor):
        raise UsageError(f"{root} is the root folder, so callers could read any file.", next_step)
    for home in homes():
        if home.is_relative_to(root):
            what = "is a home folder" if home == root else f"holds the home folder {home}"
            raise UsageError(f"{root} {what}, so callers could read the keys in it.", next_step)


class Folder:
    """Turns each name that a caller gives into a path, or raises UsageError if it leads outside."""

    def __init__(self, root: Path, shared: Sequence[Path] = ()) -> None:
        """`shared` is what the server's own user has allowed sandboxes to see besides."""
        self.root = root.resolve()
        self._shared = list(shared)

    def inside(self, name: str | Path) -> Path:
        """The real path of `name`, after any links. Raises UsageError if that is outside."""
        if "\0" in str(name):
            raise UsageError(f"{str(name)!r} is not a path.", "Leave out the NUL character.")
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root):
            raise UsageError(
                f"{name} is outside {self.root}, the folder that this server may use.",
                "Name a path within that folder.",
            )
        return path

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.root))

    def writable(self, name: str) -> Path:
        """A folder to write in, with no link in it that would carry a write elsewhere."""
        if not name.strip():
            raise UsageError("The folder's path is empty.", "Write . for the server's own folder.")
        folder = self.inside(name)
        for parent, folders, files in os.walk(folder):
            for entry in (*folders, *files):
                self.inside(Path(parent, entry))
        # An adapter that is there already is read, to be revised.
        if (folder / "port.toml").is_file():
            return self.adapter(name)
        return folder

    def new_run(self, kind: str) -> Path:
        """The path for a new run. Each call has its own, so none can harm an earlier run.

        The run makes the folder, so a call that never gets its turn leaves none.
        """
        stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        return self.inside(DEFAULT_OUT.parent) / f"{kind}-{stamp}-{os.urandom(4).hex()}"

    def run(self, name: str | None) -> Path | None:
        """The folder of the named run; by default the one in reports/ that was written last."""
        if name is not None:
            path = self.inside(name)
            folder = path.parent if path.name == "run.json" else path
            self.inside(folder / "run.json")  # the file itself may be a link
            return folder
        return self._latest_run()

    def _latest_run(self) -> Path | None:
        files = []
        for found in self.root.glob(f"{DEFAULT_OUT.parent}/*/run.json"):
            file = found.resolve()
            if file.is_relative_to(self.root) and file.is_file():
                files.append(file)
        if not files:
            return None
        return max(files, key=lambda file: file.stat().st_mtime_ns).parent

    def port(self, name: str, server_given: bool) -> str:
        """PORT[@VERSION], or an adapter's folder, as a word for `conform run`."""
        known = [*port_names(), *OWN_SERVERS]
        port, at, version = name.partition("@")
        if port in known:
            # Anything but a release's number could have an installer build a stranger's code.
            if at and not is_release(version):
                raise UsageError(f"{version!r} is not a release.", "Give one such as 0.1.0a22.")
            return name
        if "/" not in name and not self.inside(name).exists():
            raise UsageError(f"Unknown port {name!r}.", did_you_mean(name, known))
        folder = self.adapter(name)
        loaded = load_port(folder)
        if loaded.scenarios:
            self._scenario_folder(loaded.scenarios)
        if not server_given:
            self._check_install(loaded)
        return str(folder)

    def to_revise(self, name: str) -> Path:
        """An adapter's folder, or that of the bundled port of this name."""
        if name in port_names() and not self.inside(name).exists():
            return find_port(name).folder
        return self.adapter(name)

    def adapter(self, name: str) -> Path:
        """An adapter's folder, once every file that loading it would read is known to be inside."""
        path = self.inside(name)
        folder = path.parent if path.name == "port.toml" else path
        if not (folder / "port.toml").is_file():
            raise UsageError(f"{name} holds no port.toml.", "generate_adapter writes one.")
        self._check_files_of(folder)
        # A port that is extended may not extend another, so one step is all that is loaded.
        base = read_toml(folder / "port.toml").get("extends")
        if isinstance(base, str) and base not in (*port_names(), *OWN_SERVERS):
            self._check_files_of(self.inside(folder / base))
            self._check_files_of(self.inside(folder / base / "port.toml").parent)
        return folder

    def _check_files_of(self, folder: Path) -> None:
        """Check an adapter's locks and TOML files, and each surface that one of those extends."""
        for lock in folder.glob("locks/*"):
            self.inside(lock)
        waiting = [*folder.glob("*.toml"), *folder.glob("surfaces/*.toml")]
        seen = set()
        while waiting:
            file = waiting.pop()
            real = self.inside(file)
            if real in seen or not real.is_file():
                continue
            seen.add(real)
            data = read_toml(real)
            # At the top of a port.toml, `extends` names a port and not a surface.
            surface = data.get("surface") if file.name == "port.toml" else data
            base = dig(surface, "extends")
            if not isinstance(base, str):
                continue
            if ".." in base:
                raise UsageError(f"{file}: extends {base!r}.", "Keep the base beside it.")
            waiting.append(file.parent / f"{base}.toml")

    def _check_install(self, port: Port) -> None:
        """Allow a caller's adapter only a server that is here already, and is inside."""
        if port.source:
            self.inside(port.source)
        for library in port.libraries:
            self.inside(library)
        install = port.install
        if install["ecosystem"] == "bundled":
            # The whole tree is copied, so no link in it may lead outside.
            self.writable(str(port.source or port.folder / install["module"]))
        elif install["ecosystem"] != "server":
            raise UsageError(
                f"{port.name} would have to be installed, and an install has the network.",
                "Build it, and give its command as `server`.",
            )
        elif "command" in install:
            self.check_server(install["command"], port.folder)
            mounts = [port.folder / Path(name).expanduser() for name in install.get("mounts", ())]
            self._check_mounts(mounts)

    def check_server(self, words: Sequence[str], base: Path | None = None) -> None:
        """Check the files that a command names, since a sandbox is shown all of them."""
        installed = describe(words, None, base or self.root)

        # A runtime that our own user has on PATH is theirs to offer.
        runtimes = [Path(os.path.realpath(sys.executable))]
        for name in {"python3", Path(words[0]).name, Path(installed.command[0]).name}:
            if runtime := programs.find(name):
                runtimes.append(runtime)
        needed: list[Path] = []
        for runtime in runtimes:
            needed += programs.paths_needed_by(runtime)
        offered = programs.mountable(needed)
        self._check_mounts(map(Path, installed.mounts), map(Path, offered))

    def mounts(self, names: Iterable[str]) -> list[Path]:
        """The real paths of what a caller wants a sandbox to see."""
        paths = []
        for name in names:
            without_nul = name.replace("\0", "\\0")  # realpath raises ValueError on a NUL
            paths.append(Path(os.path.realpath(self.root / without_nul)))
        self._check_mounts(paths)
        return paths

    def _check_mounts(self, paths: Iterable[Path], offered: Iterable[Path] = ()) -> None:
        allowed = [each.resolve() for each in (self.root, *self._shared, *offered)]
        for path in paths:
            real = path.resolve()
            if not any(real.is_relative_to(folder) for folder in allowed):
                raise UsageError(
                    f"The sandbox would see {path}, which is outside {self.root}.",
                    "Move it into that folder, or have the user start `conform serve` "
                    "with --mount for it.",
                )

    def scenario(self, pattern: str) -> str:
        """A glob or an area as it is; a file or a folder as its real path."""
        is_area = pattern.rstrip("/") in areas()  # it wins over a folder of the same name
        if pattern and not is_area and (self.root / pattern).is_dir():
            return str(self._scenario_folder(pattern))
        file, case = split_file_and_case(pattern)
        if file is None:
            return pattern
        if case is None:
            return str(self.inside(file))
        return f"{self.inside(file)}:{case}"

    def _scenario_folder(self, name: str | Path) -> Path:
        folder = self.inside(name)
        for file in scenario_files(folder):
            self.inside(file)
        return folder


def tmux_version(version: str) -> str:
    """Refuse all but a version. Given a path, the harness would run it to ask for its version."""
    if not _TMUX_VERSION.fullmatch(version):
        raise UsageError(f"{version!r} is no tmux version.", "Give one such as 3.6a, or system.")
    return version
