"""The workflow and the action: linted, and their shell steps run as GitHub would run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
JOBS = yaml.safe_load((ROOT / ".github/workflows/conform.yml").read_text())["jobs"]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
KEYS = "--scenario=effect/keys"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


@pytest.fixture
def runner(tmp_path):
    """Runs the step with this id, and gives its exit status, outputs and stderr."""
    programs = tmp_path / "conform/bin"  # where the action's first step installs the harness
    programs.mkdir(parents=True)
    (programs / "conform").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m harness "$@"\n')
    (programs / "conform").chmod(0o755)

    def run(steps, name, **given):
        step = next(step for step in steps if step.get("id") == name)
        assert given.keys() == step.get("env", {}).keys()
        output = tmp_path / "output"
        output.write_text("")
        github = {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": ""}
        env = {**os.environ, **github, "PATH": f"{programs}:{os.environ['PATH']}", **given}
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(shell, cwd=tmp_path, env=env, capture_output=True, text=True)
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        return done.returncode, outputs, done.stderr

    return run


@pytest.fixture
def action(runner):
    def use(**inputs):
        values = {name: each.get("default") for name, each in ACTION["inputs"].items()} | inputs
        env = {name.upper(): str(value) for name, value in values.items() if name != "artifact"}
        status, outputs, _ = runner(ACTION["runs"]["steps"], "run", **env)
        return status, Path(outputs["report"])

    return use


@needs("actionlint")
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(tmp_path):
    (tmp_path / ".git").mkdir()  # it looks for `uses: ./` only in a repository
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    # It does not look into an action's steps, so it is also given them as a job's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (tmp_path / ".github/workflows/action.yml").write_text(yaml.safe_dump(as_workflow))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_plan_gives_the_jobs_what_they_read(runner):
    status, outputs, _ = runner(JOBS["plan"]["steps"], "list")
    assert status == 0
    for job in json.loads(outputs["matrix"])["include"]:
        assert job.keys() == {"port", "version", "ecosystem"}


def test_the_action_tests_a_checkout(action, fixture_port, tmp_path):
    checkout = shutil.copytree(fixture_port() / "server", tmp_path / "a $(checkout)")
    status, report = action(port="reference", arguments=f"{KEYS}\n\n", **{"from": checkout})
    assert status == 0
    assert [cell["outcome"] for cell in json.loads((report / "run.json").read_text())["cells"]] == [
        "pass"
    ]
    (checkout / "__main__.py").write_text("raise SystemExit(1)")
    assert action(port="reference", arguments=KEYS, **{"from": checkout})[0] == 1


def test_the_action_tests_a_built_server(action, fixture_port):
    server = f"{sys.executable} {fixture_port() / 'server'}"
    status, report = action(port="reference", server=server, arguments=KEYS, isolation="none")
    assert status == 0
    assert json.loads((report / "run.json").read_text())["subjects"][0]["origin"] == "server"


@needs("jq")
def test_the_jobs_runs_are_merged_even_if_one_fails_but_not_if_one_is_lost(
    runner, action, fixture_port, tmp_path
):
    (tmp_path / "runs").mkdir()
    for name, fault in (("sound", None), ("faulty", "pretends-to-type")):
        _, report = action(port=fixture_port(fault, name), arguments=KEYS, **{"from": ""})
        report.rename(tmp_path / f"runs/run-{name}")

    def merge(jobs):
        return runner(JOBS["merge"]["steps"], "merge", MATRIX=json.dumps({"include": [{}] * jobs}))

    assert merge(3)[:2] == (2, {})
    assert merge(2)[:2] == (1, {"written": "true"})
    cells = json.loads((tmp_path / "report/run.json").read_text())["cells"]
    assert {cell["port"]: cell["outcome"] for cell in cells} == {"sound": "pass", "faulty": "fail"}
