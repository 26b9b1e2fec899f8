"""Scenarios that need zsh, or other versions of tmux than the run's."""

import os
import subprocess

import pytest

from harness.install import conda
from harness.install.extra_programs import EXTRA_PROGRAMS
from harness.install.tools import provide_tmux
from harness.report.reproduce import reproduction
from harness.support.paths import PACKAGE
from harness.support.progress import silent
from harness.support.schemas import own_schema

OLD_PROGRAM = "versions/mixed-old-program"
TELLS_ITS_VERSIONS = """
title = "The server's tmux is one, and the running tmux is another"
tmux_versions = { program = "3.4", running = "3.2a" }
twin = true

[[steps]]
tmux = ["new-session", "-d", "-s", "work", "tmux -V; sleep 86400"]
as = "work"
until = "tmux 3.4"

[[steps]]
op = "expand_format"
args = { pane = "work", format = "#{version}" }
"""
USES_ZSH = """
title = "zsh is on the PATH of a pane"
programs = ["zsh"]

[[steps]]
tmux = ["new-session", "-d", "-s", "work"]
as = "work"

[[steps]]
op = "run"
args = { pane = "work", command = "zsh -fc 'echo $ZSH_VERSION'", timeout = 8 }
expect = { exit_status = 0, output = ["5.9"] }
"""


def written(folder, text):
    path = folder / "mine/own.toml"
    path.parent.mkdir()
    path.write_text(text)
    return path


def test_a_scenario_can_ask_for_just_the_programs_that_are_locked():
    keys = own_schema("scenario")["properties"]
    allowed = set(keys["programs"]["items"]["enum"])
    for role in keys["tmux_versions"]["properties"].values():
        allowed.update(f"tmux-{version}" for version in role["enum"])
    assert allowed == set(EXTRA_PROGRAMS)
    assert all(conda.lock_path(name).exists() for name in EXTRA_PROGRAMS)


def test_a_pane_finds_the_locked_zsh(conform, tmp_path):
    done = conform("run", "reference", "--scenario", written(tmp_path, USES_ZSH))
    assert done.status == 0
    assert "run.output" in done.clauses("pass")


def test_the_witness_reads_the_running_tmux_and_path_has_the_other(conform, tmp_path):
    done = conform("run", "reference", "--scenario", written(tmp_path, TELLS_ITS_VERSIONS))
    assert [cell["outcome"] for cell in done.run["cells"]] == ["pass"]
    wire = done.recording("mine/own").servers[0].wire
    assert any('"text": "3.2a"' in line.text for line in wire)


@pytest.fixture(scope="module")
def old_program(conform_once):
    return conform_once("run", "reference", "--scenario", OLD_PROGRAM)


def test_an_error_for_a_tmux_out_of_reach_is_no_fault_and_no_pass(old_program):
    assert not old_program.having("fail", "error", "blocked")
    (listing,) = [
        each for each in old_program.run["results"] if each["clause"] == "listing.complete"
    ]
    assert listing["outcome"] == "unsupported"
    assert "its tmux program is 3.4, and 3.6a is running" in listing["reason"]


def test_the_script_of_a_bug_report_asks_for_both_versions(old_program, tmp_path):
    script = tmp_path / "repro.sh"
    script.write_text(reproduction(old_program.recording(OLD_PROGRAM), None))
    command = ["bash", script, "python3", PACKAGE / "reference/server"]
    env = {"PATH": os.environ["PATH"], "TMUX_BIN": provide_tmux("3.6a", silent).program}

    lacking = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert lacking.returncode == 2
    assert "name a tmux 3.4" in lacking.stderr

    env["SERVER_TMUX_BIN"] = provide_tmux("3.4", silent).program
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert "server exited unexpectedly" in done.stdout
