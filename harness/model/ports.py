"""What is under test: what the user asked for, and what installing it produced."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness.model.adapter import Surface
from harness.support.files import Json

DEFAULT_TMUX = "3.6a"
NEWEST_TMUX = "3.7c"  # of those that can be named

Origin = Literal[
    "registry", "repository", "commit", "checkout", "package", "server", "bundled", "recording"
]


@dataclass(frozen=True)
class Checkout:
    """A folder that was built, as a report names it."""

    source: str  # its path
    commit: str | None
    dirty: bool


@dataclass(frozen=True)
class Port:
    """One language's server, as its port.toml describes it."""

    name: str
    folder: Path
    language: str
    repository: str
    version: str  # the current release
    install: Json  # the [install] table; contracts/schemas/install.json gives its keys
    surfaces: tuple[Surface, ...]  # oldest first, each merged with what it extends
    is_port: bool = True  # false for the reference server and our own
    base: Path | None = None  # the folder of the port that it extends
    source: Path | None = None  # the checkout to install, unless the command line names another
    scenarios: Path | None = None  # a folder of its own scenarios
    baseline: Path | None = None  # --baseline, in place of its own known.toml
    libraries: tuple[Path, ...] = ()  # `with`, unless the command line names others
    polls_below_tmux: str = ""  # on an older tmux than this, its waits take another path

    def file(self, name: str) -> Path:
        """Its own file of that name; or, if it has none, that of the port which it extends."""
        own = self.folder / name
        return self.base / name if self.base and not own.exists() else own


@dataclass(frozen=True)
class Target:
    """A port, and where its server is to come from."""

    port: Port
    version: str | None = None  # from PORT@VERSION
    source: Path | None = None  # --from
    server: tuple[str, ...] | None = None  # --server, split into words
    mounts: tuple[Path, ...] = ()  # --mount
    libraries: tuple[Path, ...] = ()  # --with
    is_copy: bool = False  # the checkouts are copies that we made, for an image or a worker

    @property
    def is_local(self) -> bool:
        """Whether any of its code comes from this machine, and not from a release."""
        return bool(self.source or self.server or self.libraries)


@dataclass(frozen=True)
class Installed:
    """A server that is ready to start. Plain data, so that it can cross to a worker or an image."""

    command: list[str]
    version: str
    origin: Origin
    source: str  # the package name, repository, path or command that it came from
    env: dict[str, str] = field(default_factory=dict)  # values may hold {home} and {tmp}
    path: list[str] = field(default_factory=list)  # folders for PATH, after tmux's and Python's
    mounts: list[str] = field(default_factory=list)  # all that it must see outside /usr
    toolchain: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)
    commit: str | None = None
    dirty: bool = False
    libraries: list[Checkout] = field(default_factory=list)  # those of --with
    notes: list[str] = field(default_factory=list)  # said to the user, such as a PATH fallback


@dataclass(frozen=True)
class ExtraProgram:
    """A program that only some scenarios need, once it is installed."""

    prefix: str
    version: str

    @property
    def folder(self) -> str:
        """The folder for PATH."""
        return f"{self.prefix}/bin"


@dataclass(frozen=True)
class Tools:
    """What every sandbox holds besides the server."""

    python: str  # 3.11 or newer; runs the driver
    tmux: str
    tmux_version: str  # as `tmux -V` prints it, without the word tmux
    pytest_version: str
    path: list[str]  # folders for PATH, in which `tmux` and `pytest` are the ones above
    mounts: list[str]
    notes: list[str] = field(default_factory=list)
    running_tmux: str = ""  # the driver's own tmux, if a scenario wants another than the server's
    programs: dict[str, ExtraProgram] = field(default_factory=dict)  # by the name of their lock
    missing_programs: dict[str, str] = field(default_factory=dict)  # why each could not be had
