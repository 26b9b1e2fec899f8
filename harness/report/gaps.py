"""Why a release has no verdict on a scenario. Every view tells the reasons apart in these words."""

from enum import Enum

from harness.adapters.support import too_old
from harness.contract.scenarios import bundled_scenario
from harness.model.adapter import OperationMapping
from harness.model.ports import NEWEST_TMUX
from harness.model.results import EXAMINED, Cell
from harness.model.scenario import OperationStep
from harness.model.subject import Subject
from harness.report.outcomes import word_for


class Gap(Enum):
    """A reason for no verdict. Its value is its words, and ADVICE says what to do about it."""

    LACKS = "the port lacks it"
    OLD_TMUX = "this tmux is too old"
    NOT_MAPPED = "not mapped"
    REFUSED = "refused or declared"
    NO_VERDICT = "no verdict"
    NOT_RUN = "not run"


ADVICE = {
    Gap.LACKS: "That is no fault. Only the port can add the tool, argument or revision.",
    Gap.OLD_TMUX: f"Run it with a newer tmux, such as `--tmux {NEWEST_TMUX}`.",
    Gap.NOT_MAPPED: "Map the operation in the adapter, or declare it as a gap.",
    Gap.REFUSED: "The port turned down an awkward value, as it may, or made a declared choice.",
    Gap.NO_VERDICT: "Clear the error, or mend the fault that blocked it.",
    Gap.NOT_RUN: "Run the port live, on the whole contract.",
}


def gap_of(subject: Subject, cell: Cell) -> Gap | None:
    """Why the cell has no verdict, or None if it has one."""
    if cell.outcome in EXAMINED:
        return None
    if cell.outcome != "unsupported":
        return Gap.NO_VERDICT
    if word_for(cell) != "unsupported":
        return Gap.REFUSED
    return _why_unsupported(subject, cell)


def _why_unsupported(subject: Subject, cell: Cell) -> Gap:
    scenario = bundled_scenario(cell.scenario)
    if subject.surface and too_old(subject.surface.minimum_tmux, cell.tmux):
        return Gap.OLD_TMUX
    if scenario is None:  # it is one of the user's own, so we cannot see its steps
        return Gap.LACKS
    if too_old(scenario.data.settings.minimum_tmux, cell.tmux):
        return Gap.OLD_TMUX
    gaps = set()
    for step in scenario.data.steps:
        if isinstance(step, OperationStep) and not step.aside:
            gaps.add(_gap_of_operation(subject, step.op))
    # Whichever the user can do something about comes first.
    for gap in (Gap.OLD_TMUX, Gap.NOT_MAPPED):
        if gap in gaps:
            return gap
    return Gap.LACKS


def _gap_of_operation(subject: Subject, operation: str) -> Gap | None:
    """Why the adapter cannot make the call on this tmux, or None if it can."""
    surface = subject.surface
    if surface is None:
        return Gap.NOT_MAPPED
    if mapping := surface.operations.get(operation):
        minimums = (mapping.minimum_tmux, surface.minimum_tmux)
        return Gap.OLD_TMUX if any(too_old(each, subject.tmux) for each in minimums) else None
    if surface.gaps.get(operation):
        return Gap.LACKS
    return Gap.NOT_MAPPED


def mapping_of(subject: Subject, operation: str) -> OperationMapping | None:
    """How the subject's adapter does the operation, if it does."""
    return subject.surface.operations.get(operation) if subject.surface else None
