"""0 only for a run that is whole, in which every subject was examined and nothing new failed."""

import pytest
from made_up import CELL
from msgspec import structs

from harness.contract.clauses import clauses
from harness.judge import cell_outcome, new_result
from harness.model.exit_status import exit_status
from harness.model.results import unjudged_calls
from harness.model.run import Run, ShardPlan, Stale
from harness.model.scenario import ScenarioSettings
from harness.model.subject import Subject
from harness.report.summary import headline, why_incomplete
from harness.runs.writer import new_cell

SPOKE = ("mcp.envelope", "pass")
PASSED = [SPOKE, ("keys.arrive", "pass")]
SHARD = ShardPlan(index=1, count=2, plan="digest", cells={}, rows={})
STALE = Stale("port0", "known.toml", "bug", ["a/b"], "a/b", "keys.arrive", "Why.", "it is gone")


def run_of(*subjects, **fields):
    """Each subject has one cell: a list of (clause, outcome), perhaps with a dict of fields."""
    run = Run(
        format=1,
        harness="1",
        contracts="",
        started="",
        seconds=0,
        interrupted=False,
        subjects=[],
        clauses={name: clause.stored() for name, clause in clauses().items()},
        cells=[],
        results=[],
        stale=[],
        faults=[],
        flaky=[],
    )
    for number, verdicts in enumerate(subjects):
        key = structs.replace(CELL, port=f"port{number}")
        results = []
        for clause, outcome, *more in verdicts:
            results.append(structs.replace(new_result(key, 1, clause, outcome), **dict(*more)))
        cell = new_cell(key, 1, ScenarioSettings(title="Keys"), rerun=[])
        refusals = unjudged_calls(results).refusals
        run.cells.append(structs.replace(cell, outcome=cell_outcome(results), refusals=refusals))
        run.subjects.append(Subject(cell.subject, key.port, "", "", True, "1", key.tmux, "none"))
        run.results.extend(results)
    return structs.replace(run, **fields)


@pytest.mark.parametrize(
    ("run", "status"),
    [
        (run_of(PASSED), 0),
        (run_of([SPOKE, ("mcp.batch", "known")]), 0),
        (run_of([SPOKE, ("lifecycle.exit", "warn")]), 0),
        (run_of([SPOKE, ("keys.arrive", "unsupported", {"refusals": 1})]), 0),
        (run_of([("harness.cell", "unsupported")], shard=SHARD), 0),
        (run_of([SPOKE, ("keys.arrive", "fail")]), 1),
        (run_of([("server.answers", "fail")], [("harness.cell", "error")]), 1),
        (run_of(PASSED, stale=[STALE]), 1),
        (run_of(), 3),
        (run_of([SPOKE]), 3),
        (run_of([SPOKE, ("keys.arrive", "unsupported")]), 3),
        (run_of([("server.answers", "known"), ("mcp.official-client", "known")]), 3),
        (run_of([SPOKE, ("server.answers", "known"), ("keys.arrive", "blocked")]), 3),
        (run_of(PASSED, [SPOKE, ("keys.arrive", "unsupported")]), 3),
        (run_of([*PASSED, ("adapter.tools", "error")]), 3),
        (run_of([("harness.cell", "error")], shard=SHARD), 3),
        (run_of([("keys.arrive", "fail")], interrupted=True), 3),
    ],
)
def test_exit_status(run, status):
    assert exit_status(run) == status


def test_the_subject_that_examined_nothing_is_named():
    run = run_of(PASSED, [("keys.arrive", "unsupported", {"reason": "it cannot type"})])
    assert why_incomplete(run) == "nothing was examined on port1@1/tmux-3.6a: it cannot type."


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
