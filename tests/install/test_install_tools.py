import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.install import conda, provide_tools, tools
from harness.install.cache import recheck
from harness.model.ports import DEFAULT_TMUX
from harness.support.errors import InstallError, UsageError
from harness.support.files import read_toml
from harness.support.paths import PORTS
from harness.support.progress import silent
from harness.support.schemas import validate_file


def fake_tmux(folder, says):
    folder.mkdir(exist_ok=True)
    program = folder / "tmux"
    program.write_text(f"#!/bin/sh\necho {says}\n")
    program.chmod(0o755)
    return program


@pytest.fixture
def mirror(registry, tarball, empty_cache, tmp_path, monkeypatch):
    """A mirror with one tiny package, locks that name it, and a tmux 3.0 on PATH."""
    facts = {"name": "tmux", "version": "9", "build": "0", "build_number": 0, "depends": []}
    listed = [{"_path": path, "path_type": "hardlink"} for path in ("bin/tmux", "bin/fossil")]
    paths = {"paths_version": 1, "paths": listed}
    files = {
        "info/index.json": json.dumps(facts),
        "info/paths.json": json.dumps(paths),
        "bin/tmux": "#!/bin/sh\necho tmux from-mirror\n",
        "bin/fossil": "#!/bin/sh\n",
    }
    package = tarball(files, "bz2")
    place = f"{conda.subdir()}/tmux-9-0.tar.bz2"
    registry.files[f"/{place}"] = package
    right = hashlib.sha256(package).hexdigest()
    for version, sha256 in ((DEFAULT_TMUX, right), ("3.0", right), ("3.4", "0" * 64)):
        lock = f'[{conda.subdir()}]\n"{place}" = "{sha256}"\n'
        (tmp_path / f"tmux-{version}.toml").write_text(lock)
    shutil.copy(tmp_path / "tmux-3.0.toml", tmp_path / "fossil.toml")
    python = {"program": sys.executable, "pytest": pytest.__version__, "mounts": [], "notes": []}
    monkeypatch.setattr(tools, "provide_python", lambda progress: python)
    monkeypatch.setattr(conda, "LOCKS", tmp_path)
    monkeypatch.setenv("CONFORM_CONDA_CHANNEL", registry.address)
    own = fake_tmux(tmp_path / "own", "tmux 3.0")
    monkeypatch.setenv("PATH", str(own.parent), prepend=os.pathsep)
    return registry


def test_a_mirror_is_used_and_a_wrong_hash_is_refused(mirror):
    assert provide_tools(DEFAULT_TMUX, silent).tmux_version == "from-mirror"
    with pytest.raises(InstallError, match=r"(?s)hash mismatch.*--tmux system"):
        provide_tools("3.4", silent)


@pytest.mark.parametrize("version", ["3.0", DEFAULT_TMUX], ids=["the same", "another"])
def test_no_tmux_on_path_replaces_one_that_cannot_be_had(mirror, version):
    files, mirror.files = mirror.files, {}
    with pytest.raises(InstallError, match=r"(?s)404.*--tmux system"):
        provide_tools(version, silent)
    mirror.files = files
    assert provide_tools(version, silent).tmux_version == "from-mirror"


def test_a_fossil_on_path_stands_in_and_says_so_until_the_next_install(mirror, tmp_path):
    own = Path(shutil.copy(tmp_path / "own/tmux", tmp_path / "own/fossil"))
    files, mirror.files = mirror.files, {}
    said = []
    assert tools.provide_fossil(said.append) == own
    assert f"Using {own} instead" in said[-1]
    mirror.files, mirror.asked = files, []
    assert tools.provide_fossil(silent) == own
    assert mirror.asked == []
    assert "404" in conda.entry("fossil").beside("log").read_text()
    recheck(silent)
    assert tools.provide_fossil(silent) == conda.entry("fossil").folder / "bin/fossil"


def test_a_prefix_does_not_hold_the_mirrors_address(mirror):
    prefix = Path(provide_tools(DEFAULT_TMUX, silent).tmux).parent.parent
    files = [path for path in prefix.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if mirror.address.encode() in path.read_bytes()] == []


def test_a_tmux_of_the_users_comes_alone(mirror, tmp_path):
    (tmp_path / "own/pytest").touch()
    found = provide_tools("system", silent)
    assert [path.name for path in Path(found.path[0]).iterdir()] == ["tmux"]
    assert str(tmp_path / "own/tmux") in found.mounts
    other = fake_tmux(tmp_path / "other", "tmux next-3.9")
    assert provide_tools(str(other), silent).tmux_version == "next-3.9"


def test_a_wrong_tmux_is_named(mirror, tmp_path):
    cases = {
        "3.6": "Did you mean '3.6a'",
        "./absent": "not a program",
        str(fake_tmux(tmp_path / "other", "screen 4")): "is not tmux",
    }
    for choice, complaint in cases.items():
        with pytest.raises(UsageError, match=complaint):
            provide_tools(choice, silent)


@pytest.mark.usefixtures("locked_python")
def test_the_real_tools_run_and_a_warm_call_imports_nothing_heavy():
    found = provide_tools(DEFAULT_TMUX, silent)
    env = {"PATH": os.pathsep.join([*found.path, os.defpath])}
    said = subprocess.check_output("tmux -V; pytest --version", shell=True, env=env, text=True)
    assert said.split() == ["tmux", DEFAULT_TMUX, "pytest", found.pytest_version]
    prefix = Path(found.python).parent.parent
    assert list(prefix.glob("lib/python3.12/json/__pycache__/decoder.*.pyc"))
    warm = (
        "import sys; from harness.install import provide_tools\n"
        f"provide_tools({DEFAULT_TMUX!r}, print)\n"
        "print(*{'rattler', 'filelock', 'uv', 'asyncio', 'jsonschema'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", warm], text=True) == ""


@pytest.mark.usefixtures("bwrap")
def test_a_tmux_whose_ncurses_has_its_own_prefix_finds_its_terminals(conform, tmp_path):
    """As from Homebrew or Nix."""
    prefix = Path(provide_tools(DEFAULT_TMUX, silent).tmux).parent.parent
    (tmp_path / "own/bin").mkdir(parents=True)
    shutil.copy(prefix / "bin/tmux", tmp_path / "own/bin")
    (tmp_path / "own/lib").symlink_to(prefix / "lib")
    words = ("run", "reference", "--scenario", "effect/signal-channel", "--tmux")
    assert (
        str(prefix / "share/terminfo") in provide_tools(f"{tmp_path}/own/bin/tmux", silent).mounts
    )
    assert conform(*words, "own/bin/tmux").status == 0


def test_a_tmux_that_does_not_work_in_a_pane_is_our_error(conform, tmp_path):
    real = provide_tools(DEFAULT_TMUX, silent).tmux
    script = (
        f'#!/bin/sh\n[ -z "$TMUX" ] || exec echo "no terminfo"\nexec {shlex.quote(real)} "$@"\n'
    )
    (tmp_path / "tmux").write_text(script)
    (tmp_path / "tmux").chmod(0o755)
    words = ("--tmux", "./tmux", "--mount", Path(real).parent.parent)
    done = conform("run", "reference", "--scenario", "effect/signal-channel", *words)
    assert (done.status, done.clauses("fail")) == (3, set())
    assert "This tmux does not work in the sandbox: no terminfo" in done.stdout


@pytest.mark.long
def test_damage_to_our_tmux_during_a_run_is_no_failure_of_the_port(conform, tmp_path):
    env = {"CONFORM_CACHE": str(tmp_path / "cache")}
    assert conform("install", "reference", env=env).status == 0
    (tmux,) = tmp_path.glob("cache/*/installs/tmux-3_6a-*/bin/tmux")
    # A step damages it in mid-cell, as another process might.
    steps = f"""title = "A capture"
    steps = [
      {{ tmux = ["new-session", "-d", "-s", "work"], as = "work" }},
      {{ tmux = ["run-shell", "chmod -x {tmux}"] }},
      {{ op = "capture", args = {{ pane = "work" }} }},
    ]"""
    (tmp_path / "damage.toml").write_text(steps)
    done = conform("run", "reference", "--isolation=none", "--scenario", "damage.toml", env=env)
    assert (done.status, done.clauses("fail")) == (3, set())
    assert "was damaged during the run, which is no fault of the port" in done.stdout
    again = conform("run", "reference", "--scenario", "effect/keys", env=env)
    assert again.status == 0
    assert "damaged; installing it again" in again.stderr


@pytest.mark.slow
@pytest.mark.parametrize("version", tools.tmux_versions())
def test_every_locked_tmux(version):
    assert provide_tools(version, silent).tmux_version == version


@pytest.mark.slow
def test_the_running_python_stands_in(empty_cache, registry, monkeypatch):
    monkeypatch.setenv("CONFORM_CONDA_CHANNEL", registry.address)
    python = tools.provide_python(silent)
    assert python["version"] == sys.version.split()[0]
    assert "Using" in python["notes"][0]


@pytest.mark.long
def test_a_cache_whose_path_has_a_space_an_accent_and_an_apostrophe(tmp_path, conform):
    env = {"CONFORM_CACHE": str(tmp_path / "the caché's folder")}
    done = conform("run", "reference", "--scenario", "example/checks", env=env)
    assert (done.status, done.run["subjects"][0]["notes"]) == (0, [])


def test_locks_hold_hashes_and_no_address():
    for lock in (*conda.LOCKS.iterdir(), *PORTS.glob("*/locks/*")):
        text = lock.read_text()
        assert "://" not in text, lock
        assert re.search(r"[0-9a-f]{64}", text), lock


@pytest.mark.parametrize("file", sorted(PORTS.glob("*/port.toml")), ids=lambda f: f.parent.name)
def test_install_tables_are_valid_and_their_pins_are_locked(file):
    table = read_toml(file)["install"]
    validate_file(table, "install", file)
    for version, pins in table.get("pins", {}).items():
        locked = (file.parent / "locks" / f"{version}.txt").read_text().split()
        assert set(pins) <= set(locked)
