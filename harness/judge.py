"""Turn a recording into one result for each clause that it bears on."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from harness.checks import all_checks, doubts
from harness.checks.lost_time import pause_in_words, without_void_verdicts
from harness.checks.orders import under_some_order
from harness.checks.silence import findings_by_step, unjudged
from harness.checks.tool_steps import CLAUSE as TOOL_CLAUSE
from harness.checks.unreached import without_unreached_refusals
from harness.contract.clauses import Clause, applies, clauses
from harness.contract.operations import operations
from harness.evidence.refusals import allowed_refusal
from harness.evidence.sent import sent_in
from harness.evidence.view import Call, Step, View
from harness.findings.evidence import evidence_of
from harness.findings.finding import Check, Finding, Status, blocked, broken, unsupported
from harness.findings.identity import Keys, last_tool_of, name_of_step
from harness.model.recording import CellKey, Recording, lost_time
from harness.model.results import Outcome, Result, StoredCall, cell_id, unjudged_calls, worst
from harness.model.scenario import OperationStep, asks_the_server, involves_the_server, operation_of
from harness.model.wire import Exchange
from harness.support.text import fold, printable

CELL_CLAUSE = "harness.cell"  # carries what is said of a cell as a whole
CALLS_CLAUSE = "server.answers"  # its result lists every call that was made
UNFINISHED = "It could not be judged to its end"
_NEITHER_PASS_NOR_FAULT: tuple[Status, ...] = ("refused", "limited", "declared")
_MOST_NOTES = 3


def judge(recording: Recording, repeat: int = 1) -> list[Result]:
    """The results of one cell. `repeat` counts the plays of that cell, from 1."""
    view = View(recording)

    # 1. Each check speaks, and knows nothing of what the others say.
    findings = [finding for _, finding in run_checks(view)]

    # 2. Take back what is not the port's doing. This comes before step 3, which takes a fault
    # for the reason why the rest of its call went unjudged.
    findings = doubts.without_doubts_after_restart(view, findings)
    findings = doubts.without_restless_steps(view, findings)
    findings = doubts.without_misread_calls(findings)

    # 3. Account for all that no check spoke of, so that silence is never a pass. The allowed
    # refusals come first, because they explain some of what the next two would report.
    findings += _allowed_refusals(view)
    findings += unjudged(view, findings)
    findings += _steps_not_done(view, findings)
    findings += _leaks(view)

    # 4. Take back what the circumstances of this play make worthless. This comes after step 3,
    # because a refusal that was allowed there may prove to be no refusal at all.
    findings, why_unreached = without_unreached_refusals(view, findings)
    findings = without_void_verdicts(recording, findings)
    if _wholly_unsupported(view):
        findings = [finding for finding in findings if finding.status != "held"]

    # 5. Block the steps after a fault. This comes last, so that only a fault which still stands
    # can block anything.
    findings = doubts.without_consequences(view, findings)

    trouble = _trouble_in(view, findings, why_unreached)
    return _results_of(view, repeat, findings, trouble)


def run_checks(view: View) -> Iterator[tuple[Check, Finding]]:
    """Each finding on a clause that applies in the cell's revision, with the check that made it."""
    found = list(_findings_of(view, lambda _: True))
    return iter(under_some_order(view, found, _findings_of))


def _findings_of(view: View, is_wanted: Callable[[Check], bool]) -> Iterator[tuple[Check, Finding]]:
    for check in filter(is_wanted, all_checks()):
        applicable = {name for name in check.clauses if applies(clauses()[name], view.revision)}
        if not applicable:
            continue
        for finding in check.function(view):
            assert finding.clause in check.clauses, f"{check.name} does not own {finding.clause}"
            if finding.clause in applicable:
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


def _allowed_refusals(view: View) -> list[Finding]:
    findings = []
    for call in view.calls():
        refusal = allowed_refusal(view, call)
        if refusal is not None:
            findings.append(Finding(call.operation.clause, refusal.status, call, refusal.reason))
    return findings


def _steps_not_done(view: View, findings: list[Finding]) -> list[Finding]:
    """A finding for each step that was meant for the server, and was not played."""
    # A step may lack what it needs because an earlier call was allowed to refuse.
    follows_a_refusal = any(finding.status in _NEITHER_PASS_NOR_FAULT for finding in findings)
    not_done = []
    for step in view.steps:
        if step.log.status == "done" or not involves_the_server(step.spec):
            continue
        clause = CELL_CLAUSE
        if isinstance(step.spec, OperationStep):
            clause = operations()[step.spec.op].clause
        if step.log.status == "unsupported" or follows_a_refusal:
            not_done.append(unsupported(clause, step, step.log.reason))
        else:
            not_done.append(blocked(clause, step, step.log.reason))
    return not_done


def _leaks(view: View) -> list[Finding]:
    """A finding for each thing in a transcript that must not be published."""
    leaks = view.recording.leaks
    return [broken("transcript.private", None, "side-effect", actual=leak) for leak in leaks]


def _wholly_unsupported(view: View) -> bool:
    """Whether the port lacks all that the scenario is about. It has then passed nothing in it."""
    statuses = set()
    for step in view.steps:
        is_incidental = step.spec.aside or step.log.lookup
        if asks_the_server(step.spec) and not is_incidental:
            statuses.add(step.log.status)
    return statuses == {"unsupported"}


def _trouble_in(view: View, findings: list[Finding], why_unreached: str) -> str:
    """Why the cell is an error, or "" if it is not one."""
    trouble = view.recording.trouble or why_unreached
    if trouble and lost_time(view.recording):
        return f"{UNFINISHED}: {pause_in_words(view.recording)}.\n{trouble}"
    return trouble or _blocked_by_nothing(findings) or _missing_step(view)


def _blocked_by_nothing(findings: list[Finding]) -> str:
    """The cell's error, if some of it went unjudged and no fault accounts for that."""
    for finding in findings:
        if finding.status == "broken" and clauses()[finding.clause].level != "note":
            return ""
    for finding in findings:
        if finding.status == "blocked":
            return f"{UNFINISHED}: {finding.note}."
    return ""


def _missing_step(view: View) -> str:
    """The cell's error, if it is a transcript that leaves out a step which its port can do."""
    if view.live or _wholly_unsupported(view):
        return ""
    for step in view.steps:
        is_mapped = operation_of(step.spec) in view.surface.operations
        if is_mapped and step.log.status == "unsupported":
            next_step = "Record it again, or mend the adapter."
            return f"{UNFINISHED}: {step.log.reason}.\nNext: {next_step}"
    return ""


def _results_of(view: View, repeat: int, findings: list[Finding], trouble: str) -> list[Result]:
    """One result for each clause that has a finding, and then the cell's error if it has one."""
    by_clause: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_clause[finding.clause].append(finding)
    if trouble:  # the error takes the place of all else that is said of the cell as a whole
        by_clause.pop(CELL_CLAUSE, None)

    keys = Keys(view)
    results = []
    for name in sorted(by_clause):
        result = _result(view, keys, repeat, clauses()[name], by_clause[name])
        exchanges = _judged_exchanges(view, name, by_clause[name])
        if tools := _tools_of(view, exchanges):
            result = replace(result, tools=tools)
            if name != CALLS_CLAUSE:
                result = replace(result, sent=sent_in(exchanges, view.tools or {}))
        if name == CALLS_CLAUSE and (calls := _calls_of(view, keys, findings)):
            result = replace(result, calls=calls)
        results.append(result)
    if trouble:
        results.append(whole_cell(view.recording.cell, repeat, "error", trouble))
    return results


def _result(view: View, keys: Keys, repeat: int, clause: Clause, findings: list[Finding]) -> Result:
    """The verdict on one clause, from its findings. The worst of them decides."""
    by_status: dict[Status, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_status[finding.status].append(finding)
    result = replace(
        new_result(view.recording.cell, repeat, clause.id, "pass"),
        refusals=len(by_status["refused"]),
        limits=len(by_status["limited"]),
        choices=len(by_status["declared"]),
    )

    evidence = evidence_of(view, keys, by_status["broken"])
    if evidence and clause.level != "note":
        return replace(result, outcome=_outcome_of_breaking(clause), findings=evidence)

    if by_status["blocked"]:
        first = by_status["blocked"][0]
        return replace(result, outcome="blocked", reason=_reason_from(view, [first.note]))

    # A clause has not passed if part of it was not tried.
    untried = []
    for status in _NEITHER_PASS_NOR_FAULT:
        untried += by_status[status]
    untried += by_status["unsupported"]
    if untried:
        notes = [finding.note for finding in untried]
        return replace(result, outcome="unsupported", reason=_reason_from(view, notes))

    # A clause of the level "note" passes even when it is broken, and its reason says how.
    notes = [each.summary for each in evidence]
    notes += [finding.note for finding in by_status["held"]]
    return replace(result, reason=_reason_from(view, notes))


def _outcome_of_breaking(clause: Clause) -> Outcome:
    if clause.authority == "harness":
        return "error"
    return "fail" if clause.level == "must" else "warn"


def _reason_from(view: View, notes: list[str]) -> str:
    """The first few distinct notes, as one line."""
    lines: list[str] = []
    for note in dict.fromkeys(notes):
        if note and len(lines) < _MOST_NOTES:
            line = printable(view.with_short_paths(note)).replace("\n", "\\n")
            lines.append(fold(line, 300))
    return "; ".join(lines)


def _calls_of(view: View, keys: Keys, findings: list[Finding]) -> list[StoredCall]:
    """Every call that was made. Grouping contrasts those that failed with those that passed."""
    by_step = findings_by_step(findings)
    calls = []
    for step in view.steps:
        if not name_of_step(step) or not step.exchanges:
            continue
        its_findings = by_step[step.index]
        statuses = {finding.status for finding in its_findings}
        call = StoredCall(
            step=step.index,
            operation=name_of_step(step),
            tool=last_tool_of(step),
            case=keys.case_of(step.index).stored(),
            refused="refused" in statuses or "limited" in statuses,
            blocked="blocked" in statuses,
            unsupported=[each.clause for each in its_findings if each.status == "unsupported"],
        )
        calls.append(call)
    return calls


def _tools_of(view: View, exchanges: list[Exchange]) -> dict[str, list[str]]:
    """The tools that they call, each with the arguments that it was given."""
    given: dict[str, set[str]] = {}
    for exchange in exchanges:
        if exchange.tool in (view.tools or {}):
            arguments = given.setdefault(exchange.tool, set())
            if isinstance(exchange.arguments, dict):
                arguments.update(exchange.arguments)
    return {tool: sorted(arguments) for tool, arguments in given.items()}


def _judged_exchanges(view: View, clause: str, findings: list[Finding]) -> list[Exchange]:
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
    return exchanges
