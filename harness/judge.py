"""Turn a recording into one result for each clause that it bears on."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from harness.checks import all_checks
from harness.checks.silence import unjudged
from harness.checks.tool_steps import CLAUSE as TOOL_CLAUSE
from harness.contract.clauses import Clause, applies, clauses
from harness.contract.operations import operations
from harness.evidence.findings import Check, Finding, Status, broken, declared, step_index
from harness.evidence.lost_time import pause_in_words, without_void_verdicts
from harness.evidence.refusals import let_off, without_unreached_refusals
from harness.evidence.view import Call, Step, View
from harness.model.recording import CellKey, Recording, lost_time
from harness.model.results import Evidence, Outcome, Result, cell_id, counts_apart, worst
from harness.model.scenario import asks_the_server, involves_the_server
from harness.model.wire import Exchange, dig
from harness.support.files import Json
from harness.support.text import fold, printable

CELL_CLAUSE = "harness.cell"  # carries what is said of a cell as a whole
CALLS_CLAUSE = "server.answers"  # its result names every tool that was called
# Each such status, and the key of a result that counts it.
COUNTED_APART: dict[Status, str] = {
    "refused": "refusals",
    "limited": "limits",
    "declared": "choices",
}
UNFINISHED = "It could not be judged to its end"
_MOST_FINDINGS = 10
_MOST_FINDINGS_OF_MANY_CALLS = 200
_LONGEST_VALUE = 2000
_MOST_ITEMS = 60


def judge(recording: Recording, repeat: int = 1) -> list[Result]:
    view = View(recording)
    findings = [finding for _, finding in run_checks(view)]
    if view.surface["launch"].get("own_process"):
        findings = [_unless_bound(view, each) for each in findings]
    if any(state.get("restless") for state in recording["states"]):
        findings = [_unless_restless(view, each) for each in findings]
    findings = list(_unless_misread(findings))
    findings += filter(None, (let_off(view, call) for call in view.calls()))
    findings += list(unjudged(view, findings))
    findings += [*_steps_not_done(view, findings), *_leaks(view)]
    findings, unreached = without_unreached_refusals(view, findings)
    findings = without_void_verdicts(recording, findings)
    if _wholly_unsupported(view):
        findings = [finding for finding in findings if finding.status != "held"]
    findings = list(_block_after_failure(view, findings))
    by_clause: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_clause[finding.clause].append(finding)
    trouble = recording.get("trouble") or unreached
    if trouble and lost_time(recording):
        trouble = f"{UNFINISHED}: {pause_in_words(recording)}.\n{trouble}"
    trouble = trouble or _blocked_by_nothing(findings) or _missing_step(view)
    if trouble:
        by_clause.pop(CELL_CLAUSE, None)
    results = [
        _result(view, repeat, clauses()[name], by_clause[name]) for name in sorted(by_clause)
    ]
    for result in results:
        if tools := _tools_of(view, result["clause"], by_clause[result["clause"]]):
            result["tools"] = tools
    if "earlier" in recording:
        _note_reuse(results, [each["scenario"] for each in recording["earlier"]])
    if trouble:
        results.append(whole_cell(recording["cell"], repeat, "error", trouble))
    return results


def new_result(key: CellKey, repeat: int, clause: str, outcome: Outcome) -> Result:
    return cast(Result, {**key, "cell": cell_id(key, repeat), "clause": clause, "outcome": outcome})


def whole_cell(key: CellKey, repeat: int, outcome: Outcome, reason: str) -> Result:
    """The one result of a cell that was not played, or not to its end."""
    result = new_result(key, repeat, CELL_CLAUSE, outcome)
    result["reason"] = reason
    return result


def cell_outcome(results: list[Result]) -> Outcome:
    """A cell passes only if what the scenario is about was examined, and none of it let off."""
    outcomes: list[Outcome] = []
    for result in results:
        if result["outcome"] != "pass" or not clauses()[result["clause"]].passive:
            outcomes.append(result["outcome"])
    outcome = worst(outcomes)
    return "unsupported" if outcome == "pass" and counts_apart(results) else outcome


def run_checks(view: View) -> Iterator[tuple[Check, Finding]]:
    for check in all_checks():
        wanted = {name for name in check.clauses if applies(clauses()[name], view.revision)}
        for finding in check.function(view) if wanted else ():
            assert finding.clause in check.clauses, f"{check.name} does not own {finding.clause}"
            if finding.clause in wanted:
                yield check, finding


def _tools_of(view: View, clause: str, findings: list[Finding]) -> dict[str, list[str]]:
    """The tools and arguments of the calls whose work the findings judge."""
    exchanges = list(view.exchanges) if clause == CALLS_CLAUSE else []
    for finding in findings:
        call = finding.where
        if isinstance(call, Call) and call.answer.is_done and clause == call.operation.clause:
            exchanges += call.exchanges if finding.status in ("held", "broken") else []
        elif isinstance(call, Step) and clause == TOOL_CLAUSE:
            exchanges += [each for each in call.exchanges if each.succeeded]
    tools: dict[str, set[str]] = defaultdict(set)
    for exchange in exchanges:
        arguments = dig(exchange.request, "params", "arguments")
        if exchange.tool in (view.tools or {}):
            tools[exchange.tool].update(arguments if isinstance(arguments, dict) else [])
    return {name: sorted(arguments) for name, arguments in tools.items()}


def _wholly_unsupported(view: View) -> bool:
    """A port that lacks all that a scenario is about, or its revision, has passed nothing in it."""
    essential = [
        step.log["status"]
        for step in view.steps
        if asks_the_server(step.spec)
        if not step.spec.get("aside") and not step.log.get("lookup")
    ]
    return set(essential) == {"unsupported"}


def _note_reuse(results: list[Result], served: list[str]) -> None:
    """A baseline may list such a fault under the clause reuse.independent."""
    failed = [result for result in results if result["outcome"] in ("fail", "warn")]
    for result in failed:
        result["served_before"] = served
        summary = f"{failed[0]['clause']} broke only on a server that had served other scenarios"
        for finding in result["findings"]:
            former = finding.setdefault("former", [])
            former.append({"clause": "reuse.independent", "summary": summary})


def _unless_bound(view: View, finding: Finding) -> Finding:
    """A server that declares itself bound to one tmux need not work after we restart it."""
    restarts = [step.index for step in view.steps if "restart_tmux" in step.spec]
    if finding.status != "broken" or not restarts:
        return finding
    index = step_index(finding.where)
    came_before = index is not None and index < restarts[0]
    did_harm = finding.clause in ("state.unchanged", "call.refused")
    breaks_the_protocol = clauses()[finding.clause].passive and finding.clause != "server.answers"
    if came_before or did_harm or breaks_the_protocol:
        return finding
    return declared(finding.clause, finding.where, "own_process", "true").judging(*finding.keys)


def _unless_misread(findings: list[Finding]) -> Iterator[Finding]:
    """A call that the adapter got wrong, or could not read, is no verdict on the port."""
    misread = set()
    for finding in findings:
        is_refused = isinstance(finding.where, Call) and finding.where.declined
        is_bad_request = finding.clause == "adapter.requests" and is_refused
        if finding.status == "broken" and (finding.clause == "adapter.replies" or is_bad_request):
            misread.add(step_index(finding.where))
    for finding in findings:
        if step_index(finding.where) in misread and not clauses()[finding.clause].passive:
            yield replace(finding, status="blocked", summary="the adapter does not fit this call")
        else:
            yield finding


def _unless_restless(view: View, finding: Finding) -> Finding:
    """A state that never came to rest can show neither a fault nor the lack of one."""
    index = step_index(finding.where)
    if index is None or clauses()[finding.clause].passive:
        return finding
    step = view.steps[index]
    if dig(step.before, "restless") or dig(step.after, "restless"):
        return replace(finding, status="blocked", summary="tmux's panes never came to rest")
    return finding


def _steps_not_done(view: View, findings: list[Finding]) -> Iterator[Finding]:
    # A step may lack what it needs because an earlier call was let off.
    let_off = any(finding.status in COUNTED_APART for finding in findings)
    for step in view.steps:
        status = step.log["status"]
        if status != "done" and involves_the_server(step.spec):
            clause = operations()[step.spec["op"]].clause if "op" in step.spec else CELL_CLAUSE
            reason = step.log.get("reason", "")
            lacking = status == "unsupported" or let_off
            yield Finding(clause, "unsupported" if lacking else "blocked", step, reason)


def _leaks(view: View) -> Iterator[Finding]:
    for leak in view.recording.get("leaks", []):
        yield broken("transcript.private", None, f"the transcript holds {leak}")


def _blocked_by_nothing(findings: list[Finding]) -> str:
    """Why the cell is an error, if some of it went unjudged and no fault accounts for that."""
    for finding in findings:
        if finding.status == "broken" and clauses()[finding.clause].level != "note":
            return ""
    for finding in findings:
        if finding.status == "blocked":
            return f"{UNFINISHED}: {finding.summary}."
    return ""


def _missing_step(view: View) -> str:
    """A transcript that leaves out a step which its port can do is not the whole example."""
    if view.live or _wholly_unsupported(view):
        return ""
    for step in view.steps:
        is_mapped = step.spec.get("op") in view.surface["operations"]
        if is_mapped and step.log["status"] == "unsupported":
            return (
                f"{UNFINISHED}: {step.log['reason']}.\nNext: Record it again, or mend the adapter."
            )
    return ""


def _blocks_later_steps(view: View, finding: Finding) -> bool:
    scenario, clause = view.recording["scenario"], clauses()[finding.clause]
    if finding.status != "broken":
        return False
    if scenario.get("explored"):  # after a write that went wrong, a pane may be in any state
        is_a_read = isinstance(finding.where, Call) and finding.where.operation.kind == "read"
        return clause.level == "must" and not is_a_read
    return clause.blocks and not scenario.get("independent")


def _block_after_failure(view: View, findings: list[Finding]) -> Iterator[Finding]:
    """What goes wrong after a wrong id or a missing pane is a consequence, not a second fault."""
    causes = [
        (index, finding.clause)
        for finding in findings
        if _blocks_later_steps(view, finding)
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
    by_status: dict[Status, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_status[finding.status].append(finding)
    set_apart = []
    for status, key in COUNTED_APART.items():
        if by_status[status]:
            set_apart += by_status[status]
            cast(Json, result)[key] = len(by_status[status])
    if by_status["broken"] and clause.level != "note":
        result["outcome"] = "fail" if clause.level == "must" else "warn"
        if clause.authority == "harness":
            result["outcome"] = "error"
        result["findings"] = _distinct_evidence(view, by_status["broken"])
        return result
    told = by_status["broken"] + by_status["held"]
    if by_status["blocked"]:
        result["outcome"], told = "blocked", by_status["blocked"][:1]
    elif set_apart or by_status["unsupported"]:  # it has not passed if part of it was not tried
        result["outcome"], told = "unsupported", set_apart + by_status["unsupported"]
    if reasons := list(dict.fromkeys(stable(view, each.summary) for each in told if each.summary)):
        result["reason"] = "; ".join(reasons[:3])
    return result


def _distinct_evidence(view: View, findings: list[Finding]) -> list[Evidence]:
    distinct: dict[str, Finding] = {}
    for finding in findings:
        distinct.setdefault(_fingerprint(view, finding.summary, finding.detail), finding)
    marks = list(distinct)
    is_independent = view.recording["scenario"].get("independent")
    most = _MOST_FINDINGS_OF_MANY_CALLS if is_independent else _MOST_FINDINGS
    evidence = [_evidence(view, distinct[mark], mark) for mark in marks[:most]]
    if rest := marks[most:]:
        # One line stands for the rest, so that a baseline of the first ten does not excuse them.
        more = _evidence(view, distinct[rest[0]], _fingerprint(view, "", sorted(rest)))
        more["summary"] = f"and {len(rest)} more"
        more["former"] = [{"clause": findings[0].clause, "summary": evidence[0]["summary"]}]
        evidence.append(more)
    return evidence


def _fingerprint(view: View, summary: str, detail: object) -> str:
    """Names what went wrong, in full, where a summary may be shortened."""
    return hashlib.sha256(ascii(_steady(view, [summary, detail])).encode()).hexdigest()[:12]


def _steady(view: View, value: object) -> object:
    if isinstance(value, str):
        return view.steady(value)
    if isinstance(value, dict):
        return {key: _steady(view, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_steady(view, each) for each in value]
    return value


def stable(view: View, summary: str) -> str:
    """A summary that is the same on every run, back end and machine."""
    return fold(printable(view.steady(summary)).replace("\n", "\\n"), 300)


def _evidence(view: View, finding: Finding, fingerprint: str) -> Evidence:
    evidence = Evidence(summary=stable(view, finding.summary), fingerprint=fingerprint)
    if finding.declaration:
        evidence["summary"] += f". If that is meant, declare {finding.declaration} in the adapter"
        finding = finding.formerly(finding.clause)
    if finding.former:
        evidence["former"] = [
            {"clause": clause, "summary": stable(view, summary)}
            for clause, summary in finding.former
        ]
    where = finding.where
    if (index := step_index(where)) is not None:
        evidence["step"] = index
        if operation := view.steps[index].spec.get("op"):
            evidence["operation"] = operation
        if plain := view.steps[index].log.get("plain"):
            evidence["plain"] = _folded(plain)
        if trace := view.steps[index].log.get("trace"):
            evidence["trace"] = _folded(trace)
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
