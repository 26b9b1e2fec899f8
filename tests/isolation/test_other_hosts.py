"""Hosts unlike this one, simulated: macOS, AppArmor, a stale login. And a tmux of the user's."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.install import programs
from harness.install.bubblewrap import working_bwrap
from harness.sandbox import bwrap as bubblewrap
from harness.support.progress import silent

EXAMPLES = ("--scenario", "example/*")
# Python runs this as it starts, in the harness and in each of its workers.
AS_ON_MACOS = """
import os
for name in ("sched_getaffinity", "pidfd_open", "pipe2", "memfd_create", "eventfd"):
    vars(os).pop(name, None)
"""


def test_a_run_needs_no_call_that_only_linux_has(docker, conform, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(AS_ON_MACOS)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    done = conform("run", "reference", *EXAMPLES, "--jobs=2", "--isolation", "docker", env=env)
    assert [cell["outcome"] for cell in done.run["cells"]] == ["pass", "pass"]


def test_the_systems_bwrap_is_taken_where_ours_is_refused(bwrap, tmp_path, monkeypatch):
    system = programs.find("bwrap") or Path(working_bwrap(silent))
    ours = tmp_path / "bwrap"
    ours.write_text("#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR' >&2\nexit 1\n")
    ours.chmod(0o755)
    monkeypatch.setattr("harness.install.bubblewrap.provide_bwrap", lambda _: str(ours))
    monkeypatch.setenv("PATH", str(system.parent))
    assert working_bwrap(silent) == str(system)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "RTM_NEWADDR" in bubblewrap.BACKEND.unavailable(silent).message


@pytest.fixture
def compiled(tmp_path):
    """A program that is linked as told, and that hands over to the image's default tmux."""
    if not shutil.which("cc"):
        pytest.fail("there is no C compiler")

    def make(*options):
        (tmp_path / "tmux.c").write_text(
            "#include <glob.h>\n#include <unistd.h>\nint main(int count, char **words) {\n"
            'glob_t found; glob("/opt/conform/*/installs/tmux-3_6a-*/bin/tmux", 0, 0, &found);\n'
            "return execv(found.gl_pathv[0], words); }\n"
        )
        subprocess.run(["cc", "-w", "tmux.c", "-o", "tmux", *options], cwd=tmp_path, check=True)
        return tmp_path / "tmux"

    return make


def test_a_static_tmux_goes_into_an_image_despite_a_stale_login(docker, conform, compiled):
    settings = conform.folder / "docker/config.json"
    settings.parent.mkdir()
    settings.write_text(json.dumps({"credsStore": "uninstalled", "auths": {"gone.invalid": {}}}))
    tmux = compiled("-static", f"-Wl,--build-id=0x{str(conform.folder).encode().hex()}")
    words = ("run", "reference", *EXAMPLES, "--jobs=1", "--isolation=docker", "--tmux", tmux)
    done = conform(*words, env={"DOCKER_CONFIG": str(settings.parent)})
    assert done.status == 0, done.stdout
    docker.remove_image(done.stderr.partition(": building ")[2].split()[0], force=True)
    assert "/tmux-own-" in done.recording("example/checks").places["tmux"]


def test_a_tmux_that_misses_a_library_is_refused(docker, conform, compiled, tmp_path):
    (tmp_path / "absent.c").write_text("int absent;")
    subprocess.run(["cc", "-shared", "absent.c", "-o", "libabsent.so"], cwd=tmp_path, check=True)
    tmux = compiled("-Wl,--no-as-needed", "-L.", "-labsent")
    done = conform("run", "reference", *EXAMPLES, "--isolation=docker", "--tmux", tmux)
    assert (done.status, "Give a static build" in done.stderr) == (2, True)
