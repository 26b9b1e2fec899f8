"""Fixtures for driving the real command, as a user would."""

import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomlkit
from filelock import FileLock
from hypothesis import settings
from julia_mirror import serve_packages
from loopback import serving

from harness.model.recording import load_recording
from harness.sandbox.bwrap import BACKEND as BUBBLEWRAP
from harness.support.paths import PACKAGE
from harness.support.progress import silent

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# No test may ask the hosts of the real archives. This folder holds none of them.
os.environ["CONFORM_ARCHIVE_MIRROR"] = str(Path(__file__).parent / "fixtures")

COMMAND = [sys.executable, "-m", "harness"]
ISOLATED_COMMANDS = ("run", "explore", "record", "shell", "install", "mutants")


@functools.cache
def bwrap_refusal():
    return BUBBLEWRAP.unavailable(silent)


# A test that uses one of these fixtures belongs to the session of that name.
SESSION_OF_FIXTURE = {
    "bwrap": "sandbox",
    "browser": "browser",
    "docker": "docker",
    "site_folder": "outside",
    "package_client": "programs",
    "compiled": "programs",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in SESSION_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(SESSION_OF_FIXTURE[fixture])
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("isolation") == "bwrap":
            item.add_marker("sandbox")


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    folder: Path  # where a run goes unless --out says otherwise

    @property
    def run(self):
        return json.loads((self.folder / "run.json").read_text())

    def having(self, *outcomes):
        return [result for result in self.run["results"] if result["outcome"] in outcomes]

    def clauses(self, *outcomes):
        return {result["clause"] for result in self.having(*outcomes)}

    def verdicts(self):
        return {
            (result["cell"], result["clause"]): result["outcome"] for result in self.run["results"]
        }

    def recording(self, scenario):
        cell = next(cell for cell in self.run["cells"] if cell["scenario"] == scenario)
        return load_recording(self.folder / cell["recording"])


class Conform:
    """Runs `conform` in a folder of its own. No test accepts a traceback."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, *words, env=None, **popen):
        merged = {**os.environ, "CONFORM_DEBUG": "1", "GITHUB_STEP_SUMMARY": "", **(env or {})}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*COMMAND, *map(str, words)]
        # These servers are the tests' own, so they may run on a machine that has no sandbox.
        names_isolation = any(word.startswith("--isolation") for word in command)
        if words and words[0] in ISOLATED_COMMANDS and not names_isolation and bwrap_refusal():
            command.insert(len(COMMAND) + 1, "--isolation=none")
        # A shell's background job ignores SIGINT, and so would all that it starts.
        popen["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, cwd=self.folder, env=merged, text=True, **pipes | popen)

    def finish(self, process, seconds=900):
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        words = process.args
        out = words[words.index("--out") + 1] if "--out" in words else "reports/latest"
        return Finished(process.returncode, stdout, stderr, self.folder / out)

    def __call__(self, *words, env=None):
        return self.finish(self.start(*words, env=env))


@pytest.fixture
def conform(tmp_path):
    """`conform("run", "reference", "--scenario", "example/*")` gives a Finished."""
    return Conform(tmp_path)


@pytest.fixture(scope="session")
def conform_once(tmp_path_factory):
    """The same, for a module or session fixture: each call has a new folder."""
    return lambda *words, **options: Conform(tmp_path_factory.mktemp("run"))(*words, **options)


@pytest.fixture(scope="session")
def shared_by_workers(tmp_path_factory):
    """`shared_by_workers(name, play)` gives the Finished of `play()`, which one worker calls.

    Each of xdist's workers has its own session, so it would play a session's runs again.
    No test may change such a run's folder.
    """
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def share(name, play):
        path = folder / f"{name}.json"
        with FileLock(folder / f"{name}.lock"):
            if not path.exists():
                path.write_text(json.dumps(vars(play()), default=str))
        fields = json.loads(path.read_text())
        return Finished(**fields | {"folder": Path(fields["folder"])})

    return share


@pytest.fixture(scope="session")
def fixture_port(tmp_path_factory):
    """A copy of the reference server's folder, perhaps with a fault from its faults.py."""

    def make(fault=None, name="fixture", **launch):
        folder = tmp_path_factory.mktemp("port") / name
        shutil.copytree(PACKAGE / "reference", folder, ignore=shutil.ignore_patterns("__pycache__"))
        manifest, path = folder / "port.toml", folder / "surfaces/1.toml"
        manifest.write_text(manifest.read_text().replace('"reference"', json.dumps(name)))
        surface = tomlkit.parse(path.read_text())
        surface["launch"]["env"].update(launch.pop("env", {}))
        surface["launch"].update(launch)
        if fault:
            surface["launch"]["env"]["REFERENCE_FAULT"] = fault
        path.write_text(tomlkit.dumps(surface))
        return folder

    return make


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", ",".join(["127.0.0.1", os.environ.get("no_proxy", "")]))
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def julia_packages():
    """A package server that has the Julia fixture's dependency, named in the environment."""
    with serving() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in serve_packages(server).items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def bwrap():
    if refusal := bwrap_refusal():
        pytest.fail(refusal.message)


@pytest.fixture(scope="session")
def eventually():
    """Wait until `condition()` is true, and return its value."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.02)
        return value

    return wait


@pytest.fixture(scope="session")
def descendants():
    """The living processes under a pid, as {pid: command line}."""

    def under(root):
        parents, commands = {}, {}
        for proc in Path("/proc").glob("[0-9]*"):
            try:
                state, parent = (proc / "stat").read_text().rpartition(") ")[2].split()[:2]
                command = (proc / "cmdline").read_bytes().replace(b"\0", b" ")
            except (OSError, ValueError):
                continue
            if state != "Z":
                parents[int(proc.name)] = int(parent)
                commands[int(proc.name)] = command.decode(errors="replace")
        found, level = {}, {root}
        while level := {pid for pid, parent in parents.items() if parent in level}:
            found |= {pid: commands[pid] for pid in level}
        return found

    return under


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.fail("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()
