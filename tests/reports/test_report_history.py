"""`conform report --history`, and what a history keeps."""

import json

import pytest
from run_json import as_run, json_of_ports, name_faults_again

from harness.model.stored import to_json
from harness.report import history
from harness.report.history import empty_history, with_run


def night(run, day, mended=False, scenario=None):
    run = json_of_ports(run, "liar")
    run["started"] = f"2026-03-{day:02}T04:17:00+00:00"
    for key in ("cells", "results"):
        run[key] = [each for each in run[key] if scenario in (None, each["scenario"])]
        for each in run[key]:
            if mended:
                each["outcome"] = "pass"
                each.pop("findings", None)
    name_faults_again(run)
    return run


def days_of(*runs):
    past = empty_history()
    for run in runs:
        past = with_run(past, as_run(run))
    return [(each.since[8:10], each.fixed[8:10]) for each in past.faults["liar"]]


@pytest.fixture
def saved(mixed, tmp_path):
    def save(day):
        folder = tmp_path / f"day-{day}"
        folder.mkdir()
        (folder / "run.json").write_text(json.dumps(night(mixed.run, day)))
        return folder

    return save


def test_a_fault_that_comes_back_is_there_since_it_came_back(mixed):
    run = mixed.run
    assert days_of(night(run, 1), night(run, 2)) == [("01", "")]
    assert days_of(night(run, 1), night(run, 2, mended=True), night(run, 3))[0] == ("03", "")
    assert days_of(night(run, 1), night(run, 2, mended=True)) == [("01", "02")]


def test_a_run_that_never_looked_fixes_nothing(mixed):
    blind = night(mixed.run, 2, scenario="own/crowd")
    assert days_of(night(mixed.run, 1), blind) == [("01", "")]
    assert days_of(night(mixed.run, 1), blind, night(mixed.run, 3)) == [("01", "")]


def test_old_runs_drop_out_and_a_fault_keeps_its_date(mixed, monkeypatch):
    monkeypatch.setattr(history, "MOST_RUNS", 3)
    past, sizes = empty_history(), []
    for day in range(1, 8):
        past = with_run(past, as_run(night(mixed.run, day)))
        sizes.append(len(json.dumps(to_json(past))))
    assert sizes[1] < sizes[2] == sizes[-1]
    assert past.faults["liar"][0].since.startswith("2026-03-01")


def test_it_is_carried_in_a_file_however_that_was_saved_and_kept_for_the_next_report(
    saved, conform
):
    first, second, third = saved(1), saved(2), saved(3)
    assert conform("report", second, "--history", first).status == 0
    carried = second / "history.json"
    carried.write_text(carried.read_text(), "utf-16", newline="\r\n")
    assert conform("report", third, "--history", carried).status == 0
    page = (third / "index.html").read_text()
    assert "3 runs, from 2026-03-01 to 2026-03-03" in page
    assert conform("report", third).status == 0
    assert (third / "index.html").read_text() == page


def test_bad_history_is_refused_and_a_file_of_the_users_stays(saved, conform):
    first, second = saved(1), saved(2)
    theirs = second / "history.json"
    theirs.write_text('{"mine": true}')
    for words, why in (
        ((first, "--history", second), "started after this one"),
        ((first, "--history", theirs), "history.json: top level"),
        ((second, "--history", first), str(theirs)),
    ):
        refused = conform("report", *words)
        assert (refused.status, why in refused.stderr) == (2, True), refused.stderr
    assert theirs.read_text() == '{"mine": true}'
    assert not (second / "index.html").exists()
