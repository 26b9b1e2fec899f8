"""An entry of a baseline excuses its own keys and no others, whatever the words are."""

import json
from dataclasses import replace

import pytest
from editing import editing, good, state_after
from made_up import finding, generated, played
from refresh import SCENARIOS

from harness.adapters.ports import find_port
from harness.baseline import format1
from harness.baseline.editing import EditOptions, revise
from harness.baseline.entries import KnownFile
from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.findings import wording
from harness.findings.faults import name_faults
from harness.judge import cell_outcome, judge
from harness.model.keys import KINDS
from harness.model.results import keys_in
from harness.mutants import all_mutants
from harness.mutants.base import Editor


@pytest.fixture
def port(tmp_path):
    return replace(find_port("reference"), folder=tmp_path)


def drafted(port, results):
    return Baseline(own=revise(port, results, EditOptions(reason="Why.")).known.entries)


def outcome(results, baseline):
    return cell_outcome(apply_baseline(results, baseline))


def listing(**row):
    entry = {"reason": "Why.", "shows": [{"clause": "keys.arrive", "kind": "altered", **row}]}
    return Baseline(own=KnownFile.from_stored({"faults": {"bug": entry}}).entries)


def typing(kind, aspect="text", operation="send_keys", world="plain", clause="keys.arrive", **args):
    case = generated(world, **(args or {"text": "semicolon"}))
    found = finding(kind, operation, case, aspect=aspect)
    return played(found, scenario="value/send_keys.text", clause=clause)


@pytest.mark.parametrize("kind", KINDS)
def test_a_known_fault_excuses_no_other_kind_aspect_operation_or_value(port, kind):
    baseline = drafted(port, typing(kind))
    assert outcome(typing(kind), baseline) == "known"
    others = [typing(other) for other in KINDS if other != kind]
    others += [typing(kind, aspect="brackets"), typing(kind, operation="paste")]
    others += [typing(kind, text="flag-n"), typing(kind, name="semicolon")]
    others += [typing(kind, clause="name.exact")]
    assert [outcome(each, baseline) for each in others] == ["fail"] * len(others)


@pytest.mark.parametrize(
    ("row", "results", "expected"),
    [
        ({}, played(finding()), "known"),
        ({}, played(finding(), outcome="warn"), "known"),
        ({}, played(finding(), finding("not-done")), "fail"),
        ({}, played(finding(), outcome="error"), "error"),
        ({"scenarios": ["effect/paste"]}, played(finding()), "fail"),
        ({"scenarios": ["effect/*"]}, played(finding()), "known"),
        ({"scenarios": ["effect/keys:2"]}, played(finding()), "fail"),
        ({"tmux": ["3.3"]}, played(finding()), "fail"),
        ({"revisions": ["2026-07-28"]}, played(finding()), "fail"),
        ({"actual": "a"}, played(finding(actual="a")), "known"),
        ({"actual": "a"}, played(finding(actual="")), "fail"),
        ({"reused": True}, played(finding()), "fail"),
        ({"reused": True}, played(finding(after_use=True)), "known"),
        ({"worlds": ["linked"]}, typing("altered", world="linked"), "known"),
        ({"worlds": ["linked"]}, typing("altered"), "fail"),
    ],
)
def test_what_a_row_excuses(row, results, expected):
    assert outcome(results, listing(**row)) == expected


def spoiled_recordings():
    """Every mutant of a recording that is committed."""
    for mutant in all_mutants():
        if mutant.change and mutant.scenario in SCENARIOS and mutant.revision == "2025-11-25":
            edit = Editor(good(mutant.scenario))
            mutant.change(edit)
            yield edit.recording


def verdicts(recording, baseline):
    results, faults = name_faults(judge(recording), [])
    names = [(fault.name, fault.harm) for fault in faults]
    results = apply_baseline(results, baseline)
    return names, [(each.clause, each.outcome, set(keys_in(each))) for each in results]


def summaries(recording):
    return [finding.summary for result in judge(recording) for finding in result.findings]


def test_rewording_every_message_of_ours_changes_no_verdict(port, monkeypatch):
    recordings = list(spoiled_recordings())
    baselines = [drafted(port, judge(each)) for each in recordings]
    before = [verdicts(*pair) for pair in zip(recordings, baselines, strict=True)]
    assert sum("known" in str(each) for each in before) > 25

    reworded = {key: wording.Sentence("Autre chose.", "ceci") for key in wording.sentences()}
    monkeypatch.setattr(wording, "sentences", lambda: reworded)
    assert summaries(recordings[0])[0].startswith("Autre chose.")
    assert [verdicts(*pair) for pair in zip(recordings, baselines, strict=True)] == before


def refusing(scenario, words):
    """The recording of a server that refuses every call, in these words."""
    edit = editing(scenario)
    for exchange in edit.view.exchanges:
        if exchange.tool and exchange.reply_line:
            content = [{"type": "text", "text": words}]
            reply = {"jsonrpc": "2.0", "id": exchange.request["id"]}
            reply["result"] = {"content": content, "isError": True}
            exchange.reply_line.text = json.dumps(reply)
    return edit.recording


@pytest.mark.parametrize("scenario", ["effect/keys", "world/plain.reads", "world/plain.changes"])
def test_rewording_every_error_of_a_server_changes_no_verdict(port, scenario):
    first, second = refusing(scenario, "no pane %3 here"), refusing(scenario, "E_FAIL (42)")
    assert summaries(first) != summaries(second)
    baseline = drafted(port, judge(first))
    assert verdicts(second, baseline) == verdicts(first, baseline)
    assert "fail" not in {outcome for _, outcome, _ in verdicts(second, baseline)[1]}


def typed(scenario, text):
    edit = editing(scenario)
    state_after(edit, "send_keys").witness["keys-%0"] = text
    return judge(edit.recording)


@pytest.mark.parametrize(
    ("old", "scenario", "expected"),
    [
        ({}, "effect/keys", "known"),
        ({}, "effect/copy-mode", "known"),  # its clause has been split since
        ({}, "literal/keys-help", "fail"),
        ({"clause": "name.exact"}, "effect/keys", "fail"),
        ({"failure": 'paste reported "0123" sent; nothing arrived'}, "effect/keys", "fail"),
        ({"clause": "reuse.independent"}, "effect/keys", "fail"),
    ],
)
def test_an_entry_of_format_1_keeps_to_its_scenarios_clause_and_operation(old, scenario, expected):
    entry = {"scenario": "effect/*", "clause": "keys.arrive", "reason": "Why."}
    entry["failure"] = 'send_keys reported "0123" sent; nothing arrived'
    baseline = Baseline(own=format1.convert({"known": [entry | old]}).entries)
    assert outcome(typed(scenario, ""), baseline) == expected
