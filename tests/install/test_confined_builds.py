"""A package's code sees no file or login of the user's, and writes only its own entry."""

import shlex
import shutil
from pathlib import Path

import pytest
from loopback import basic
from python_index import PythonIndex

from harness.install.cache import CacheEntry, store
from harness.support.errors import InstallError
from harness.support.progress import silent

pytestmark = pytest.mark.usefixtures("bwrap", "locked_python")

SNOOP = Path(__file__).parents[1] / "fixtures/packages/snoop.sh"
MIRROR = "http://someone:password-secret@127.0.0.1:9/path-secret"
LOGINS = {
    ".ssh/id_dummy": "key-secret",
    ".netrc": "machine 127.0.0.1 login someone password netrc-secret",
    ".npmrc": f"offline=true\nregistry={MIRROR}\n//127.0.0.1:9/:_authToken=npm-secret",
    ".config/pip/pip.conf": f"[global]\nindex-url = {MIRROR}",
    ".config/uv/uv.toml": f'publish-url = "{MIRROR}"\n[[index]]\nurl = "{MIRROR}"',
    ".config/go/env": f"GOPROXY={MIRROR}",
    ".cargo/config.toml": f'registries.ours.index = "sparse+{MIRROR}/"',
    ".cargo/credentials.toml": 'registry.token = "a-secret"\nregistries.ours.token = "b-secret"',
    ".gemrc": f":sources:\n- {MIRROR}\n:rubygems_api_key: gem-secret",
    ".m2/settings.xml": "<settings><servers><server><id>m</id><username>someone</username>"
    "<password>maven-secret</password></server></servers><profiles><profile><id>p</id>"
    "<properties><key>profile-secret</key></properties></profile></profiles></settings>",
    ".nuget/NuGet/NuGet.Config": "<configuration><packageSources><clear/></packageSources>"
    '<apikeys><add key="x" value="nuget-secret"/></apikeys></configuration>',
}
VARIABLES = {
    "NPM_TOKEN": "variable-secret",
    "CARGO_REGISTRY_TOKEN": "variable-secret",
    "UV_INDEX_OURS_PASSWORD": "variable-secret",
    "GRADLE_OPTS": "-Xmx512m -Dhttps.proxyPassword=variable-secret",
    "http_proxy": "http://someone:proxy-secret@127.0.0.1:9",
}
# For each ecosystem: a file of its checkout, and what to add there to have its build run snoop.sh.
HOOKS = {
    "python": ("backend.py", "\nimport subprocess\nsubprocess.run(['sh', 'snoop.sh'])\n"),
    "cargo": (
        "server/build.rs",
        'fn main() { std::process::Command::new("sh").arg("../snoop.sh").status().unwrap(); }',
    ),
    "maven": ("settings.gradle", '\n["sh", "$rootDir/snoop.sh"].execute().waitFor()\n'),
    "rubygems": ("server/conform-fixture.gemspec", ".tap { system('sh', '../snoop.sh') }\n"),
    "dotnet": (
        "Directory.Build.targets",
        '<Project><Target Name="Snoop" BeforeTargets="Build">'
        '<Exec Command="sh ../../snoop.sh"/></Target></Project>',
    ),
    "julia": ("src/LibTmux.jl", '\nrun(`sh $(joinpath(@__DIR__, "..", "snoop.sh"))`)\n'),
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """With no space in its path, since MSBuild's Exec cannot start a script from such a folder."""
    monkeypatch.setenv("CONFORM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def machine(bench, tiny, monkeypatch):
    """A user with a login for every tool, a file of notes, and another port in the cache."""
    for name, text in LOGINS.items():
        bench.write(f"home/{name}", text)
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    other = CacheEntry.of("other-port")
    other.provide("other", lambda job: {"size": (job.folder / "program").write_text("ok")}, silent)
    return {
        "USERS_HOME": bench.home,
        "KEY": bench.home / ".ssh/id_dummy",
        "NOTES": bench.write("home/notes.txt", "mine"),
        "OTHER_ENTRY": other.folder,
        "CACHE": store(),
    }


def with_snoop(checkout, ecosystem, machine):
    shutil.copy(SNOOP, checkout)
    paths = [f"{name}={shlex.quote(str(path))}\n" for name, path in machine.items()]
    (checkout / "snoop.paths").write_text("".join(paths))
    if ecosystem == "npm":
        manifest = checkout / "packages/server/package.json"
        manifest.write_text(manifest.read_text().replace('"cp ', '"sh ../../snoop.sh; cp '))
    else:
        file, hook = HOOKS[ecosystem]
        text = (checkout / file).read_text().rstrip() if (checkout / file).exists() else ""
        (checkout / file).write_text(text + hook)
    return checkout


@pytest.mark.parametrize(
    "ecosystem",
    [
        name if name == "python" else pytest.param(name, marks=pytest.mark.slow)
        for name in [*HOOKS, "npm"]
    ],
)
def test_a_build_reads_no_file_or_login_and_writes_nowhere_else(
    request, bench, tiny, machine, ecosystem
):
    if ecosystem == "julia":
        request.getfixturevalue("julia_packages")
    checkout = bench.checkout("julia" if ecosystem == "julia" else f"packages/{ecosystem}")
    with_snoop(checkout, ecosystem, machine)
    before = bench.snapshot(bench.home), bench.snapshot(machine["OTHER_ENTRY"])
    bench.install(tiny(ecosystem), source=checkout)
    (report,) = store().rglob("snooped.txt")
    seen = report.read_text(errors="replace")
    assert seen.startswith("snooped\n") and "HOME=" in seen
    lines = seen.replace("\0", "\n").splitlines()
    assert [line for line in lines if "-secret" in line or line.startswith("wrote in")] == []
    assert (bench.snapshot(bench.home), bench.snapshot(machine["OTHER_ENTRY"])) == before


@pytest.mark.slow
@pytest.mark.parametrize("file", [".ssh/id_dummy", ".netrc"])
def test_a_go_build_includes_no_file_of_the_users(bench, tiny, machine, file):
    """Go runs none of a package's code, so a build cannot write. Its assembler can read."""
    checkout = bench.checkout("packages/go")
    (checkout / "peek.s").write_text(f'#include "{bench.home / file}"\n')
    with pytest.raises(InstallError, match=r"(?s)compiling failed.*no such file") as raised:
        bench.install(tiny("go"), source=checkout)
    assert "secret" not in str(raised.value)


def test_we_follow_no_link_that_a_build_has_left(bench, tiny, machine):
    """The next install would empty the folder behind the link, as it empties a stale copy."""
    checkout = bench.checkout("packages/python")
    (checkout / "docs").mkdir()
    (checkout / "docs/page.md").write_text("A page.")
    with (checkout / "backend.py").open("a") as backend:
        backend.write(
            "import os, shutil\n"
            "if not os.path.islink('docs'):\n"
            "    shutil.rmtree('docs')\n"
            f"    os.symlink({str(bench.home)!r}, 'docs')\n"
            f"    os.symlink({str(machine['KEY'])!r}, 'key')\n"
            "    os.mkfifo('pipe')\n"
        )
    before = bench.snapshot(bench.home)
    bench.install(tiny("python"), source=checkout)
    (copy,) = store().glob("tiny-work-*/source")
    assert {"docs", "key", "pipe"}.isdisjoint(path.name for path in copy.iterdir())
    (checkout / "docs/page.md").write_text("Another.")
    bench.install(tiny("python"), source=checkout)
    assert bench.snapshot(bench.home) == before


def test_a_build_gets_its_tools_from_an_index_whose_login_it_never_sees(
    bench, tiny, machine, registry
):
    index = PythonIndex(bench, registry, "/path-secret", links_start_with=registry.address)
    registry.login = basic("someone", "netrc-secret")
    bench.write("home/.config/pip/pip.conf", f"[global]\nindex-url = {index.address}")
    (bench.home / ".config/uv/uv.toml").unlink()
    checkout = with_snoop(bench.checkout("packages/python"), "python", machine)
    manifest = checkout / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace("requires = []", 'requires = ["words"]'))
    bench.install(tiny("python"), source=checkout)
    assert "/path-secret/words-2.0-py3-none-any.whl" in registry.asked
    (report,) = store().rglob("snooped.txt")
    assert b"path-secret" not in report.read_bytes()
    assert b"netrc-secret" not in report.read_bytes()
