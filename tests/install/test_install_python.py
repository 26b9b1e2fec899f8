import hashlib
from pathlib import Path

import pytest
from python_index import SERVER, write_wheel

from harness.install.locking import lock_release
from harness.support.errors import InstallError, UsageError
from harness.support.progress import silent

pytestmark = pytest.mark.usefixtures("locked_python")


@pytest.mark.usefixtures("bwrap")
def test_an_unlocked_release_resolves_as_of_its_upload_and_is_then_warm(bench, index):
    installed = bench.install(bench.port("python"))
    assert (installed.origin, installed.version) == ("registry", "1.2.3")
    assert installed.dependencies == {"words": "1.0"}
    assert "as of 2024-02-01" in installed.notes[0]
    assert list(Path(installed.mounts[0]).rglob("words.*.pyc"))
    assert bench.output(installed) == "1.0"
    index.asked.clear()
    assert bench.install(bench.port("python")) == installed
    assert index.asked == []


@pytest.mark.usefixtures("bwrap")
def test_a_lock_keeps_its_pins_and_refuses_other_bytes(bench, index):
    port = bench.port("python", pins={"1.2.3": ["words==2.0"]})
    lock = lock_release(port, "1.2.3", silent)
    assert "127.0.0.1" not in lock.read_text()
    assert bench.output(bench.install(port)) == "2.0"
    right = hashlib.sha256(index.files["/words-2.0-py3-none-any.whl"]).hexdigest()
    edited = lock.read_text().replace(right, "0" * 64)
    lock.write_text(edited)
    with pytest.raises(InstallError, match="Hash mismatch"):
        bench.install(port)
    assert right in lock_release(port, "1.2.3", silent).read_text()
    assert lock.with_name(f"{lock.name}.bak").read_text() == edited


@pytest.mark.usefixtures("bwrap")
def test_latest_is_asked_again_each_time_and_cached_as_its_version(bench, index):
    port = bench.port("python")
    assert bench.install(port, version="latest") == bench.install(port, version="1.2.3")
    assert "tiny@latest is 1.2.3." in bench.said
    index.publish(
        "conform-fixture", {"1.2.3": "2024-02-01", "1.10": "2024-04-01"}, SERVER, ["words"]
    )
    newer = bench.install(port, version="latest")
    assert (newer.version, bench.output(newer)) == ("1.10", "2.0")


def test_outdated_names_only_the_ports_with_a_newer_release(bench, index, conform):
    def port(name, version, package="conform-fixture"):
        install = f'[install]\necosystem = "python"\npackage = "{package}"\nexecutable = "x"\n'
        text = f'name = "{name}"\nversion = "{version}"\n{install}[surface]\n'
        return bench.write(f"{name}/port.toml", text).parent

    ports = [port("behind", "1.2"), port("current", "1.2.3")]
    done = conform("list", "--outdated", *ports)
    assert (done.status, done.stdout) == (0, "behind  1.2 is pinned, and 1.2.3 is out\n")
    unanswered = conform("list", "--outdated", port("absent", "1", "no-such-package"), *ports)
    assert (unanswered.status, unanswered.stdout) == (3, done.stdout)
    assert "absent@latest: asking the index failed" in unanswered.stderr


def test_a_branch_is_resolved_to_its_commit_each_time(bench, index):
    repository = bench.checkout("packages/python")
    first = bench.commit(repository)
    bench.git(repository, "switch", "-qc", "topic/one")
    port = bench.port("python", str(repository))
    installed = bench.install(port, version="topic/one")
    assert (installed.origin, installed.commit) == ("commit", first)
    assert installed.version == f"1.2.3+g{first[:10]}"
    (repository / "new.txt").write_text("more")
    second = bench.commit(repository)
    assert bench.install(port, version="topic/one").commit == second
    assert bench.install(port, version=first) == installed
    with pytest.raises(InstallError, match=r"(?s)no such tag or branch.*'topic/one'"):
        bench.install(port, version="topic/once")


def test_a_release_that_the_index_lacks(bench, index):
    with pytest.raises(InstallError, match=r"(?s)tiny 9\.9: asking the index.*Log: .*Next: "):
        bench.install(bench.port("python"), version="9.9")


@pytest.mark.parametrize("version", ["--index-url=x", "../up", "1 2", "1\n"])
def test_what_is_not_a_version_reaches_no_command(bench, version):
    with pytest.raises(UsageError, match="not a version"):
        bench.install(bench.port("python"), version=version)


@pytest.mark.usefixtures("bwrap")
def test_a_checkout_is_only_read_and_is_installed_again_when_it_changes(bench, index):
    port, checkout = bench.port("python"), bench.checkout("packages/python")
    (checkout / ".gitignore").write_text("*.log\n")
    commit = bench.commit(checkout)
    before = bench.snapshot(checkout)
    first = bench.install(port, source=checkout)
    assert bench.snapshot(checkout) == before
    assert (first.origin, first.commit, first.dirty) == ("checkout", commit, False)
    assert bench.output(first) == "hello from a fixture"

    (checkout / "ignored.log").touch()
    assert bench.install(port, source=checkout) == first

    (checkout / "greeter.py").write_text("def main(): print('changed')")
    changed = bench.install(port, source=checkout)
    assert (changed.dirty, bench.output(changed)) == (True, "changed")

    commit = bench.commit(checkout)
    again = bench.install(port, source=checkout)
    assert (again.command, again.commit, again.dirty) == (changed.command, commit, False)


@pytest.mark.usefixtures("bwrap")
def test_a_run_or_an_adapter_is_no_edit_and_an_edit_replaces_the_last_build(bench, index):
    port, checkout = bench.port("python"), bench.checkout("packages/python")
    backend = checkout / "backend.py"
    backend.write_text(backend.read_text().replace('"1.2.3", code)', '"1.2.3", code, ["words"])'))
    bench.commit(checkout)
    first = bench.install(port, source=checkout)
    bench.write("my checkout/out/run.json", '{"format": 1, "harness": "0.1"}')
    bench.write("my checkout/out/index.html", "")
    bench.write("my checkout/conformance/port.toml", 'extends = "py"')
    bench.write("my checkout/conformance/known.toml", "")
    assert bench.install(port, source=checkout) == first

    index.asked.clear()
    (checkout / "greeter.py").write_text(SERVER)
    assert bench.output(bench.install(port, source=checkout)) == "2.0"
    assert index.asked == []
    assert not Path(first.mounts[0]).exists()


@pytest.mark.usefixtures("bwrap")
def test_a_wheel(bench, index):
    wheel = bench.folder / "conform_fixture-1.2.3-py3-none-any.whl"
    installed = bench.install(bench.port("python"), source=wheel)
    assert (installed.origin, bench.output(installed)) == ("package", "2.0")


def test_a_server_that_cannot_be_imported_fails_its_health_check(bench, index):
    wheel = write_wheel(bench.folder, "conform-fixture", "2", "import absent")
    with pytest.raises(InstallError, match=r"(?s)checking it failed.*No module named 'absent'"):
        bench.install(bench.port("python"), source=wheel)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("absent", "no such file"),
        ("empty", "is empty"),
        ("home", r"no pyproject\.toml"),
        ("home/.config/pip/pip.conf", r"not a \.whl"),
        ("words-1.0-py3-none-any.whl", "it is not conform-fixture"),
    ],
)
def test_a_wrong_source_is_named(bench, index, source, complaint):
    (bench.folder / "empty").mkdir()
    with pytest.raises(UsageError, match=f"--from .*{source}: .*{complaint}"):
        bench.install(bench.port("python"), source=bench.folder / source)
