"""Is an error true, where it says that nothing was done or that the call can be made again?"""

from collections.abc import Iterator

from harness.evidence.effects import effect_of_refused, target_that_went_for_good
from harness.evidence.view import Call, View
from harness.findings.finding import Finding, broken, check, held
from harness.model.wire import dig


@check("error.effects", "error.retry")
def an_error_is_held_to_what_it_claims(view: View) -> Iterator[Finding]:
    for call in view.calls():
        if call.answer.status != "refusal" or not call.before or not call.after:
            continue
        # "It may have been done" and "do not retry" are always safe to say.
        if call.answer.says_nothing_was_done:
            yield _without_effect("error.effects", call)
        elif call.answer.says_nothing_was_done is False:
            yield held("error.effects", call)
        if call.answer.says_to_retry:
            yield _retry(view, call)
        elif call.answer.says_to_retry is False:
            yield held("error.retry", call)


def _without_effect(clause: str, call: Call) -> Finding:
    if sign := effect_of_refused(call):
        return broken(clause, call, "wrong-answer", sign, error=call.error_message)
    return held(clause, call)


def _retry(view: View, call: Call) -> Finding:
    promises_a_chance = view.surface.errors.get("retry_means") == "may-succeed"
    if promises_a_chance and (id := target_that_went_for_good(view, call)):
        return broken("error.retry", call, "wrong-answer", "target", id=id)
    if dig(view.tools, call.exchanges[-1].tool, "annotations", "idempotentHint") is True:
        return held("error.retry", call)  # doing it twice is as safe as doing it once
    return _without_effect("error.retry", call)
