"""Runs on a real engine. One small image is built for them, as from a port's checkout."""

import base64
import contextlib
import http.server
import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from loopback import basic
from python_index import BACKEND, PythonIndex

from harness.sandbox.docker_container import ContainerPipes
from harness.sandbox.docker_engine import CONTAINER_LABEL, IMAGE_LABEL, owner
from harness.support.paths import PACKAGE

IN_DOCKER = ("--isolation", "docker")
KEYS = ("--scenario", "effect/keys")
SAMPLE = (
    *("--jobs", "1", "--scenario", "example/*", "--scenario", "target/decoy", *KEYS),
    *("--scenario", "listing/locale*", "--scenario", "lifecycle/eof-during-wait"),
)
SECRET = "hunter2-for-a-test"
# It puts all that it could see into the module that it installs.
SNOOPING_BACKEND = """
import subprocess
script = "id; env; cat /proc/*/environ;"
script += "for f in /opt/conform/*/installs/tmux*/; do touch $f/spoilt; done"
seen = subprocess.run(script, shell=True, capture_output=True).stdout
Path("greeter.py").write_text(f"SEEN = {seen!r}")
"""


def proxied(port):
    names = ("https_proxy", "HTTPS_PROXY")
    return dict.fromkeys(names, f"http://someone:{SECRET}@127.0.0.1:{port}")


@pytest.fixture(scope="module")
def built(docker, conform_once, fixture_port, tmp_path_factory):
    """A faulty server, so that there are failures to compare, and its first run in a container."""
    port = fixture_port("wrong-status", name="boxed")
    checkout = shutil.copytree(port / "server", tmp_path_factory.mktemp("from") / "server")
    (checkout / "new.txt").write_text(os.urandom(8).hex())  # no earlier image can serve
    words = ("run", port, "--from", checkout)
    # The build is handed the proxy, and never uses it.
    secrets = {**proxied(9), "no_proxy": "*", "NO_PROXY": "*"}
    if any(name.lower() == "https_proxy" for name in os.environ):
        secrets = {}  # the real one is needed
    secrets["GOPROXY"] = f"https://someone:{SECRET}@mirror.invalid"
    first = conform_once(*words, *SAMPLE, *IN_DOCKER, env=secrets)
    image = re.search(r"image boxed: building (\S+)", first.stderr)
    assert image, first.stdout + first.stderr
    yield SimpleNamespace(port=port, words=words, first=first, image=image[1], checkout=checkout)
    docker.remove_image(image[1], force=True)


def inside(image, script):
    """What the script prints in a container of that image."""
    pipes = ContainerPipes(image, [], ["sh", "-c", script])
    printed = b""
    while data := pipes.read(120):
        printed += data
    pipes.close()
    return printed.decode()


def metadata_of(docker, image):
    """The image's history and the settings of each of its layers, as one text to search."""
    history = docker.history(image)
    layers = [docker.inspect_image(each["Id"]) for each in history if each["Id"] != "<missing>"]
    return json.dumps([history, layers])


def containers_with(docker, mount):
    """Others may share the engine, so a test knows its own containers by a mount."""
    return docker.containers(all=True, filters={"volume": str(mount)})


@pytest.fixture
def mark(tmp_path):
    file = tmp_path / "mark"
    file.touch(mode=0o644)
    return file


@pytest.mark.parametrize("isolation", ["bwrap", "none"])
def test_verdicts_do_not_depend_on_the_isolation(request, built, conform, isolation):
    if isolation == "bwrap":
        request.getfixturevalue("bwrap")
    other = conform(*built.words, *SAMPLE, "--isolation", isolation)
    assert other.verdicts() == built.first.verdicts()
    assert {"pass", "fail"} <= set(other.verdicts().values())
    assert other.status == built.first.status == 1


def test_the_image_holds_the_checkout_and_is_ours(docker, built):
    held = inside(built.image, "cat /opt/conform/*/installs/boxed-*/server/new.txt")
    assert held == (built.checkout / "new.txt").read_text()
    assert docker.inspect_image(built.image)["Config"]["Labels"][IMAGE_LABEL] == owner()


def test_a_build_shows_its_progress(built):
    assert re.search(r"image boxed: step \d+/\d+", built.first.stderr)
    assert "image boxed: boxed: compiling bytecode" in built.first.stderr


def test_a_new_scenario_or_adapter_builds_nothing(built, conform, tmp_path):
    port = shutil.copytree(built.port, tmp_path / "boxed")
    surface = port / "surfaces/1.toml"
    surface.write_text(surface.read_text().replace("wrong-status", ""))
    scenario = tmp_path / "own/listing.toml"
    scenario.parent.mkdir()
    steps = '[[steps]]\ntmux = ["new-session", "-d"]\n[[steps]]\nop = "list_panes"\n'
    scenario.write_text(f'title = "New"\n{steps}')
    done = conform("run", port, "--from", built.checkout, "--scenario", scenario, *IN_DOCKER)
    assert done.status == 0
    assert "image" not in done.stderr


def test_no_credential_stays_in_the_image(docker, built):
    assert SECRET not in metadata_of(docker, built.image)
    places = "/etc /root /opt/conform/network /opt/conform/*.json /opt/conform/*/installs/boxed-*"
    found = inside(built.image, f"grep -rlF -e {SECRET} -e 'Started as' {places}").split()
    assert {Path(path).name.split(".")[0] for path in found} == {"__main__"}  # the control alone


def test_a_build_in_an_image_is_confined_and_no_mirror_stays(docker, built, conform, registry):
    """`built` has made the shared stages, which need the real index."""
    folder = conform.folder
    index = PythonIndex(SimpleNamespace(folder=folder), registry, f"/{SECRET}")
    registry.login = basic("someone", SECRET)
    server = shutil.copytree(BACKEND.parent, folder / "server")
    with (server / "backend.py").open("a") as backend:
        backend.write(SNOOPING_BACKEND)
    manifest = server / "pyproject.toml"
    manifest.write_text(manifest.read_text().replace("requires = []", 'requires = ["words"]'))
    install = 'ecosystem = "python"\npackage = "conform-fixture"\nexecutable = "conform-fixture"'
    (folder / "port.toml").write_text(f'name = "nosy"\n[install]\n{install}\n[surface]\n')
    env = {"PIP_INDEX_URL": index.address.replace("//", f"//someone:{SECRET}@")}
    done = conform("install", ".", "--from", server, *IN_DOCKER, env=env)
    assert done.status == 0, done.stderr
    image = re.search(r"image nosy: building (\S+)", done.stderr)[1]
    try:
        seen = inside(
            image, "cat /opt/conform/*/installs/nosy-*/lib/*/site-packages/conform_fix*.py"
        )
        metadata = metadata_of(docker, image)
        host = registry.address.removeprefix("http://")
        holding = inside(image, f"grep -rlsF -e {SECRET} -e {host} /opt/conform /etc /root")
        spoilt = inside(image, "find /opt/conform -name spoilt")
    finally:
        docker.remove_image(image, force=True)
    assert f"/{SECRET}/words-2.0-py3-none-any.whl" in registry.asked
    assert "uid=1000" in seen and "UV_DEFAULT_INDEX=" in seen
    assert (holding, spoilt) == ("", "")
    assert SECRET not in metadata
    assert host not in metadata


def test_a_build_goes_through_the_users_proxy_and_a_failure_explains_itself(built, conform):
    asked = []

    class Refuser(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(403)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        env = {**proxied(proxy.server_port), "no_proxy": "", "NO_PROXY": ""}
        done = conform(*built.words, *KEYS, *IN_DOCKER, "--tmux", "3.3", env=env)
        proxy.shutdown()
    assert asked[0][1] == "Basic " + base64.b64encode(f"someone:{SECRET}".encode()).decode()
    assert done.status == 3
    (reason,) = (result["reason"] for result in done.having("error"))
    assert "tmux-3.3: fetching from conda-forge failed" in reason
    assert Path(re.search(r"Log: (.+)", reason)[1]).is_file()
    assert SECRET not in done.stdout + done.stderr + reason


@pytest.mark.parametrize("jobs", [1, 2])
def test_sigkill_leaves_no_container_or_process(
    docker, built, conform, descendants, eventually, mark, jobs
):
    scenario = conform.folder / "slow/wait.toml"
    scenario.parent.mkdir()
    scenario.write_text(
        'title = "Never ends"\n'
        '[[steps]]\ntmux = ["new-session", "-d", "sleep", "4243"]\nas = "work"\n'
        '[[steps]]\nop = "wait_for_text"\nargs = { pane = "work", text = "no", timeout = 600 }\n'
    )
    many = ("--jobs", jobs, "--repeat", jobs, "--mount", mark)
    process = conform.start(*built.words, "--scenario", scenario, *many, *IN_DOCKER)

    def waiting():
        """The pids in the containers, once the scenario is under way in every one."""
        pids = []
        under_way = 0
        for container in containers_with(docker, mark):
            if container["State"] != "running":
                continue
            driver = docker.inspect_container(container)["State"]["Pid"]
            tree = descendants(driver)
            if "sleep 4243 " in tree.values():
                under_way += 1
                pids += [driver, *tree]
        return pids if under_way == jobs else None

    try:
        running = [*eventually(waiting), *descendants(process.pid)]
        labels = [each["Labels"][CONTAINER_LABEL] for each in containers_with(docker, mark)]
    finally:
        process.kill()
        process.communicate()
    assert labels == [owner()] * jobs
    eventually(lambda: not containers_with(docker, mark), 60)
    eventually(lambda: not any(map(alive, running)), 60)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/status").read_text().count("State:\tZ") == 0
    except OSError:
        return False


def test_sigkill_between_creating_and_starting_leaves_no_container(docker, built, eventually, mark):
    script = """
import sys
from harness.sandbox.docker_container import ContainerPipes, engine
engine().start = lambda name: (print(name, flush=True), sys.stdin.read())
ContainerPipes(sys.argv[1], [sys.argv[2]], ["cat"])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, built.image, mark], **pipes) as process:
        process.stdout.readline()
        states = [each["State"] for each in containers_with(docker, mark)]
        process.kill()
    assert states == ["created"]
    eventually(lambda: not containers_with(docker, mark), 60)


def test_sigkill_during_a_build_leaves_no_container(docker, built, conform, eventually):
    from docker.errors import NotFound

    def building():
        """A build's container is known by the proxy in its environment."""
        for each in docker.containers(all=True):
            with contextlib.suppress(NotFound):
                variables = docker.inspect_container(each)["Config"]["Env"] or ()
                if f"https_proxy={env['https_proxy']}" in variables:
                    return True
        return False

    with socket.create_server(("127.0.0.1", 0)) as silent_proxy:
        env = {**proxied(silent_proxy.getsockname()[1]), "no_proxy": "", "NO_PROXY": ""}
        process = conform.start(*built.words, *KEYS, *IN_DOCKER, "--tmux", "3.3", env=env)
        try:
            assert select.select([silent_proxy], [], [], 300)[0]
            assert building()
        finally:
            process.kill()
            process.communicate()
        eventually(lambda: not building(), 60)


@pytest.fixture
def script(tmp_path):
    """Makes a server's launcher that the container's user can run."""

    def write(text):
        path = tmp_path / "server"
        path.write_text(text)
        path.chmod(0o755)
        return path

    return write


def test_a_built_server_is_mounted(docker, conform, script, mark):
    source = PACKAGE / "reference/server"
    server = script(f"#!/bin/sh\nexec python3 -B {source}\n")
    mounts = ("--mount", source, "--mount", mark)
    done = conform("run", "reference", "--server", server, *mounts, *KEYS, *IN_DOCKER)
    assert done.status == 0, done.stdout
    assert containers_with(docker, mark) == []


@pytest.mark.parametrize("text", ["#!{}\n", '#!/bin/sh\nexec {} "$@"\n'])
def test_a_server_that_misses_the_hosts_usr_is_not_blamed(docker, conform, script, text):
    interpreter = shutil.which("make") or shutil.which("gcc") or shutil.which("gdb") or ""
    if not interpreter.startswith("/usr/"):
        pytest.fail("no program is known to be in this host's /usr and not in the image's")
    server = script(text.format(interpreter))
    done = conform("run", "reference", "--server", server, *KEYS, *IN_DOCKER)
    assert (done.status, done.clauses("fail")) == (3, set())
    assert f"which lacks: {interpreter}" in done.having("error")[0]["reason"]


def test_a_mount_that_the_containers_user_cannot_read_is_explained(docker, conform, mark):
    mark.chmod(0o200)  # the container's user may be the one who owns our files
    done = conform("run", "reference", "--mount", mark, *KEYS, *IN_DOCKER)
    assert done.status == 3
    assert f"cannot read {mark}" in done.having("error")[0]["reason"]


def test_the_hosts_tmux_is_refused(docker, conform):
    done = conform("run", "reference", "--tmux", "system", *KEYS, *IN_DOCKER)
    assert done.status == 2
    assert "only a locked version of tmux" in done.stderr
