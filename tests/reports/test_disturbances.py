"""Calls that are disturbed at an exact point, on real tmux."""

import os
import subprocess
import tomllib

import pytest
from run_json import as_run

from harness.contract.scenarios import all_scenarios, load_file, select_scenarios
from harness.contract.worlds import Trouble, worlds
from harness.evidence.view import View
from harness.model.stored import from_json
from harness.report.account import accounts_of
from harness.report.reproduce import reproduction
from harness.support.errors import InvalidFile
from harness.support.paths import CONTRACTS

GOES = "disturbed/target-goes.capture"
CANCELLED = "disturbed/stalled-and-cancelled.send_keys"
MANUAL = CONTRACTS.parent / "docs/disturbances.md"


def example_in_the_manual(number):
    return MANUAL.read_text().split("```toml\n")[number].partition("```")[0]


def disturbed_calls(recording):
    return [call for call in View(recording).calls() if call.spec.disturb]


def only_finding(done):
    (result,) = [each for each in as_run(done.run).results if each.findings]
    return result, result.findings[0]


def output_of_its_script(done, scenario, path):
    recording = done.recording(scenario)
    path.write_text(reproduction(recording, only_finding(done)[1]))
    env = {**os.environ, "TMUX_BIN": recording.places["tmux"]}
    bash = ["bash", path, *recording.servers[0].command]
    output = subprocess.run(bash, env=env, capture_output=True, text=True, timeout=200).stdout
    return output.rpartition("== step ")[2]


@pytest.fixture(scope="module")
def right(conform_once):
    return conform_once("run", "reference", "--scenario", GOES, "--scenario", CANCELLED)


@pytest.mark.long
def test_the_change_comes_after_each_command_in_turn_until_the_call_ends_sooner(right):
    assert right.status == 0
    # The reference server lists the panes, and then captures one.
    first, second, third = disturbed_calls(right.recording(GOES))
    assert [call.spec.disturb.after for call in (first, second, third)] == [1, 2, 3]
    assert "can't find pane" in first.error_message
    assert second.answer.status == "success" and not second.pane_in(second.after)
    assert third.observed.disturbed_at is None and third.pane_in(third.after)


@pytest.mark.long
def test_work_that_tmux_had_been_given_may_happen_after_a_cancellation(right):
    calls = disturbed_calls(right.recording(CANCELLED))
    assert [call.answer.status for call in calls] == ["cancelled"] * 3
    assert [call.observed.had_effect for call in calls[:2]] == [False, False]
    assert "stall.given-up" in right.clauses("pass")


@pytest.mark.long
def test_a_move_that_was_done_despite_its_cancellation_is_not_asked_for_again(conform):
    done = conform("run", "reference", "--scenario", "thorough/stalled-and-cancelled.move_window")
    assert done.status == 0
    assert "stall.given-up" in done.clauses("pass")


@pytest.mark.long
def test_a_finding_its_replay_and_its_script_show_the_point(conform, fixture_port, tmp_path):
    done = conform("run", fixture_port("ignores-a-failed-capture"), "--scenario", GOES)
    result, finding = only_finding(done)
    assert result.clause == "capture.text"
    assert finding.summary.endswith("(disturbed after tmux command 1 of the call)")
    assert "A target can go between two tmux commands" in done.stdout

    account = accounts_of(View(done.recording(GOES)))[finding.step]
    when, what = account.harness_actions
    assert when == "after tmux command 1 of the call:"
    assert what.startswith("tmux kill-pane -t ")

    output = output_of_its_script(done, GOES, tmp_path / "script.sh")
    assert "tmux has done command 1 of the call" in output
    assert '"text": ""}, "isError": false' in output


@pytest.mark.long
def test_a_script_cancels_during_the_stall(conform, fixture_port, tmp_path):
    done = conform("run", fixture_port("types-after-a-cancellation"), "--scenario", CANCELLED)
    assert only_finding(done)[0].clause == "stall.given-up"
    before, _, after = output_of_its_script(done, CANCELLED, tmp_path / "script.sh").partition(
        "-- tmux after"
    )
    assert "notifications/cancelled" in before
    assert ": zq1k" in after and ": zq1k" not in before


@pytest.mark.long
def test_a_script_stops_at_the_command_that_does_the_work(conform, fixture_port, tmp_path):
    scenario = "disturbed/answer-is-lost.send_keys"
    done = conform("run", fixture_port("says-a-lost-command-did-nothing"), "--scenario", scenario)
    result, finding = only_finding(done)
    assert result.clause == "error.effects"
    # The reference server lists, loads a buffer and lists again before it pastes.
    assert finding.summary.endswith("(disturbed while tmux command 4 of the call was under way)")
    output = output_of_its_script(done, scenario, tmp_path / "script.sh")
    assert "command 4 of the call is waiting for tmux" in output
    assert "tmux failed" in output and ": zq1k" in output.partition("-- tmux after")[2]


@pytest.mark.long
def test_a_script_has_tmux_reject_the_command(conform, fixture_port, tmp_path):
    (tmp_path / "mine.toml").write_text(example_in_the_manual(2))
    done = conform("run", fixture_port("ignores-a-failed-capture"), "--scenario", "mine.toml")
    assert only_finding(done)[0].clause == "capture.text"
    scenario = done.run["cells"][0]["scenario"]
    during, _, after = output_of_its_script(done, scenario, tmp_path / "script.sh").partition(
        "-- tmux after"
    )
    assert '"text": ""}, "isError": false' in during
    assert "line 30" in after


@pytest.mark.long
@pytest.mark.parametrize("index", [1, 2])
def test_the_examples_in_the_manual_pass(conform, tmp_path, index):
    (tmp_path / "mine.toml").write_text(example_in_the_manual(index))
    done = conform("run", "reference", "--scenario", "mine.toml")
    assert done.status == 0
    (call,) = disturbed_calls(done.recording(done.run["cells"][0]["scenario"]))
    assert call.observed.disturbed_at is not None


def test_the_default_run_and_the_thorough_one_share_no_pair_and_miss_no_disturbance():
    def pairs(ids, area):
        return {id.partition("/")[2] for id in ids if id.startswith(f"{area}/")}

    default = pairs(all_scenarios(), "disturbed")
    thorough = pairs([each.id for each in select_scenarios(["thorough/*-*"])], "thorough")
    assert not default & thorough
    assert "target-goes.capture" in default and "target-goes.zoom_pane" in thorough
    met = {pair.partition(".")[0] for pair in default}
    assert met >= {world.name for world in worlds().values() if world.trouble}


def test_the_manual_names_every_disturbance_and_every_key_of_one():
    page = MANUAL.read_text()
    names = [world.name for world in worlds().values() if world.trouble]
    keys = [f"trouble.{key}" for key in Trouble.__struct_fields__]
    assert [each for each in names + keys if f"| `{each}` |" not in page] == []
    example = tomllib.loads(example_in_the_manual(3))
    given = set()
    for world in example["worlds"].values():
        from_json(world["trouble"], Trouble)
        given.update(world["trouble"])
    assert given == set(Trouble.__struct_fields__)


STALL = "disturb = { after = 0, actions = [{ stall = true }] }"


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (STALL, "tmux is never resumed"),
        ("during = [{ resume = true }]", "tmux is not stalled"),
        (f'{STALL}\nduring = [{{ tmux = ["info"] }}, {{ resume = true }}]', "tmux is stalled here"),
        ("disturb = { actions = [{ stall = true }, { detach = true }] }", "the only action"),
        ("disturb = { each = true, actions = [{ detach = true }] }", "`each` needs an `after`"),
        ('disturb = { actions = [{ feed = { pane = "x", text = "y" } }] }', "no earlier step"),
        ("disturb = { after = -1, actions = [{ detach = true }] }", "after"),
        ('disturb = { at = ["x"], after = 1, actions = [{ reject = true }] }', "gives the point"),
        ('disturb = { at = ["x"], actions = [{ detach = true }] }', "the only action is one of"),
        ("disturb = { actions = [{ reject = true }] }", "which commands"),
    ],
)
def test_a_disturbance_that_cannot_be_played_is_refused_with_its_place(tmp_path, keys, complaint):
    path = tmp_path / "mine.toml"
    path.write_text(f'title = "Mine"\n[[steps]]\nop = "list_panes"\n{keys}\n')
    with pytest.raises(InvalidFile, match=complaint) as raised:
        load_file(path)[0].validate()
    assert "mine.toml" in str(raised.value) and "steps" in str(raised.value)


def test_a_scenario_cannot_begin_in_a_disturbance(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('title = "Mine"\nworld = "stalled"\n[[steps]]\nop = "list_panes"\n')
    with pytest.raises(InvalidFile, match="stalled is a disturbance"):
        load_file(path)
