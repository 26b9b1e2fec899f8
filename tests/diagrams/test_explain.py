"""`conform explain`."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness.contract.clauses import clauses
from harness.report.faults import faults_by_word
from harness.report.tmux_commands import most_relevant, without_long_formats
from harness.runs.load import load_run

RELEASED = Path(__file__).parents[1] / "fixtures/released/56170a8/run"


def rows(text):
    """What stands beside each label, on one line."""
    found = re.findall(r"^  (\S.{9}) (.*(?:\n {13}.*)*)", text, re.M)
    return {label.strip(): " ".join(value.split()) for label, value in found}


def test_a_finding_is_told_from_the_request_to_the_rerun(command, faulty_run):
    (name,) = faults_by_word(load_run(faulty_run.folder))
    status, out, _ = command("explain", name, "--run", faulty_run.folder)
    told = rows(out)
    assert (status, out.split()[0]) == (0, "FAIL")
    assert '"a#[b]<i>&"' in told["asked"]
    assert "a##[b]" in told["answered"]
    assert re.search(r'new-session .*-s "a##\[b\]', told["it ran"])
    assert told["in tmux"] == "tmux new-session -d -s 'a#[b]<i>&'"
    assert '"a##[b]<i>&" appeared' in told["tmux shows"]
    assert " ".join(clauses()["name.exact"].text.split()) in told["rule"]
    (rerun,) = re.findall(r"^  rerun +(.*)", out, re.M)
    assert shlex.split(rerun) == faulty_run.run["cells"][-1]["rerun"]
    assert command("explain", "--run", faulty_run.folder)[1] == out


def test_a_run_without_its_recordings_is_explained_from_what_it_holds(
    command, faulty_run, tmp_path
):
    shutil.copy(faulty_run.folder / "run.json", tmp_path)
    status, out, _ = command("explain", "--run", tmp_path)
    assert (status, "a#[b]" in rows(out)["asked"]) == (0, True)
    assert "new-session" in rows(out)["in tmux"]


def test_a_clause_is_told_with_how_it_fared(command, faulty_run):
    before = rows(command("explain", "call.refused")[1])
    assert before["why"] == " ".join(clauses()["call.refused"].reason.split())
    after = rows(command("explain", "name.exact", "--run", faulty_run.folder)[1])
    assert "1 fail" in after["judged"]
    assert next(iter(faults_by_word(load_run(faulty_run.folder)))) in after["fail"]


def test_a_scenario_is_told_as_written_or_as_played(command, faulty_run):
    written = command("explain", "example/borrowed")[1]
    assert '"op": "capture"' in written and "answered" not in written
    played = command("explain", "example/borrowed", "--run", faulty_run.folder)[1]
    assert played.startswith("PASS") and "capture-pane" in played
    assert "2026-01-01 checks finished" in played


def test_full_shortens_nothing(command, faulty_run):
    words = ("explain", "example/checks", "--run", faulty_run.folder)
    assert '-F "…' in command(*words)[1]
    assert not re.search(r"…|\[\d+ more\]|\(\d+ more", command(*words, "--full")[1])


def test_a_released_run_is_explained_without_a_trace(command):
    status, out, _ = command("explain", "--run", RELEASED)
    assert (status, rows(out).keys() >= {"rule", "rerun"}) == (0, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["name.exakt"], "Did you mean 'name.exact'"),
        ([], "reports/latest"),
        (["leading-dash", "--example", "3"], "conform run --fault leading-dash"),
        (["f-0000000000", "--run", RELEASED], "or scenario is 'f-0000000000'"),
        (["--run", RELEASED, "--port", "nobody"], "nobody"),
    ],
)
def test_a_wrong_name_is_explained(command, words, message):
    status, out, error = command("explain", *words)
    assert (status, out, message in error) == (2, "", True), error


def test_of_many_commands_those_that_do_the_work_are_kept():
    ran = ["list-panes", "list-panes", "paste-buffer -b x", "# tmux said: no", "list-panes", "x"]
    assert most_relevant(ran, "tmux paste-buffer -p", 2) == [2, ran[2], ran[3], 2]
    assert most_relevant(ran, "", 6) == ran
    assert most_relevant([], "", 6) == []


@pytest.mark.parametrize(
    ("ran", "shown"),
    [
        ('new-window -F "#{a} #{b} #{c}" -n x', 'new-window -F "…" -n x'),
        ('list-panes -F "#{a} #{b} #{c} #{cut_sh', 'list-panes -F "…'),
        ('rename-window "#{a} #{b} #{c}"', 'rename-window "#{a} #{b} #{c}"'),
    ],
)
def test_only_a_long_format_is_shortened(ran, shown):
    assert without_long_formats(ran) == shown
