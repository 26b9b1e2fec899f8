"""0 only for a run that is whole, in which every subject was examined and nothing new failed."""

from dataclasses import asdict

import pytest

from harness.contract.clauses import clauses
from harness.judge import cell_outcome
from harness.model.exit_status import exit_status
from harness.model.results import counts_apart
from harness.report.summary import headline, why_incomplete

SPOKE = ("mcp.envelope", "pass")
PASSED = [SPOKE, ("keys.arrive", "pass")]


def run_of(*subjects, **keys):
    """Each subject has one cell: a list of (clause, outcome), perhaps with more keys."""
    run = {"interrupted": False, "stale": [], "subjects": [], "cells": [], "results": []}
    run["clauses"] = {name: asdict(clause) for name, clause in clauses().items()}
    for number, given in enumerate(subjects):
        name = f"port{number}"
        results = [
            {"cell": name, "port": name, "version": "1", "clause": clause, "outcome": outcome}
            | dict(*more)
            for clause, outcome, *more in given
        ]
        cell = {"id": name, "subject": name, "outcome": cell_outcome(results)}
        run["subjects"].append({"id": name})
        run["cells"].append(cell | counts_apart(results))
        run["results"] += results
    return run | keys


@pytest.mark.parametrize(
    ("run", "status"),
    [
        (run_of(PASSED), 0),
        (run_of([SPOKE, ("mcp.batch", "known")]), 0),
        (run_of([SPOKE, ("lifecycle.exit", "warn")]), 0),
        (run_of([SPOKE, ("keys.arrive", "unsupported", {"refusals": 1})]), 0),
        (run_of([("harness.cell", "unsupported")], shard={}), 0),
        (run_of([SPOKE, ("keys.arrive", "fail")]), 1),
        (run_of([("server.answers", "fail")], [("harness.cell", "error")]), 1),
        (run_of(PASSED, stale=[{}]), 1),
        (run_of(), 3),
        (run_of([SPOKE]), 3),
        (run_of([SPOKE, ("keys.arrive", "unsupported")]), 3),
        (run_of([("server.answers", "known"), ("mcp.official-client", "known")]), 3),
        (run_of([SPOKE, ("server.answers", "known"), ("keys.arrive", "blocked")]), 3),
        (run_of(PASSED, [SPOKE, ("keys.arrive", "unsupported")]), 3),
        (run_of([*PASSED, ("adapter.tools", "error")]), 3),
        (run_of([("harness.cell", "error")], shard={}), 3),
        (run_of([("keys.arrive", "fail")], interrupted=True), 3),
    ],
)
def test_exit_status(run, status):
    assert exit_status(run) == status


def test_the_subject_that_examined_nothing_is_named():
    run = run_of(PASSED, [("keys.arrive", "unsupported", {"reason": "it cannot type"})])
    assert why_incomplete(run) == "nothing was examined on port1: it cannot type."


def test_the_headline_says_what_was_set_apart_and_what_went_unjudged():
    run = run_of(
        [("reply.subject", "known"), ("run.output", "blocked"), ("kill.effect", "blocked")],
        [("reply.subject", "fail"), ("run.output", "blocked")],
        [("state.unchanged", "pass"), ("keys.arrive", "unsupported", {"refusals": 2})],
    )
    assert headline(run) == (
        "3 cells: 1 fail, 1 known, 1 refused. 1 check passed. "
        "Not counted as passes: 2 allowed refusals. 2 clauses went unjudged behind known failures."
    )
