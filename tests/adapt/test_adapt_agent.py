"""The repair loop, with a scripted agent over the real protocol."""

import shlex
import signal
import time
from pathlib import Path

import pytest
import tomlkit
from scripting import Agent

from harness.adapt.agent import Agent as AgentClient
from harness.support.errors import ConformError
from harness.support.paths import PACKAGE

pytestmark = [pytest.mark.long, pytest.mark.slow]

PASSWORD = "--as-only-an-agent-knows"


def manifest(*left_out, **changes):
    """The reference server's own surface, as the text of a port.toml."""
    surface = tomlkit.parse((PACKAGE / "reference/surfaces/1.toml").read_text()).unwrap()
    surface["launch"]["args"] = [PASSWORD]
    for name in left_out:
        del surface["operations"][name]
    for name, change in changes.items():
        surface["operations"][name] |= change
    return tomlkit.dumps({"name": "repaired", "surface": surface})


CLEAN, PARTIAL = manifest(), manifest("paste")
DRIFTED = manifest(split={"tool": "cleave"})


@pytest.fixture(scope="module")
def locked(unknown_server):
    """A server that the drafter cannot start, so that all is left to the agent."""
    return unknown_server(password=PASSWORD)


@pytest.fixture
def repair(adapt, locked, tmp_path):
    def run(*turns, resumes=True, server=locked, more=()):
        agent = Agent(tmp_path / "agent", turns, resumes)
        words = ["--server", server, "--without", "all", "--agent", agent.command, *more]
        return (*adapt(*words, "--out", "adapter"), agent)

    return run


def test_invalid_then_partial_then_clean_converges(repair, adapt, tmp_path):
    status, said, agent = repair({"write": DRIFTED}, {"write": PARTIAL}, {"write": CLEAN})
    assert (status, said["status"], said["attempts"], said["problems"]) == (0, "clean", 3, [])
    assert agent.order() == ["new", "prompt", "load", "prompt", "load", "prompt", "delete"]
    first, second, third = (each["text"] for each in agent.heard("prompt"))
    assert "not started properly" in first
    assert "no tool 'cleave'" in second and "```toml" not in second
    assert "paste is neither mapped" in third
    assert not Path(agent.heard("new")[0]["cwd"]).exists()
    assert sorted(path.name for path in (tmp_path / "adapter").iterdir()) == [
        "port.toml",
        "preview",
    ]
    status, said = adapt("--check", "adapter", "--out", "run")  # with the command that it holds
    assert (status, said["status"], said["problems"]) == (0, "clean", [])

    answers = agent.heard("permissions")[0]["answers"]
    assert answers == ["allow_once", "reject_once", "reject_once"]
    assert agent.heard("refused") and not (tmp_path / "agent/elsewhere.toml").exists()


def test_always_partial_returns_the_best_draft(repair, tmp_path):
    worse = manifest("paste", "resize_pane")
    status, said, _ = repair({"say": worse}, {"say": PARTIAL}, {"say": worse})
    assert (status, said["status"], said["attempts"]) == (0, "partial", 3)
    assert said["unmapped"] == ["paste"] and "paste" in said["note"]
    assert "resize_pane" in (tmp_path / "adapter/port.toml").read_text()
    assert (Path(said["run"]) / "run.json").is_file()


def test_never_valid_is_an_error(repair, tmp_path):
    status, said, agent = repair({"write": "[surface"})
    assert (status, said["status"], said["adapter"], said["run"]) == (3, "invalid", None, None)
    assert said["attempts"] == len(agent.heard("prompt")) == 5
    assert "port.toml: not valid TOML" in said["problems"][0]
    assert not (tmp_path / "adapter").exists()


def test_an_agent_that_cannot_resume_starts_afresh_with_the_draft(repair):
    redirected = f'extends = "py"\nsource = "/"\n{CLEAN}'
    status, said, agent = repair({"say": DRIFTED}, {"say": redirected}, resumes=False)
    assert (status, said["status"]) == (0, "clean")
    delivered = tomlkit.parse(Path(said["adapter"], "port.toml").read_text())
    assert not delivered.keys() & {"extends", "source"}
    assert agent.order() == ["new", "prompt", "delete"] * 2
    second = agent.heard("prompt")[1]["text"]
    assert 'tool = "cleave"' in second and "no tool 'cleave'" in second


def test_an_agent_that_fails_leaves_the_best_draft(repair):
    status, said, _ = repair({"say": PARTIAL}, {"crash": True})
    assert (status, said["unmapped"]) == (0, ["paste"])
    assert any("no credit left" in each for each in said["problems"])


def test_an_agent_may_not_quiet_a_fault_by_reading_less(repair, unknown_server, gaps_but, tmp_path):
    def only_running(**changes):
        gaps = gaps_but("run")
        return manifest(*gaps, **changes) + tomlkit.dumps({"surface": {"gaps": gaps}})

    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter/port.toml").write_text(only_running())
    quiet = only_running(run={"result": {"output": "$.output"}})
    server = unknown_server(faults=["wrong-status"])
    status, said, _ = repair({"say": quiet}, server=server, more=["--attempts", "1"])
    assert status == 1
    assert any("fails run.status" in each for each in said["problems"])
    assert any("run no longer reads exit_status" in each for each in said["problems"])


def test_an_agent_is_ended_when_the_time_is_up(tmp_path):
    agent = Agent(tmp_path / "agent", [{"hang": True}])
    with pytest.raises(ConformError, match="ran out of time"):
        AgentClient(tuple(shlex.split(agent.command)), tmp_path).turn("", "", time.monotonic() + 1)
    commands = map(command_line, Path("/proc").glob("[0-9]*/cmdline"))
    assert not [each for each in commands if str(agent.script) in each]


def command_line(path):
    try:
        return path.read_text()
    except (OSError, ValueError):
        return ""


def alive(pids):
    def lives(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    return list(filter(lives, pids))


def test_five_abandoned_calls_leave_no_process(
    conform, locked, unknown_server, tmp_path, eventually, descendants
):
    """Three with the agent at work, and two with the server."""
    agents = [Agent(tmp_path / f"agent-{number}", [{"hang": True}]) for number in range(3)]
    calls = [("--server", locked, "--without", "all", "--agent", each.command) for each in agents]
    calls += [("--server", unknown_server(faults=["never-answers"]), "--without", "all")] * 2
    signals = (signal.SIGTERM, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL)
    env = {"TMPDIR": str(tmp_path)}
    processes = [conform.start("adapt", *words, "--out", "adapter", env=env) for words in calls]
    try:
        for process, number, words in zip(processes, signals, calls, strict=True):
            sign = "sleep 86401" if "--agent" in words else "sleep 86400"
            eventually(lambda p=process, sign=sign: sign in str(descendants(p.pid)) or p.poll())
            started = descendants(process.pid)
            process.send_signal(number)
            assert conform.finish(process).status == (-9 if number == signal.SIGKILL else 3)
            eventually(lambda started=started: not alive(started), 30)
    finally:
        for process in processes:
            process.kill()
    assert not (tmp_path / "adapter").exists()


def one_turn(folder, turn, **script):
    agent = Agent(folder / "agent", [turn], **script)
    agent.script.with_suffix(".log").touch()
    AgentClient(tuple(shlex.split(agent.command)), folder).turn("Go", "Go", time.monotonic() + 60)
    return [each["answer"] for each in agent.heard("answered")]


def permission(*kinds):
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
    return ["session/request_permission", {"toolCall": {"toolCallId": "7"}, "options": options}]


def test_a_call_that_is_described_in_updates_is_judged_by_all_of_them(tmp_path):
    begun = {"sessionUpdate": "tool_call", "toolCallId": "7", "title": "Edit", "kind": "edit"}
    placed = {"sessionUpdate": "tool_call_update", "toolCallId": "7"}
    placed["locations"] = [{"path": str(tmp_path / "port.toml")}]
    updates = [["session/update", {"update": each}] for each in (begun, placed)]
    asks = [permission("reject_once", "allow_once"), permission("allow_always", "reject_always")]
    answers = one_turn(tmp_path, {"ask": [*updates, *asks]})
    chosen = [answer["result"]["outcome"]["optionId"] for answer in answers]
    assert chosen == ["allow_once", "reject_always"]


def test_a_missing_file_gets_the_protocols_own_code(tmp_path):
    read = ["fs/read_text_file", {"path": str(tmp_path / "absent.toml")}]
    assert one_turn(tmp_path, {"ask": [read]})[0]["error"]["code"] == -32002


@pytest.mark.parametrize(
    ("turn", "hello", "said"),
    [
        ({"stop": "refusal"}, {}, "stopped before it had answered: refusal"),
        ({}, {"protocolVersion": 99}, "speaks version 99"),
        ({}, {"authMethods": [{"id": "a", "name": "Run `agent login`"}]}, "log in.*agent login"),
    ],
)
def test_an_agent_that_cannot_go_on_says_why(tmp_path, turn, hello, said):
    with pytest.raises(ConformError, match=said):
        one_turn(tmp_path, turn, hello=hello)
