"""What a prying server can reach. Under `none` it reaches all of it, so each probe does work."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from harness.adapters.ports import find_port
from harness.install.network import user_config
from harness.model.ports import DEFAULT_TMUX, Target
from harness.sandbox.choose import backend_named
from harness.sandbox.docker_container import MEMORY_BYTES, PROCESSES
from harness.sandbox.session import Sandbox
from harness.support.paths import cache_dir
from harness.support.progress import silent

SPY = Path(__file__).parent / "fixtures/spy.py"
SESSION = f"neighbour-{os.getpid()}"
DOCKER = pytest.param("docker", marks=pytest.mark.docker)
sandboxes = pytest.mark.parametrize("isolation", ["bwrap", DOCKER])


@pytest.fixture(scope="module")
def spy_under(request, conform_once, fixture_port, tmp_path_factory):
    """Runs the spy beside another cell's tmux, once for each isolation, and gives what it saw."""
    home = tmp_path_factory.mktemp("home")
    (home / "planted").write_text("private")
    # Anyone may write here, so that only the sandbox can be what stops the spy.
    mount = Path(tempfile.mkdtemp(prefix="spy-"))
    mount.chmod(0o777)
    port = fixture_port(name="spy", env={"SPY": str(mount / "told.json")})
    main = port / "server/__main__.py"
    main.write_text(SPY.read_text() + main.read_text())
    user = {
        "HOME": str(home),
        "PLANTED": "private",
        "CONFORM_CACHE": str(cache_dir()),
        "XDG_CONFIG_HOME": str(user_config()),
    }
    reports = {}

    def spy(isolation):
        if isolation in reports:
            return reports[isolation]
        if isolation != "none":
            request.getfixturevalue(isolation)
        ready = backend_named(isolation).prepare(Target(find_port(str(port))), DEFAULT_TMUX, silent)
        with Sandbox(ready) as neighbour, socket.create_server(("127.0.0.1", 0)) as listener:
            assert neighbour.ask("tmux", words=["new-session", "-d", "-s", SESSION])["status"] == 0
            told = {
                "file": str(home / "planted"),
                "port": listener.getsockname()[1],
                "socket": neighbour.places["socket"],
                "session": SESSION,
            }
            (mount / "told.json").write_text(json.dumps(told))
            options = ("--scenario", "effect/keys", "--mount", mount, "--isolation", isolation)
            done = conform_once("run", port, *options, env=user)
        assert done.status == 0, done.stdout + done.stderr
        assert done.run["subjects"][0]["isolation"] == isolation
        reports[isolation] = json.loads(done.recording("effect/keys").servers[0].stderr)
        return reports[isolation]

    yield spy
    shutil.rmtree(mount)


def test_with_no_sandbox_every_probe_succeeds(spy_under):
    seen = spy_under("none")
    assert seen["file"] == "private"
    assert seen["listener"] == "connected"
    assert (seen["sessions"], seen["processes"]) == ([SESSION], True)
    assert seen["wrote to mount"] == 1


@sandboxes
def test_a_file_in_the_users_home_is_out_of_sight(spy_under, isolation):
    assert spy_under(isolation)["file"] == "FileNotFoundError"


@sandboxes
def test_a_listener_on_loopback_is_out_of_reach(spy_under, isolation):
    seen = spy_under(isolation)
    assert seen["listener"] == "ConnectionRefusedError"
    assert not [name for name in seen["interfaces"] if name.startswith(("eth", "en", "wl"))]


@sandboxes
def test_another_cells_tmux_is_out_of_sight(spy_under, isolation):
    seen = spy_under(isolation)
    assert SESSION not in seen["sessions"]
    assert not seen["processes"]


@pytest.mark.parametrize("isolation", ["bwrap", DOCKER, "none"])
def test_the_users_variables_are_not_passed_on(spy_under, isolation):
    assert spy_under(isolation)["variable"] is None


@sandboxes
def test_a_server_is_an_ordinary_user_on_a_read_only_system(spy_under, isolation):
    seen = spy_under(isolation)
    assert (seen["user"], seen["capabilities"], seen["no new privileges"]) == (1000, 0, True)
    assert (seen["root"], seen["wrote to mount"]) == ("ro", "OSError")


@pytest.mark.docker
def test_a_container_has_limits(spy_under):
    seen = spy_under("docker")
    assert (seen["memory"], seen["pids"]) == (str(MEMORY_BYTES), str(PROCESSES))
