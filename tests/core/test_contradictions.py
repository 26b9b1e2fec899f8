"""A run's folder that disagrees with itself is refused, and never read as a pass."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from harness.model.recording import load_recording
from harness.runs.contradictions import require_all_steps
from harness.runs.load import load_run
from harness.support.errors import InvalidFile
from harness.support.files import read_json
from harness.support.paths import PORTS

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def folder(tmp_path):
    """A run whose first cell is `known`, and whose second passes."""
    return shutil.copytree(FIXTURES / "released/56170a8/run", tmp_path / "run")


def change_run(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


def change_first_recording(folder, change):
    path = folder / load_run(folder).cells[0].recording
    recording = read_json(path)
    change(recording)
    path.write_bytes(gzip.compress(json.dumps(recording).encode()))
    return path


def drop_failures(run):
    run["results"] = [each for each in run["results"] if "findings" not in each]


def pass_failures(run):
    for each in (*run["cells"], *run["results"]):
        each["outcome"] = "pass"


def share_a_recording(run):
    run["cells"][0]["recording"] = run["cells"][1]["recording"]


def swap_recordings(run):
    first, second = run["cells"]
    first["recording"], second["recording"] = second["recording"], first["recording"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (drop_failures, r"cells\[0\].outcome: it is 'known', and the worst result"),
        (lambda run: run["cells"][0].update(outcome="pass"), r"cells\[0\].outcome: it is 'pass'"),
        (pass_failures, r"results\[\d+\].outcome: it is 'pass', yet it has findings"),
        (lambda run: run["cells"].append(run["cells"][0]), r"cells\[0\]: a later cell has"),
        (lambda run: run["results"][0].update(scenario="a/b"), r"results\[0\]: it is of no cell"),
    ],
)
def test_a_run_whose_parts_disagree_is_refused(folder, change, said):
    change_run(folder, change)
    with pytest.raises(InvalidFile, match=f"run.json: {said}"):
        load_run(folder)


def drop_a_findings_kind(run):
    result = next(each for each in run["results"] if "findings" in each)
    del result["findings"][0]["kind"]


def mistype_a_cell(run):
    """Of the results that have the same calls, only the last is held to the schema."""
    result = next(each for each in run["results"] if "calls" in each)
    run["results"].insert(0, {**result, "cell": 1})


@pytest.mark.parametrize(
    ("change", "said"),
    [(drop_a_findings_kind, "`kind`"), (mistype_a_cell, "results[0].cell")],
)
def test_a_run_of_the_wrong_shape_is_refused_with_the_place(conform, folder, change, said):
    judged = conform("judge", "run", "--out", "judged").folder
    change_run(judged, change)
    done = conform("report", "judged")
    assert (done.status, said in done.stderr, "\nNext: " in done.stderr) == (2, True, True)


@pytest.mark.parametrize("command", ["judge", "merge"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (drop_failures, "run/run.json: cells[0].outcome: "),
        (share_a_recording, "run/run.json: cells[1].recording: "),
        (swap_recordings, "screen_text-tab.json.gz: cell: it is the recording of "),
    ],
)
def test_it_is_neither_judged_nor_merged(conform, folder, command, change, said):
    change_run(folder, change)
    done = conform(command, "run")
    assert (done.status, said in done.stderr, done.folder.exists()) == (2, True, False), done.stderr


def test_a_run_whose_cells_share_a_recording_is_still_reported(conform, folder):
    change_run(folder, share_a_recording)
    assert conform("report", "run").status == 0


def test_an_older_recording_that_lacks_its_last_call_is_refused(conform, folder):
    path = change_first_recording(folder, lambda recording: recording["steps"].pop())
    for words in (("judge", folder), ("merge", folder), ("judge", path)):
        done = conform(*words)
        assert (done.status, f"{path}: servers[0].wire[" in done.stderr) == (2, True), done.stderr


@pytest.mark.long
def test_a_recording_that_lacks_a_step_and_its_lines_is_refused(conform):
    def cut(recording):
        recording["steps"].pop()
        log = recording["servers"][0]
        log["wire"] = [line for line in log["wire"] if line.get("step") != len(recording["steps"])]

    chosen = ("--scenario", "effect/keys", "--isolation", "none", "--out", "run")
    change_first_recording(conform("run", "reference", *chosen).folder, cut)
    done = conform("judge", "run")
    assert (done.status, "effect_keys.json.gz: steps: it holds" in done.stderr) == (2, True)


def test_every_stored_recording_and_transcript_has_all_its_steps():
    paths = [*FIXTURES.rglob("*.json.gz"), *PORTS.glob("*/transcripts/example/*.json")]
    assert len(paths) > 10
    for path in paths:
        require_all_steps(load_recording(path), path)
