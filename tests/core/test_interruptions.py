"""Trouble on the harness's own side: kills, Ctrl-C, a full disk, two runs at once."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.install import provide_bwrap
from harness.support.progress import silent

QUICK = ("--scenario", "effect/keys", "--scenario", "effect/paste", "--scenario", "effect/buffer")


@pytest.fixture
def stuck(conform, fixture_port, descendants, eventually):
    """Starts a run in which one cell waits for ever, and returns once that cell has begun."""
    scenario = conform.folder / "slow/wait.toml"
    scenario.parent.mkdir()
    scenario.write_text(
        'title = "Never ends"\n'
        '[[steps]]\ntmux = ["new-session", "-d", "sleep", "4242"]\nas = "work"\n'
        '[[steps]]\nop = "wait_for_text"\nargs = { pane = "work", text = "no", timeout = 600 }\n'
    )
    started = []

    def start(*words):
        chosen = ("--scenario", scenario, *QUICK, "--scenario", "screen/width-*")
        process = conform.start("run", "reference", *chosen, *words, start_new_session=True)
        started.append(process)
        eventually(lambda: "sleep 4242 " in descendants(process.pid).values())
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def homes(pids):
    folders = set()
    for pid in pids:
        try:
            folders.add(Path(f"/proc/{pid}/cwd").readlink())
        except OSError:
            continue
    return {folder for folder in folders if str(folder).startswith("/tmp/conform-")}


@pytest.mark.parametrize(("isolation", "jobs"), [("auto", 2), ("none", 2), ("none", 1)])
def test_sigkill_leaves_nothing(stuck, descendants, eventually, isolation, jobs):
    process = stuck("--isolation", isolation, "--jobs", jobs)
    running = descendants(process.pid)
    folders = homes(running)
    process.kill()
    eventually(lambda: not any(map(alive, running)), 30)
    assert folders or isolation == "auto"
    assert not any(folder.exists() for folder in folders)


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_writes_a_partial_report(stuck, conform, descendants, eventually, jobs):
    process = stuck("--jobs", jobs)
    if jobs > 1:
        # A cell counts just after its recording is written, so only a second one proves the first.
        eventually(lambda: len(list(conform.folder.glob("reports/latest/recordings/*/*.gz"))) > 1)
    running = descendants(process.pid)
    os.killpg(process.pid, signal.SIGINT)
    done = conform.finish(process)
    assert (done.status, done.run["interrupted"]) == (3, True)
    assert "INCOMPLETE" in done.stdout
    outcomes = {cell["scenario"]: cell["outcome"] for cell in done.run["cells"]}
    assert outcomes["slow/wait"] == "error"
    assert jobs == 1 or "pass" in outcomes.values()
    eventually(lambda: not any(map(alive, running)), 30)


def test_a_dead_worker_costs_one_cell(stuck, conform, descendants, eventually):
    process = stuck("--jobs", 2)
    running = descendants(process.pid)
    holders = [pid for pid in running if "sleep 4242 " in descendants(pid).values()]
    worker = max(holders, key=lambda pid: len(descendants(pid)))
    os.kill(worker, signal.SIGKILL)
    done = conform.finish(process)
    assert done.status == 3
    wrong = [cell["scenario"] for cell in done.run["cells"] if cell["outcome"] != "pass"]
    assert wrong == ["slow/wait"]
    assert "worker died" in done.stdout
    eventually(lambda: not any(map(alive, running)), 30)


def test_a_full_disk_still_shows_the_verdicts(bwrap, tmp_path):
    out = tmp_path / "small"
    out.mkdir()
    small_disk = [provide_bwrap(silent), "--dev-bind", "/", "/", "--size", "4096", "--tmpfs", out]
    run = ["-m", "harness", "run", "reference", *QUICK, "--isolation", "none", "--jobs", "1"]
    done = subprocess.run(
        [*small_disk, sys.executable, *run, "--out", out], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
    assert "3 cells" in done.stdout
    assert "The recording could not be saved" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Exit status 3. ")


def test_two_runs_at_once_do_not_mix_their_files(conform):
    runs = [
        conform.start("run", "reference", "--scenario", name)
        for name in ("effect/keys", "effect/paste")
    ]
    finished = [conform.finish(process) for process in runs]
    assert [done.status for done in finished] == [0, 0]
    folder = finished[0].folder
    recordings = [str(path.relative_to(folder)) for path in folder.glob("recordings/*/*")]
    assert recordings == [cell["recording"] for cell in finished[0].run["cells"]]
