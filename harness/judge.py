"""Turn a recording into one result for each clause that it bears on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from harness.catalog.contracts import Clause, clauses, operations
from harness.checks import all_checks
from harness.checks.base import Check, Finding, Where
from harness.checks.view import Step, View
from harness.recording import CellKey, Recording
from harness.results import Evidence, Outcome, Result, cell_id, worst
from harness.text import fold, printable
from harness.wire import Exchange

CELL_CLAUSE = "harness.cell"  # carries what is said of a cell as a whole
_MOST_FINDINGS = 10
_LONGEST_VALUE = 2000
_MOST_ITEMS = 60


def judge(recording: Recording, repeat: int = 1) -> list[Result]:
    view = View(recording)
    findings = [*(finding for _, finding in run_checks(view)), *_steps_not_done(view)]
    findings += list(_not_shown(view, findings))
    if _wholly_unsupported(view):
        findings = [finding for finding in findings if finding.status != "held"]
    by_clause: dict[str, list[Finding]] = defaultdict(list)
    for finding in _block_after_failure(findings):
        by_clause[finding.clause].append(finding)
    key = recording["cell"]
    if "trouble" in recording:
        by_clause.pop(CELL_CLAUSE, None)
    results = [
        _result(view, repeat, clauses()[name], by_clause[name]) for name in sorted(by_clause)
    ]
    if "trouble" in recording:
        results.append(whole_cell(key, repeat, "error", recording["trouble"]))
    return results


def new_result(key: CellKey, repeat: int, clause: str, outcome: Outcome) -> Result:
    return cast(Result, {**key, "cell": cell_id(key, repeat), "clause": clause, "outcome": outcome})


def whole_cell(key: CellKey, repeat: int, outcome: Outcome, reason: str) -> Result:
    """The one result of a cell that was not played, or not to its end."""
    result = new_result(key, repeat, CELL_CLAUSE, outcome)
    result["reason"] = reason
    return result


def cell_outcome(results: list[Result]) -> Outcome:
    """A cell passes only if something that the scenario is about was examined."""
    known = clauses()
    return worst(
        result["outcome"]
        for result in results
        if result["outcome"] != "pass" or not known[result["clause"]].passive
    )


def applies(clause: Clause, revision: str) -> bool:
    return not clause.revisions or revision in clause.revisions


def run_checks(view: View) -> Iterator[tuple[Check, Finding]]:
    for check in all_checks():
        wanted = {name for name in check.clauses if applies(clauses()[name], view.revision)}
        for finding in check.function(view) if wanted else ():
            assert finding.clause in check.clauses, f"{check.name} does not own {finding.clause}"
            if finding.clause in wanted:
                yield check, finding


def _wholly_unsupported(view: View) -> bool:
    """A port that lacks all that a scenario is about, or its revision, has passed nothing in it."""
    essential = [
        step.log["status"]
        for step in view.steps
        if step.spec.keys() & {"op", "probe"}
        if not step.spec.get("aside") and not step.log.get("lookup")
    ]
    return set(essential) == {"unsupported"}


def _steps_not_done(view: View) -> Iterator[Finding]:
    for step in view.steps:
        status = step.log["status"]
        if status != "done" and step.spec.keys() & {"op", "probe", "server"}:
            clause = operations()[step.spec["op"]].clause if "op" in step.spec else CELL_CLAUSE
            reason = step.log.get("reason", "")
            yield Finding(
                clause, "unsupported" if status == "unsupported" else "blocked", step, reason
            )


def _not_shown(view: View, findings: list[Finding]) -> Iterator[Finding]:
    """With no state of tmux to go by, say which effects are taken on the server's word."""
    for call in view.successes():
        clause = call.operation.clause
        examined = (each.clause == clause and each.where is call for each in findings)
        if not (view.live or (call.before and call.after) or any(examined)):
            yield Finding(clause, "unsupported", call, "the transcript holds no state of tmux")


def step_index(where: Where) -> int | None:
    if isinstance(where, Step):
        return where.index
    line = where.line if isinstance(where, Exchange) else where
    return line.get("step") if line else None


def _block_after_failure(findings: list[Finding]) -> Iterator[Finding]:
    """What goes wrong after a wrong id or a missing pane is a consequence, not a second fault."""
    causes = [
        (index, finding.clause)
        for finding in findings
        if finding.status == "broken" and clauses()[finding.clause].blocks
        if (index := step_index(finding.where)) is not None
    ]
    first, cause = min(causes, default=(None, ""))
    for finding in findings:
        index = step_index(finding.where)
        later = first is not None and index is not None and index > first
        if later and not clauses()[finding.clause].passive and finding.status != "unsupported":
            yield replace(finding, status="blocked", summary=f"an earlier step broke {cause}")
        else:
            yield finding


def _result(view: View, repeat: int, clause: Clause, findings: list[Finding]) -> Result:
    result = new_result(view.recording["cell"], repeat, clause.id, "pass")
    by_status = {
        status: [finding for finding in findings if finding.status == status]
        for status in ("broken", "blocked", "unsupported", "held")
    }
    if by_status["broken"] and clause.level != "note":
        result["outcome"] = "fail" if clause.level == "must" else "warn"
        if clause.authority == "harness":
            result["outcome"] = "error"
        distinct: dict[str, Evidence] = {}
        for finding in by_status["broken"]:
            summary = stable(view, finding.summary)
            if summary not in distinct and len(distinct) < _MOST_FINDINGS:
                distinct[summary] = _evidence(finding, summary)
        result["findings"] = list(distinct.values())
        return result
    told = by_status["broken"] + by_status["held"]
    if by_status["blocked"]:
        result["outcome"], told = "blocked", by_status["blocked"][:1]
    elif by_status["unsupported"]:  # a clause has not passed if part of it could not be tried
        result["outcome"], told = "unsupported", by_status["unsupported"]
    if reasons := list(dict.fromkeys(stable(view, each.summary) for each in told if each.summary)):
        result["reason"] = "; ".join(reasons[:3])
    return result


def stable(view: View, summary: str) -> str:
    """A summary that is the same on every run, back end and machine."""
    return fold(printable(view.steady(summary)).replace("\n", "\\n"), 300)


def _evidence(finding: Finding, summary: str) -> Evidence:
    evidence = Evidence(summary=summary)
    where = finding.where
    if (index := step_index(where)) is not None:
        evidence["step"] = index
    if finding.expected is not None or finding.actual is not None:
        evidence["expected"], evidence["actual"] = (
            _folded(finding.expected),
            _folded(finding.actual),
        )
    if isinstance(where, Step):
        where = where.exchanges[-1] if where.exchanges else None
    lines = [where.line, where.reply_line] if isinstance(where, Exchange) else [where]
    for line in filter(None, lines):
        evidence["request" if line["speaker"] == "client" else "reply"] = _folded(line["text"])
    return evidence


def _folded(value: Any, depth: int = 6) -> Any:
    if isinstance(value, str):
        return fold(value, _LONGEST_VALUE)
    if isinstance(value, dict | list | tuple) and not depth:
        return "..."
    if isinstance(value, dict):
        return {str(k): _folded(v, depth - 1) for k, v in list(value.items())[:_MOST_ITEMS]}
    if isinstance(value, list | tuple):
        items = list(value)
        if (left_out := len(items) - _MOST_ITEMS) > 1:
            items[_MOST_ITEMS // 2 : -_MOST_ITEMS // 2] = [f"...[{left_out} more]..."]
        return [_folded(each, depth - 1) for each in items]
    return value
