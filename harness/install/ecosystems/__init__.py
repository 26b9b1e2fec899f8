"""One installer for each kind of package. A port.toml names one as its `ecosystem`."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.install.ecosystems import (
    binary,
    cargo,
    dotnet,
    go,
    julia,
    maven,
    npm,
    python,
    rubygems,
)
from harness.install.installer import Built, InstallRequest
from harness.install.job import Job
from harness.install.toolchain import Toolchain


@dataclass(frozen=True)
class Ecosystem:
    """How one kind of package is installed. Each has a module here, and a line in ECOSYSTEMS."""

    install: Callable[[InstallRequest, Job], Built]
    toolchain: Toolchain | None  # the one that every release needs
    latest: Callable[[InstallRequest, Job], str]  # asks for the version of the newest release
    build_output: tuple[str, ...] = ()  # folders in a checkout's copy that speed up the next build


ECOSYSTEMS = {
    "binary": Ecosystem(binary.install, None, binary.latest),
    "cargo": Ecosystem(cargo.install, cargo.CARGO, cargo.latest),
    "dotnet": Ecosystem(dotnet.install, dotnet.DOTNET, dotnet.latest, ("obj", "bin")),
    "go": Ecosystem(go.install, go.GO, go.latest),
    "julia": Ecosystem(julia.install, julia.JULIA, julia.latest),
    # Not Maven's `target`, which keeps a resource that has been deleted.
    "maven": Ecosystem(maven.install, maven.JAVA, maven.latest, ("build", ".gradle")),
    "npm": Ecosystem(npm.install, npm.NODE, npm.latest, ("node_modules",)),
    "python": Ecosystem(python.install, None, python.latest),
    "rubygems": Ecosystem(rubygems.install, rubygems.RUBY, rubygems.latest),
}
