"""Which isolation is taken, and what the user is told of the others."""

import shutil
import subprocess
import sys

import pytest

from harness.adapters.ports import find_port, port_names
from harness.install import provide_bwrap
from harness.model.ports import Target
from harness.sandbox.choose import RUN_LIVE_IN_CI, backend_named, choose_isolation, is_vouched_for
from harness.support.errors import SandboxError
from harness.support.paths import DATA
from harness.support.progress import silent

ONE_CELL = ("run", "reference", "--scenario", "effect/keys")


@pytest.fixture
def restricted(bwrap, tmp_path, no_engine):
    """Runs `conform` on a host that has no engine and allows no user namespaces."""
    host = [provide_bwrap(silent), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    settings = ["--setenv", "DOCKER_HOST", no_engine["DOCKER_HOST"]]

    def run(*words, view=()):
        command = [*host, *settings, *view, sys.executable, "-m", "harness", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_auto_takes_bwrap_and_says_so(bwrap, conform, no_engine):
    done = conform(*ONE_CELL, env=no_engine)
    assert "Isolation: bwrap (the first choice, and it works here)." in done.stderr
    assert (done.status, done.run["subjects"][0]["isolation"]) == (0, "bwrap")


def test_auto_takes_docker_next(docker, monkeypatch):
    refusal = SandboxError("bubblewrap is refused here.")
    monkeypatch.setattr(backend_named("bwrap"), "unavailable", lambda _: refusal)
    assert choose_isolation("auto", [], silent) == ("docker", "bubblewrap is refused here")


def test_auto_ends_at_none_with_both_reasons(restricted):
    done = restricted(*ONE_CELL)
    assert done.returncode == 0, done.stderr
    (said,) = [line for line in done.stderr.splitlines() if line.startswith("Isolation: none")]
    assert "bubblewrap is refused here" in said
    assert "Docker could not be reached" in said


@pytest.mark.parametrize("command", ["run", "explore", "record", "shell", "install"])
def test_auto_runs_no_unknown_server_unconfined(restricted, tmp_path, command):
    done = restricted(command, "reference", "--server", f"touch {tmp_path}/ran")
    assert done.returncode == 3
    assert not (tmp_path / "ran").exists()
    remedies = done.stderr.partition("Next: ")[2]
    assert (
        remedies.index("bwrap: ") < remedies.index("docker: ") < remedies.index("--isolation none")
    )


def test_the_user_can_still_choose_none(restricted, fixture_port):
    words = ("run", str(fixture_port()), "--scenario", "effect/keys")
    assert restricted(*words).returncode == 3
    assert restricted(*words, "--isolation", "none").returncode == 0


def test_only_our_servers_and_the_releases_that_ci_runs_are_vouched_for(tmp_path):
    py, reference = find_port("py"), find_port("reference")
    (tmp_path / "port.toml").write_text('extends = "py"')
    vouched = [Target(py), Target(py, py.version), Target(find_port("rs")), Target(reference)]
    unknown = [
        *(Target(py, version) for version in ("0.1.0a18", "latest", "main")),
        *(Target(port, source=tmp_path) for port in (py, reference)),
        Target(py, libraries=(tmp_path,)),
        Target(reference, server=("true",)),
        Target(find_port("julia")),
        Target(find_port(str(tmp_path))),
    ]
    assert [target for target in (*vouched, *unknown) if is_vouched_for(target)] == vouched
    assert f"nox -s conform -- {' '.join(RUN_LIVE_IN_CI)} " in (DATA / ".ci/run").read_text()
    assert (py.folder / f"locks/{py.version}.txt").is_file()


@pytest.mark.parametrize(
    ("isolation", "cause"),
    [("bwrap", "bubblewrap is refused here"), ("docker", "Docker could not be reached")],
)
def test_an_explicit_choice_is_never_replaced(restricted, tmp_path, isolation, cause):
    done = restricted(*ONE_CELL, "--isolation", isolation)
    assert done.returncode == 3
    assert done.stderr.startswith(f"conform: {cause}")
    assert "\nNext: " in done.stderr
    assert not (tmp_path / "reports/latest/run.json").exists()


@pytest.mark.parametrize("address", ["nonsense://", "unix://{folder}"])
def test_a_mistyped_docker_host_is_explained(conform, tmp_path, address):
    host = address.format(folder=tmp_path)
    done = conform(*ONE_CELL, "--isolation", "docker", env={"DOCKER_HOST": host})
    assert done.status == 3
    assert "DOCKER_HOST" in done.stderr


def test_doctor_explains_each(restricted):
    done = restricted("doctor")
    lines = {line.split()[0]: line for line in done.stdout.splitlines() if line}
    assert done.returncode == 0
    assert "not available. bubblewrap is refused here" in lines["bwrap"]
    assert "not available. Docker could not be reached" in lines["docker"]
    assert "a server can reach your files and the network" in lines["none"]
    assert "takes none only for code that we vouch for" in lines["auto"]
    assert "can run" in lines["py"]
    assert "cannot run without a sandbox" in lines["julia"]


def test_doctor_names_the_setting_that_restricts_user_namespaces(restricted, tmp_path):
    as_on_ubuntu = tmp_path / "kernel"
    as_on_ubuntu.mkdir()
    (as_on_ubuntu / "apparmor_restrict_unprivileged_userns").write_text("1\n")
    for name in ("overflowuid", "overflowgid"):  # bubblewrap reads these
        (as_on_ubuntu / name).write_text("65534\n")
    done = restricted("doctor", view=("--ro-bind", as_on_ubuntu, "/proc/sys/kernel"))
    assert "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`" in done.stdout


def test_doctor_names_the_base_image(docker, conform):
    done = conform("doctor", env={"CONFORM_BASE_IMAGE": "absent-base:1"})
    assert "The base image absent-base:1 will be pulled" in done.stdout


def test_doctor_says_what_each_port_is_missing(bwrap, conform, no_engine, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    done = conform("doctor", env={**no_engine, "PATH": str(tmp_path / "bin")})
    lines = {line.split()[0]: line for line in done.stdout.splitlines() if line}
    assert done.status == 0
    assert lines.keys() >= set(port_names())
    assert "can run, once it has fetched julia-1.13.1-linux-" in lines["julia"]
    assert "cannot run. swift has no package" in lines["swift"]
    assert "cannot run. Installing ruby needs cc and make" in lines["ruby"]
