"""An error that says nothing was done, or to retry, is held to what the recording shows."""

import json

import pytest
from editing import editing, result_of, wrong

KEYS = ("effect/keys", "send_keys")


def refusing(scenario, operation, **claims):
    """A recording in which the operation's reply is an error with those claims."""
    edit = editing(scenario)
    errors = edit.recording.surface.errors
    errors.update(effects="$.error.effects", no_effect="none", retry="$.error.retry")
    with edit.message(edit.call(operation).exchanges[-1].reply_line) as reply:
        value = {"error": {"code": "refused", "message": "no", **claims}}
        content = [{"type": "text", "text": json.dumps(value)}]
        reply["result"] = {"isError": True, "structuredContent": value, "content": content}
    return edit


def test_keys_that_arrived_belie_both_claims():
    edit = refusing(*KEYS, effects="none", retry=True)
    for clause in ("error.effects", "error.retry"):
        (finding,) = result_of(edit, clause).findings
        assert (finding.kind, finding.aspect) == ("wrong-answer", "keys")


def test_an_error_that_admits_a_doubt_is_true():
    edit = refusing(*KEYS, effects="possible", retry=False)
    assert not wrong(edit).keys() & {"error.effects", "error.retry"}


def test_a_call_that_had_no_effect_may_say_so():
    edit = refusing("effect/dead-pane-paste", "paste", effects="none", retry=True)
    assert result_of(edit, "error.effects").outcome == "pass"
    assert result_of(edit, "error.retry").outcome == "pass"


def test_an_idempotent_tool_is_safe_to_repeat_whatever_it_did():
    edit = refusing(*KEYS, retry=True)
    (listing,) = [each for each in edit.view.exchanges if each.method == "tools/list"]
    with edit.message(listing.reply_line) as reply:
        for tool in reply["result"]["tools"]:
            tool["annotations"]["idempotentHint"] = True
    assert result_of(edit, "error.retry").outcome == "pass"


def test_claims_are_read_from_meta_if_the_adapter_says_so():
    edit = refusing(*KEYS)
    with edit.message(edit.call("send_keys").exchanges[-1].reply_line) as reply:
        reply["result"]["_meta"] = {"error": {"retry": True}}
    assert "error.retry" not in wrong(edit)
    edit.recording.surface.errors["payload"] = "meta"
    assert wrong(edit)["error.retry"] == "fail"


@pytest.mark.parametrize(("had_effect", "outcome"), [(True, "fail"), (False, "pass")])
def test_in_a_disturbed_call_the_harness_says_whose_change_it_was(had_effect, outcome):
    edit = refusing(*KEYS, effects="none")
    edit.call("send_keys").log.observed["had_effect"] = had_effect
    assert result_of(edit, "error.effects").outcome == outcome
