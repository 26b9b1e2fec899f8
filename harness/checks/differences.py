"""Turn the differences between tmux and its twin into findings, one for each part of tmux."""

from collections.abc import Iterator

from harness.evidence.facts import EXISTS, REMOVED, TmuxDifference
from harness.evidence.view import Step
from harness.findings.finding import Finding, broken, held
from harness.model.keys import Kind

NOT_SET = "(not set)"


def findings_on(
    clause: str, step: Step, differences: list[TmuxDifference], beside: list[TmuxDifference]
) -> Iterator[Finding]:
    """A broken finding for each difference, or one that holds if there is none.

    `beside` is all of the step's differences, which show where a misplaced change went.
    """
    if not differences:
        yield held(clause, step)
    for difference in differences:
        kind = _kind_of(difference, beside)
        if difference.aspect == EXISTS:
            yield broken(clause, step, kind, difference.part, difference=difference)
            continue
        yield broken(
            clause,
            step,
            kind,
            difference.part,
            expected=_or_not_set(difference.expected),
            actual=_or_not_set(difference.actual),
            difference=difference,
        )


def _kind_of(difference: TmuxDifference, beside: list[TmuxDifference]) -> Kind:
    if not difference.was_asked:
        return "left-behind" if difference.is_addition else "side-effect"
    if difference.was_changed:
        return "altered"
    # The change that was asked for is missing. It may have been made to something else.
    for other in beside:
        is_elsewhere = not other.was_asked and other.owner != difference.owner
        is_same_change = other.aspect == difference.aspect and other.actual == difference.expected
        if is_elsewhere and is_same_change:
            return "wrong-target"
    return "not-done"


def _or_not_set(value: object) -> object:
    return NOT_SET if value in (None, REMOVED) else value
