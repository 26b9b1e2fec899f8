"""`conform judge`, on every kind of file that it takes."""

import gzip
import json
import shutil

import pytest

from harness.baseline.entries import KnownFile
from harness.model.exit_status import exit_status
from harness.model.stored import to_json
from harness.runs import rejudge as module
from harness.runs.rejudge import rejudge
from harness.support.errors import InvalidFile, UsageError
from harness.support.paths import PORTS
from harness.support.progress import silent


@pytest.fixture(scope="module")
def live(conform_once):
    return conform_once("run", "reference", "--scenario", "example/*", "--jobs", "1")


@pytest.fixture
def judged(tmp_path):
    return lambda *paths, baseline=True: rejudge(list(paths), tmp_path / "out", baseline, silent)


def saved(path, data):
    path.write_text(json.dumps(data))
    return path


def test_a_run_gets_the_same_verdicts_again(conform, live):
    again = conform("judge", live.folder)
    assert again.status == live.status == 0
    assert again.verdicts() == live.verdicts()
    assert [subject["origin"] for subject in again.run["subjects"]] == ["recording"]
    assert "from a recording" in again.stdout
    assert (again.folder / "index.html").is_file()
    assert "from a recording" in (again.folder / "badges/reference.svg").read_text()


def test_a_cell_with_no_recording_keeps_the_run_incomplete(judged, live, tmp_path):
    copy = shutil.copytree(live.folder, tmp_path / "run")
    run = live.run
    del run["cells"][0]["recording"]
    run = judged(saved(copy / "run.json", run))
    assert [cell.outcome for cell in run.cells] == ["error", "pass"]
    assert exit_status(run) == 3


def test_the_run_that_is_being_judged_is_never_replaced(live):
    before = {path: path.read_bytes() for path in live.folder.rglob("*.json*")}
    for path in (live.folder, live.folder / live.run["cells"][0]["recording"]):
        with pytest.raises(UsageError, match="--out"):
            rejudge([path], live.folder, True, silent)
    assert before == {path: path.read_bytes() for path in live.folder.rglob("*.json*")}


def test_our_committed_transcripts_are_judged_without_their_snapshot(judged):
    run = judged(PORTS / "py/transcripts")
    assert {cell.scenario for cell in run.cells} == {"example/borrowed", "example/checks"}
    assert exit_status(run) == 0


def test_the_rerun_works_for_a_recording_in_the_default_folder(conform):
    first = conform("judge", PORTS / "py/transcripts/example/borrowed.json")
    again = conform("judge", "reports/latest", "--out", "again")
    rerun = conform(*again.run["cells"][0]["rerun"][1:])
    assert (rerun.status, rerun.verdicts()) == (0, first.verdicts())


def give_a_wrong_status(transcript):
    run = transcript["steps"][4]
    run["structuredContent"]["exit_status"] = 1
    run["content"][0]["text"] = json.dumps(run["structuredContent"])


def test_a_failure_gives_status_1_and_a_rerun_that_shows_it(conform, transcript, tmp_path):
    give_a_wrong_status(transcript)
    finished = conform("judge", saved(tmp_path / "it's bad.json", transcript))
    assert (finished.status, finished.clauses("fail")) == (1, {"run.status"})
    assert conform(*finished.run["cells"][0]["rerun"][1:]).verdicts() == finished.verdicts()


def test_the_baseline_excuses_and_is_never_stale(judged, transcript, tmp_path, monkeypatch):
    give_a_wrong_status(transcript)
    path = saved(tmp_path / "rs.json", transcript)
    assert exit_status(judged(path)) == 1
    faults = {}
    for clause, kind in (("run.status", "wrong-answer"), ("kill.effect", "not-done")):
        row = {"clause": clause, "kind": kind, "scenarios": ["example/checks"]}
        faults[kind] = {"reason": "Known.", "shows": [row]}
    monkeypatch.setattr(module, "read_known", lambda _: KnownFile.from_stored({"faults": faults}))
    assert exit_status(judged(path)) == 0
    assert exit_status(judged(path, baseline=False)) == 1


def test_two_transcripts_of_one_commit_are_two_cells(judged, transcript, tmp_path):
    good = saved(tmp_path / "a.json", transcript)
    transcript["steps"][0]["structuredContent"]["windows"] = 2
    run = judged(good, good, saved(tmp_path / "b.json", transcript))
    assert [cell.outcome for cell in run.cells] == ["pass", "fail"]
    assert run.flaky == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_however_a_file_was_saved(judged, transcript, tmp_path, encoding, line_end):
    text = json.dumps(transcript, indent=2, ensure_ascii=False)
    (tmp_path / "plain.json").write_text(text + "\n", "utf-8")
    (tmp_path / "other.json").write_text(text, encoding, newline=line_end)
    assert judged(tmp_path / "other.json").results == judged(tmp_path / "plain.json").results


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "not valid JSON"),
        (b'{"repo": "libtmux/libtmux-rs", "steps": [', "not valid JSON.*line 1"),
        (b"[1]", "neither a recording nor a transcript"),
        (b'{"format": 2, "cell": {}}', "format 2 is newer"),
        (b'{"repo": "libtmux/libtmux-rs", "protocol": {}}', "no recording or transcript"),
        (gzip.compress(b"{}" * 999)[:-9], "cannot be read"),
    ],
    ids=["empty", "cut", "other", "newer", "snapshot", "cut-gzip"],
)
def test_a_bad_file_is_named_and_nothing_is_written(judged, tmp_path, content, said):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InvalidFile, match=f"bad.json: .*{said}"):
        judged(tmp_path / "bad.json")
    assert not (tmp_path / "out").exists()


def test_a_recording_whose_parts_do_not_fit(judged, live, tmp_path):
    recording = live.recording("example/checks")
    recording.states.pop()
    with pytest.raises(InvalidFile, match=r"cut\.json: its steps, states and surface"):
        judged(saved(tmp_path / "cut.json", to_json(recording)))
