import contextlib
import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.install import clean_cache, job
from harness.install.cache import CacheEntry, recheck, store
from harness.support.errors import InstallError
from harness.support.progress import silent

pytestmark = pytest.mark.usefixtures("empty_cache")


class Builder:
    def __init__(self):
        self.builds = 0

    def __call__(self, job):
        self.builds += 1
        job.run("filling", ["sh", "-c", "mkdir bin lib; echo program > bin/tool"], cwd=job.folder)
        for number in range(1000):
            (job.folder / f"lib/{number}").write_text("x" * (2000 - number))
        return {"build": self.builds}


def running(command, **options):
    """An install that only runs `command`."""
    return CacheEntry.of("tool").provide(
        "tool", lambda job: {"said": job.run("working", command, **options)}, silent
    )


def test_installs_at_once_build_once():
    build = Builder()
    with ThreadPoolExecutor(4) as pool:
        found = list(
            pool.map(lambda _: CacheEntry.of("tool").provide("tool", build, silent), range(4))
        )
    assert found == [{"build": 1}] * 4


def flip_a_byte(path):
    data = path.read_bytes()
    path.write_bytes(bytes([data[0] ^ 1]) + data[1:])
    os.utime(path, (1, 1))


DAMAGE = {
    "a file removed": lambda entry: (entry.folder / "lib/500").unlink(),
    "a program emptied": lambda entry: (entry.folder / "bin/tool").write_text(""),
    "any file cut short": lambda entry: (entry.folder / "lib/501").write_text(""),
    "a byte changed": lambda entry: flip_a_byte(entry.folder / "lib/501"),
    "a mode changed": lambda entry: (entry.folder / "bin/tool").chmod(0o755),
    "the folder moved": lambda entry: entry.folder.rename(entry.folder.with_name("elsewhere")),
    "half a marker": lambda entry: entry.beside("ready").write_text('{"facts": {'),
    "a marker of another shape": lambda entry: entry.beside("ready").write_text("[1]"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_installed_again(damage):
    entry, build, said = CacheEntry.of("tool"), Builder(), []
    entry.provide("tool", build, silent)
    DAMAGE[damage](entry)
    assert entry.provide("tool", build, said.append) == {"build": 2}
    assert "damaged" in said[0]


def test_new_file_times_are_not_damage():
    entry = CacheEntry.of("tool")
    entry.provide("tool", Builder(), silent)
    for path in ("lib", "lib/501"):
        os.utime(entry.folder / path, (1, 1))
    assert entry.ready() == {"build": 1}


def test_recheck_removes_a_damaged_entry():
    entry = CacheEntry.of("tool")
    entry.provide("tool", Builder(), silent)
    (entry.folder / "lib/501").write_text("")
    entry.release()
    recheck(silent)
    assert not entry.folder.exists()


def test_an_entry_is_only_as_whole_as_what_it_mounts():
    base, user = CacheEntry.of("base"), CacheEntry.of("user")
    base.provide("base", Builder(), silent)
    user.provide("user", lambda job: {"mounts": [str(job.folder), str(base.folder)]}, silent)
    assert user.ready()
    (base.folder / "bin/tool").unlink()
    assert user.ready() is None


def test_a_failure_gives_the_end_of_the_log_and_leaves_no_entry():
    with pytest.raises(InstallError) as caught:
        running(["sh", "-c", r"seq 100 >&2; printf '\033[2Jthe cause' >&2; exit 7"])
    entry, message = CacheEntry.of("tool"), caught.value.message
    assert "working failed (status 7)" in message
    assert r"\x1b[2Jthe cause" in message
    assert "\n    50\n" not in message
    assert f"Log: {entry.beside('log')}" in message
    assert "\n50\n" in entry.beside("log").read_text()
    assert not entry.folder.exists()
    assert not entry.beside("scratch").exists()


@pytest.mark.parametrize(
    "build",
    [
        lambda job: job.run("writing", ["cp", sys.executable, "/dev/full"]),
        lambda job: Path("/dev/full").write_text("x"),
    ],
)
def test_a_full_disk_is_named(build):
    with pytest.raises(job.CacheError, match=r"(?s)No space left.*CONFORM_CACHE"):
        CacheEntry.of("tool").provide("tool", build, silent)
    assert CacheEntry.of("tool").provide("tool", Builder(), silent) == {"build": 1}


def test_a_cache_that_is_a_file_is_named(empty_cache):
    empty_cache.write_text("mine")
    with pytest.raises(InstallError, match="CONFORM_CACHE"):
        running(["true"])
    assert clean_cache() == ([], [])
    assert empty_cache.read_text() == "mine"


def test_a_step_has_a_deadline_and_shows_that_it_is_alive(monkeypatch):
    monkeypatch.setattr(job, "HEARTBEAT_SECONDS", 0.05)
    said = []
    with pytest.raises(InstallError, match="waiting took over"):
        CacheEntry.of("tool").provide(
            "tool", lambda job: job.run("waiting", ["sleep", "600"], seconds=0.3), said.append
        )
    assert "tool: still waiting" in said[0]


def test_a_step_sees_network_settings_and_nothing_else(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("SOME_TOKEN", "private")
    seen = dict(line.split("=", 1) for line in running(["env"])["said"].splitlines())
    assert seen["HTTPS_PROXY"] == "http://127.0.0.1:1"
    assert "SOME_TOKEN" not in seen
    assert Path(seen["HOME"]).is_relative_to(store())


VICTIM = """
import sys
from harness.install.cache import CacheEntry
# Every process holds the pipe open, so its end shows that all of them have gone.
script = '''exec 3>"$0"; touch half-made; setsid sh -c "sleep 600 & echo up >&3; wait" &
sleep 600'''
CacheEntry.of("tool").provide(
    "tool", lambda job: job.run("working", ["sh", "-c", script, sys.argv[1]], cwd=job.folder), print
)
"""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_outlives_a_killed_install(tmp_path, ending):
    os.mkfifo(tmp_path / "alive")
    pipe = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def next_bytes():
        assert select.select([pipe], [], [], 60)[0]
        return os.read(pipe, 100)

    with contextlib.ExitStack() as stack:
        stack.callback(os.close, pipe)
        victim = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", VICTIM, tmp_path / "alive"])
        )
        stack.callback(victim.kill)
        assert next_bytes() == b"up\n"
        victim.send_signal(ending)
        assert next_bytes() == b""
    entry = CacheEntry.of("tool")
    assert entry.ready() is None
    entry.provide("tool", Builder(), silent)
    assert not (entry.folder / "half-made").exists()


HOLDER = """
import sys
from harness.install.cache import CacheEntry
print(CacheEntry.of("tool").ready(), flush=True)
sys.stdin.read()
"""


def test_nothing_replaces_an_entry_under_another_run():
    entry, build = CacheEntry.of("tool"), Builder()
    entry.provide("tool", build, silent)
    entry.release()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as other_run:
        assert other_run.stdout.readline() == "{'build': 1}\n"
        assert clean_cache() == ([], [entry.folder])
        (entry.folder / "lib/500").unlink()
        recheck(silent)
        with pytest.raises(InstallError, match="damaged, and another run is using it"):
            entry.provide("tool", build, silent)
        assert (entry.folder / "bin/tool").read_text() == "program\n"
    assert entry.provide("tool", build, silent) == {"build": 2}


def test_releases_keep_out_of_each_others_entries(empty_cache, conform):
    """Every earlier release repairs and cleans all that is in installs/, and nothing else."""
    theirs = empty_cache / "installs/tool-0123456789abcdef"
    theirs.mkdir(parents=True)
    theirs.with_suffix(".ready").write_text("{}")
    assert not CacheEntry.of("tool").folder.is_relative_to(theirs.parent)
    recheck(silent)
    done = conform("clean", env={"DOCKER_HOST": f"unix://{empty_cache}/no-engine"})
    assert f"Kept {theirs.parent}, which is another release's" in done.stdout
    assert theirs.exists()


def test_clean_removes_only_what_is_ours(empty_cache):
    entry = CacheEntry.of("tool")
    entry.provide("tool", Builder(), silent)
    theirs = [empty_cache / "notes", store() / "notes", store() / "app-0123456789abcdef/notes"]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    (entry.folder / "link").symlink_to(empty_cache)
    (entry.folder / "lib").chmod(0o500)
    entry.release()
    assert clean_cache() == ([entry.folder], [])
    assert {path for path in empty_cache.rglob("*") if path.is_file()} == set(theirs)
