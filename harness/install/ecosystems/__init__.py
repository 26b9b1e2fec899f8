"""One installer for each kind of package. A port.toml names one as its `ecosystem`."""

from collections.abc import Callable
from typing import NamedTuple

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


class Ecosystem(NamedTuple):
    install: Callable[[InstallRequest, Job], Built]
    toolchain: Toolchain | None  # the one that every release needs
    latest: Callable[[InstallRequest, Job], str]  # asks for the version of the newest release


ECOSYSTEMS = {
    "binary": Ecosystem(binary.install, None, binary.latest),
    "cargo": Ecosystem(cargo.install, cargo.CARGO, cargo.latest),
    "dotnet": Ecosystem(dotnet.install, dotnet.DOTNET, dotnet.latest),
    "go": Ecosystem(go.install, go.GO, go.latest),
    "julia": Ecosystem(julia.install, julia.JULIA, julia.latest),
    "maven": Ecosystem(maven.install, maven.JAVA, maven.latest),
    "npm": Ecosystem(npm.install, npm.NODE, npm.latest),
    "python": Ecosystem(python.install, None, python.latest),
    "rubygems": Ecosystem(rubygems.install, rubygems.RUBY, rubygems.latest),
}
