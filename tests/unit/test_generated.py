"""The scenarios that are made from the operations, the worlds and the values."""

import pytest
from editing import editing, result_of, wrong
from msgspec.structs import replace

from harness.adapters.ports import find_port
from harness.conductor.offered import offered_steps
from harness.contract.axes import target_choices
from harness.contract.definitions import OperationsFile, read_definition
from harness.contract.operations import operations
from harness.contract.plain import plain_form
from harness.contract.scenarios import all_scenarios, select_scenarios
from harness.contract.worlds import values, worlds
from harness.evidence.view import View
from harness.judge import judge
from harness.model.scenario import Expect, OperationStep, operation_of
from harness.model.stored import from_json, to_json
from harness.model.wire import strings_in
from harness.runs.coverage import coverage_of
from harness.support.errors import InvalidFile
from harness.support.files import read_toml
from harness.support.paths import CONTRACTS

GENERATED = {id: each for id, each in all_scenarios().items() if each.is_generated}


def calls_of(scenario):
    return [step for step in scenario.data.steps if isinstance(step, OperationStep)]


def calls_in(prefix):
    for id, scenario in GENERATED.items():
        if id.startswith(prefix):
            yield from calls_of(scenario)


def test_every_generated_scenario_is_valid():
    for scenario in GENERATED.values():
        scenario.validate()
    assert len(GENERATED) > len(operations())


@pytest.mark.parametrize("world", worlds().values(), ids=list(worlds()))
def test_a_world_meets_every_operation_that_it_matters_to(world):
    wanted = {name for name, each in operations().items() if world.matters(each)}
    if world.is_about_targets:
        wanted = {name for name in wanted if target_choices(operations()[name], world)}
    assert wanted
    area = "disturbed" if world.trouble else "world"
    assert wanted <= {step.op for step in calls_in(f"{area}/{world.name}.")}


def test_every_operation_and_argument_is_given_somewhere():
    given = set()
    for scenario in all_scenarios().values():
        for step in calls_of(scenario):
            given.update((step.op, name) for name in ("", *step.args))
    for name, operation in operations().items():
        for argument in ("", *operation.argument_schemas):
            assert (name, argument) in given


def test_every_text_argument_meets_every_value_that_suits_it():
    for name, operation in operations().items():
        for argument, trial in operation.argument_trials.items():
            sent = "".join(strings_in(to_json(list(calls_in(f"value/{name}.{argument}")))))
            for value in values().values():
                assert trial.takes not in value.suits or value.text in sent, (name, value)


def test_thorough_adds_to_the_default_run():
    chosen = [each.id for each in select_scenarios(["*.set_title*"], thorough=True)]
    assert {"thorough/zoomed.set_title", "thorough/linked.set_title"} <= set(chosen)
    assert not any(id.startswith("thorough/") for id in all_scenarios())


@pytest.mark.parametrize(
    ("name", "args", "words"),
    [
        ("set_title", {"pane": "%1", "title": "#a;"}, r"select-pane -t %1 -T ##a\;"),
        ("set_title", {"pane": "%1", "title": "a#[b]"}, "select-pane -t %1 -T a#[b]"),
        ("swap_panes", {"source": "%1", "destination": "%2"}, "swap-pane -s %1 -t %2"),
        ("set_mouse", {"session": "$1", "enabled": False}, "set-option -t $1 mouse off"),
        ("respawn", {"pane": "%1"}, "respawn-pane -k -t %1"),
        ("pipe", {"pane": "%1", "file": "a %d"}, "pipe-pane -t %1 cat >>'a %%d'"),
    ],
)
def test_the_plain_form_keeps_a_value_from_being_syntax(name, args, words):
    assert " ".join(plain_form(operations()[name], args)) == words


def test_a_call_that_the_port_lacks_is_left_out_with_what_prepares_it():
    surface = find_port("rs").surfaces[-1]
    steps = GENERATED["world/plain.reads"].data.steps
    kept, reason = offered_steps(steps, surface, "3.6a")
    asked = {operation_of(step) for step in kept}
    assert (reason, "capture" in asked) == ("", True)
    assert asked.isdisjoint({"show_buffer", "load_buffer"})
    steps = GENERATED["world/plain.kill_server"].data.steps
    assert "never ends tmux" in offered_steps(steps, surface, "3.6a")[1]


def coverage_after(recording, results):
    return coverage_of(View(recording).tools, recording.surface, "3.6a", results)


def test_coverage_tells_judged_from_called_and_never_called():
    edit = editing("world/plain.inputs")
    log = edit.call("paste_buffer").log
    log.spec = replace(log.spec, expect=Expect(outcome="refusal"))
    del edit.recording.surface.operations["resize_pane"]
    coverage = coverage_after(edit.recording, judge(edit.recording))
    tools = coverage.tools
    statuses = [tools[name].status for name in ("send_text", "paste_buffer", "split")]
    assert statuses == ["judged", "called", "never"]
    assert tools["send_text"].arguments["text"] == "judged"
    assert tools["send_text"].arguments["bracket"] == "never"
    assert tools["overview"].reason == "the adapter maps it to no operation"
    assert coverage.untested["resize_pane"] == ["resize_pane"]


def misreading(operation, field):
    edit = editing("world/plain.reads")
    with edit.payload(operation) as payload:
        payload[field] = "wrong"
    return edit


@pytest.mark.parametrize(
    ("operation", "field", "clause"),
    [
        ("show_option", "value", "read.exact"),
        ("show_buffer", "text", "read.exact"),
        ("expand_format", "text", "read.exact"),
        ("capture_rows", "text", "read.exact"),
        ("snapshot", "text", "capture.text"),
        ("snapshot", "title", "reply.facts"),
        ("window_info", "window_name", "reply.facts"),
        ("server_info", "version", "server.facts"),
    ],
)
def test_a_wrong_field_fails_its_clause_and_blocks_no_other_call(operation, field, clause):
    edit = misreading(operation, field)
    assert wrong(edit) == {clause: "fail"}
    assert result_of(edit, "search.exact").outcome == "pass"


@pytest.mark.parametrize(("field", "value"), [("text", "line 30"), ("text", ""), ("missed", True)])
def test_text_since_a_cursor_is_exactly_what_is_new(field, value):
    edit = editing("world/plain.follow")
    with edit.payload("follow", 1) as payload:
        payload[field] = value
    assert wrong(edit) == {"follow.exact": "fail"}


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"requried": []}, "unknown key 'requried'"),
        ({"trial": {"rearrange": True}}, "rearranges"),
        ({"required": ["way"]}, "undeclared argument 'way'"),
        ({"tmux": ["select-window", "{way}"]}, "unknown placeholder 'way'"),
        ({"words": {"towards": {}}}, "unknown argument 'towards'"),
        ({"words": {"toward": {"next": []}}}, "no words for 'previous'"),
        ({"arguments": {"toward": {"enmu": []}}}, "unknown key 'enmu'"),
        ({"required": "toward"}, "Expected `array`, got `str`"),
    ],
)
def test_a_slip_in_a_definition_is_named(slip, words):
    path = CONTRACTS / "operations.toml"
    shared = from_json(read_toml(path), OperationsFile)
    entry = shared.operations["step_window"] | slip
    with pytest.raises(InvalidFile, match="step_window") as raised:
        read_definition("step_window", entry, shared, path)
    assert words in str(raised.value)
