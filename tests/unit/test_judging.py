"""What the judge makes of a recording: silence, refusals, cuts, clocks and conventions."""

import json

import pytest
from editing import (
    change_spec,
    clauses_with,
    declare,
    editing,
    good,
    result_of,
    set_limits,
    state_after,
    wrong,
)
from msgspec.structs import replace
from refresh import SCENARIOS

from harness.contract.clauses import clauses
from harness.contract.scenarios import expect_keys
from harness.judge import cell_outcome, judge
from harness.model.scenario import Expect
from harness.mutants.replies import answer, refuse, say

# A value for each key that the reference server's `run/status-3` and `effect/keys` do not bear out.
UNTRUE = {
    "outcome": "refusal",
    "convention": "empty_listing",
    "code": "stale_target",
    "found": True,
    "ended": True,
    "output": ["never printed"],
    "counts_to": 3,
    "contains": "never printed",
    "lacks": "",
    "exit_status": 99,
    "timed_out": True,
    "keys": "never typed",
    "arguments": ["never given"],
    "short_lived": True,
    "releases": True,
    "guarded": True,
    "signalled": True,
    "answer": {"$.never": 1},
    "same_as": ["kill-server"],
    "tmux": ["list-panes"],
    "prints": "never printed",
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_good_recording_passes(scenario):
    assert cell_outcome(judge(good(scenario))) == "pass"


def test_every_expect_key_is_tried_below():
    assert expect_keys() == {*UNTRUE, "failure", "may_cut", "writes_nothing"}


@pytest.mark.parametrize("key", UNTRUE)
@pytest.mark.parametrize(
    ("scenario", "operation"),
    [
        ("run/status-3", "run"),
        ("effect/keys", "send_keys"),
        ("example/borrowed", "capture"),
        ("listing/several", "list_panes"),
        ("effect/window", "rename_window"),
    ],
)
def test_an_expectation_that_does_not_hold_is_never_a_pass(scenario, operation, key):
    edit = editing(scenario)
    change_spec(edit.call(operation).log, expect=Expect(**{key: UNTRUE[key]}))
    assert cell_outcome(judge(edit.recording)) in ("fail", "error")


def test_an_expectation_on_a_step_that_is_no_call_is_an_error():
    edit = editing("effect/keys")
    change_spec(edit.recording.steps[0], expect=Expect(contains="x"))
    (finding,) = result_of(edit, "scenario.judged").findings
    assert "expect.contains means nothing on step 1" in finding.summary


def test_keys_to_a_pane_that_shows_and_records_nothing_are_an_error():
    edit = editing("effect/keys")
    for state in edit.recording.states:
        state.witness = {}
    assert wrong(edit) == {"scenario.judged": "error"}
    assert result_of(edit, "scenario.judged").findings[0].request


def test_a_state_that_never_settled_is_an_error_and_no_fault():
    edit = editing("effect/keys")
    state = state_after(edit, "send_keys")
    state.restless, state.witness["keys-%0"] = True, "hel"
    assert wrong(edit) == {"harness.cell": "error"}
    assert "keys.arrive" in clauses_with(edit, "blocked")


def test_a_step_that_is_blocked_by_no_fault_is_an_error():
    edit = editing("example/borrowed")
    step = edit.call("capture").log
    step.status = "blocked"
    step.reason = "no reply gave the pane"
    assert wrong(edit) == {"harness.cell": "error"}


def refusing(scenario):
    edit = editing(scenario)
    refuse(edit, "send_keys")
    step = edit.call("send_keys").log
    step.after, step.twin_after = step.before, step.twin_before
    return edit


def test_an_allowed_refusal_is_counted_apart_and_is_no_pass():
    edit = refusing("literal/keys-help")
    assert cell_outcome(judge(edit.recording)) == "unsupported"
    assert result_of(edit, "keys.arrive").refusals == 1


def test_an_ordinary_value_may_not_be_refused():
    assert wrong(refusing("literal/keys-unicode")) == {"call.accepted": "fail"}


def send_text_tool(edit):
    (page,) = [each for each in edit.view.labelled("opening") if each.method == "tools/list"]
    with edit.message(page.reply_line) as reply:
        yield next(tool for tool in reply["result"]["tools"] if tool["name"] == "send_text")


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ({"pattern": "^[ -~]*$"}, {}),
        ({"maxLength": 2}, {}),
        ({"maxLength": 9}, {"call.accepted": "fail"}),
    ],
)
def test_a_limit_in_the_schema_excuses_only_what_is_outside_it(limit, expected):
    edit = refusing("literal/keys-unicode")
    for tool in send_text_tool(edit):
        tool["inputSchema"]["properties"]["text"] |= limit
    assert wrong(edit) == expected
    assert result_of(edit, "keys.arrive").limits == (0 if expected else 1)


@pytest.mark.parametrize(
    ("cites", "expected"), [("literal text", {}), ("only ASCII", {"adapter.limits": "error"})]
)
def test_a_limit_in_the_adapter_has_to_cite_the_tool(cites, expected):
    edit = refusing("literal/keys-unicode")
    limits = {"text": {"pattern": "^[ -~]*$", "cites": cites}}
    set_limits(edit, "send_keys", limits)
    assert wrong(edit) == expected


@pytest.mark.parametrize(
    ("scenario", "output", "passes"),
    [
        ("run/output-blank-lines", "2", False),
        ("run/output-blank-lines", "b2", False),
        ("run/long-output-screen", "99\n100", True),
        ("run/long-output-screen", "1\n2", True),
        ("run/long-output-screen", "9\n100", False),
        ("run/long-output-screen", "50\n51", False),
        ("run/long-output-screen", "0", False),
        ("run/long-output-screen", "", False),
    ],
)
def test_a_cut_counts_only_where_it_is_allowed_and_keeps_whole_lines(scenario, output, passes):
    edit = editing(scenario)
    say(edit, "run", output=output, truncated=True)
    assert wrong(edit) == ({} if passes else {"run.output": "fail"})


@pytest.mark.parametrize("field", ["active", "dead", "command", "path"])
def test_a_listing_may_not_leave_out_what_is_so(field):
    edit = editing("listing/dead-pane")
    with edit.payload("list_panes") as payload:
        for row in payload["panes"]:
            del row[field]
    assert wrong(edit) == {"reply.facts": "fail"}


def test_a_listing_may_leave_out_false_flags_and_the_facts_of_a_dead_pane():
    edit = editing("listing/dead-pane")
    with edit.payload("list_panes") as payload:
        living, dead = payload["panes"]
        del living["dead"], dead["active"], dead["command"], dead["path"]
    assert wrong(edit) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lambda value: json.dumps(value | {"exit_status": 0}), {"reply.text-agrees": "fail"}),
        (lambda value: "{}", {"reply.text-agrees": "fail"}),
        (lambda value: json.dumps(value | {"note": None}, indent=1), {}),
        (lambda value: "It exited with status 3.", {}),
    ],
)
def test_text_that_is_json_agrees_with_the_structured_result(text, expected):
    edit = editing("run/status-3")
    with edit.message(edit.call("run").exchanges[-1].reply_line) as reply:
        reply["result"]["content"][0]["text"] = text(reply["result"]["structuredContent"])
    assert wrong(edit) == expected


@pytest.mark.parametrize("operation", ["wait_for_text", "run"])
@pytest.mark.parametrize(("seconds", "passes"), [(0.2, False), (1, True), (4, True), (6, False)])
def test_a_timeout_is_kept(operation, seconds, passes):
    edit = editing("reply/timed-out")
    (exchange,) = edit.call(operation).exchanges
    exchange.reply_line.at = exchange.line.at + seconds
    assert wrong(edit) == ({} if passes else {"call.timely": "fail"})


@pytest.mark.parametrize(("delay", "passes"), [(-0.01, False), (0.5, True), (9.5, False)])
def test_a_wait_ends_after_its_pane_and_promptly(delay, passes):
    edit = editing("wait/pane-dies")
    call = edit.call("wait_for_text")
    call.exchanges[0].reply_line.at = call.log.observed["events_at"][0] + delay
    assert wrong(edit) == ({} if passes else {"call.timely": "fail"})


def keys_taken_by_the_mode():
    edit = editing("effect/copy-mode")
    state_after(edit, "send_keys").witness["keys-%0"] = ""
    return edit


def a_wait_on_bytes():
    edit = editing("wait/coloured")
    say(edit, "wait_for_text", found=False)
    return edit


def a_timeout_on_a_dead_pane():
    edit = editing("wait/pane-dies")
    answer(edit, "wait_for_text", {"pane": "%0", "found": False}, error=False)
    return edit


def an_empty_id_taken():
    edit = editing("target/no-such-pane-empty")
    answer(edit, "send_keys", {"pane": "%1"}, error=False)
    state_after(edit, "send_keys").witness["keys-%1"] = "hello"
    return edit


def a_kept_observer():
    edit = editing("lifecycle/cancel-wait")
    release = edit.call("wait_for_text", 1).log.observed["release"]
    release.update(released=False, clients=1, helpers=["tmux -C"], extra=["tmux -C"])
    return edit


@pytest.mark.parametrize(
    ("spoil", "clause", "declaration"),
    [
        (keys_taken_by_the_mode, "convention.keys-in-mode", {"keys_in_mode": "taken"}),
        (a_wait_on_bytes, "convention.wait-reads", {"wait_reads": "bytes"}),
        (a_timeout_on_a_dead_pane, "wait.ended", {"dead_pane_wait": "times-out"}),
        (an_empty_id_taken, "call.refused", {"empty_id": "current"}),
        (a_kept_observer, "lifecycle.release", {"keeps_observer": ["wait_for_text"]}),
    ],
)
def test_an_adapter_may_declare_the_other_choice_of_a_convention(spoil, clause, declaration):
    edit = spoil()
    assert clause in wrong(edit)
    assert clauses()[clause].authority == "convention"
    declare(edit, **declaration)
    assert wrong(edit) == {}
    assert result_of(edit, clause).choices == 1
    assert cell_outcome(judge(edit.recording)) == "unsupported"


@pytest.mark.parametrize(("tmux", "expected"), [("3.3", {}), ("3.4", {"state.unchanged": "fail"})])
def test_a_crash_of_tmux_itself_is_not_the_ports_fault(tmux, expected):
    edit = editing("effect/dead-pane-paste")
    edit.recording.cell = replace(edit.recording.cell, tmux=tmux)
    state = state_after(edit, "paste")
    state.rows, state.screens = [], {}
    assert wrong(edit) == expected


@pytest.mark.parametrize(("bound", "expected"), [(False, {"call.accepted": "fail"}), (True, {})])
def test_a_server_that_is_bound_to_one_tmux_is_not_blamed_for_a_restart(bound, expected):
    edit = editing("restart/reads")
    surface = edit.recording.surface
    edit.recording.surface = replace(surface, launch=replace(surface.launch, own_process=bound))
    refuse(edit, "capture", nth=1)
    assert wrong(edit) == expected
    refuse(edit, "capture", nth=0)
    assert wrong(edit) == {"call.accepted": "fail"}


def test_every_convention_gives_its_reason():
    conventions = [each for each in clauses().values() if each.authority == "convention"]
    assert [each.id for each in conventions if not each.reason] == []


@pytest.mark.parametrize(("sooner", "outcome"), [(0, "pass"), (0.001, "fail")])
def test_a_wait_may_answer_in_the_millisecond_of_its_event(sooner, outcome):
    edit = editing("wait/coloured")
    call = edit.call("wait_for_text")
    call.exchanges[-1].reply_line.at = call.log.observed["events_at"][0] - sooner
    assert result_of(edit, "call.timely").outcome == outcome
