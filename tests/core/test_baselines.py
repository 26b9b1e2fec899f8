"""A baseline excuses exactly what it lists, for as long as it is true."""

import pytest
from made_up import finding, played

from harness.adapters.ports import find_port, port_names
from harness.baseline.editing import EditOptions, revise
from harness.baseline.entries import KnownFile
from harness.baseline.layers import Baseline, for_release
from harness.baseline.places import unknown_reference
from harness.baseline.progress import review
from harness.baseline.reading import baseline_path, read_known
from harness.baseline.writing import revised_text
from harness.model.keys import Case
from harness.model.results import DRAFT_REASON

ROW = {"clause": "keys.arrive", "kind": "altered", "operations": ["send_keys"]}
ROW["scenarios"] = ["effect/keys"]
KEYS = ("--scenario", "effect/keys")


def entries(**row):
    entry = {"reason": "Why.", "shows": [ROW | row]}
    return KnownFile.from_stored({"faults": {"bug": entry}}).entries


def reviewed(results, **row):
    return review(results, {("fixture", "1"): Baseline(own=entries(**row))}, asked=["bug"])


@pytest.mark.parametrize(
    ("results", "row", "is_stale"),
    [
        (played(), {}, True),
        ([], {"scenarios": ["effect/kesy"]}, True),
        ([], {}, False),
        (played(finding()), {}, False),
        (played(finding("not-done")), {}, False),
        (played(outcome="blocked"), {}, False),
        (played(outcome="unsupported"), {}, False),
        (played(outcome="error", clause="harness.cell"), {}, False),
        (played() + played(finding(), repeat=2), {}, False),
        (played(), {"tmux": ["3.3"]}, False),
        (played(), {"intermittent": True}, False),
        (played(), {"scenarios": ["effect/*"]}, False),
        (played(), {"scenarios": ["effect/key?"]}, True),
    ],
)
def test_when_an_entry_is_stale(results, row, is_stale):
    assert bool(reviewed(results, **row).stale) is is_stale


def test_progress_counts_each_place_and_a_new_way_to_fail_is_not_mended():
    names = ["effect/keys", "literal/keys-help", "literal/keys-flag", "literal/keys-reset"]
    results = played()
    for name, kind in ((names[1], "altered"), (names[2], "not-done")):
        results += played(finding(kind, case=Case(scenario=name, call=1)), scenario=name)
    (progress,) = reviewed(results, scenarios=names).progress
    assert (progress.places, progress.mended, progress.not_run) == (4, 1, 1)
    assert (progress.still_in, progress.changed_in) == ([names[1]], [names[2]])


def test_entries_apply_to_their_own_releases():
    port, listed = find_port("py"), entries(versions=">=0.1.0a22")
    assert for_release(listed, port, "0.1.0a23.dev1") == listed
    assert for_release(listed, port, "local") == listed
    assert for_release(listed, port, "0.1.0a18") == ()


def test_draft_then_known_then_stale_then_pruned(conform, fixture_port):
    port = fixture_port("pretends-to-type")
    known, run = port / "known.toml", ("run", port, *KEYS)
    known.write_text("# Our own notes.\nformat = 1\n")
    assert conform(*run).status == 1
    assert f"{known}: 1 added" in conform("baseline", "fixture", "--dry-run").stdout
    assert "1 added" in conform("baseline", "--fault", "types-nothing").stdout
    excused = conform(*run)
    assert (excused.status, excused.clauses("known")) == (0, {"keys.arrive"})
    assert [fault["name"] for fault in excused.run["faults"]] == ["types-nothing"]
    assert conform(*run, "--no-baseline").status == 1
    assert conform(*run, "--fail-on", "misleads").status == 1
    assert conform(*run, "--fail-on", "damages").status == 0

    surface = port / "surfaces/1.toml"
    surface.write_text(surface.read_text().replace("pretends-to-type", ""))
    mended = conform("run", port, "--fault", "types-nothing")
    assert (mended.status, len(mended.run["cells"])) == (1, 1)
    assert "STALE fixture types-nothing" in mended.stdout
    assert "1 removed" in conform("baseline", port).stdout
    assert known.read_text().strip() == "# Our own notes.\nformat = 2"


def test_a_run_with_no_baseline_says_so_and_its_command_accepts_the_draft(conform, fixture_port):
    run = ("run", fixture_port("pretends-to-type"), *KEYS)
    first = conform(*run)
    assert first.status == 1
    assert (first.folder / "drafts/fixture.toml").is_file()
    command = first.stdout.split("has no baseline.")[1].splitlines()[1].split()
    assert conform(*command[1:]).status == 0
    assert conform(*run).status == 0


def test_a_tool_chooses_the_cells_that_call_it(conform):
    done = conform("run", "reference", "--tool", "signal_channel", "--scenario", "wait/*")
    assert 0 < len(done.run["cells"]) < 6
    for cell in done.run["cells"]:
        assert "signal_channel" in str(done.recording(cell["scenario"]).steps)
    refused = conform("run", "reference", "--tool", "signal_chanel")
    assert (refused.status, "Did you mean 'signal_channel'" in refused.stderr) == (2, True)


TWO_ENTRIES = """format = 2

[faults.gone]
reason = "Why."
shows = [{ clause = "keys.arrive", kind = "altered", scenarios = ["effect/keys"] }]

# About help.
[faults.stays]
reason = "Why."  # inline
shows = [
    # Above a row.
    { clause = "keys.arrive", kind = "altered", scenarios = ["literal/keys-help"] },
]
"""


def revised(folder, text, results, **wishes):
    path = folder / "known.toml"
    path.write_text(text)
    known = revise(find_port(str(folder)), results, EditOptions(**wishes)).known
    path.write_text(revised_text(path, known))
    assert read_known(path) == known
    return {entry.name: entry for entry in known.entries}, path.read_text()


def failing(scenario, kind="altered", **key):
    return played(finding(kind, case=Case(scenario=scenario, call=1)), scenario=scenario, **key)


def test_an_edit_prunes_and_adds_to_a_named_entry_and_keeps_comments(fixture_port):
    results = played() + failing("literal/keys-help") + failing("literal/keys-flag")
    known, text = revised(fixture_port(), TWO_ENTRIES, results, fault="stays")
    assert list(known) == ["stays"]
    assert [row.scenarios for row in known["stays"].rows] == [
        ("literal/keys-help",),
        ("literal/keys-flag",),
    ]
    for comment in ("# About help.\n[faults.stays]", "# inline", "# Above a row."):
        assert comment in text


def test_a_fault_that_is_gone_on_one_tmux_stays_for_the_other(fixture_port):
    results = played() + failing("effect/keys", tmux="3.3")
    known, _ = revised(fixture_port(), TWO_ENTRIES, results)
    assert [row.tmux for row in known["gone"].rows] == [("3.3",)]


def test_a_file_of_format_1_is_rewritten_and_tightened(fixture_port):
    old = '# Mine.\n[[known]]\nscenario = "effect/keys"\nclause = "keys.arrive"\n'
    old += 'failure = "send_keys lost it"\nfingerprint = "0123456789ab"\nreason = "Why." # too\n'
    known, text = revised(fixture_port(), old, played(finding()))
    (entry,) = known.values()
    assert (entry.reason, [row.kind for row in entry.rows]) == ("Why.", ["altered"])
    assert "# Mine." in text and "# too" in text and "0123456789ab" not in text


@pytest.mark.parametrize("name", port_names())
def test_our_own_baselines_name_real_things_and_give_reasons_and_owners(name):
    for entry in read_known(baseline_path(find_port(name))).entries:
        assert DRAFT_REASON not in entry.reason
        assert entry.owner != "unknown"
        for row in entry.rows:
            assert (unknown_reference(row, []), row.is_loose) == ("", False)
