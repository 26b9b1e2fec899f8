"""A recording as one JSON value, in which a habit's `sign` looks for its branch."""

from harness.adapters.selectors import find
from harness.evidence.refusals import allowed_refusal
from harness.evidence.view import Call, View
from harness.judge import run_checks
from harness.model.recording import Recording
from harness.model.state import State
from harness.model.stored import to_json
from harness.model.wire import dig
from harness.operations.input import witnessed
from harness.support.files import Json


def is_seen(sign: str, facts: Json) -> bool:
    return bool(find(sign, facts, {}))


def facts_in(recording: Recording) -> Json:
    view = View(recording)
    findings = []
    for _, finding in run_checks(view):
        findings.append({"clause": finding.clause, "status": finding.status, "note": finding.note})
    calls = []
    for call in view.calls():
        calls.append(_call(call))
        if refusal := allowed_refusal(view, call):
            clause = call.operation.clause
            findings.append({"clause": clause, "status": refusal.status, "note": refusal.reason})

    steps = []
    for step in view.steps:
        steps.append({**to_json(step.log), "before": step.before, "after": step.after})

    exchanges = []
    for exchange in view.exchanges:
        exchanges.append(
            {
                "method": exchange.method,
                "tool": exchange.tool,
                "arguments": dig(exchange.request, "params", "arguments"),
                "result": exchange.result,
                "error": dig(exchange.response, "error"),
            }
        )
    facts = {
        "findings": findings,
        "calls": calls,
        "steps": steps,
        "exchanges": exchanges,
        "servers": recording.servers,
    }
    plain: Json = to_json(facts)
    return plain


def _other_files(state: State | None) -> dict[str, int]:
    if state is None or state.other_files is None:
        return {}
    return state.other_files


def _call(call: Call) -> Json:
    keys = {}
    for name in call.after.witness if call.after else {}:
        if name.startswith("keys-") and (arrived := witnessed(call, name)):
            keys[name] = arrived
    old_files = _other_files(call.before)
    files = _other_files(call.after)
    return {
        "op": call.name,
        "args": call.args,
        "status": call.answer.status,
        "fields": call.answer.fields,
        "error": call.answer.error_text,
        "plain": call.log.plain,
        "before": call.before,
        "after": call.after,
        "keys": keys,
        "new_files": sorted(files.keys() - old_files.keys()),
    }
