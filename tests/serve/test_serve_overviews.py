"""Scenarios, coverage, comparisons, explorations and explanations, from one server."""

import json

import pytest

from harness.contract.scenarios import all_scenarios

SCENARIO = "effect/swap-panes"
PORTS = ("sound", "idle")


@pytest.fixture(scope="module")
def folder(bwrap, workplace, fixture_port):
    folder = workplace()
    fixture_port("swaps-nothing", name="idle").rename(folder / "idle")
    return folder


@pytest.fixture(scope="module")
def client(folder, shared_raw):
    return shared_raw(folder)


@pytest.fixture(scope="module")
def runs(client):
    """The folders of a sound server's run and of a faulty one's."""
    made = [facts(client, "run_conformance", ports=[p], scenarios=[SCENARIO]) for p in PORTS]
    assert [each["verdict"] for each in made] == ["clean", "failed"]
    return [each["run"] for each in made]


def facts(client, tool, **arguments):
    result = client.call(tool, **arguments)
    assert not result["isError"], result
    return result["structuredContent"]


def refusal(client, tool, **arguments):
    result = client.call(tool, **arguments)
    assert result["isError"], result
    return result["content"][0]["text"]


def test_scenarios_are_listed_a_page_at_a_time(client):
    titles, offset = {}, 0
    while offset is not None:
        page = facts(client, "list_scenarios", pattern="effect", offset=offset)
        titles, offset = titles | page["scenarios"], page["next_offset"]
    assert titles.keys() == {name for name in all_scenarios() if name.startswith("effect/")}
    assert len(titles) == page["total"]
    assert titles[SCENARIO] == all_scenarios()[SCENARIO].data.settings.title
    first = facts(client, "list_scenarios")
    assert (first["total"], first["next_offset"]) == (len(all_scenarios()), 60)
    assert "Did you mean" in refusal(client, "list_scenarios", pattern="effect/swap-pane")


def test_two_runs_are_compared(client, runs):
    worse = facts(client, "compare_runs", before=runs[0], after=runs[1], old="sound", new="idle")
    change = worse["changes"][0]
    assert (worse["verdict"], change["kind"]) == ("regressed", "regression")
    assert (change["clause"], change["scenario"]) == ("effect.exact", SCENARIO)
    better = facts(client, "compare_runs", before=runs[1], after=runs[0], old="idle", new="sound")
    assert (better["verdict"], better["counts"]["fix"]) == ("no regression", 1)
    unpaired = facts(client, "compare_runs", before=runs[0], after=runs[1])
    assert (unpaired["verdict"], unpaired["checks_compared"]) == ("incomplete", 0)
    assert "Both runs are" in refusal(client, "compare_runs", before=runs[0], after=runs[0])


def test_coverage_says_what_was_not_judged(client, runs, folder):
    (covered,) = facts(client, "show_coverage", run=runs[0])["subjects"]
    (measured,) = json.loads((folder / runs[0] / "run.json").read_text())["coverage"].values()
    assert (covered["tools_listed"], covered["whole_contract"]) == (len(measured["tools"]), False)
    assert 0 < covered["tools_judged"] < 5
    assert covered["not_judged"]["capture"] == "no scenario of this run calls it"
    assert "Did you mean 'sound'" in refusal(client, "show_coverage", run=runs[0], port="sond")


def test_a_finding_is_explained_once_and_briefly(client, runs):
    result = client.call("explain_finding", run=runs[1])
    (block,) = result["content"]
    told = result["structuredContent"]
    assert len(block["text"].encode()) < 2048
    assert block["text"].count(told["rule"]) == block["text"].count("conform run") == 1
    assert told["plain_form"].startswith("tmux swap-pane")
    assert "swap" in told["asked"][0]
    assert told["tmux_shows"] == ["no change"]
    assert not any("swap-pane" in command for command in told.get("server_ran", []))
    assert "bug_report" not in told
    assert (
        "swap-pane" in facts(client, "explain_finding", run=runs[1], bug_report=True)["bug_report"]
    )


def test_an_exploration_is_a_run(client, folder):
    explored = facts(client, "explore_port", port="sound", steps=5, seed=3)
    assert (explored["verdict"], explored["seed"], explored["steps"]) == ("clean", 3, 5)
    run = json.loads((folder / explored["run"] / "run.json").read_text())
    assert run["subjects"][0]["isolation"] != "none"


def test_an_adapter_may_extend_a_port_and_bring_its_own_scenarios(client, folder):
    (folder / "conformance/mine").mkdir(parents=True)
    (folder / "conformance/port.toml").write_text(
        'extends = "reference"\nsource = "../server"\nscenarios = "mine"\n'
    )
    (folder / "conformance/mine/own.toml").write_text(
        'title = "Ours"\n[[steps]]\nop = "create_session"\nargs = { name = "own" }\n'
    )
    ran = facts(client, "run_conformance", ports=["conformance"], scenarios=["conformance/mine"])
    assert (ran["verdict"], ran["rows"][0]["cells"]) == ("clean", {"pass": 1})
    listed = facts(client, "list_scenarios", pattern="conformance/mine")
    assert listed["scenarios"] == {"mine/own": "Ours"}
