"""Archives and release binaries, from a mirror on loopback or in a folder."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.install import archives, conda, provide_tools
from harness.install.cache import CacheEntry, store
from harness.install.tools import provide_tmux
from harness.support.errors import InstallError, InvalidFile

FILE = "tmux-9.9-linux.tar.gz"
ADDRESS = f"https://archives.invalid/v9.9/{FILE}"
PINS = f"""["tmux-9.9"]
version = "9.9"
program = "tmux"
["tmux-9.9".{conda.subdir()}]
address = "{ADDRESS}"
sha256 = "{{}}"
"""
JULIA_FILE = f"julia-1.13.1-linux-{platform.machine()}.tar.gz"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def pinned(bench, registry, tarball, monkeypatch):
    """The bytes of an archive that is pinned as tmux 9.9. The mirror does not have it yet."""
    content = tarball({"tmux": "#!/bin/sh\necho tmux 9.9\n", "padding": "-" * 2**20}, "")
    pins = bench.write("pins.toml", PINS.format(sha256(content)))
    monkeypatch.setenv("CONFORM_ARCHIVE_PINS", str(pins))
    monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", f"{registry.address}/mirror/")
    return content


def installed_files():
    return [path for path in store().glob("*/**/*") if path.is_file()]


def test_an_archive_is_downloaded_once_with_progress(bench, registry, pinned):
    registry.files[f"/mirror/{FILE}"] = pinned
    tmux = provide_tmux("9.9", bench.said.append)
    assert subprocess.check_output([tmux.program], text=True) == "tmux 9.9\n"
    assert f"tmux-9.9: {FILE}: 1 of 1 MiB" in bench.said
    assert provide_tmux("9.9", bench.said.append) == tmux
    assert registry.asked == [f"/mirror/{FILE}"]


def test_a_download_that_breaks_off_is_tried_again(bench, registry, pinned):
    class CutShortOnce(dict):
        def get(self, path):
            return pinned if len(registry.asked) > 1 else pinned[:1000]

    registry.files = CutShortOnce()
    assert provide_tmux("9.9", bench.said.append).version == "9.9"
    assert len(registry.asked) == 2


@pytest.mark.parametrize("where", ["loopback", "folder"])
def test_a_wrong_hash_installs_nothing(bench, registry, pinned, monkeypatch, where):
    changed = registry.files[f"/mirror/{FILE}"] = pinned.replace(b"echo", b"exec")
    if where == "folder":
        (bench.folder / FILE).write_bytes(changed)
        monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", str(bench.folder))
    with pytest.raises(InstallError, match=f"does not have the hash sha256:{sha256(pinned)}"):
        provide_tools("9.9", bench.said.append)
    assert installed_files() == []


def test_a_failed_download_says_how_to_supply_the_file(bench, registry, pinned, monkeypatch):
    with_login = registry.address.replace("//", "//someone:secret@")
    monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", with_login)
    with pytest.raises(InstallError, match=f"{FILE} could not be downloaded.*404") as raised:
        provide_tools("9.9", bench.said.append)
    assert f"/{FILE} on any machine, put it in a folder" in raised.value.next_step
    assert "secret" not in str(raised.value) + "".join(bench.said)
    (bench.folder / FILE).write_bytes(pinned)
    monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", str(bench.folder))
    assert provide_tmux("9.9", bench.said.append).version == "9.9"


def test_no_tmux_on_path_replaces_an_archive_that_cannot_be_had(bench, pinned, monkeypatch):
    same_version = bench.write("own/tmux", "#!/bin/sh\necho tmux 9.9\n")
    same_version.chmod(0o755)
    monkeypatch.setenv("PATH", str(same_version.parent), prepend=":")
    with pytest.raises(InstallError, match=r"(?s)could not be downloaded.*--tmux system"):
        provide_tmux("9.9", bench.said.append)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('sha256 = "', 'sha = "', "`sha256` is missing"),
        ('sha256 = "', 'sha256 = "" #', "`sha256` is missing or malformed"),
        ('program = "tmux"', 'program = "../tmux"', "`program`"),
        ("https://", "", "`address`"),
        ('version = "9.9"', "version = 9.9", "`version`"),
    ],
)
def test_a_pin_that_is_not_whole_is_refused(bench, pinned, old, new, said):
    bench.write("pins.toml", PINS.format("0" * 64).replace(old, new))
    with pytest.raises(InvalidFile, match=rf"pins\.toml: tmux-9\.9\.{conda.subdir()}: {said}"):
        provide_tools("9.9", bench.said.append)


@pytest.mark.parametrize(
    ("machine", "files"),
    [
        ("x86_64", ["julia-1.13.1-linux-x86_64.tar.gz", "tmux-3.7c-linux-x86_64.tar.gz"]),
        ("aarch64", ["julia-1.13.1-linux-aarch64.tar.gz", "tmux-3.7c-linux-arm64.tar.gz"]),
    ],
)
def test_each_processor_gets_its_own_archives(monkeypatch, machine, files):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert [archives.find_archive(name).file for name in ("julia", "tmux-3.7c")] == files


def test_on_arm_with_no_conda_build_the_default_tmux_is_the_newest_archive(
    bench, registry, pinned, monkeypatch
):
    pins = PINS.format(sha256(pinned)).replace(conda.subdir(), "linux-aarch64")
    bench.write("pins.toml", pins)
    registry.files[f"/mirror/{FILE}"] = pinned
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(conda, "entry", CacheEntry.of)
    tmux = provide_tmux("3.6a", bench.said.append)
    assert tmux.version == "9.9"
    assert tmux.notes == ["tmux 3.6a is not built for linux-aarch64, where the default is 9.9."]


@pytest.mark.programs
def test_with_no_network_julia_is_one_error_that_names_its_archive(tmp_path, monkeypatch):
    isolated = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.fail("there are no network namespaces here")
    if shutil.which("julia"):
        pytest.fail("a Julia on PATH might do in its place")
    monkeypatch.delenv("CONFORM_ARCHIVE_MIRROR")
    monkeypatch.setenv("CONFORM_CACHE", str(tmp_path / "cache"))
    command = [sys.executable, "-m", "harness", "run", "julia", "--isolation", "none"]
    checkout = shutil.copytree(Path(__file__).parents[1] / "fixtures/julia", tmp_path / "checkout")
    project = checkout / "Project.toml"
    project.write_text(project.read_text().replace('"1.10"', '"1.13"'))
    command += ["--from", checkout]
    done = subprocess.run([*isolated, *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert re.search(rf"{JULIA_FILE} could not be downloaded from https://\S+", done.stdout)
    assert "1 cell: 1 error." in done.stdout
    assert "repository" not in done.stdout + done.stderr


@pytest.fixture
def released(bench, registry, monkeypatch):
    """A port whose release has a binary, and that binary's place on the mirror."""
    here = f"linux-{platform.machine()}"
    place, content = f"/conform-fixture-1.2.3-{here}", Path(shutil.which("echo")).read_bytes()
    registry.files[place] = content
    registry.files[f"{place}.sha256"] = f"{sha256(content)}  {place[1:]}\n".encode()
    monkeypatch.setenv("CONFORM_ARCHIVE_MIRROR", registry.address)
    return bench.port("binary", platforms=[here]), place


@pytest.mark.usefixtures("bwrap")
def test_a_release_binary_is_installed(bench, released):
    installed = bench.install(released[0])
    assert (installed.version, bench.output(installed, "hello")) == ("1.2.3", "hello")


@pytest.mark.parametrize(
    ("published", "said"),
    [
        (b"0" * 64, "does not have the hash"),
        (b"<html>", "does not start with a SHA-256"),
        (None, r"\.sha256 could not be downloaded"),
    ],
)
def test_a_binary_needs_its_published_hash(bench, registry, released, published, said):
    port, place = released
    registry.files[f"{place}.sha256"] = published
    with pytest.raises(InstallError, match=f"(?s){said}.*--server"):
        bench.install(port)
    assert installed_files() == []


def test_a_binary_for_another_processor_is_not_asked_for(bench, registry, released):
    with pytest.raises(InstallError, match="is published for linux-s390x"):
        bench.install(bench.port("binary", platforms=["linux-s390x"]))
    assert registry.asked == []


def test_the_latest_binary_is_the_highest_tag_that_is_no_prerelease(bench, released):
    repository = bench.write("repository/file", "").parent
    bench.commit(repository)
    for tag in ("v0.9.0", "v1.2.3", "v1.3.0-alpha.1", "nightly"):
        bench.git(repository, "tag", tag)
    port = bench.port("binary", str(repository), platforms=released[0].install["platforms"])
    assert bench.install(port, version="latest").version == "1.2.3"
