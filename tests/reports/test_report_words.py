"""What reports say of traces, long values, private paths and baselines, with no browser."""

import pytest
from msgspec.structs import replace
from run_json import as_run, json_of_ports
from test_report_diff import run_of

from harness.model.keys import StoredCase
from harness.model.recording import Trace
from harness.model.results import Evidence
from harness.report.bug import bug_report
from harness.report.faults import faults_of, title_of
from harness.report.page import Extras, outline, page
from harness.report.page.words import totals_of
from harness.report.private import PrivatePaths
from harness.report.ranking import ranking_of
from harness.report.releases import releases_of
from harness.report.selection import only
from harness.report.shortening import shorten
from harness.report.tmux_commands import trace_of
from harness.support.progress import silent
from harness.support.text import fold

INSTALL = "installs/py-1.0-0123456789abcdef"


@pytest.mark.parametrize(
    ("trace", "commands", "caveat"),
    [
        ({"commands": ["kill-pane"]}, ["kill-pane"], ""),
        ({"commands": []}, [], "The server ran no tmux command."),
        ({"commands": [], "incomplete": "tmux ended"}, [], "could not be seen: tmux ended."),
        ({"commands": ["a"], "incomplete": "tmux ended"}, ["a"], "may be incomplete: tmux ended."),
    ],
)
def test_a_trace_says_when_it_may_lack_commands(mixed, trace, commands, caveat):
    run = json_of_ports(mixed.run, "liar")
    for result in run["results"]:
        for finding in result.get("findings", []):
            finding["trace"] = trace
    run = as_run(run)
    assert trace_of(faults_of(run)[0].evidence).commands == commands
    for text in (page(run, mixed.folder, silent), bug_report(run, faults_of(run)[0], None)):
        assert caveat in text
        assert ("ran no tmux command" in text) == (trace == {"commands": []})


def test_a_trace_claims_no_length_and_says_why_the_failing_command_is_not_in_it():
    trace = Trace(["set-option @a " + "x" * 986])
    excerpt = trace_of(Evidence("", "not-done", StoredCase(), plain=["send-keys"], trace=trace))
    (command,) = excerpt.commands
    assert command.endswith("xx…")
    assert excerpt.caveat.startswith("There is no send-keys among them.")


def test_a_value_that_was_folded_before_keeps_its_true_length():
    assert "[17,000 characters in all]" in shorten(fold("x" * 17_000, 2000), 100)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ('File "/home/ann/src/a.py"', 'File "~/src/a.py"'),
        ("/home/annie/a.py", "/home/annie/a.py"),
        ("/home/user/project", "/home/user/project"),
        (f"at /srv/worker/{INSTALL}/a.py", f"at <cache>/{INSTALL}/a.py"),
        ("a log wraps /home/a\n   nn/b.py", "a log wraps ~/b.py"),
    ],
)
def test_private_paths_are_hidden_and_no_others(mixed, text, hidden):
    run = mixed.run | {"machine_paths": {"/home/ann": "~", "/home/user": "."}}
    paths = PrivatePaths(as_run(run))
    assert paths.hide_stderr(text) == hidden


def test_the_folders_of_ones_own_ports_and_scenarios_stay_out(mixed):
    root = str(mixed.folder.parents[2])
    assert root in (mixed.folder / "run.json").read_text()
    for name in ("index.html", "summary.md", "junit.xml"):
        assert root not in (mixed.folder / name).read_text(), name
    assert "\\nNext:" not in (mixed.folder / "summary.md").read_text()


def test_a_diagram_is_only_an_addition(mixed):
    run = only(as_run(mixed.run), ["liar"])
    plain = page(run, mixed.folder, silent).splitlines()
    drawn = page(run, mixed.folder, silent, Extras(draw=lambda *_: "<svg/>")).splitlines()
    assert [line for line in drawn if 'class="diagram"' not in line] == plain != drawn


def test_a_run_is_judged_again_by_its_own_baseline_even_when_that_is_gone(conform, fixture_port):
    port = fixture_port("alters-text")
    words = ("run", port, "--scenario", "example/borrowed", "--out", "live")
    assert conform(*words).clauses("fail") == {"capture.text"}
    conform("baseline", "--run", "live", "--reason", "It lies.")
    live = conform(*words)
    (port / "known.toml").unlink()
    assert conform("judge", "live").verdicts() == live.verdicts()
    assert live.clauses("known") == {"capture.text"}


def test_a_large_run_has_no_replay_of_a_generated_scenario_that_passed(mixed, monkeypatch):
    run = json_of_ports(mixed.run, "liar")
    for each in (*run["cells"], *run["results"]):
        each["scenario"] = f"world/{each['scenario']}"
    run = as_run(run)
    assert page(run, mixed.folder, silent).count('class="view replay"') == 2
    monkeypatch.setattr(outline, "_FEW_CELLS", 1)
    assert page(run, mixed.folder, silent).count('class="view replay"') == 1


@pytest.mark.parametrize(
    ("outcome", "whole", "answer", "why_not"),
    [
        ("pass", [], "no port ran live and in full", "a and b ran only in part"),
        ("pass", ["a@1"], "only a ran live and in full", "b ran only in part"),
        ("pass", ["a@1", "b@1"], "in full, but no scenario has a verdict on both", None),
        ("blocked", ["a@1", "b@1"], "a verdict on both", "b had no verdict on any scenario"),
    ],
)
def test_a_run_with_no_ranking_says_why(outcome, whole, answer, why_not):
    run = replace(run_of("a@1 s c pass", f"b@1 t c {outcome}"), whole=whole)
    answers = dict(ranking_of(releases_of(run)).answers)
    assert answers.pop("Best shape").endswith(f"{answer}.")
    expected = [f"Too little is known to rank the rest: {why_not}."] if why_not else []
    assert list(answers.values()) == expected


def test_only_what_is_blocked_beside_a_known_fault_is_put_down_to_known_faults():
    run = run_of("a@1 s c known x", "a@1 s d blocked", "a@1 t d blocked")
    checks = dict(totals_of(run))["Checks"]
    assert checks == "0 checks passed. Known faults kept 1 check from being made."
    assert dict(totals_of(run_of("a@1 t d blocked")))["Checks"] == "0 checks passed."


@pytest.mark.parametrize(
    ("words", "title"),
    [("py has no package", "py has no package"), ("it has no package", "It has no package")],
)
def test_a_title_starts_with_a_capital_unless_it_starts_with_the_ports_name(words, title):
    (result,) = run_of("py@1 s c error").results
    assert title_of(replace(result, reason=words)) == title
    assert title_of(replace(result, findings=[Evidence(words, "unfit", StoredCase())])) == title
