"""A baseline entry excuses the fault that it was written for, and no worse one."""

import tomllib
from dataclasses import replace

import pytest
from editing import editing, state_after
from harness.baseline.matching import excuse, for_release, load_baseline, stale_entries

from harness.adapters.ports import find_port
from harness.baseline.editing import revise
from harness.judge import cell_outcome, judge
from harness.mutants.replies import say


def output(text):
    edit = editing("run/output-blank-lines")
    say(edit, "run", output=text)
    return edit


def leak(sessions, **and_also):
    edit = editing("effect/keys")
    rows = state_after(edit, "send_keys")["rows"]
    for n in range(5, 5 + sessions):
        rows.insert(0, rows[-1] | {"session": f"${n}", "window": f"@{n}", "pane": f"%{n}"})
    rows[-1].update(and_also)
    return edit


def typed(text):
    edit = editing("effect/keys")
    state_after(edit, "send_keys")["witness"]["keys-%0"] = text
    return edit


@pytest.fixture
def port(tmp_path):
    return replace(find_port("reference"), folder=tmp_path)


def entries_for(port, edit, **options):
    return tomllib.loads(revise(port, judge(edit.recording), **options).text)["known"]


def outcome(edit, entries):
    results = judge(edit.recording)
    excuse(results, entries)
    return cell_outcome(results)


@pytest.mark.parametrize(
    ("known", "worse"),
    [
        (lambda: output("a1\n\n\nb2%"), lambda: output("something else")),
        (lambda: leak(1), lambda: leak(6)),
        (lambda: leak(1), lambda: leak(1, dead=True)),
        (lambda: typed("x" * 50 + "a" + "x" * 50), lambda: typed("x" * 50 + "b" + "x" * 50)),
    ],
)
def test_a_worse_or_different_fault_with_the_same_title_fails(port, known, worse):
    entries = entries_for(port, known())
    assert outcome(known(), entries) == "known"
    assert outcome(worse(), entries) == "fail"


def test_a_fingerprint_matches_whatever_the_title_says(port):
    entries = [entry | {"failure": "In my own words."} for entry in entries_for(port, leak(1))]
    assert outcome(leak(1), entries) == "known"


def in_copy_mode():
    edit = editing("effect/copy-mode")
    state_after(edit, "send_keys")["witness"]["keys-%0"] = ""
    return edit


def on_a_server_in_use():
    edit = typed("")
    edit.recording["earlier"] = [{"scenario": "effect/paste", "requests": []}]
    return edit


@pytest.mark.parametrize(
    ("spoil", "clause", "failure"),
    [
        (lambda: leak(1), "state.unchanged", "send_keys: $N appeared; @N appeared; %N appeared"),
        (in_copy_mode, "keys.arrive", 'send_keys reported "0123" sent; nothing arrived'),
        (
            on_a_server_in_use,
            "reuse.independent",
            "keys.arrive broke only on a server that had served other scenarios",
        ),
    ],
)
def test_an_entry_of_a_release_still_matches_and_is_not_stale(port, spoil, clause, failure):
    entries = [{"scenario": "effect/*", "clause": clause, "failure": failure, "reason": "Why."}]
    results = judge(spoil().recording)
    excuse(results, entries)
    assert cell_outcome(results) == "known"
    entries[0]["scenario"] = results[0]["scenario"]
    assert list(stale_entries(port, entries, entries, results)) == []


def test_pinning_gives_an_entry_its_fingerprint(port):
    (port.folder / "known.toml").write_text(
        '[[known]]\nscenario = "effect/keys"\nclause = "state.unchanged"\nreason = "Why."\n'
        'failure = "send_keys: $N appeared; @N appeared; %N appeared"\n'
    )
    assert outcome(leak(6), entries_for(port, leak(1))) == "known"
    pinned = entries_for(port, leak(1), pin=True)
    assert (outcome(leak(1), pinned), outcome(leak(6), pinned)) == ("known", "fail")


def after_other_scenarios(edit):
    edit.recording["earlier"] = [{"scenario": "effect/paste", "requests": []}]
    return edit


def test_pinning_holds_an_entry_for_a_reused_server_to_the_failure_that_showed(port):
    (port.folder / "known.toml").write_text(
        '[[known]]\nscenario = "effect/keys"\nclause = "reuse.independent"\nreason = "Why."\n'
        'failure = "keys.arrive broke only on a server that had served other scenarios"\n'
    )
    pinned = entries_for(port, after_other_scenarios(typed("")), pin=True)
    assert [entry["clause"] for entry in pinned] == ["reuse.independent"]
    assert outcome(after_other_scenarios(typed("")), pinned) == "known"
    assert outcome(after_other_scenarios(typed("garbage")), pinned) == "fail"
    assert outcome(typed(""), pinned) == "fail"  # on a new server it is another fault


@pytest.mark.parametrize("name", ["py", "rs"])
def test_each_entry_for_a_stable_ports_release_has_a_fingerprint(name):
    port = find_port(name)
    entries = for_release(load_baseline(port), port, port.version)
    assert entries
    assert [entry["scenario"] for entry in entries if "fingerprint" not in entry] == []
