"""A recording as one JSON value, in which a habit's `sign` looks for its branch."""

from harness.adapters.selectors import find
from harness.evidence.refusals import allowed_refusal
from harness.evidence.view import Call, Step, View
from harness.judge import run_checks
from harness.model.recording import Recording
from harness.model.state import State
from harness.model.stored import to_json
from harness.model.wire import Exchange, dig
from harness.operations.input import witnessed
from harness.support.files import Json


def is_seen(sign: str, facts: Json) -> bool:
    return bool(find(sign, facts, {}))


def facts_in(recording: Recording) -> Json:
    """The value in which signs are looked for. The habits' files rely on its keys."""
    view = View(recording)
    facts: Json = to_json(
        {
            "findings": _findings(view),
            "calls": [_call(call) for call in view.calls()],
            "steps": [_step(step) for step in view.steps],
            "exchanges": [_exchange(exchange) for exchange in view.exchanges],
            "servers": recording.servers,
        }
    )
    return facts


def _findings(view: View) -> list[Json]:
    """What the checks found, and then the refusals that were allowed."""
    findings = []
    for _, finding in run_checks(view):
        findings.append({"clause": finding.clause, "status": finding.status, "note": finding.note})
    for call in view.calls():
        if refusal := allowed_refusal(view, call):
            clause = call.operation.clause
            findings.append({"clause": clause, "status": refusal.status, "note": refusal.reason})
    return findings


def _step(step: Step) -> Json:
    """The step's log, with tmux's states in the place of their indexes."""
    return {**to_json(step.log), "before": step.before, "after": step.after}


def _exchange(exchange: Exchange) -> Json:
    return {
        "method": exchange.method,
        "tool": exchange.tool,
        "arguments": dig(exchange.request, "params", "arguments"),
        "result": exchange.result,
        "error": dig(exchange.response, "error"),
    }


def _call(call: Call) -> Json:
    return {
        "op": call.name,
        "args": call.args,
        "status": call.answer.status,
        "fields": call.answer.fields,
        "error": call.answer.error_text,
        "plain": call.log.plain,
        "before": call.before,
        "after": call.after,
        "keys": _keys_that_arrived(call),
        "new_files": sorted(_other_files(call.after) - _other_files(call.before)),
    }


def _keys_that_arrived(call: Call) -> Json:
    """What each pane was sent during the call, by the name of its witness file."""
    if call.after is None:
        return {}
    keys = {}
    for name in call.after.witness:
        if name.startswith("keys-") and (arrived := witnessed(call, name)):
            keys[name] = arrived
    return keys


def _other_files(state: State | None) -> set[str]:
    if state is None or state.other_files is None:
        return set()
    return set(state.other_files)
