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
    """Callers can read all that is in it, and a client may start us in any folder."""
    next_step = "Name a project's folder: conform serve --folder PATH."
    if root == Path(root.anchor):
        raise UsageError(f"{root} is the root folder, so callers could read any file.", next_step)
    for home in homes():
        if home.is_relative_to(root):
            what = "is a home folder" if home == root else f"holds the home folder {home}"
            raise UsageError(f"{root} {what}, so callers could read the keys in it.", next_step)


class Folder:
    def __init__(self, root: Path, shared: Sequence[Path] = ()) -> None:
        """`shared` is what the server's own user has allowed sandboxes to see besides."""
        self.root = root.resolve()
        self._shared = list(shared)

    def inside(self, name: str | Path) -> Path:
        """The real path of `name`, after any links."""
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
        return self.adapter(name) if (folder / "port.toml").is_file() else folder

    def new_run(self, kind: str) -> Path:
        """Each call has its own, so that one which is abandoned costs no earlier run.

        The run makes the folder, so a call that never gets its turn leaves none.
        """
        stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        return self.inside(DEFAULT_OUT.parent) / f"{kind}-{stamp}-{os.urandom(4).hex()}"

    def run(self, name: str | None) -> Path | None:
        """The folder of the named run; by default the one in reports/ that was written last."""
        if name is not None:
            path = self.inside(name)
            folder = path.parent if path.name == "run.json" else path
            self.inside(folder / "run.json")
            return folder
        found = (path.resolve() for path in self.root.glob(f"{DEFAULT_OUT.parent}/*/run.json"))
        ours = [path for path in found if path.is_relative_to(self.root) and path.is_file()]
        return max(ours, key=lambda path: path.stat().st_mtime_ns).parent if ours else None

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
        """Its folder, once every file that loading it would read is known to be inside."""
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
        for lock in folder.glob("locks/*"):
            self.inside(lock)
        waiting, seen = [*folder.glob("*.toml"), *folder.glob("surfaces/*.toml")], set()
        while waiting:
            file = waiting.pop()
            if (real := self.inside(file)) not in seen and real.is_file():
                seen.add(real)
                data = read_toml(real)
                # At the top of a port.toml, `extends` names a port and not a surface.
                surface = data.get("surface") if file.name == "port.toml" else data
                if isinstance(base := dig(surface, "extends"), str):
                    if ".." in base:
                        raise UsageError(f"{file}: extends {base!r}.", "Keep the base beside it.")
                    waiting.append(file.parent / f"{base}.toml")

    def _check_install(self, port: Port) -> None:
        install = port.install
        for checkout in filter(None, [port.source, *port.libraries]):
            self.inside(checkout)
        if install["ecosystem"] == "bundled":
            self.writable(str(port.source or port.folder / install["module"]))
        elif install["ecosystem"] != "server":
            raise UsageError(
                f"{port.name} would have to be installed, and an install has the network.",
                "Build it, and give its command as `server`.",
            )
        elif "command" in install:
            self.check_server(install["command"], port.folder)
            self._check_mounts(
                port.folder / Path(p).expanduser() for p in install.get("mounts", ())
            )

    def check_server(self, words: Sequence[str], base: Path | None = None) -> None:
        """A sandbox is shown the files that a command names, so those count as read."""
        installed = describe(words, None, base or self.root)
        # A runtime that our own user has on PATH is theirs to offer.
        names = {"python3", *(Path(word).name for word in (words[0], installed.command[0]))}
        runtimes = [
            Path(os.path.realpath(sys.executable)),
            *filter(None, map(programs.find, names)),
        ]
        offered = programs.mountable(
            need for each in runtimes for need in programs.paths_needed_by(each)
        )
        self._check_mounts(map(Path, installed.mounts), map(Path, offered))

    def mounts(self, names: Iterable[str]) -> list[Path]:
        paths = [Path(os.path.realpath(self.root / name.replace("\0", "\\0"))) for name in names]
        self._check_mounts(paths)
        return paths

    def _check_mounts(self, paths: Iterable[Path], offered: Iterable[Path] = ()) -> None:
        allowed = [each.resolve() for each in (self.root, *self._shared, *offered)]
        for path in paths:
            if not any(map(path.resolve().is_relative_to, allowed)):
                raise UsageError(
                    f"The sandbox would see {path}, which is outside {self.root}.",
                    "Move it into that folder, or have the user start `conform serve` "
                    "with --mount for it.",
                )

    def scenario(self, pattern: str) -> str:
        """A glob or an area as it is; a file or a folder as its real path."""
        if pattern and pattern.rstrip("/") not in areas() and (self.root / pattern).is_dir():
            return str(self._scenario_folder(pattern))
        file, case = split_file_and_case(pattern)
        if file is None:
            return pattern
        return str(self.inside(file)) if case is None else f"{self.inside(file)}:{case}"

    def _scenario_folder(self, name: str | Path) -> Path:
        folder = self.inside(name)
        for file in scenario_files(folder):
            self.inside(file)
        return folder


def tmux_version(version: str) -> str:
    """A path is refused, because the harness would run it to ask for its version."""
    if not _TMUX_VERSION.fullmatch(version):
        raise UsageError(f"{version!r} is no tmux version.", "Give one such as 3.6a, or system.")
    return version
