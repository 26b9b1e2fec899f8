"""What users stored with release e923783 opens whole."""

import json
import re
import shutil

import pytest

from harness.runs.load import load_run

pytestmark = pytest.mark.usefixtures("stored_e923783")

SHRUNK = "explored/explore/paste-call-refused-5af1d51d.toml"


def outcomes(run):
    return {cell["scenario"]: cell["outcome"] for cell in run["cells"]}


@pytest.mark.parametrize(
    ("folder", "words"), [("run", "The example doubles every #."), ("explored", "call.refused")]
)
def test_a_run_is_reported_explained_and_compared(conform, tmp_path, folder, words):
    assert conform("report", folder, "--out", "again").status == 0
    assert words in (tmp_path / "again/index.html").read_text()
    assert words in conform("explain", "--run", folder).stdout
    assert conform("diff", folder, folder).status == 0


def test_the_id_of_a_finding_is_still_explained(conform, tmp_path):
    name = re.search(r"\bf-[0-9a-f]{10}", (tmp_path / "run/index.html").read_text())[0]
    assert "name.exact" in conform("explain", name, "--run", "run").stdout


def test_recordings_with_a_twin_are_judged_as_before(conform):
    done = conform("judge", "run", "--no-baseline")
    assert outcomes(done.run) == {"value/create_session.name": "fail", "effect/kill-pane": "pass"}
    assert done.clauses("fail", "error") == {"name.exact"}


def test_a_baseline_of_format_1_excuses_their_fault_and_no_other(conform):
    listed = ("--scenario", "value/create_session.name", "--scenario", "value/rename_session.name")
    done = conform("run", "adapter", *listed, "--scenario", "value/rename_window.name")
    assert outcomes(done.run) == {
        "value/create_session.name": "known",
        "value/rename_session.name": "known",
        "value/rename_window.name": "fail",
    }


def test_an_exploration_is_judged_and_its_shrunk_scenario_is_played(conform, tmp_path):
    assert load_run(tmp_path / "explored").exploration.seed == 1
    assert conform("judge", "explored").clauses("fail", "error") == {"call.refused"}
    done = conform("run", "explored-adapter", "--scenario", SHRUNK)
    assert done.clauses("fail", "error") == {"call.refused"}
    assert conform("run", "reference", "--scenario", SHRUNK).status == 0


def test_a_history_goes_on(conform, tmp_path):
    before = json.loads((tmp_path / "history.json").read_text())
    assert conform("report", "run", "--history", "history.json", "--out", "again").status == 0
    after = json.loads((tmp_path / "again/history.json").read_text())
    assert after["runs"][:-1] == before["runs"]
    assert before["faults"] and after["faults"].keys() == before["faults"].keys()


@pytest.mark.releases
def test_the_folder_of_conform_init_keeps_its_fixed_and_known_entries(conform, tmp_path):
    """The release has neither edit of the checkout: its ; is back, and its # is escaped."""
    shutil.move(tmp_path / "checkout/conformance", tmp_path)
    chosen = ["literal/keys-semicolon", "literal/rename-window-format", "conformance/scenarios"]
    done = conform("run", "conformance@0.1.0a22", *(f"--scenario={each}" for each in chosen))
    assert done.status == 1
    assert done.clauses("fail", "error") == {"keys.arrive"}
    assert [entry["scenario"] for entry in done.run["stale"]] == ["literal/rename-window-format"]
    assert sorted(outcomes(done.run).values()) == ["fail", "pass", "pass"]
