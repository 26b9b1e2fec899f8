"""--with: a checkout of a library that the server depends on is built with it."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
from python_index import BACKEND, SERVER

from harness.model.ports import Checkout
from harness.support.errors import InstallError, UsageError

pytestmark = pytest.mark.usefixtures("locked_python")

GREETING = "hello from a fixture"


def python_project(bench, name, code, requires=(), more=""):
    folder = bench.folder / name
    backend = BACKEND.read_text().replace('"conform-fixture"', repr(name))
    bench.write(f"{name}/backend.py", backend.replace(", code).", f", code, {list(requires)})."))
    bench.write(f"{name}/greeter.py", code)
    manifest = BACKEND.with_name("pyproject.toml").read_text().replace("conform-fixture", name)
    bench.write(f"{name}/pyproject.toml", f"{manifest}dependencies = {list(requires)}\n{more}")
    return folder


@pytest.fixture
def library(bench, index):
    return python_project(bench, "words", "VERSION = 'mine'")


@pytest.mark.parametrize("origin", ["registry", "checkout"])
@pytest.mark.usefixtures("bwrap")
def test_each_edit_of_the_library_is_built_and_its_commit_is_recorded(bench, library, origin):
    port = bench.port("python")
    server = python_project(bench, "conform-fixture", SERVER, ["words>=2"])
    target = {"source": server if origin == "checkout" else None, "libraries": (library,)}
    commit = bench.commit(library)
    installed = bench.install(port, **target)
    assert (installed.origin, bench.output(installed)) == (origin, "mine")
    assert installed.libraries == [Checkout(str(library), commit, dirty=False)]
    assert installed.dependencies == {"words": "1.2.3"}
    (library / "greeter.py").write_text("VERSION = 'edited'")
    edited = bench.install(port, **target)
    assert (bench.output(edited), edited.libraries[0].dirty) == ("edited", True)
    bench.git(library, "checkout", ".")
    assert bench.output(bench.install(port, **target)) == "mine"
    assert bench.output(bench.install(port, source=target["source"])) in ("1.0", "2.0")


@pytest.mark.usefixtures("bwrap")
def test_a_library_brings_its_own_dependencies_and_may_be_anothers(bench, index):
    index.publish("middle", {"1": "2024-01-01"}, "from words import VERSION", ["words"])
    index.publish("extra", {"7": "2024-01-01"}, "VERSION = 'extra {}'")
    library = python_project(bench, "words", "from extra import VERSION", ["extra"])
    server = python_project(bench, "conform-fixture", SERVER.replace("words", "middle"), ["middle"])
    installed = bench.install(bench.port("python"), source=server, libraries=(library,))
    assert bench.output(installed) == "extra 7"


@pytest.mark.usefixtures("bwrap")
def test_a_librarys_sibling_comes_from_its_checkout_too(bench, library):
    middle = python_project(bench, "middle", "from words import VERSION", ["words"])
    shutil.move(library, middle)
    server = python_project(bench, "conform-fixture", SERVER.replace("words", "middle"), ["middle"])
    installed = bench.install(bench.port("python"), source=server, libraries=(middle,))
    assert bench.output(installed) == "mine"


@pytest.mark.parametrize(
    ("requirement", "source"),
    [
        ("words", 'words = {{ path = "../words" }}'),
        ("words", 'words = {{ path = "{}" }}'),
        ("words", 'words = {{ path = "{}", editable = true }}'),
        ("words @ file://{}", ""),
    ],
)
@pytest.mark.usefixtures("bwrap")
def test_a_path_out_of_the_checkout_needs_with(bench, library, requirement, source):
    sources = f"[tool.uv.sources]\n{source.format(library)}\n"
    server = python_project(
        bench, "conform-fixture", SERVER, [requirement.format(library)], sources
    )
    with pytest.raises(UsageError, match=rf"(?s)pyproject\.toml: words comes .*--with {library}$"):
        bench.install(bench.port("python"), source=server)
    installed = bench.install(bench.port("python"), source=server, libraries=(library,))
    assert bench.output(installed) == "mine"


@pytest.mark.usefixtures("bwrap")
def test_an_editable_path_inside_the_checkout_is_built_with_it(bench, library):
    sources = '[tool.uv.sources]\nwords = { path = "words", editable = true }\n'
    server = python_project(bench, "conform-fixture", SERVER, ["words"], sources)
    shutil.move(library, server)
    assert bench.output(bench.install(bench.port("python"), source=server)) == "mine"


def test_a_library_that_the_server_does_not_use_is_refused(bench, index):
    other = python_project(bench, "other", "")
    with pytest.raises(UsageError, match=r"--with .*other: conform-fixture depends on no package"):
        bench.install(bench.port("python"), libraries=(other,))


@pytest.mark.parametrize("ecosystem", ["dotnet", "binary", "bundled", "maven"])
def test_an_ecosystem_with_no_override_says_so(bench, tiny, ecosystem):
    checkout = bench.checkout("packages/python")
    with pytest.raises(UsageError, match=r"--with: .*(has no such override|has no way)"):
        bench.install(tiny(ecosystem), source=checkout, libraries=(checkout,))


def test_port_toml_names_a_library_and_the_report_and_the_rerun_have_it(bench, library, conform):
    commit = bench.commit(library)
    install = 'ecosystem = "python"\npackage = "conform-fixture"\nexecutable = "conform-fixture"'
    manifest = f'name = "tiny"\nversion = "1.2.3"\nwith = ["../words"]\n[install]\n{install}\n'
    bench.write("adapter/port.toml", f"{manifest}[surface]\n")
    done = conform("run", "adapter", "--scenario", "protocol/opening", "--protocol", "2025-11-25")
    assert f"with the library {library} at {commit[:10]}" in done.stdout
    assert commit[:10] in (done.folder / "index.html").read_text()
    assert str(library) not in (done.folder / "index.html").read_text()
    assert f"--with {library}" in " ".join(done.run["cells"][0]["rerun"])


# For each ecosystem: the library's folder in the tiny checkout, and its file with the greeting.
SIBLINGS = {
    "cargo": ("words", "src/lib.rs"),
    "npm": ("packages/words", "index.js"),
    "rubygems": ("words", "ext/words.c"),
    "go": (".", "words.go"),
}


@pytest.mark.slow
@pytest.mark.parametrize("ecosystem", SIBLINGS)
@pytest.mark.usefixtures("bwrap")
def test_a_library_takes_the_place_of_the_checkouts_own(bench, tiny, ecosystem):
    folder, file = SIBLINGS[ecosystem]
    checkout = bench.checkout(f"packages/{ecosystem}")
    library = shutil.copytree(checkout / folder, bench.folder / "library")
    shutil.rmtree(library / "mcp", ignore_errors=True)
    for text in ("edited", GREETING):
        (library / file).write_text((checkout / folder / file).read_text().replace(GREETING, text))
        installed = bench.install(tiny(ecosystem), source=checkout, libraries=(library,))
        assert bench.output(installed) == text
    with pytest.raises(UsageError, match="depends on no package in it"):
        bench.install(tiny(ecosystem), source=checkout, libraries=(bench.home,))


@pytest.mark.slow
@pytest.mark.usefixtures("bwrap")
def test_a_crate_out_of_the_checkout_needs_with(bench, tiny):
    checkout = bench.checkout("packages/cargo")
    library = Path(shutil.move(checkout / "words", bench.folder / "words"))
    (checkout / "Cargo.toml").unlink()
    server = Path(shutil.move(checkout / "server", bench.folder / "server"))
    with pytest.raises(UsageError, match=rf"(?s)Cargo\.toml: words comes .*--with {library}$"):
        bench.install(tiny("cargo"), source=server)
    assert (
        bench.output(bench.install(tiny("cargo"), source=server, libraries=(library,))) == GREETING
    )


@pytest.mark.slow
@pytest.mark.usefixtures("bwrap")
def test_gradle_takes_a_library_as_an_included_build(bench, tiny):
    checkout = bench.checkout("packages/maven")
    with (checkout / "conform-fixture/build.gradle").open("a") as script:
        script.write('dependencies { implementation "invalid.fixture:words:1" }\n')
    main = checkout / "conform-fixture/src/main/java/fixture/Main.java"
    main.write_text(main.read_text().replace(f'"{GREETING}"', "words.Words.text()"))
    bench.write("words/settings.gradle", 'rootProject.name = "words"')
    bench.write("words/build.gradle", 'plugins { id "java" }\ngroup = "invalid.fixture"')
    code = 'package words; public class Words { public static String text() { return "mine"; } }'
    bench.write("words/src/main/java/words/Words.java", code)
    installed = bench.install(tiny("maven"), source=checkout, libraries=(bench.folder / "words",))
    assert bench.output(installed) == "mine"


@pytest.mark.slow
def test_julia_develops_a_library_in_the_place_of_the_registrys(bench, tiny, julia_packages):
    checkout = bench.checkout("julia")
    library = shutil.copytree(BACKEND.parents[1] / "julia/FixtureJSON", bench.folder / "library")
    project = library / "Project.toml"
    project.write_text(re.sub(r'version = ".*"', 'version = "1.0.7"', project.read_text()))
    installed = bench.install(tiny("julia"), source=checkout, libraries=(library,))
    assert installed.dependencies["FixtureJSON"] == "1.0.7"


def crate(bench, name, dependencies="", code='pub const TEXT: &str = "mine";', file="lib.rs"):
    package = f'[package]\nname = "{name}"\nversion = "1.2.3"\nedition = "2021"\n'
    bench.write(f"{name}/Cargo.toml", f"{package}[dependencies]\n{dependencies}\n")
    bench.write(f"{name}/src/{file}", code)
    return bench.folder / name


def server_crate(bench, dependencies):
    main = 'fn main() { println!("{}", middle::TEXT); }'
    return crate(bench, "conform-fixture", dependencies, main, "main.rs")


@pytest.mark.slow
@pytest.mark.usefixtures("bwrap")
def test_a_crate_out_of_a_librarys_checkout_needs_with_too(bench, tiny):
    server = server_crate(bench, 'middle = "1"')
    middle = crate(bench, "middle", 'words = { path = "../words" }', "pub use words::TEXT;")
    words = crate(bench, "words")
    with pytest.raises(UsageError, match=rf"(?s)middle/Cargo\.toml: words .*--with {words}$"):
        bench.install(tiny("cargo"), source=server, libraries=(middle,))
    installed = bench.install(tiny("cargo"), source=server, libraries=(middle, words))
    assert bench.output(installed) == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("also", ["", 'words = "1"'])
@pytest.mark.usefixtures("bwrap")
def test_a_crate_of_the_registry_gets_the_library_too(bench, tiny, registry, tarball, also):
    registry.files["/config.json"] = json.dumps({"dl": registry.address}).encode()
    needs_words = {"name": "words", "req": "1", "features": [], "optional": False}
    needs_words |= {"default_features": True, "kind": "normal"}
    for name, dependency, code, needs in (
        ("words", "", 'pub const TEXT: &str = "released";', []),
        ("middle", 'words = "1"', "pub use words::TEXT;", [needs_words]),
    ):
        folder = crate(bench, name, dependency, code)
        files = ("Cargo.toml", "src/lib.rs")
        packed = tarball({f"{name}-1.2.3/{file}": (folder / file).read_text() for file in files})
        row = {"name": name, "vers": "1.2.3", "deps": needs, "features": {}}
        row["cksum"] = hashlib.sha256(packed).hexdigest()
        registry.files[f"/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(row).encode()
        registry.files[f"/{name}/1.2.3/download"] = packed
    bench.write(
        "home/.cargo/config.toml",
        'source.crates-io.replace-with = "mirror"\n'
        f'registries.mirror.index = "sparse+{registry.address}/"\n',
    )
    server = server_crate(bench, f'middle = "1"\n{also}')
    installed = bench.install(tiny("cargo"), source=server, libraries=(crate(bench, "words"),))
    assert bench.output(installed) == "mine"


@pytest.mark.slow
def test_a_library_that_does_not_compile_shows_the_compilers_error(bench, tiny):
    # cargo reports each crate that it has compiled, in more lines than a failure quotes.
    names = [f"sound{number}" for number in range(16)]
    paths = [f'{name} = {{ path = "../{name}" }}' for name in names]
    sound = [crate(bench, name) for name in names]
    middle = crate(bench, "middle", "\n".join(paths), "pub const TEXT: &str = 7;")
    server = server_crate(bench, 'middle = "1"')
    with pytest.raises(InstallError, match="mismatched types") as raised:
        bench.install(tiny("cargo"), source=server, libraries=(middle, *sound))
    assert "registry" not in raised.value.next_step
