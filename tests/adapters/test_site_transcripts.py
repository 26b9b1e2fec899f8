"""The docs site's transcripts are read through the adapters, and held to the same checks."""

import json

import pytest
from corrupting import PATH, failed_clauses

from harness.judge import cell_outcome, judge
from harness.model.stored import to_json
from harness.support.errors import InvalidFile
from harness.transcripts.site import recording_of

EFFECTS = {"create.effect", "split.effect", "layout.exact", "listing.complete", "kill.effect"}


def outcomes(transcript):
    return {each.clause: each.outcome for each in judge(recording_of(transcript, PATH))}


def stateless(transcript):
    del transcript["tmuxBefore"]
    for step in transcript["steps"]:
        del step["tmux"]
    return transcript


def test_the_port_comes_from_the_repository_and_the_scenario_from_the_calls(transcript):
    assert to_json(recording_of(transcript, PATH).cell) == {
        "port": "rs",
        "version": "commit-ababababa",
        "tmux": "3.7c",
        "protocol": "2025-11-25",
        "scenario": "example/checks",
    }
    found = outcomes(transcript)
    assert set(found.values()) == {"pass"}
    assert EFFECTS | {"run.output", "run.status", "state.unchanged"} <= found.keys()


def test_the_surface_comes_from_the_calls(transcript):
    transcript["repo"] = "libtmux/libtmux-java"
    made = {"kind": "session", "id": "$4", "name": "checks", "pane_id": "%6"}
    transcript["steps"] = [
        {**transcript["steps"][0], "tool": "tmux_new_session", "structuredContent": made}
    ]
    assert recording_of(transcript, PATH).surface.name == "0.0.1-alpha.7"
    assert outcomes(transcript)["create.effect"] == "pass"


def test_framing_and_the_opening_are_not_claimed(transcript):
    assert [clause for clause in outcomes(transcript) if clause.startswith("mcp.")] == []


def test_with_no_state_no_effect_passes(transcript):
    found = outcomes(stateless(transcript))
    assert {found[clause] for clause in EFFECTS} == {"unsupported"}
    assert not found.keys() & {"reply.facts", "reply.ids", "state.unchanged"}
    assert found["run.output"] == "pass"


def test_with_no_state_a_later_call_exposes_a_wrong_id(transcript):
    stateless(transcript)["steps"][2]["structuredContent"]["id"] = "%8"
    assert failed_clauses(transcript) == {"reply.subject"}


def test_the_earliest_form_has_one_run_and_no_split(transcript):
    transcript["sandbox"]["expected"] = "2 passed"
    transcript["steps"] = [transcript["steps"][n] for n in (0, 1, 4, 6)]
    found = outcomes(stateless(transcript))
    assert found["call.accepted"] == "pass"
    assert found["split.effect"] == found["run.output"] == "unsupported"


def test_expected_text_is_ours_and_not_the_files(transcript):
    transcript["sandbox"]["expected"] = ["1 failed", "checks finished"]
    transcript["steps"][4]["structuredContent"]["output"] = "1 failed\n"
    assert failed_clauses(transcript) == {"run.output"}


def test_the_runs_may_come_in_another_order(transcript):
    steps = transcript["steps"]
    steps[3:6] = steps[5], steps[4], steps[3]
    assert set(outcomes(transcript).values()) == {"pass"}


def test_a_reply_is_held_to_the_stored_state(transcript):
    transcript["steps"][-1]["tmux"] = transcript["steps"][-2]["tmux"]
    assert failed_clauses(transcript) == {"kill.effect"}


@pytest.mark.parametrize(
    ("count", "fits"), [(1.0, True), (1.5, False), (True, False), ("1", False)]
)
def test_a_whole_number_may_have_a_point(transcript, count, fits):
    transcript["steps"][0]["structuredContent"]["windows"] = count
    assert ("reply.fields" not in failed_clauses(transcript)) == fits


def test_a_refused_call_fails(transcript):
    transcript["steps"][3]["isError"] = True
    assert failed_clauses(transcript) == {"call.accepted"}


def test_stored_contracts_are_applied(transcript):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    transcript["contracts"] = {"kill_session": {"inputSchema": {}, "outputSchema": schema}}
    assert outcomes(transcript)["mcp.output-schema"] == "pass"
    assert not any(clause.startswith("adapter.tools") for clause in outcomes(transcript))
    schema["required"] = ["windows"]
    assert failed_clauses(transcript) == {"mcp.output-schema"}


def test_other_constant_arguments_leave_a_call_to_the_passive_checks(transcript):
    other = transcript["steps"][3]
    other["arguments"]["names"] = ["pane_id"]
    other["structuredContent"] = {"values": {"pane_id": "%6"}}
    assert outcomes(transcript)["layout.exact"] == "unsupported"
    assert failed_clauses(transcript) == set()
    other["structuredContent"] = {"values": {"pane_id": "%99"}}
    assert failed_clauses(transcript) == {"reply.ids"}


def test_a_narrowed_listing_is_not_held_to_everything(transcript):
    listing = transcript["steps"][1]
    beside = json.loads(json.dumps(listing["tmux"]).replace("@5", "@9").replace("%6", "%9"))
    both = {key: rows + beside[key] * (key != "sessions") for key, rows in listing["tmux"].items()}
    transcript |= {"tmuxBefore": both, "steps": [{**listing, "tmux": both}]}
    assert failed_clauses(transcript) == {"listing.complete"}
    listing["arguments"]["window"] = "@5"
    assert failed_clauses(transcript) == set()


def test_calls_that_nothing_maps_pass_nothing(transcript):
    for step in transcript["steps"]:
        step["tool"] += "_v2"
    results = judge(recording_of(transcript, PATH))
    assert cell_outcome(results) == "unsupported"
    assert "pass" not in {each.outcome for each in results}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t.update(repo="libtmux/libtmux-rust"), "repo: .*libtmux/libtmux-rs"),
        (lambda t: t.update(format=2), "format 2 is newer"),
        (lambda t: t.update(generated="scripts/other.mjs"), "generated: .*scripts/gen-mcp"),
        (lambda t: t.update(revision="../../x"), "revision: "),
        (lambda t: t.update(steps=[]), "steps: "),
        (lambda t: t["steps"][1].pop("isError"), r"steps\[1\]: 'isError'"),
        (lambda t: t["steps"][2]["tmux"].update(windows=[]), r"steps\[2\].tmux: .*disagree"),
        (lambda t: t["tmuxBefore"].update(clients=[]), "tmuxBefore: unknown key 'clients'"),
    ],
)
def test_a_broken_transcript_is_refused_at_its_place(transcript, change, said):
    change(transcript)
    with pytest.raises(InvalidFile, match=f"(?s)transcript.json: {said}"):
        recording_of(transcript, PATH)


@pytest.mark.parametrize("odd", [None, 7, "%6", [], [["%6"]], {"id": {}}, {"panes": [None, 3]}])
def test_any_reply_or_argument_gets_a_verdict(transcript, odd):
    for step in transcript["steps"]:
        for holder, key in [
            (step, "structuredContent"),
            *((step["arguments"], k) for k in step["arguments"]),
        ]:
            kept, holder[key] = holder[key], odd
            assert judge(recording_of(transcript, PATH))
            holder[key] = kept
