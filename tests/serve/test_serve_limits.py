"""What a caller cannot do, and how abandoned work ends."""

import json
import os
import signal
import subprocess
import sys

import pytest

from harness.install import provide_bwrap
from harness.support.progress import silent

pytestmark = pytest.mark.long

ENDLESS = """\
title = "Never ends"
[[steps]]
tmux = ["new-session", "-d", "sleep", "4242"]
as = "work"
[[steps]]
op = "wait_for_text"
args = { pane = "work", text = "no", timeout = 600 }
"""
SERVER = "python3 ./server"


@pytest.fixture
def folder(bwrap, workplace):
    folder = workplace()
    (folder / "endless.toml").write_text(ENDLESS)
    return folder


def call(client, tool, **arguments):
    result = client.call(tool, **arguments)
    return result["isError"], result["content"][0]["text"]


def test_nothing_outside_the_folder_is_read_written_or_run(folder, raw, conform, tmp_path):
    outside = conform("run", "reference", "--scenario", "example/borrowed").folder
    secret = tmp_path / "secret.toml"
    secret.write_text("canary\n")
    secret.chmod(0o755)
    (folder / "link").symlink_to(tmp_path)
    (folder / "trap").mkdir()
    (folder / "trap/surfaces").symlink_to(tmp_path)
    (folder / "linked/deep").mkdir(parents=True)
    (folder / "linked/deep/one.toml").symlink_to(secret)
    (tmp_path / "base").mkdir()
    (tmp_path / "base/port.toml").write_text("canary\n")
    stolen = json.loads((outside / "run.json").read_text())
    stolen["cells"][0]["recording"] = str(outside / stolen["cells"][0]["recording"])
    (folder / "run.json").write_text(json.dumps(stolen))
    adapters = {
        "installed": '[install]\necosystem = "python"\npackage = "x"\nexecutable = "x"\n[surface]',
        "mounting": f'[install]\necosystem = "server"\ncommand = ["cat", "{secret}"]\n[surface]',
        "extending": f'[surface]\nextends = "{secret.with_suffix("")}"',
        "based": f'extends = "{tmp_path / "base"}"',
        "based-by-link": 'extends = "../link/base"',
        "based-on-extending": 'extends = "../extending"',
        "sourced": f'extends = "reference"\nsource = "{tmp_path}"',
        "checkout": 'extends = "py"\nsource = ".."',
        "scripted": f'extends = "../sound"\nscenarios = "{tmp_path}"',
        "scripted-by-link": 'extends = "../sound"\nscenarios = "../linked"',
    }
    for name, text in adapters.items():
        (folder / name).mkdir()
        (folder / name / "port.toml").write_text(f'name = "{name}"\n{text}\n')
    up, run = os.path.relpath(tmp_path, folder), "run_conformance"
    refused = [
        ("show_matrix", {"run": str(outside)}, "outside"),
        ("show_matrix", {"run": f"{up}/reports/latest"}, "outside"),
        ("explain_finding", {"run": "link/reports/latest"}, "outside"),
        ("show_replay", {"run": "."}, "outside"),
        ("generate_adapter", {"server": SERVER, "out": f"{up}/made"}, "outside"),
        ("generate_adapter", {"server": SERVER, "out": "trap"}, "outside"),
        ("generate_adapter", {"server": SERVER, "out": "extending"}, "outside"),
        ("generate_adapter", {"server": SERVER, "out": "new", "previous": up}, "outside"),
        ("generate_adapter", {"server": SERVER, "out": "new", "use_agent": True}, "no agent"),
        ("generate_adapter", {"server": SERVER, "out": "new", "agent": "sh"}, "Unknown argument"),
        ("preview_adapter", {"adapter": "sound", "server": f"cat {secret}"}, "outside"),
        ("preview_adapter", {"adapter": "sound", "server": "link/secret.toml"}, "outside"),
        ("preview_adapter", {"adapter": "extending", "server": SERVER}, "outside"),
        (run, {"ports": ["sound"], "mounts": [up]}, "outside"),
        (run, {"ports": ["sound"], "scenarios": [str(secret)]}, "outside"),
        (run, {"ports": ["sound"], "tmux": [str(secret)]}, "no tmux version"),
        (run, {"ports": ["sound"], "isolation": "none"}, "Unknown argument"),
        (run, {"ports": ["--isolation=none"]}, "Unknown port"),
        (run, {"ports": ["sound"], "scenarios": ["--isolation=none"]}, "No scenario matches"),
        (run, {"ports": ["julia@some-branch"]}, "not a release"),
        (run, {"ports": ["installed"]}, "an install has the network"),
        (run, {"ports": ["mounting"]}, "outside"),
        (run, {"ports": ["based"]}, "is outside"),
        (run, {"ports": ["based-by-link"], "server": SERVER}, "is outside"),
        (run, {"ports": ["based-on-extending"]}, "is outside"),
        ("preview_adapter", {"adapter": "based", "server": SERVER}, "is outside"),
        (run, {"ports": ["sourced"]}, "is outside"),
        (run, {"ports": ["checkout"]}, "an install has the network"),
        (run, {"ports": ["scripted"], "server": SERVER}, "is outside"),
        (run, {"ports": ["scripted-by-link"]}, "is outside"),
        (run, {"ports": ["sound"], "scenarios": [up]}, "is outside"),
        (run, {"ports": ["sound"], "scenarios": ["linked"]}, "is outside"),
        (run, {"ports": ["sound"], "scenarios": ["linked/deep/one.toml:case"]}, "is outside"),
        ("list_scenarios", {"pattern": "link"}, "is outside"),
        ("list_scenarios", {"pattern": str(secret)}, "is outside"),
        ("compare_runs", {"before": str(outside), "after": "."}, "is outside"),
        ("compare_runs", {"before": ".", "after": str(outside)}, "is outside"),
        ("show_coverage", {"run": str(outside)}, "is outside"),
        ("explore_port", {"port": "installed"}, "an install has the network"),
        ("explore_port", {"port": "sound", "mounts": [up]}, "is outside"),
        ("explore_port", {"port": "sound", "tmux": str(secret)}, "no tmux version"),
        ("generate_pikchr", {"description": "Two boxes."}, "no agent"),
        (run, {"ports": ["sound"], "scenario": ["example/*"]}, "Did you mean 'scenarios'"),
    ]
    before = sorted(tmp_path.rglob("*"))
    client = raw(folder)
    for tool, arguments, words in refused:
        failed, text = call(client, tool, **arguments)
        assert (failed, words in text, "canary" in text) == (True, True, False), (arguments, text)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("command", ["run", "explore"])
def test_without_a_sandbox_nothing_is_run(folder, command):
    no_namespaces = [provide_bwrap(silent), "--dev-bind", "/", "/", "--unshare-user"]
    job = [sys.executable, "-m", f"harness.cli.sandboxed_{command}", "reference"]
    done = subprocess.run(
        [*no_namespaces, "--disable-userns", *job],
        cwd=folder,
        env={**os.environ, "DOCKER_HOST": f"unix://{folder}/no-engine"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "This needs a sandbox" in done.stderr) == (3, True), done.stderr
    assert not (folder / "reports").exists()


@pytest.mark.parametrize("how", ["cancelled", "disconnected", "killed"])
def test_abandoned_work_ends(folder, raw, descendants, eventually, monkeypatch, how):
    (folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    client = raw(folder)
    pid = client.process.pid
    client.begin(1, "run_conformance", ports=["reference"], scenarios=["endless.toml"])
    eventually(lambda: "sleep 4242 " in descendants(pid).values())
    running = descendants(pid)
    if how == "cancelled":
        client.send(method="notifications/cancelled", params={"requestId": 1})
    elif how == "disconnected":
        client.process.stdin.close()
    else:
        client.process.kill()
    eventually(lambda: running.keys().isdisjoint(descendants(0)), 30)
    eventually(lambda: not list(folder.glob("tmp/conform-*")))
    if how == "cancelled":
        eventually(lambda: not list(folder.glob("reports/*")))
        assert not call(client, "list_ports")[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_only_the_finished_run(folder, raw, descendants, eventually, number):
    client = raw(folder, "--max-runs", 1)
    assert not call(client, "run_conformance", ports=["reference"], scenarios=["effect/keys"])[0]
    (finished,) = folder.glob("reports/*")
    client.begin(
        1, "run_conformance", ports=["reference"], scenarios=["effect/keys", "endless.toml"]
    )
    eventually(lambda: len(list(folder.glob("reports/*/recordings/*/*.gz"))) == 2)
    client.begin(2, "run_conformance", ports=["reference"], scenarios=["effect/keys"])
    client.read_until(lambda message: message.get("params", {}).get("progressToken") == 2)
    running = descendants(client.process.pid)
    client.process.send_signal(number)
    eventually(lambda: list(folder.glob("reports/*")) == [finished])
    eventually(lambda: running.keys().isdisjoint(descendants(0)))
    assert (finished / "index.html").is_file()


def test_five_abandoned_calls_leave_no_agent(folder, raw, descendants, eventually, monkeypatch):
    (folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    client = raw(folder, "--agent", "sh -c 'sleep 4243 & wait'", "--max-runs", 1)
    pid = client.process.pid
    for number in range(1, 6):
        # The adapter is sound and the server lies, which is left for the agent.
        asked = {"server": SERVER, "out": "new", "previous": "liar", "use_agent": True}
        client.begin(number, "generate_adapter", **asked)
    eventually(lambda: "sleep 4243 " in descendants(pid).values())
    running = descendants(pid)
    for number in range(1, 6):
        client.send(method="notifications/cancelled", params={"requestId": number})
    eventually(lambda: running.keys().isdisjoint(descendants(0)) and not descendants(pid), 30)
    eventually(lambda: not any((folder / "tmp").iterdir()))
    assert not call(client, "list_ports")[0]


def test_a_missing_agent_fails_that_call_alone(folder, raw):
    client = raw(folder, "--agent", "no-such-agent")
    failed, text = call(client, "generate_adapter", server=SERVER, out="new", use_agent=True)
    assert (failed, "'no-such-agent' was not found" in text) == (True, True)
    assert not call(client, "list_ports")[0]


def test_the_cap_ends_work_and_says_so(folder, raw, descendants):
    client = raw(folder, "--max-seconds", 2)
    failed, text = call(client, "run_conformance", ports=["sound"], scenarios=["endless.toml"])
    assert (failed, "Stopped after 2 seconds" in text) == (True, True)
    assert descendants(client.process.pid) == {}


def test_a_run_past_the_limit_waits_its_turn(folder, raw, descendants, eventually):
    client = raw(folder, "--max-runs", 1)
    client.begin(1, "run_conformance", ports=["reference"], scenarios=["endless.toml"])
    eventually(lambda: "sleep 4242 " in descendants(client.process.pid).values())
    client.begin(2, "run_conformance", ports=["reference"], scenarios=["example/borrowed"])
    first = client.read_until(lambda m: m.get("params", {}).get("progressToken") == 2)
    assert "Waiting for a turn" in first["params"]["message"]
    assert sum("guard.py" in each for each in descendants(client.process.pid).values()) == 1
    client.send(method="notifications/cancelled", params={"requestId": 1})
    reply = client.read_until(lambda message: "id" in message)
    assert (reply["id"], reply["result"]["structuredContent"]["verdict"]) == (2, "clean")


def test_the_latest_run_may_come_from_the_command_line(conform, raw):
    conform("run", "reference", "--scenario", "example/borrowed")
    client = raw(conform.folder)
    assert "not a port" in call(client, "show_matrix")[1]
    assert "example/borrowed" in call(client, "show_replay")[1]


def test_the_server_meets_our_own_contract(conform):
    chosen = ("--scenario", "protocol/catalog", "--scenario", "apps/*")
    done = conform("run", "conform", *chosen, "--protocol", "2025-11-25", "--jobs", 1)
    assert done.status == 0, done.stdout
    assert {cell["outcome"] for cell in done.run["cells"]} == {"pass"}
    assert {"apps.html", "apps.text-fallback", "apps.mime-type"} <= done.clauses("pass")
