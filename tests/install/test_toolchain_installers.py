"""Each installer with its real toolchain. Releases come from a registry that the test sets up."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from julia_mirror import serve_packages
from loopback import basic

from harness.install import conda
from harness.install.cache import CacheEntry
from harness.install.locking import lock_release
from harness.install.releases import latest_release
from harness.support.errors import InstallError, UsageError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bwrap")]

GREETING = "hello from a fixture"
LOGIN = basic("someone", "mirror-secret")


def check_release(bench, port):
    installed = bench.install(port)
    assert (installed.origin, installed.version) == ("registry", "1.2.3")
    assert bench.output(installed) == GREETING
    assert latest_release(port, bench.said.append) == "1.2.3"
    with pytest.raises(InstallError, match=r"(?s)9\.9\.9.*Log: .*--from"):
        bench.install(port, version="9.9.9")
    return installed


def check_file(bench, port, file):
    installed = bench.install(port, source=file)
    assert (installed.origin, installed.version) == ("package", "1.2.3")
    assert bench.output(installed) == GREETING


def test_an_edit_recompiles_only_its_own_crate(bench, tiny):
    port, checkout = tiny("cargo"), bench.checkout("packages/cargo")
    bench.install(port, source=checkout)
    (checkout / "server/src/main.rs").write_text('fn main() { println!("edited"); }')
    installed = bench.install(port, source=checkout)
    assert bench.output(installed) == "edited"
    log = CacheEntry(Path(installed.mounts[0])).beside("log").read_text()
    assert re.findall(r"Compiling (\S+)", log) == ["conform-fixture"]


@pytest.mark.parametrize(
    ("ecosystem", "dependencies"),
    [
        ("npm", {"conform-fixture-words": "0.5.0"}),
        ("cargo", {"words": "0.5.0"}),
        ("go", {"fixture.invalid/words": "local"}),
        ("maven", {}),
        pytest.param("rubygems", {"conform-fixture-words": "0.5.0"}, marks=pytest.mark.programs),
        ("dotnet", {"Server": "1.2.3"}),
    ],
)
def test_a_checkout_is_built_with_its_siblings_and_left_alone(bench, tiny, ecosystem, dependencies):
    if ecosystem == "rubygems" and not (shutil.which("cc") and shutil.which("make")):
        pytest.fail("the fixture's extension needs cc and make")
    checkout = bench.checkout(f"packages/{ecosystem}")
    commit = bench.commit(checkout)
    bench.git(checkout, "tag", "mcp/v1.2.3")
    before = bench.snapshot(checkout)
    installed = bench.install(tiny(ecosystem), source=checkout)
    assert bench.output(installed) == GREETING
    assert (installed.version, installed.commit, installed.dirty) == ("1.2.3", commit, False)
    assert installed.dependencies == dependencies
    assert bench.snapshot(checkout) == before


@pytest.mark.parametrize("ecosystem", ["npm", "cargo", "go", "maven", "rubygems", "dotnet"])
def test_a_checkout_of_something_else_is_refused(bench, tiny, ecosystem):
    with pytest.raises(UsageError, match=r"(?s)my checkout: no .* declares .*owner/name"):
        bench.install(tiny(ecosystem), source=bench.checkout("packages/python"))


def test_npm_resolves_as_of_the_upload(bench, tiny, registry, tarball, monkeypatch):
    def publish(name, dates, files, **manifest):
        versions = {}
        for version in dates:
            facts = {"name": name, "version": version, **manifest}
            texts = {"package.json": json.dumps(facts), **files}
            place = f"/{name}-{version}.tgz"
            registry.files[place] = tarball({f"package/{k}": v for k, v in texts.items()})
            versions[version] = {**facts, "dist": {"tarball": registry.address + place}}
        times = {version: f"{date}T00:00:00.000Z" for version, date in dates.items()}
        listing = {"name": name, "versions": versions, "time": times}
        listing["dist-tags"] = {"latest": max(dates)}
        registry.files[f"/{name}"] = json.dumps(listing).encode()

    words = {"index.js": f"module.exports = {GREETING!r}"}
    publish("words", {"0.5.0": "2024-01-01", "0.5.1": "2024-03-01"}, words)
    publish(
        "conform-fixture",
        {"1.2.3": "2024-02-01"},
        {"main.js": "console.log(require('words'))"},
        bin={"conform-fixture": "main.js"},
        dependencies={"words": "^0.5.0"},
    )
    registry.login = "Bearer mirror-secret"
    monkeypatch.setenv("NPM_TOKEN", "mirror-secret")
    login = f"{registry.address.removeprefix('http:')}/:_authToken=${{NPM_TOKEN}}"
    bench.write("home/.npmrc", f"registry={registry.address}\n{login}\n")
    assert check_release(bench, tiny("npm")).dependencies == {"words": "0.5.0"}
    file = bench.folder / "server.tgz"
    file.write_bytes(registry.files["/conform-fixture-1.2.3.tgz"])
    check_file(bench, tiny("npm"), file)


def test_cargo_release_and_crate_file(bench, tiny, registry, tarball):
    package = 'name = "conform-fixture"\nversion = "1.2.3"\n'
    files = {
        "Cargo.toml": f'[package]\n{package}edition = "2021"\n',
        "Cargo.lock": f"version = 3\n[[package]]\n{package}",
        "src/main.rs": f'fn main() {{ println!("{GREETING}"); }}',
    }
    crate = tarball({f"conform-fixture-1.2.3/{name}": text for name, text in files.items()})
    row = {"name": "conform-fixture", "vers": "1.2.3", "deps": [], "features": {}}
    row["cksum"] = hashlib.sha256(crate).hexdigest()
    registry.files = {
        "/config.json": json.dumps({"dl": registry.address, "auth-required": True}).encode(),
        "/co/nf/conform-fixture": json.dumps(row).encode(),
        "/conform-fixture/1.2.3/download": crate,
    }
    bench.write(
        "home/.cargo/config.toml",
        'source.crates-io.replace-with = "mirror"\nbuild.rustc = "not-a-network-setting"\n'
        f'registries.mirror.index = "sparse+{registry.address}/"\n',
    )
    registry.login = "mirror-secret"
    bench.write("home/.cargo/credentials.toml", 'registries.mirror.token = "mirror-secret"')
    check_release(bench, tiny("cargo"))
    file = bench.folder / "server.crate"
    file.write_bytes(crate)
    check_file(bench, tiny("cargo"), file)
    registry.login = None
    bench.write(
        "home/.cargo/config.toml",
        'source.crates-io.replace-with = "mirror"\n'
        f'source.mirror.registry = "sparse+{registry.address}/"\n',
    )
    registry.files["/config.json"] = json.dumps({"dl": registry.address}).encode()
    assert latest_release(tiny("cargo"), bench.said.append) == "1.2.3"


def test_go_release(bench, tiny, registry):
    module = tiny("go").install["package"]
    go_mod = f"module {module}\n\ngo 1.21\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{module}@v1.2.3/go.mod", go_mod)
        main = f'package main\nimport "fmt"\nfunc main() {{ fmt.Println("{GREETING}") }}\n'
        archive.writestr(f"{module}@v1.2.3/cmd/conform-fixture/main.go", main)
    registry.files = {
        f"/{module}/@v/list": b"v1.2.3\n",
        f"/{module}/@v/v1.2.3.info": b'{"Version": "v1.2.3"}',
        f"/{module}/@v/v1.2.3.mod": go_mod.encode(),
        f"/{module}/@v/v1.2.3.zip": buffer.getvalue(),
    }
    bench.write("home/.config/go/env", f"GOPROXY={registry.address}\nGOSUMDB=off\n")
    check_release(bench, tiny("go"))


def test_maven_checkout_release_and_jar(bench, tiny, registry):
    port, checkout = tiny("maven"), bench.checkout("packages/maven")
    (checkout / "settings.gradle").unlink()
    built = bench.install(port, source=checkout)
    assert bench.output(built) == GREETING
    jar = Path(built.command[-2]).with_name("conform-fixture-1.2.3.jar")
    check_file(bench, port, jar)
    place = "/invalid/fixture/conform-fixture/1.2.3/conform-fixture-1.2.3"
    registry.files[f"{place}.jar"] = jar.read_bytes()
    registry.files[f"{place}.pom"] = (checkout / "conform-fixture/pom.xml").read_bytes()
    registry.files["/invalid/fixture/conform-fixture/maven-metadata.xml"] = (
        b"<metadata><versioning><release>1.2.3</release></versioning></metadata>"
    )
    registry.login = LOGIN
    # Replacing `central` for libraries only leaves Maven's own plugins where they are.
    bench.write(
        "home/.m2/settings.xml",
        f"""<settings><servers><server><id>central</id><username>someone</username>
        <password>mirror-secret</password></server></servers><profiles><profile><id>test</id>
        <activation><activeByDefault>true</activeByDefault></activation>
        <repositories><repository><id>central</id><url>{registry.address}</url></repository>
        </repositories></profile></profiles></settings>""",
    )
    check_release(bench, port)


@pytest.mark.parametrize("exempt", ["", "fixture.invalid"])
def test_maven_goes_through_the_proxy_unless_told_not_to(
    bench, tiny, registry, monkeypatch, exempt
):
    monkeypatch.setenv("https_proxy", f"someone:secret@{registry.address.removeprefix('http://')}")
    monkeypatch.setenv("no_proxy", exempt)
    bench.write(
        "home/.m2/settings.xml",
        """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors><mirror><id>m</id>
        <mirrorOf>*</mirrorOf><url>https://maven.fixture.invalid</url></mirror></mirrors></settings>""",
    )
    with pytest.raises(InstallError, match="asking the repository failed") as raised:
        bench.install(tiny("maven"))
    assert ("maven.fixture.invalid:443" in registry.asked) == (not exempt)
    assert (basic("someone", "secret") in registry.proxy_logins) == (not exempt)
    assert "secret" not in str(raised.value)


def test_rubygems_release_and_gem_file(bench, tiny, registry, monkeypatch):
    port = tiny("rubygems")
    spec = (bench.checkout("packages/rubygems") / "server/conform-fixture.gemspec").read_text()
    lines = [line for line in spec.splitlines() if "add_dependency" not in line]
    source = bench.write("alone/conform-fixture.gemspec", "\n".join(lines)).parent
    bench.write("alone/exe/conform-fixture", f"puts {GREETING!r}\n")
    built = bench.install(port, source=source)
    gem = Path(built.env["GEM_HOME"], "cache/conform-fixture-1.2.3.gem")
    check_file(bench, port, gem)
    index = """
        spec = Gem::Package.new(ARGV[0]).spec
        rows = Zlib.gzip(Marshal.dump([[spec.name, spec.version, "ruby"]]))
        puts rows.unpack1("H*"), Zlib.deflate(Marshal.dump(spec)).unpack1("H*")
    """
    command = [built.command[0], "-rrubygems/package", "-e", index, gem]
    rows, quick = map(bytes.fromhex, subprocess.check_output(command, text=True).split())
    registry.files = {
        **{f"/{kind}specs.4.8.gz": rows for kind in ("", "latest_", "prerelease_")},
        "/quick/Marshal.4.8/conform-fixture-1.2.3.gemspec.rz": quick,
        f"/gems/{gem.name}": gem.read_bytes(),
    }
    monkeypatch.setenv("https_proxy", registry.address)  # in case the settings are passed over
    registry.login = LOGIN
    source = registry.address.replace("//", "//someone:mirror-secret@")
    bench.write("home/.gemrc", f":sources:\n- {source}/\n")
    check_release(bench, port)


def test_dotnet_release_and_package_file(bench, tiny, registry):
    port = tiny("dotnet")
    built = bench.install(port, source=bench.checkout("packages/dotnet"))
    assert "global.json was not followed" in built.notes[0]
    feed = bench.folder / "feed"
    feed.mkdir()
    package = next(Path(built.command[0]).parent.rglob("conform-fixture.1.2.3.nupkg"))
    check_file(bench, port, Path(shutil.copy(package, feed)))
    bench.write(
        "home/.nuget/NuGet/NuGet.Config",
        f'<configuration><packageSources><clear/><add key="test" value="{feed}"/>'
        "</packageSources></configuration>",
    )
    check_release(bench, port)

    def served(path, value):
        registry.files[f"/feed/{path}"] = json.dumps(value).encode(), "application/json"

    base = f"{registry.address}/feed"
    content = "flat/conform-fixture/1.2.3/conform-fixture.1.2.3.nupkg"
    kinds = {"PackageBaseAddress/3.0.0": "flat", "RegistrationsBaseUrl/3.6.0": "listed"}
    resources = [{"@type": kind, "@id": f"{base}/{folder}/"} for kind, folder in kinds.items()]
    served("index.json", {"version": "3.0.0", "resources": resources})
    served("flat/conform-fixture/index.json", {"versions": ["1.2.3"]})
    release = {"catalogEntry": {"id": "conform-fixture", "version": "1.2.3"}}
    release["packageContent"] = f"{base}/{content}"
    page = {"lower": "1.2.3", "upper": "1.2.3", "items": [release]}
    served("listed/conform-fixture/index.json", {"items": [page]})
    registry.files[f"/feed/{content}"] = (feed / "conform-fixture.1.2.3.nupkg").read_bytes()
    registry.login = LOGIN
    bench.write(
        "home/.nuget/NuGet/NuGet.Config",
        f'<configuration><packageSources><clear/><add key="test" value="{base}/index.json"/>'
        '</packageSources><packageSourceCredentials><test><add key="Username" value="someone"/>'
        '<add key="ClearTextPassword" value="mirror-secret"/></test></packageSourceCredentials>'
        "</configuration>",
    )
    check_release(bench, bench.port("dotnet", needs=["sh"]))  # another table, so another entry
    assert f"/feed/{content}" in registry.asked


def test_julia_from_its_repository_at_a_tag(bench, julia_packages):
    repository = bench.checkout("julia")
    tagged = bench.commit(repository)
    bench.git(repository, "tag", "v1.2.3")
    (repository / "src/LibTmux.jl").write_text("error()")
    bench.commit(repository)
    port = bench.port("julia", str(repository), package="LibTmuxMCP", executable="libtmux-mcp")
    installed = bench.install(port)
    assert (installed.origin, installed.commit) == ("repository", tagged)
    assert installed.dependencies == {"LibTmux": "0.0.0-fixture", "FixtureJSON": "1.0.0"}
    assert "A fixture" in bench.output(installed, "--help")
    assert "has no lock" in installed.notes[0]

    lock = lock_release(port, "1.2.3", bench.said.append)
    assert "FixtureJSON==1.0.0\n" in lock.read_text()
    serve_packages(julia_packages, later_versions=["1.1.0"])
    try:
        locked = bench.install(port)
        floating = bench.install(port, version=tagged)
    finally:
        serve_packages(julia_packages)
    assert (locked.dependencies["FixtureJSON"], locked.notes) == ("1.0.0", [])
    assert floating.dependencies["FixtureJSON"] == "1.1.0"


@pytest.mark.programs
def test_a_toolchain_on_path_stands_in_and_says_so(bench, tiny, registry, monkeypatch):
    if not shutil.which("go"):
        pytest.fail("go is not on PATH")
    monkeypatch.setattr(conda, "entry", CacheEntry.of)
    monkeypatch.setenv("CONFORM_CONDA_CHANNEL", registry.address)
    installed = bench.install(tiny("go"), source=bench.checkout("packages/go"))
    assert bench.output(installed) == GREETING
    assert "Using go" in installed.notes[0]
    assert installed.version == "local"
