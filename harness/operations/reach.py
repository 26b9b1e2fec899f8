"""Which panes did input reach, and does the reply name just those?"""

from collections.abc import Iterator

from harness.evidence.view import Call, View
from harness.findings.finding import Finding, check, verdict
from harness.operations.input import synchronized_with, witnessed


@check("keys.reach")
def input_reaches_the_panes_that_it_should(view: View) -> Iterator[Finding]:
    for call in view.successes_on("keys.arrive"):
        if not call.after or f"keys-{call.pane}" not in call.after.witness:
            continue
        reached = _panes_with_new_keys(call)
        # In a call that nothing disturbed, state.unchanged judges this.
        if call.observed.disturbed_at is not None:
            yield _only_its_own(view, call, reached)
        said = call.answer.fields.get("reached")
        if said is not None and reached:
            recorded = sorted(pane for pane in said if f"keys-{pane}" in call.after.witness)
            is_true = recorded == reached
            yield verdict(
                "keys.reach", call, is_true, "wrong-answer", expected=reached, actual=sorted(said)
            )


def _panes_with_new_keys(call: Call) -> list[str]:
    assert call.after
    panes = []
    for name in call.after.witness:
        if name.startswith("keys-") and witnessed(call, name):
            panes.append(name.removeprefix("keys-"))
    return sorted(panes)


def _only_its_own(view: View, call: Call, reached: list[str]) -> Finding:
    """A pane that is synchronized with the target gets all that the target gets, or nothing."""
    may_reach = [] if view.declares("synchronized_keys", "stay") else synchronized_with(call)
    sent = witnessed(call, f"keys-{call.pane}")
    strays = []
    for pane in reached:
        is_a_fair_copy = pane in may_reach and witnessed(call, f"keys-{pane}") == sent
        if pane != call.pane and not is_a_fair_copy:
            strays.append(pane)
    return verdict("keys.reach", call, not strays, "wrong-target", panes=strays)
