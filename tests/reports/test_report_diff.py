"""`conform diff`."""

import pytest

from harness.report.diff import compare


def run_of(*results, contracts="same"):
    """Each result is "PORT@VERSION[/TMUX] SCENARIO CLAUSE OUTCOME [ASPECT...]"."""
    run = {"contracts": contracts, "subjects": [], "cells": [], "results": [], "clauses": {}}
    for name, scenario, clause, outcome, *aspects in map(str.split, results):
        port, version, tmux, *_ = *name.replace("/", "@").split("@"), "3.6a"
        subject = {"id": name, "port": port, "version": version, "tmux": tmux}
        run["subjects"] += [subject] * (subject not in run["subjects"])
        run["cells"].append({"id": name + scenario, "subject": name})
        run["clauses"][clause] = {}
        result = {"cell": name + scenario, "scenario": scenario, "protocol": "1", "clause": clause}
        findings = []
        for aspect in aspects:
            finding = {"summary": aspect, "fault": aspect, "aspect": aspect}
            findings.append({**finding, "kind": "altered", "case": {"scenario": scenario}})
        run["results"].append({**result, "outcome": outcome, "findings": findings})
    return run


def changes(old, new, **options):
    """In one cell, which also has a clause that passes throughout."""
    runs = [
        run_of("a@1 s other pass", *(f"a@1 s c {each}" for each in side.split(",") if each))
        for side in (old, new)
    ]
    difference = compare(runs[0] | options, runs[1])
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
        ("fail x", "known x", "changed", 0),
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
        return [tuple(each and each["id"] for each in pair) for pair in compare(*runs).pairs]

    assert pairs("a@1/3.3 a@1/3.4", "a@2/3.4 a@2/3.3") == [
        ("a@1/3.3", "a@2/3.3"),
        ("a@1/3.4", "a@2/3.4"),
    ]
    assert pairs("a@1/3.3", "a@1/3.4") == [("a@1/3.3", "a@1/3.4")]
    assert pairs("a@1 a@2", "a@3") == [("a@1", None), ("a@2", None), (None, "a@3")]
    assert pairs("a@1", "b@1") == [("a@1", None), (None, "b@1")]


def test_the_command_on_a_real_run(mixed, conform):
    def diff(old, new, *more):
        return conform("diff", mixed.folder, mixed.folder, "--old", old, "--new", new, *more)

    worse = diff("sound", "hostile")
    assert worse.status == 1
    assert "capture.text (pass → fail) in example/borrowed" in worse.stdout
    assert "\x1b" not in worse.stdout
    better = diff("liar", "sound", "--markdown")
    assert better.status == 0
    assert "0 regressions, 1 fix" in better.stdout
    assert "| `capture.text` | fail → pass | example/borrowed |" in better.stdout
    lost = diff("sound", "absent")
    assert (lost.status, "new: did not run" in lost.stdout) == (3, True)
    assert conform("diff", mixed.folder, "nowhere").status == 2
