"""A cause is found by contrast with the calls that passed."""

import pytest
from made_up import finding, generated, played

from harness.findings.faults import name_faults
from harness.model.adapter import OperationMapping, Surface
from harness.model.subject import Subject


def call(operation, world="plain", kind=None, clause="name.exact", aspect="", **values):
    """One cell with one call, which fails if it has a `kind`."""
    made = finding(kind or "", operation, generated(world, **values), aspect=aspect)
    scenario = f"mine/{operation}-{world}-{'-'.join(values.values())}"
    return played(*[made] * bool(kind), scenario=scenario, clause=clause, call=made)


def faults_in(*cells, subjects=()):
    results = [result for cell in cells for result in cell]
    _, faults = name_faults(results, list(subjects))
    return {fault.name: fault for fault in faults}


def test_a_value_that_fails_in_several_tools_is_one_fault_named_after_its_trap():
    cells = []
    for operation in ("rename_window", "rename_session", "new_window"):
        cells += [call(operation), call(operation, kind="altered", name="semicolon")]
        cells += [call(operation, kind="altered", name="escaped-semicolon")]
    (fault,) = faults_in(*cells).values()
    assert (fault.name, len(fault.cells)) == ("final-semicolon", 6)
    assert (fault.owner, fault.owner_is_guess) == ("library", True)
    assert "with the values" in fault.pattern and "passed in its simplest" in fault.pattern


def test_a_world_is_the_cause_if_the_plain_one_passes():
    cells = []
    for operation in ("capture", "kill_pane"):
        cells += [call(operation), call(operation, "linked", "refused", "call.accepted")]
    assert list(faults_in(*cells)) == ["shared-window"]


def test_a_tool_that_fails_in_its_simplest_call_is_the_cause_everywhere():
    failing = [{}, {"name": "semicolon"}, {"world": "linked"}]
    faults = faults_in(*(call("rename_window", kind="not-done", **each) for each in failing))
    assert list(faults) == ["rename-window-not-done"]


def test_stale_replies_of_several_tools_are_one_fault_whatever_their_fields():
    fields = {"zoom_pane": "width", "set_title": "title", "enter_copy_mode": "in_mode"}
    cells = [call(op, "plain", "early", "reply.facts", field) for op, field in fields.items()]
    assert list(faults_in(*cells)) == ["early-reply-facts"]


def test_an_argument_that_fails_with_harmless_values_too_blames_no_trap():
    cells = []
    for operation in ("split", "new_window"):
        cells.append(call(operation))
        for value in ("spaces", "semicolon", "alias"):
            cells.append(call(operation, "plain", "altered", "create.directory", directory=value))
    assert list(faults_in(*cells)) == ["create-directory-directory"]


def test_a_tool_that_mangles_all_kinds_of_text_has_one_fault_and_blames_no_trap():
    cells = [call("set_title"), call("rename_window"), call("rename_window", name="semicolon")]
    for value in ("spaces", "semicolon", "alias", "quotes"):
        cells.append(call("set_title", kind="altered", title=value))
    (fault,) = faults_in(*cells).values()
    assert (fault.trap, len(fault.cells)) == ("", 4)


def test_two_fields_that_go_wrong_in_the_same_calls_are_one_fault():
    cells = []
    for operation in ("split", "resize_pane", "zoom_pane"):
        swapped = [
            finding("wrong-answer", operation, generated(), aspect=field)
            for field in ("width", "height")
        ]
        cells.append(played(*swapped, scenario=f"mine/{operation}", clause="reply.facts"))
    assert len(faults_in(*cells)) == 1


def test_a_server_that_hides_its_errors_has_one_fault():
    tools = ("capture", "kill_pane", "split", "send_keys", "set_title", "rename_window")
    cells = [call(op, "gone", "not-refused", "call.refused", "target") for op in tools]
    cells.append(call("paste", "input-off", "not-refused", "call.refused", "input off"))
    assert list(faults_in(*cells)) == ["errors-as-results"]
    assert len(faults_in(*cells[3:])) == 2


def test_unrelated_bugs_stay_apart_and_come_worst_first():
    faults = faults_in(
        call("capture"),
        call("capture", "linked", "refused", "call.accepted"),
        call("rename_window", kind="not-done"),
        call("send_keys"),
        call("send_keys", kind="altered", clause="keys.arrive", text="semicolon"),
    )
    assert [fault.harm for fault in faults.values()] == ["damages", "misleads", "refuses"]


def test_a_rule_of_the_protocol_is_one_fault_across_revisions():
    cells = []
    for revision in ("2025-06-18", "2025-11-25"):
        found = finding("not-refused", "tools/list")
        cells.append(played(found, clause="mcp.bad-cursor", outcome="warn", protocol=revision))
    (fault,) = faults_in(*cells).values()
    assert (fault.harm, fault.owner, len(fault.cells)) == ("protocol", "sdk", 2)
    assert fault.pattern == "It fails on 2025-06-18 and 2025-11-25, in effect/keys."


@pytest.mark.parametrize(("is_unverified", "owner"), [(True, "adapter"), (False, "server")])
def test_a_failure_on_a_mapping_that_never_ran_may_be_the_adapters(is_unverified, owner):
    surface = Surface(operations={"set_title": OperationMapping([], unverified=is_unverified)})
    subject = Subject("id", "fixture", "", "", False, "1", "3.6a", "none", surface=surface)
    cell = call("set_title", kind="refused", clause="call.accepted")
    (fault,) = faults_in(cell, subjects=[subject]).values()
    assert fault.owner == owner


def test_a_call_that_should_have_been_refused_is_no_example_of_another_fault():
    refusable = call("select_layout", "plain", "not-refused", "call.refused", layout="flag-n")
    stale = []
    for layout in ("flag-n", "tiled"):
        stale.append(call("select_layout", "plain", "early", "reply.facts", layout=layout))
    faults = faults_in(refusable, *stale)
    assert faults["select-layout-layout"].example.cell.endswith("tiled")


@pytest.mark.parametrize(("aspect", "owner"), [("templated URI", "server"), ("URI", "sdk")])
def test_a_uri_that_fits_a_template_is_answered_by_the_servers_own_code(aspect, owner):
    found = finding("malformed", "resources/read", aspect=aspect)
    (fault,) = faults_in(played(found, clause="mcp.missing-resource-legacy")).values()
    assert fault.owner == owner


def test_refusals_that_do_not_name_their_target_are_one_fault_and_blame_no_trap():
    cells = []
    for operation, world in (("kill_session", "gone"), ("list_session_panes", "misnamed")):
        cells += [
            call(operation),
            call(operation, world, "wrong-answer", "error.explains", "target"),
        ]
    (fault,) = faults_in(*cells).values()
    assert (fault.name, fault.trap) == ("unnamed-target", "")


def test_a_broken_promise_is_one_fault_in_whichever_shells_it_shows():
    cells = [call("run"), call("run", "zsh-errexit", "not-done", "run.status")]
    for world in ("zsh", "zsh-errexit"):
        cells.append(call("run", world, "altered", "promise.kept", "no-bookkeeping"))
    assert sorted(faults_in(*cells)) == ["errexit", "run-promise-kept"]


def test_a_wait_that_misses_an_end_is_apart_from_a_read_of_a_vanished_target():
    cells = [call("capture"), call("capture", "target-goes", "wrong-answer", "capture.text")]
    cells += [call("run"), call("run", "target-goes", "wrong-answer", "wait.ended", "timeout")]
    assert sorted(faults_in(*cells)) == ["pane-ends", "vanishing-target"]
