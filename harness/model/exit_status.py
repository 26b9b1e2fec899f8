"""A run's exit status, and the facts about the whole run that decide it."""

from harness.model.results import EXAMINED, WORST_HARM_FIRST, Cell, Result, unjudged_calls
from harness.model.run import FaultRecord, Run


def exit_status(run: Run) -> int:
    """1 for a definite fault, 3 if the run found none but is incomplete, and otherwise 0."""
    if run.interrupted:
        return 3

    # A definite fault comes before errors, so that an error in one cell cannot hide it.
    failing_cells = {result.cell for result in run.results if result.outcome == "fail"}
    if failing_cells - untriaged_cells(run) or run.stale or gated_faults(run):
        return 1

    has_errors = any(result.outcome == "error" for result in run.results)
    if has_errors or any(subject.stopped_early for subject in run.subjects):
        return 3
    if run.shard:  # it may hold only unsupported cells, so the merged run decides
        return 0
    if not run.cells or unexamined_subjects(run):
        return 3
    return 0


def untriaged_cells(run: Run) -> set[str]:
    """The ids of the cells whose failures do not count, because of --advisory."""
    subjects = {subject.id for subject in run.subjects if subject.untriaged}
    return {cell.id for cell in run.cells if cell.subject in subjects}


def gated_faults(run: Run) -> list[FaultRecord]:
    """The faults that are bad enough for --fail-on to fail the run, known or not."""
    if run.fail_on is None:
        return []
    too_bad = WORST_HARM_FIRST[: WORST_HARM_FIRST.index(run.fail_on) + 1]
    return [fault for fault in run.faults if fault.harm in too_bad]


def unjudged_behind_known(run: Run) -> int:
    """How many clauses were blocked in cells that show a known fault, and do not fail the run."""
    known_cells = {result.cell for result in run.results if result.outcome == "known"}
    known_cells -= {cell.id for cell in run.cells if cell.outcome in ("fail", "error")}
    blocked = 0
    for result in run.results:
        if result.outcome == "blocked" and result.cell in known_cells:
            blocked += 1
    return blocked


def unexamined_subjects(run: Run) -> list[str]:
    """The ids of the subjects that have no verdict on anything that a scenario is about."""
    # A known failure shows nothing of a server that never sent a message.
    cells_that_spoke = set()
    for result in run.results:
        if result.clause == "mcp.envelope" and result.outcome in EXAMINED:
            cells_that_spoke.add(result.cell)

    subject_of_cell = {cell.id: cell.subject for cell in run.cells}
    examined = set()
    for result in run.results:
        if run.clauses[result.clause].passive:
            continue
        has_verdict = result.outcome in EXAMINED or unjudged_calls([result]).total > 0
        if result.outcome == "pass" or (has_verdict and result.cell in cells_that_spoke):
            examined.add(subject_of_cell[result.cell])
    examined -= subjects_with_no_tool_judged(run)

    unexamined = []
    for subject in run.subjects:
        if subject.id not in examined and not subject.left_out:
            unexamined.append(subject.id)
    return unexamined


def subjects_with_no_tool_judged(run: Run) -> set[str]:
    """The ids of the subjects that lacked or refused all that was asked of their tools.

    A run of nothing but the protocol's scenarios asks nothing of the tools, and can be complete.
    """
    cells = {cell.id: cell for cell in run.cells}
    asked = set()
    judged = set()
    for result in run.results:
        if result.clause.startswith(("mcp.", "apps.", "harness.")):
            continue
        cell = cells[result.cell]
        if result.outcome == "unsupported" and not _is_about_the_protocol(cell):
            asked.add(cell.subject)
        if _judges_a_tool(cell, result):
            judged.add(cell.subject)

    # A subject that was given the whole contract has to have a tool judged.
    for subject in run.coverage.keys() & run.whole:
        tools = run.coverage[subject].tools.values()
        if not any(tool.status == "judged" for tool in tools):
            asked.add(subject)
            judged.discard(subject)
    # The earliest runs have no coverage, and do not say which tools they judged.
    return (asked - judged) & run.coverage.keys()


def _is_about_the_protocol(cell: Cell) -> bool:
    return cell.scenario.startswith(("protocol/", "apps/"))


def _judges_a_tool(cell: Cell, result: Result) -> bool:
    if result.choices:  # the tool was held to the adapter's declaration
        return True
    if result.tools is None:
        return False
    if result.clause != "server.answers":
        return True
    # Tools were called. A refusal that had to come is a verdict on one, and so is a failure.
    return cell.outcome in EXAMINED and not _is_about_the_protocol(cell)
