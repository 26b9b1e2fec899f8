"""The workflow and the action: linted, and their shell steps run as GitHub would run them."""

import json
import os
import re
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


@pytest.fixture
def runner(tmp_path):
    """Runs the step with this id, and gives its exit status, outputs and stderr."""
    programs = tmp_path / "conform/bin"  # where the action's first step installs the harness
    programs.mkdir(parents=True)
    (programs / "conform").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m harness "$@"\n')
    (programs / "conform").chmod(0o755)

    def run(steps, name, attempt="1", **given):
        step = next(step for step in steps if step.get("id") == name)
        assert given.keys() == step.get("env", {}).keys()
        output = tmp_path / "output"
        output.write_text("")
        github = {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": ""}
        github["GITHUB_RUN_ATTEMPT"] = attempt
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
        read = ("port", "from", "server", "isolation", "arguments")
        env = {name.upper(): str(values[name]) for name in read}
        env["CONFORM_ACTION_REPOSITORY"] = "owner/harness"
        status, outputs, _ = runner(ACTION["runs"]["steps"], "run", **env)
        return status, Path(outputs["report"])

    return use


@pytest.mark.programs
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(tmp_path):
    (tmp_path / ".git").mkdir()  # it looks for `uses: ./` only in a repository
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    shutil.copy(ROOT / "action.yml", tmp_path)
    # It does not look into an action's steps, so it is also given them as a job's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    # Nor does it check the defaults of inputs. A step's `env` has the contexts that they have.
    default = {"NAME": ACTION["inputs"]["artifact"]["default"]}
    job["steps"] = [*job["steps"], {"run": 'echo "$NAME"', "env": default}]
    as_workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (tmp_path / ".github/workflows/action.yml").write_text(yaml.safe_dump(as_workflow))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_default_artifact_differs_by_job_and_by_entry_of_a_matrix():
    expressions = re.findall(r"\$\{\{ (\S+) \}\}", ACTION["inputs"]["artifact"]["default"])
    assert expressions == ["github.job", "strategy.job-index"]


def test_a_change_is_judged_on_the_triaged_ports(runner):
    status, outputs, _ = runner(JOBS["plan"]["steps"], "list", CHOICE="--triaged")
    assert status == 0
    assert [job["port"] for job in json.loads(outputs["matrix"])["include"]] == ["py", "rs"]


def test_a_night_gives_the_jobs_all_that_they_read(conform):
    (job,) = json.loads(conform("list", "--matrix", "--latest", "reference").stdout)["include"]
    assert job.keys() == set(re.findall(r"matrix\.(\w+)", json.dumps(JOBS["port"])))
    assert (job["oldest_tmux"], job["newest_tmux"]) == ("3.1", "3.7c")


@pytest.mark.usefixtures("bwrap")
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


@pytest.mark.usefixtures("bwrap")
def test_a_lost_job_is_the_only_thing_that_turns_a_night_red(
    runner, action, fixture_port, tmp_path
):
    def job(name, fault=None):
        port = fixture_port(fault, name)
        if not fault:
            (port / "known.toml").touch()
        status, report = action(port=port, arguments=f"--advisory\n{KEYS}", **{"from": ""})
        assert status == 0
        report.rename(tmp_path / f"runs/run-{name}")

    def merge(attempt, *names):
        matrix = json.dumps({"include": [{"port": name, "version": "1"} for name in names]})
        status, outputs, _ = runner(JOBS["merge"]["steps"], "merge", attempt, MATRIX=matrix)
        if outputs:
            assert outputs == {"report": f"report-{attempt}"}
            run = json.loads((tmp_path / "report/run.json").read_text())
            return status, {cell["port"]: cell["outcome"] for cell in run["cells"]}
        return status, None

    (tmp_path / "runs").mkdir()
    assert merge("1", "sound") == (3, None)
    job("sound")
    job("newcomer", "pretends-to-type")
    (tmp_path / "runs/run-reference").mkdir()  # a job that was stopped may leave this much
    came = {"sound": "pass", "newcomer": "fail"}
    assert merge("2", *came, "reference") == (3, {**came, "reference": "error"})
    job("reference")
    assert merge("3", *came, "reference") == (0, {**came, "reference": "pass"})
    summary = (tmp_path / "report/summary.md").read_text()
    assert "Not yet triaged: newcomer@1 (1 fault)." in summary.replace("\\", "")
    assert re.search(r"swift.*did not run", summary)
    assert (tmp_path / "report/drafts/newcomer.toml").is_file()


def test_a_night_adds_itself_to_the_history_that_the_cache_gave_it(runner, conform, tmp_path):
    run = conform("run", "reference", KEYS, "--out", "report").run
    for started in ("2026-03-01T04:17:00+00:00", "2026-03-02T04:17:00+00:00"):
        (tmp_path / "report/history.json").unlink(missing_ok=True)  # each night has a new runner
        (tmp_path / "report/run.json").write_text(json.dumps(run | {"started": started}))
        assert runner(JOBS["merge"]["steps"], "history")[0] == 0
    assert "2 runs, from 2026-03-01" in (tmp_path / "report/index.html").read_text()
    caches = [step["with"] for step in JOBS["merge"]["steps"] if "cache/" in step.get("uses", "")]
    assert [each["path"] for each in caches] == ["${{ runner.temp }}/history.json"] * 2
