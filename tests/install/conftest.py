import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from python_index import PythonIndex

from harness.install import conda, in_use, install_port
from harness.install.bubblewrap import in_bubblewrap_if_it_works
from harness.install.confinement import InBubblewrap
from harness.install.tools import provide_python
from harness.model.ports import Port, Target
from harness.support.errors import InstallError
from harness.support.progress import silent

FIXTURES = Path(__file__).parent.parent / "fixtures"
SETTINGS = ("PIP_", "UV_", "XDG_", "CARGO_", "GO", "NPM_", "npm_")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    folder = tmp_path / "caché folder"
    monkeypatch.setenv("CONFORM_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def shared_toolchains():
    return {lock.stem: conda.entry(lock.stem) for lock in conda.LOCKS.glob("*.toml")}


@pytest.fixture(scope="session")
def confinement():
    return in_bubblewrap_if_it_works(silent)


@pytest.fixture(scope="session")
def locked_python():
    try:
        if provide_python(silent)["notes"]:
            pytest.fail("conda-forge cannot be reached")
    except InstallError as error:
        pytest.fail(error.message)


def end_of_run():
    """Let go of the entries in use, as a process does when it exits."""
    for mark in list(in_use._held):
        in_use.release(mark)


class Bench:
    """A private home and cache in which to install a tiny package. Toolchains are shared."""

    def __init__(self, folder, confinement):
        self.confinement = confinement
        self.folder = folder
        self.home = folder / "home"
        self.said = []

    def write(self, place, text):
        path = self.folder / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def checkout(self, fixture):
        return shutil.copytree(FIXTURES / fixture, self.folder / "my checkout")

    def port(self, ecosystem, repository="owner/name", **install):
        names = {"package": "conform-fixture", "executable": "conform-fixture"}
        table = {"ecosystem": ecosystem, **names, **install}
        return Port("tiny", self.folder / "port", "Any", repository, "1.2.3", table, ())

    def install(self, port, **target):
        end_of_run()
        return install_port(Target(port, **target), self.said.append, lambda _: self.confinement)

    def output(self, installed, *arguments):
        """What the server prints in a sandbox that shows only what it declared.

        A test that calls this uses the `bwrap` fixture, which gives it the marker `sandbox`.
        """
        if not isinstance(self.confinement, InBubblewrap):
            pytest.fail("bubblewrap does not work here")
        places = {"home": self.home, "tmp": self.folder}
        env = {name: value.format(**places) for name, value in installed.env.items()}
        env["PATH"] = os.pathsep.join([*installed.path, "/usr/bin", "/bin"])
        env |= {"HOME": str(self.home), "LANG": "C.UTF-8"}
        sandbox = [self.confinement.program, *self._view(installed)]
        command = [*sandbox, *installed.command, *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _view(self, installed):
        """No network, and nothing but the system and the declared mounts."""
        words = ["--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for path in ("/usr", "/bin", "/lib", "/lib64", *installed.mounts):
            words += ["--ro-bind-try", path, path]
        return [*words, "--chdir", "/"]

    def git(self, folder, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@fixture.invalid"]
        if not shutil.which("git"):
            pytest.fail("git is not installed")
        return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()

    def commit(self, folder):
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add files"]):
            self.git(folder, *words)
        return self.git(folder, "rev-parse", "HEAD")

    @staticmethod
    def snapshot(folder):
        return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


@pytest.fixture
def bench(shared_toolchains, confinement, empty_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(conda, "entry", shared_toolchains.__getitem__)
    for name in list(os.environ):
        if name.startswith(SETTINGS):
            monkeypatch.delenv(name)
    made = Bench(tmp_path, confinement)
    made.home.mkdir()
    monkeypatch.setenv("HOME", str(made.home))
    return made


TABLES = {
    "go": {"package": "fixture.invalid/words/mcp", "subdirectory": "cmd/conform-fixture"},
    "maven": {"package": "invalid.fixture:conform-fixture", "main_class": "fixture.Main"},
    "julia": {"package": "LibTmuxMCP", "executable": "libtmux-mcp"},
}


@pytest.fixture
def tiny(bench):
    """The port of an ecosystem's tiny package."""
    bench.write("home/.npmrc", "offline=true\n")
    bench.write("home/.config/go/env", "GOPROXY=off\n")
    return lambda ecosystem: bench.port(ecosystem, **TABLES.get(ecosystem, {}))


@pytest.fixture
def index(bench, registry):
    """conform-fixture 1.2.3, uploaded between two releases of what it needs. Set in pip.conf."""
    index = PythonIndex(bench, registry)
    bench.write("home/.config/pip/pip.conf", f"[global]\nindex-url = {registry.address}/simple\n")
    registry.publish = index.publish
    return registry


@pytest.fixture
def tarball():
    def pack(files, compression="gz"):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(text), 0o755
                archive.addfile(member, io.BytesIO(text.encode()))
        return buffer.getvalue()

    return pack
