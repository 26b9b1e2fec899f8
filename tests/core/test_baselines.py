"""A baseline excuses exactly what it lists, for as long as it is true."""

import tomllib

import pytest
import tomlkit

from harness.adapters.ports import find_port, port_names
from harness.baseline import matching as baseline
from harness.baseline.editing import DRAFT_REASON, revise
from harness.judge import new_result

KEY = {"port": "fixture", "version": "1", "tmux": "3.6a", "protocol": "2025-11-25"}
ENTRY = {"scenario": "effect/keys", "clause": "keys.arrive", "failure": "lost", "reason": "Why."}


def result(outcome, *summaries, clause="keys.arrive", repeat=1, **key):
    made = new_result({**KEY, "scenario": "effect/keys", **key}, repeat, clause, outcome)
    if summaries:
        made["findings"] = [{"summary": summary} for summary in summaries]
    return made


@pytest.mark.parametrize(
    ("found", "limits", "outcome"),
    [
        (result("fail", "lost"), {}, "known"),
        (result("warn", "lost"), {}, "known"),
        (result("fail", "garbled"), {}, "fail"),
        (result("fail", "lost", "garbled"), {}, "fail"),
        (result("error", "lost"), {}, "error"),
        (result("fail", "lost", scenario="effect/paste"), {}, "fail"),
        (result("fail", "lost"), {"tmux": ["3.3"]}, "fail"),
        (result("fail", "lost"), {"revisions": ["2026-07-28"]}, "fail"),
        (result("fail", "lost"), {"scenario": "effect/*"}, "known"),
    ],
)
def test_what_an_entry_excuses(found, limits, outcome):
    found = dict(found)
    baseline.excuse([found], [ENTRY | limits])
    assert found["outcome"] == outcome


@pytest.mark.parametrize(
    ("results", "limits", "stale"),
    [
        ([result("pass")], {}, True),
        ([result("pass", clause="call.accepted")], {}, True),
        ([], {"scenario": "effect/kesy"}, True),
        ([], {"clause": "keys.arive"}, True),
        ([], {}, False),
        ([result("known", "lost")], {}, False),
        ([result("blocked")], {}, False),
        ([result("unsupported")], {}, False),
        ([result("error", clause="harness.cell")], {}, False),
        ([result("pass"), result("known", "lost", repeat=2)], {}, False),
        ([result("pass")], {"tmux": ["3.3"]}, False),
        ([result("pass")], {"intermittent": True}, False),
        ([result("pass")], {"scenario": "effect/*"}, False),
        ([result("pass")], {"scenario": "effect/key?"}, True),
    ],
)
def test_when_an_entry_is_stale(results, limits, stale):
    entries = [ENTRY | limits]
    assert (
        bool(list(baseline.stale_entries(find_port("reference"), entries, entries, results)))
        is stale
    )


def test_entries_apply_to_their_own_releases():
    port, entries = find_port("py"), [ENTRY | {"versions": ">=0.1.0a22"}]
    assert baseline.for_release(entries, port, "0.1.0a23.dev1") == entries
    assert baseline.for_release(entries, port, "local") == entries
    assert baseline.for_release(entries, port, "0.1.0a18") == []


def test_draft_then_known_then_stale_then_pruned(conform, fixture_port):
    port = fixture_port("pretends-to-type")
    known, run = port / "known.toml", ("run", port, "--scenario", "effect/keys")
    known.write_text("# Our own notes.\nformat = 1\n")
    assert conform(*run).status == 1
    assert f"{known}: 1 added" in conform("baseline", "fixture", "--dry-run").stdout
    assert "1 added" in conform("baseline").stdout
    excused = conform(*run)
    assert (excused.status, excused.clauses("known")) == (0, {"keys.arrive"})
    assert "1 known failure" in excused.stdout
    assert conform(*run, "--no-baseline").status == 1

    surface = port / "surfaces/1.toml"
    surface.write_text(surface.read_text().replace("pretends-to-type", ""))
    mended = conform(*run)
    assert mended.status == 1
    assert "STALE" in mended.stdout
    assert "1 removed" in conform("baseline", port).stdout
    assert known.read_text().strip() == "# Our own notes.\nformat = 1"


def test_pruning_narrows_and_keeps_other_entries_comments(fixture_port):
    folder = fixture_port()
    entry = '[[known]]\nscenario = "{}"\nclause = "keys.arrive"\n'
    entry += 'failure = "lost"\nreason = "Why." # {}\n'
    (folder / "known.toml").write_text(
        entry.format("effect/keys", "gone")
        + "\n# About pasting.\n"
        + entry.format("effect/paste", "inline")
    )
    results = [
        result("pass"),
        result("pass", scenario="effect/paste"),
        result("known", "lost", scenario="effect/paste", tmux="3.3"),
    ]
    edit = revise(find_port(str(folder)), results)
    assert tomllib.loads(edit.text)["known"] == [
        ENTRY | {"scenario": "effect/paste", "tmux": ["3.3"]}
    ]
    assert "# About pasting.\n[[known]]" in edit.text
    assert "# inline" in edit.text


def test_an_entry_whose_failure_became_another_is_replaced(fixture_port):
    folder = fixture_port()
    (folder / "known.toml").write_text(tomlkit.dumps({"known": [ENTRY]}))
    edit = revise(find_port(str(folder)), [result("fail", "garbled")])
    assert [entry["failure"] for entry in tomllib.loads(edit.text)["known"]] == ["garbled"]


@pytest.mark.parametrize("name", port_names())
def test_our_own_baselines_name_real_things_and_give_reasons(name):
    entries = baseline.load_baseline(find_port(name))
    assert [baseline.unknown_reference(entry) for entry in entries] == [None] * len(entries)
    assert not [entry for entry in entries if DRAFT_REASON in entry["reason"]]
