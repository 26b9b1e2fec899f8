"""One installer for each kind of package. A port.toml names one as its `ecosystem`."""

from collections.abc import Callable
from typing import NamedTuple

from harness.install.ecosystems import cargo, dotnet, go, julia, maven, npm, python, rubygems
from harness.install.installer import Built, InstallRequest
from harness.install.job import Job
from harness.install.toolchain import Toolchain


class Ecosystem(NamedTuple):
    install: Callable[[InstallRequest, Job], Built]
    toolchain: Toolchain | None  # the one that every release needs


ECOSYSTEMS = {
    "cargo": Ecosystem(cargo.install, cargo.CARGO),
    "dotnet": Ecosystem(dotnet.install, dotnet.DOTNET),
    "go": Ecosystem(go.install, go.GO),
    "julia": Ecosystem(julia.install, julia.JULIA),
    "maven": Ecosystem(maven.install, maven.JAVA),
    "npm": Ecosystem(npm.install, npm.NODE),
    "python": Ecosystem(python.install, None),
    "rubygems": Ecosystem(rubygems.install, rubygems.RUBY),
}
