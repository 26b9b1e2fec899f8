"""What the tools answer about the scenarios, a run's coverage, and the change between two runs."""

from pathlib import Path

from harness.model.coverage import Coverage, ToolCoverage
from harness.report.counts import count_arguments, count_tools
from harness.report.diff import KINDS, CheckChange, compare, pair_name
from harness.scheduling.choosing import choose_scenarios
from harness.serve.answers import NO_RUN, load_run_of_port, short
from harness.serve.facts import (
    ChangeRow,
    ComparisonFacts,
    ComparisonVerdict,
    CoverageFacts,
    CoverageRow,
    ScenarioListFacts,
)
from harness.serve.folder import Folder
from harness.serve.views import ToolAnswer
from harness.support.errors import UsageError

_MOST_SCENARIOS = 60
_MOST_CHANGES = 20
_MOST_TOOLS = 60
_VERDICT_OF_STATUS: dict[int, ComparisonVerdict] = {
    0: "no regression",
    1: "regressed",
    3: "incomplete",
}


def scenarios(pattern: str, offset: int) -> ToolAnswer:
    found = choose_scenarios([pattern], [])
    end = offset + _MOST_SCENARIOS
    titles = {short(each.id): short(each.data.settings.title, 120) for each in found[offset:end]}
    next_offset = end if end < len(found) else None
    return ToolAnswer(
        ScenarioListFacts(scenarios=titles, total=len(found), next_offset=next_offset)
    )


def comparison(
    folder: Folder, before: Path, after: Path, old: str | None, new: str | None
) -> ToolAnswer:
    if before == after and old == new:
        raise UsageError(
            f"Both runs are {folder.relative(before)}.",
            "Name two runs, or two releases of one run with `old` and `new`.",
        )
    old_run = load_run_of_port(before, old)
    new_run = load_run_of_port(after, new)
    difference = compare(old_run, new_run, as_one_port=bool(old and new))
    changes = []
    for kind in KINDS:  # regressions are first, so they are the last to be left out
        changes += difference.of(kind)
    facts = ComparisonFacts(
        before=folder.relative(before),
        after=folder.relative(after),
        verdict=_VERDICT_OF_STATUS[difference.exit_status],
        subjects=[short(pair_name(*pair)) for pair in difference.pairs],
        checks_compared=difference.compared,
        counts={kind: len(difference.of(kind)) for kind in KINDS},
        changes=[_change_row(change) for change in changes[:_MOST_CHANGES]],
        changes_left_out=len(changes[_MOST_CHANGES:]),
        other_contracts=difference.other_contracts,
    )
    return ToolAnswer(facts)


def _change_row(change: CheckChange) -> ChangeRow:
    return ChangeRow(
        kind=change.kind,
        subject=short(change.subject),
        clause=short(change.clause),
        outcomes=change.outcomes,
        summary=short(change.summary),
        scenario=short(next(iter(change.scenarios))),
        checks=change.checks,
    )


def coverage(folder: Folder, run_folder: Path | None, port: str | None) -> ToolAnswer:
    if run_folder is None:
        raise UsageError(NO_RUN)
    run = load_run_of_port(run_folder, port)
    names = [subject.id for subject in run.subjects if subject.id in run.coverage]
    if not names:
        lacking = f"coverage of {port}" if port else "coverage"
        raise UsageError(
            f"{folder.relative(run_folder)} holds no {lacking}.",
            "Name a run of run_conformance in which the server started.",
        )

    # The details of many subjects would be too long for a model.
    in_detail = bool(port) or len(names) == 1
    rows = []
    for name in names:
        row = _totals(name, run.coverage[name], is_whole=name in run.whole)
        if in_detail:
            _add_details(row, run.coverage[name])
        rows.append(row)
    facts = CoverageFacts(run=folder.relative(run_folder), subjects=rows)
    if in_detail:
        return ToolAnswer(facts)
    return ToolAnswer(facts, "Name a `port` to see what was not judged.")


def _totals(name: str, coverage: Coverage, is_whole: bool) -> CoverageRow:
    tools = count_tools(coverage.tools)
    arguments = count_arguments(coverage.tools)
    return CoverageRow(
        subject=short(name),
        whole_contract=is_whole,
        tools_listed=tools.listed,
        tools_judged=tools.judged,
        arguments_listed=arguments.listed,
        arguments_judged=arguments.judged,
    )


def _add_details(row: CoverageRow, coverage: Coverage) -> None:
    not_judged = []
    for name, tool in coverage.tools.items():
        if why := _what_was_not_judged(tool):
            not_judged.append((short(name, 80), short(why)))
    row.not_judged = dict(not_judged[:_MOST_TOOLS])
    row.not_judged_left_out = len(not_judged[_MOST_TOOLS:])
    row.lacking = [short(operation) for operation in coverage.lacking]
    row.untested = [short(operation) for operation in coverage.untested]


def _what_was_not_judged(tool: ToolCoverage) -> str | None:
    """Words for what was not judged of the tool, and why. None if all of it was."""
    if tool.status != "judged":
        return tool.reason or "it was not judged"
    arguments = []
    for name, status in (tool.arguments | tool.keys).items():
        if status == "judged":
            continue
        if name in tool.reasons:
            arguments.append(f"{name} ({tool.reasons[name]})")
        else:
            arguments.append(name)
    if not arguments:
        return None
    return f"it was judged, but not with {', '.join(arguments)}"
