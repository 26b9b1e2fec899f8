"""Fair habits pass, and their trial can fail."""

import copy
from dataclasses import replace

import pytest
from msgspec import structs

from harness.judge import judge
from harness.mutants.base import Editor
from harness.mutants.cells import record
from harness.mutants.fairness import false_alarms, plan_habits, unproven
from harness.mutants.habits import habits_named
from harness.sandbox.choose import choose_isolation
from harness.support.progress import silent


def tried(*names):
    plan = plan_habits(habits_named(list(names)))
    takes = [sighting.cell for sighting in [*plan.sightings, *plan.controls]]
    plan.cells = [sighting.cell for sighting in plan.sightings]
    isolation, _ = choose_isolation("auto", [], silent)
    return plan, record(takes, isolation, silent)


@pytest.fixture(scope="module")
def splitting():
    return tried("splits-to-the-right")


def test_a_habit_passes_and_is_seen(splitting):
    assert false_alarms(*splitting) == []
    assert unproven(*splitting) == []


def test_a_habit_that_fails_a_clause_is_a_false_alarm(splitting):
    plan, recordings = copy.deepcopy(splitting)
    recordings[plan.cells[0]].surface.conventions["default_split"] = "below"
    (alarm,) = false_alarms(plan, recordings)
    assert alarm.startswith("convention.default-split: fail in effect/split-default")


def test_a_switch_that_does_nothing_is_found_out(splitting):
    plan, recordings = splitting
    plain = recordings[plan.controls[0].cell]
    assert unproven(plan, recordings | {plan.cells[0]: plain}) == [
        "splits-to-the-right: its sign is not seen in effect/split-default"
    ]


def test_a_sign_that_any_server_shows_is_found_out(splitting):
    plan, recordings = splitting
    (control,) = plan.controls
    vague = control._replace(habit=replace(control.habit, sign="$.calls[?@.op == 'split']"))
    assert unproven(replace(plan, controls=[vague]), recordings) == [
        "splits-to-the-right: its sign is seen without it, in effect/split-default"
    ]


def test_the_printed_adapter_runs_the_server_with_those_habits(conform, tmp_path):
    habits = ("--habit", "splits-to-the-right", "--habit", "goes-to-a-new-pane")
    (tmp_path / "fair").mkdir()
    (tmp_path / "fair/port.toml").write_text(conform("mutants", *habits, "--print-adapter").stdout)
    done = conform("run", "./fair", "--scenario", "effect/split-default")
    assert done.status == 0
    reasons = {result.get("reason") for result in done.having("pass")}
    assert {"default_split = right", "split_focus = moves"} <= reasons


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--habit", "splits-to-the-rigth"), "splits-to-the-right"),
        (("--print-adapter",), "goes with --habit"),
        (("--habit", "lenient", "--check"), "The seal covers every habit"),
        (("--habit", "contrary", "--habit", "cautious", "--print-adapter"), "swap_focus"),
    ],
)
def test_a_wrong_choice_of_habits_is_explained(conform, words, said):
    done = conform("mutants", *words)
    assert done.status == 2
    assert said in done.stderr


@pytest.mark.parametrize(
    ("limited", "world", "outcome"),
    [("variable", "plain", "fail"), ("value", "plain", "pass"), ("variable", "odd-names", "pass")],
)
def test_a_limit_promises_only_that_its_own_values_are_taken(limiting, limited, world, outcome):
    edit = Editor(limiting)
    for call in edit.view.calls("set_environment"):
        case = structs.replace(call.spec.case, worlds=[world])
        call.log.spec = structs.replace(call.spec, case=case)
    limit = {"maxLength": 64, "cites": "3 to 64 visible ASCII characters"}
    mappings = edit.recording.surface.operations
    mappings["set_environment"] = structs.replace(
        mappings["set_environment"], limits={limited: limit}
    )
    outcomes = {result.clause: result.outcome for result in judge(edit.recording)}
    assert outcomes["call.accepted"] == outcome


@pytest.fixture(scope="module")
def limiting():
    """A server that refuses some awkward names of variables."""
    plan, recordings = tried("describes-limits-on-text")
    return recordings[plan.cells[0]]
