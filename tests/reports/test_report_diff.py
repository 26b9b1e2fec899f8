"""`conform diff`."""

import gzip
import json
import re

import pytest
from msgspec.structs import replace

from harness.model.keys import StoredCase
from harness.model.recording import recording_from_json
from harness.model.results import Cell, Evidence, Result
from harness.model.run import Run, StoredClause
from harness.model.subject import Subject
from harness.report.diff import compare
from harness.runs.capabilities import declared_capabilities


def run_of(*results, contracts="same"):
    """Each result is "PORT@VERSION[/TMUX] SCENARIO CLAUSE OUTCOME [ASPECT...]"."""
    subjects = {}
    cells = []
    verdicts = []
    for name, scenario, clause, outcome, *aspects in map(str.split, results):
        release, _, tmux = name.partition("/")
        port, version = release.split("@")
        tmux = tmux or "3.6a"
        subjects[name] = Subject(name, port, "", "", True, version, tmux, isolation="bwrap")
        key = (port, version, tmux, "1", scenario)
        cells.append(Cell(*key, name + scenario, name, "", outcome, gaps=0, rerun=[]))
        case = StoredCase(scenario=scenario)
        findings = [Evidence(each, "altered", case, aspect=each, fault=each) for each in aspects]
        verdicts.append(Result(*key, name + scenario, clause, outcome, findings))
    return Run(
        format=1,
        harness="",
        contracts=contracts,
        started="",
        seconds=0,
        interrupted=False,
        subjects=list(subjects.values()),
        clauses={each.clause: StoredClause("", "must", "tmux") for each in verdicts},
        cells=cells,
        results=verdicts,
        stale=[],
        faults=[],
        flaky=[],
    )


def changes(old, new, **options):
    """In one cell, which also has a clause that passes throughout."""
    runs = [
        run_of("a@1 s other pass", *(f"a@1 s c {each}" for each in side.split(",") if each))
        for side in (old, new)
    ]
    difference = compare(replace(runs[0], **options), runs[1])
    return [change.kind for change in difference.changes], difference.exit_status


@pytest.mark.parametrize(
    ("old", "new", "kind", "status"),
    [
        ("pass", "pass", None, 0),
        ("fail x", "fail x", None, 0),
        ("pass", "fail x", "regression", 1),
        ("pass", "warn x", "regression", 1),
        ("pass", "known x", "regression", 1),
        ("pass", "unsupported", "regression", 1),
        ("pass", "pass,fail x,pass", "regression", 1),
        ("", "fail x", "regression", 1),
        ("fail x", "fail x y", "regression", 1),
        ("known x", "fail y", "regression", 1),
        ("fail x", "pass", "fix", 0),
        ("known x", "", "fix", 0),
        ("fail x", "known x", None, 0),
        ("known x", "fail x", None, 0),
        ("fail x", "fail y", "changed", 0),
        ("fail x", "unsupported", "changed", 0),
        ("unsupported", "pass", "changed", 0),
        ("fail x", "blocked", "no verdict", 3),
        ("pass", "error", "no verdict", 3),
        ("", "pass", "new", 0),
        ("pass", "", "removed", 0),
    ],
)
def test_what_each_change_is(old, new, kind, status):
    assert changes(old, new) == ([kind] if kind else [], status)


def test_a_failure_of_a_clause_that_is_new_to_the_contracts_is_no_regression():
    assert changes("", "fail x", contracts="older") == (["new"], 0)


def test_a_failure_is_not_fixed_by_a_port_that_did_not_run_or_a_scenario_left_out():
    old = run_of("a@1 s c fail x", "a@1 t c fail y")
    difference = compare(old, run_of("a@2 s harness.cell error"))
    assert {change.kind for change in difference.changes} == {"removed", "no verdict"}
    assert difference.exit_status == 3


def test_subjects_are_paired_across_releases_and_tmux_but_never_by_a_guess():
    def pairs(old, new):
        runs = (run_of(*(f"{name} s c pass" for name in side.split())) for side in (old, new))
        return [tuple(each and each.id for each in pair) for pair in compare(*runs).pairs]

    assert pairs("a@1/3.3 a@1/3.4", "a@2/3.4 a@2/3.3") == [
        ("a@1/3.3", "a@2/3.3"),
        ("a@1/3.4", "a@2/3.4"),
    ]
    assert pairs("a@1/3.3", "a@1/3.4") == [("a@1/3.3", "a@1/3.4")]
    assert pairs("a@1 a@2", "a@3") == [("a@1", None), ("a@2", None), (None, "a@3")]
    assert pairs("a@1", "b@1") == [("a@1", None), (None, "b@1")]


def test_a_cell_that_only_the_newer_run_has_lost_no_verdict():
    difference = compare(run_of("a@1 s c pass"), run_of("a@2 s c pass", "a@2 t c blocked"))
    assert difference.exit_status == 0


def diff(conform, run, old, new, *more):
    return conform("diff", run, run, "--old", old, "--new", new, *more)


def test_between_ports_nothing_is_a_regression(mixed, conform):
    done = diff(conform, mixed.folder, "sound", "hostile")
    assert (done.status, "egression" in done.stdout) == (0, False)
    assert re.search(r"Faults of hostile alone\n  Misleads: ", done.stdout)
    assert "\x1b" not in done.stdout
    assert (
        "### Faults of liar alone"
        in diff(conform, mixed.folder, "liar", "sound", "--markdown").stdout
    )
    assert diff(conform, mixed.folder, "sound", "absent").status == 3
    assert conform("diff", mixed.folder, "nowhere").status == 2


def test_between_releases_a_new_fault_is_a_regression_and_a_break_is_named(edited, conform):
    def as_releases(run):
        for each in (*run["subjects"], *run["cells"], *run["results"], *run["faults"]):
            each |= {"port": "one", "version": {"sound": "1", "liar": "2"}[each["port"]]}
        tools = run["coverage"]["liar@1/tmux-3.6a"]["tools"]
        del tools["kill"]
        tools["capture"]["signature"]["required"].append("history")

    folder = edited("sound", "liar", change=as_releases)
    worse = diff(conform, folder, "one@1", "one@2")
    assert worse.status == 1
    assert "capture.text (pass → fail) in example/borrowed" in worse.stdout
    breaks = worse.stdout.partition("would break a client\n")[2].partition("\n\n")[0]
    assert breaks.splitlines() == ["  kill is gone", "  capture: it now requires history"]
    better = diff(conform, folder, "one@2", "one@1", "--markdown")
    assert (better.status, "0 regressions, 1 fix" in better.stdout) == (0, True)


def test_a_capability_that_is_gone_would_break_a_client(mixed, edited, conform):
    ((revision, declared),) = mixed.run["coverage"]["sound@1/tmux-3.6a"]["capabilities"].items()
    assert "tools" in declared

    def as_releases(run):
        for each in (*run["subjects"], *run["cells"], *run["results"], *run["faults"]):
            each |= {"port": "one", "version": {"sound": "1", "liar": "2"}[each["port"]]}
        # What it declares in a revision that the other run did not play shows nothing.
        capabilities = {revision: [*declared, "tasks"], "2024-11-05": ["sampling"]}
        run["coverage"]["liar@1/tmux-3.6a"]["capabilities"] = capabilities

    folder = edited("sound", "liar", change=as_releases)
    gained = diff(conform, folder, "one@1", "one@2").stdout
    assert "Capabilities that only one declares\n  2: tasks\n" in gained
    assert "would break" not in gained
    lost = diff(conform, folder, "one@2", "one@1").stdout
    assert "would break a client\n  it no longer declares tasks\n\n" in lost


def test_capabilities_are_named_by_what_a_client_can_rely_on(mixed):
    cell = next(each for each in mixed.run["cells"] if each["port"] == "sound")
    packed = (mixed.folder / cell["recording"]).read_bytes()
    recording = recording_from_json(json.loads(gzip.decompress(packed)))
    wire = recording.servers[0].wire
    index = next(n for n, line in enumerate(wire) if "serverInfo" in line.text)
    hello = json.loads(wire[index].text)
    hello["result"]["capabilities"] = {
        "completions": {},
        "experimental": {},
        "extensions": {"ui": {}},
        "logging": None,
        "resources": {"listChanged": True, "subscribe": False},
    }
    wire[index] = replace(wire[index], text=json.dumps(hello))
    expected = ["completions", "extensions.ui", "resources", "resources.listChanged"]
    assert declared_capabilities(recording) == expected
