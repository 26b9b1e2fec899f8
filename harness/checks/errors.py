"""Is a refusal one that the server meant, and does it say what was wrong?"""

import json
from collections.abc import Iterator

from harness.contract.operations import operations
from harness.evidence.errors import is_internal, shows_an_exception
from harness.evidence.refusals import allowed_refusal, is_beyond_a_limit
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, verdict
from harness.model.scenario import ProbeStep
from harness.model.wire import dig, text_of


@check("error.explains", "promise.kept")
def a_missing_target_is_explained(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if not call.target or not call.target[1] or call.answer.status != "refusal":
            continue
        if not call.before or call.target_rows(call.before):
            continue
        if call.before.configuration is None or not call.before.rows:
            continue  # with no tmux at all, that is the thing to say
        said = call.error_message
        if is_internal(call):
            yield broken("error.explains", call, "wrong-answer", "internal", error=said)
            continue
        is_named = _names_its_target(call)
        if not is_named and is_beyond_a_limit(view, call):
            continue  # the call had two things wrong, and the error may speak of either
        yield verdict("error.explains", call, is_named, "wrong-answer", "target", error=said)
        if view.promises("named-targets"):
            yield verdict("promise.kept", call, is_named, "altered", "named-targets", error=said)


def _names_its_target(call: Call) -> bool:
    error = call.answer.error_text + json.dumps(call.exchanges[-1].response)
    names = [id for _, id in call.targets[:1]]
    for placeholder, value in call.log.values.items():
        if placeholder.endswith((".id", ".name")):
            names.append(value)
    # Within the JSON of the response, a name may be escaped.
    return any(name in error or json.dumps(name)[1:-1] in error for name in names)


@check("error.handled")
def a_refusal_shows_no_exception(view: View) -> Iterator[Finding]:
    for call in view.calls():
        errors = [row["error"] for row in call.answer.rows if row.get("error")]
        if call.answer.status == "refusal" and _may_be_refused(view, call):
            errors.append(call.error_message)
        for error in errors:
            is_handled = not shows_an_exception(str(error))
            yield verdict("error.handled", call, is_handled, "malformed", "call", error=error)


def _may_be_refused(view: View, call: Call) -> bool:
    """Otherwise the refusal breaks a clause of its own, whatever its words."""
    if call.expects("timed_out", "ended"):
        return False
    if call.expect.outcome in ("refusal", "as-tmux") or allowed_refusal(view, call):
        return True
    return call.expects("guarded", "convention", "failure", "found")


@check("error.handled")
def a_spoilt_call_shows_no_exception(view: View) -> Iterator[Finding]:
    for step in view.probes("spoilt.each_argument"):
        assert isinstance(step.spec, ProbeStep)
        operation = operations()[step.spec.options["op"]]
        sent = [each for each in step.exchanges if each.label == "spoilt"]
        for argument, exchange in zip(step.observed.spoilt, sent, strict=True):
            if not exchange.refused and not operation.is_batch:  # that has errors in its rows
                continue
            error = text_of(exchange.result) or str(dig(exchange.response, "error", "message"))
            yield verdict(
                "error.handled",
                exchange,
                not shows_an_exception(error),
                "malformed",
                argument,
                subject=operation.name,
                given=dig(exchange.arguments, argument),
                error=error,
            )
