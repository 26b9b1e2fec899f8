"""Turn a recording into one result for each clause that it bears on."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from harness.checks import all_checks, doubts
from harness.checks.lost_time import pause_in_words, without_void_verdicts
from harness.checks.silence import unjudged
from harness.checks.tool_steps import CLAUSE as TOOL_CLAUSE
from harness.checks.unreached import without_unreached_refusals
from harness.contract.clauses import Clause, applies, clauses
from harness.contract.operations import operations
from harness.evidence.refusals import allowed_refusal
from harness.evidence.view import Call, Step, View
from harness.findings.evidence import evidence_of
from harness.findings.finding import Check, Finding, Status, blocked, broken, unsupported
from harness.findings.identity import Keys, last_tool_of, name_of_step
from harness.model.recording import CellKey, Recording, lost_time
from harness.model.results import Outcome, Result, StoredCall, cell_id, unjudged_calls, worst
from harness.model.scenario import OperationStep, asks_the_server, involves_the_server, operation_of
from harness.model.wire import dig
from harness.support.text import fold, printable

CELL_CLAUSE = "harness.cell"  # carries what is said of a cell as a whole
CALLS_CLAUSE = "server.answers"  # its result lists every call that was made
UNFINISHED = "It could not be judged to its end"
_COUNTED_APART = ("refused", "limited", "declared")
_MOST_NOTES = 3


def judge(recording: Recording, repeat: int = 1) -> list[Result]:
    view = View(recording)
    findings = _findings_of(view)
    findings, unreached = without_unreached_refusals(view, findings)
    findings = without_void_verdicts(recording, findings)
    if _wholly_unsupported(view):
        findings = [finding for finding in findings if finding.status != "held"]
    # Last, so that only a verdict which still stands can block the steps after it.
    findings = doubts.without_consequences(view, findings)

    trouble = _trouble_in(view, findings, unreached)
    by_clause: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if not (trouble and finding.clause == CELL_CLAUSE):
            by_clause[finding.clause].append(finding)
    keys = Keys(view)
    results = []
    for name in sorted(by_clause):
        result = _result(view, keys, repeat, clauses()[name], by_clause[name])
        if tools := _tools_of(view, name, by_clause[name]):
            result = replace(result, tools=tools)
        if name == CALLS_CLAUSE and (calls := _calls_of(view, keys, findings)):
            result = replace(result, calls=calls)
        results.append(result)
    if trouble:
        results.append(whole_cell(recording.cell, repeat, "error", trouble))
    return results


def _findings_of(view: View) -> list[Finding]:
    findings = [finding for _, finding in run_checks(view)]
    findings = doubts.without_doubts_after_restart(view, findings)
    findings = doubts.without_restless_steps(view, findings)
    findings = doubts.without_misread_calls(findings)
    for call in view.calls():
        if refusal := allowed_refusal(view, call):
            findings.append(Finding(call.operation.clause, refusal.status, call, refusal.reason))
    # These two say what the findings so far have left out, so they come after them.
    findings += list(unjudged(view, findings))
    findings += list(_steps_not_done(view, findings))
    for leak in view.recording.leaks:
        findings.append(broken("transcript.private", None, "side-effect", actual=leak))
    return findings


def run_checks(view: View) -> Iterator[tuple[Check, Finding]]:
    for check in all_checks():
        wanted = {name for name in check.clauses if applies(clauses()[name], view.revision)}
        if not wanted:
            continue
        for finding in check.function(view):
            assert finding.clause in check.clauses, f"{check.name} does not own {finding.clause}"
            if finding.clause in wanted:
                yield check, finding


def new_result(key: CellKey, repeat: int, clause: str, outcome: Outcome) -> Result:
    return Result(
        port=key.port,
        version=key.version,
        tmux=key.tmux,
        protocol=key.protocol,
        scenario=key.scenario,
        cell=cell_id(key, repeat),
        clause=clause,
        outcome=outcome,
    )


def whole_cell(key: CellKey, repeat: int, outcome: Outcome, reason: str) -> Result:
    """The one result of a cell that was not played, or not to its end."""
    return replace(new_result(key, repeat, CELL_CLAUSE, outcome), reason=reason)


def cell_outcome(results: list[Result]) -> Outcome:
    """A cell passes only if what the scenario is about was examined, and none of it was refused."""
    outcomes: list[Outcome] = []
    for result in results:
        clause = clauses().get(result.clause)
        if result.outcome != "pass" or (clause and not clause.passive):
            outcomes.append(result.outcome)
    outcome = worst(outcomes)
    if outcome == "pass" and unjudged_calls(results).total:
        return "unsupported"
    return outcome


def _wholly_unsupported(view: View) -> bool:
    """A port that lacks all that a scenario is about, or its revision, has passed nothing in it."""
    statuses = set()
    for step in view.steps:
        is_incidental = step.spec.aside or step.log.lookup
        if asks_the_server(step.spec) and not is_incidental:
            statuses.add(step.log.status)
    return statuses == {"unsupported"}


def _steps_not_done(view: View, findings: list[Finding]) -> Iterator[Finding]:
    # A step may lack what it needs because an earlier call was allowed to refuse.
    follows_a_refusal = any(finding.status in _COUNTED_APART for finding in findings)
    for step in view.steps:
        if step.log.status == "done" or not involves_the_server(step.spec):
            continue
        clause = CELL_CLAUSE
        if isinstance(step.spec, OperationStep):
            clause = operations()[step.spec.op].clause
        reason = step.log.reason
        if step.log.status == "unsupported" or follows_a_refusal:
            yield unsupported(clause, step, reason)
        else:
            yield blocked(clause, step, reason)


def _trouble_in(view: View, findings: list[Finding], unreached: str) -> str:
    """Why the cell is an error; empty if it is none."""
    trouble = view.recording.trouble or unreached
    if trouble and lost_time(view.recording):
        return f"{UNFINISHED}: {pause_in_words(view.recording)}.\n{trouble}"
    return trouble or _blocked_by_nothing(findings) or _missing_step(view)


def _blocked_by_nothing(findings: list[Finding]) -> str:
    """Some of the cell went unjudged, and no fault accounts for that."""
    for finding in findings:
        if finding.status == "broken" and clauses()[finding.clause].level != "note":
            return ""
    for finding in findings:
        if finding.status == "blocked":
            return f"{UNFINISHED}: {finding.note}."
    return ""


def _missing_step(view: View) -> str:
    """A transcript that leaves out a step which its port can do is not the whole example."""
    if view.live or _wholly_unsupported(view):
        return ""
    for step in view.steps:
        is_mapped = operation_of(step.spec) in view.surface.operations
        if is_mapped and step.log.status == "unsupported":
            next_step = "Record it again, or mend the adapter."
            return f"{UNFINISHED}: {step.log.reason}.\nNext: {next_step}"
    return ""


def _result(view: View, keys: Keys, repeat: int, clause: Clause, findings: list[Finding]) -> Result:
    result = new_result(view.recording.cell, repeat, clause.id, "pass")
    by_status: dict[Status, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_status[finding.status].append(finding)
    result = replace(
        result,
        refusals=len(by_status["refused"]),
        limits=len(by_status["limited"]),
        choices=len(by_status["declared"]),
    )

    evidence = evidence_of(view, keys, by_status["broken"])
    if evidence and clause.level != "note":
        return replace(result, outcome=_outcome_of_breaking(clause), findings=evidence)
    untried = by_status["refused"] + by_status["limited"] + by_status["declared"]
    untried += by_status["unsupported"]
    if by_status["blocked"]:
        result = replace(result, outcome="blocked")
        notes = [by_status["blocked"][0].note]
    elif untried:  # it has not passed if part of it was not tried
        result = replace(result, outcome="unsupported")
        notes = [finding.note for finding in untried]
    else:
        notes = [each.summary for each in evidence]
        notes += [finding.note for finding in by_status["held"]]
    return replace(result, reason=_joined(view, notes))


def _outcome_of_breaking(clause: Clause) -> Outcome:
    if clause.authority == "harness":
        return "error"
    return "fail" if clause.level == "must" else "warn"


def _joined(view: View, notes: list[str]) -> str:
    lines: list[str] = []
    for note in dict.fromkeys(notes):
        if note and len(lines) < _MOST_NOTES:
            line = printable(view.with_short_paths(note)).replace("\n", "\\n")
            lines.append(fold(line, 300))
    return "; ".join(lines)


def _calls_of(view: View, keys: Keys, findings: list[Finding]) -> list[StoredCall]:
    """Grouping contrasts the calls that failed with those that passed, so it needs them all."""
    by_step: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.status != "held":
            by_step[finding.step_index].append(finding)
    calls = []
    for step in view.steps:
        if not name_of_step(step) or not step.exchanges:
            continue
        call = StoredCall(
            step=step.index,
            operation=name_of_step(step),
            tool=last_tool_of(step),
            case=keys.case_of(step.index).stored(),
        )
        for finding in by_step[step.index]:
            if finding.status in ("refused", "limited"):
                call = replace(call, refused=True)
            elif finding.status == "blocked":
                call = replace(call, blocked=True)
            elif finding.status == "unsupported":
                call = replace(call, unsupported=[*call.unsupported, finding.clause])
        calls.append(call)
    return calls


def _tools_of(view: View, clause: str, findings: list[Finding]) -> dict[str, list[str]]:
    """The tools and arguments of the calls whose work the findings judge."""
    exchanges = []
    if clause == CALLS_CLAUSE:
        exchanges += view.exchanges
    for finding in findings:
        step = finding.where
        if isinstance(step, Call) and clause == step.operation.clause:
            if step.answer.is_done and finding.status in ("held", "broken"):
                exchanges += step.exchanges
        elif isinstance(step, Step) and clause == TOOL_CLAUSE:
            exchanges += [each for each in step.exchanges if each.succeeded]
    tools: dict[str, set[str]] = {}
    for exchange in exchanges:
        if exchange.tool in (view.tools or {}):
            given = tools.setdefault(exchange.tool, set())
            arguments = dig(exchange.request, "params", "arguments")
            if isinstance(arguments, dict):
                given.update(arguments)
    return {name: sorted(arguments) for name, arguments in tools.items()}
