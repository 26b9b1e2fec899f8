"""A port that cannot be installed says so before any toolchain is fetched."""

import shutil

import pytest

from harness.install import conda, programs
from harness.install.cache import CacheEntry
from harness.install.ecosystems import cargo, go, maven, npm
from harness.install.toolchain import numbers
from harness.support.errors import InstallError

JULIA = {"package": "LibTmuxMCP", "executable": "libtmux-mcp"}


@pytest.fixture
def no_toolchains(bench, registry, monkeypatch):
    monkeypatch.setattr(conda, "entry", CacheEntry.of)
    monkeypatch.setenv("CONFORM_CONDA_CHANNEL", f"{registry.address}/conda")
    yield
    assert not [path for path in registry.asked if path.startswith("/conda")]


@pytest.fixture
def old_julia(bench, no_toolchains, monkeypatch):
    program = bench.write("old/julia", "#!/bin/sh\necho julia version 1.9.4\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")


@pytest.mark.usefixtures("old_julia")
def test_a_release_that_needs_a_newer_julia(bench):
    port = bench.port("julia", str(bench.folder), **JULIA, toolchain={">=1.0": "1.99.1"})
    with pytest.raises(InstallError, match=r"needs julia 1\.99\.1 or newer.*PATH has 1\.9\.4"):
        bench.install(port)


@pytest.mark.usefixtures("old_julia")
def test_a_checkout_that_needs_a_newer_julia(bench):
    project = bench.checkout("julia") / "Project.toml"
    project.write_text(project.read_text().replace('"1.10"', '"1.99.1, 2"'))
    with pytest.raises(InstallError, match=r"needs julia 1\.99\.1 or newer"):
        bench.install(bench.port("julia", **JULIA), source=project.parent)


def test_a_repository_that_is_absent_or_lacks_the_tag(bench, registry, no_toolchains, monkeypatch):
    program = bench.write("new/julia", "#!/bin/sh\necho julia version 1.99.1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    needs = {**JULIA, "toolchain": {">=1.0": "1.99.1"}}
    repository = bench.checkout("julia")
    bench.commit(repository)
    bench.git(repository, "tag", "v1.0.0")
    with pytest.raises(InstallError, match=r"no such tag\. It has: v1\.0\.0"):
        bench.install(bench.port("julia", str(repository), **needs))
    with pytest.raises(InstallError, match=r"(?s)asking the repository failed.*--from"):
        bench.install(bench.port("julia", f"{registry.address}/absent.git", **needs))


CLIENTS = {
    "npm": (npm.NODE, "18", "npm", ".npmrc", "registry={}"),
    "go": (go.GO, "1.21", "go", ".config/go/env", "GOPROXY={}"),
    "cargo": (
        cargo.CARGO,
        "1.82",
        "cargo",
        ".cargo/config.toml",
        'source.crates-io.replace-with = "m"\nsource.m.registry = "sparse+{}/"',
    ),
    "maven": (
        maven.JAVA,
        "11",
        "mvn",
        ".m2/settings.xml",
        "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>{}</url></mirror>"
        "</mirrors></settings>",
    ),
}
PACKAGES = {"go": "fixture.invalid/tiny", "maven": "invalid.fixture:tiny"}


@pytest.fixture
def package_client(ecosystem, monkeypatch):
    """Found before the home changes, since a launcher such as rustup's needs the real one."""
    toolchain, oldest, command, *_ = CLIENTS[ecosystem]
    program = toolchain.on_path()
    said = programs.output_of(program, toolchain.version_option) if program else ""
    if not shutil.which(command) or numbers(said) < numbers(oldest):
        pytest.fail(f"no recent {command} is on PATH")
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")


@pytest.mark.parametrize("ecosystem", CLIENTS)
def test_a_registry_that_refuses(package_client, bench, registry, no_toolchains, ecosystem):
    *_, file, text = CLIENTS[ecosystem]
    bench.write(f"home/{file}", text.format(registry.address))
    port = bench.port(ecosystem, package=PACKAGES.get(ecosystem, "conform-fixture"))
    with pytest.raises(InstallError, match=r"(?s)asking the \w+ failed.*Log: .*--from.*--server"):
        bench.install(port)
    assert registry.asked
