"""A call that leaves an argument out, or gives it at a bound, is settled by the tool's schema."""

import pytest

from harness.adapters.schema_choices import NoSuchCall, settled
from harness.model.adapter import MappedCall, OperationMapping, Surface
from harness.model.scenario import Expect, OperationStep


def settle(step, arguments, properties, required=(), conventions=None, **mapping):
    mapped = OperationMapping([MappedCall("tool", arguments)], **mapping)
    surface = Surface(operations={step.op: mapped}, conventions=conventions or {})
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return settled(step, surface, {"tool": {"inputSchema": schema}})


def typing(enter):
    args = {"pane": "target", "text": "a", "enter": enter}
    return OperationStep(op="send_keys", args=args, leave_out=["enter"])


SNAPSHOT = OperationStep(op="snapshot", args={"last_lines": 2}, leave_out=["last_lines"])


@pytest.mark.parametrize("default", [True, False])
def test_a_switch_is_left_out_only_in_the_call_that_has_its_default(default):
    tool = ({"press": "{enter}"}, {"press": {"default": default}})
    assert settle(typing(default), *tool) == typing(default)
    with pytest.raises(NoSuchCall, match="default of `enter`"):
        settle(typing(not default), *tool)


def test_an_adapter_may_state_a_default_that_the_schema_lacks():
    tool = ({"press": "{enter}"}, {"press": {}})
    with pytest.raises(NoSuchCall):
        settle(typing(True), *tool)
    assert settle(typing(True), *tool, left_out={"enter": True}) == typing(True)


def test_what_the_tool_requires_is_not_left_out():
    with pytest.raises(NoSuchCall, match="requires `enter`"):
        settle(typing(True), {"press": "{enter}"}, {"press": {"default": True}}, ["press"])


def test_a_number_is_judged_as_its_default():
    schema = {"most": {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 500.0}}
    assert settle(SNAPSHOT, {"most": "{last_lines}"}, schema).args == {"last_lines": 500}


@pytest.mark.parametrize("default", [0, None, -1, "all", [1]])
def test_a_default_that_is_no_count_is_not_taken_for_one(default):
    with pytest.raises(NoSuchCall):
        settle(SNAPSHOT, {"most": "{last_lines}"}, {"most": {"default": default}})


def test_a_default_in_another_unit_is_not_taken_for_seconds():
    step = OperationStep(op="wait_for_channel", args={"timeout": 8}, leave_out=["timeout"])
    with pytest.raises(NoSuchCall):
        settle(step, {"ms": "{timeout|milliseconds}"}, {"ms": {"default": 30}})


def test_a_bound_is_the_schemas_own():
    step = OperationStep(op="split", args={"percent": 30}, at_bound={"percent": "maximum"})
    assert settle(step, {"size": "{percent}"}, {"size": {"maximum": 95}}).args == {"percent": 95}
    for schema in ({"minimum": 5}, {"maximum": 2**32}):
        with pytest.raises(NoSuchCall):
            settle(step, {"size": "{percent}"}, {"size": schema})


@pytest.mark.parametrize(
    ("declared", "reading", "ending"),
    [
        (None, "either", "refusal"),
        ("refused", "either", "refusal"),
        ("current", None, "refusal"),
        ("current-always", None, None),
    ],
)
def test_a_call_with_no_target_is_held_to_what_the_adapter_declares(declared, reading, ending):
    outcomes = []
    for operation, usual in (("capture", "either"), ("kill_pane", "refusal")):
        step = OperationStep(op=operation, leave_out=["pane"], expect=Expect(outcome=usual))
        ready = settle(step, {"id": "{pane.id}"}, {"id": {}}, conventions={"no_target": declared})
        outcomes.append(ready.expect.outcome)
    assert outcomes == [reading, ending]


def test_a_text_is_judged_as_its_default():
    step = OperationStep(op="new_window", args={"name": "given"}, leave_out=["name"])
    assert settle(step, {"n": "{name}"}, {"n": {"default": "shell"}}).args == {"name": "shell"}
    with pytest.raises(NoSuchCall):
        settle(step, {"n": "{name}"}, {"n": {"default": None}})
