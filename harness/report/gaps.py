"""Why a release has no verdict on a scenario. Every view tells the reasons apart in these words."""

from enum import Enum

from harness.adapters.support import too_old
from harness.contract.scenarios import bundled_scenario
from harness.model.adapter import OperationMapping
from harness.model.ports import NEWEST_TMUX
from harness.model.results import EXAMINED, Cell
from harness.model.scenario import OperationStep
from harness.model.subject import Subject
from harness.report.summary import word_for


class Gap(Enum):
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


def gap_of(subject: Subject, cell: Cell | None) -> Gap | None:
    """None if the cell has a verdict."""
    if cell is None:
        return Gap.NOT_RUN
    if cell.outcome in EXAMINED:
        return None
    if cell.outcome != "unsupported":
        return Gap.NO_VERDICT
    if word_for(cell) != "unsupported":
        return Gap.REFUSED
    scenario = bundled_scenario(cell.scenario)
    if subject.surface and too_old(subject.surface.minimum_tmux, cell.tmux):
        return Gap.OLD_TMUX
    if scenario is None:
        return Gap.LACKS
    if too_old(scenario.data.settings.minimum_tmux, cell.tmux):
        return Gap.OLD_TMUX
    gaps = set()
    for step in scenario.data.steps:
        if isinstance(step, OperationStep) and not step.aside:
            gaps.add(gap_of_operation(subject, step.op))
    # Whichever the user can do something about comes first.
    for gap in (Gap.OLD_TMUX, Gap.NOT_MAPPED):
        if gap in gaps:
            return gap
    return Gap.LACKS


def gap_of_operation(subject: Subject, operation: str) -> Gap | None:
    """None if the adapter can make the call on this tmux."""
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
