"""The command that shows a result again, and what a reader must know before trying it."""

from harness.model.results import Cell, Result, is_intermittent
from harness.report.outcomes import area_of


def rerun_of(cell: Cell, result: Result) -> list[str]:
    """The command that shows this result again, as a failure."""
    if result.outcome == "known" and not cell.rerun_by:
        return [*cell.rerun, "--no-baseline"]
    return list(cell.rerun)


def rerun_note(cell: Cell, result: Result | None = None) -> str:
    """A warning if the rerun command has not shown the result, or the cell if none is given."""
    if _did_not_come_back(cell, result):
        return (
            "Intermittent: a finding was seen once, and this command did not show it again. "
            "It still counts, and the cell's recording has it."
        )
    if result and result.rerun_untried and not cell.rerun_by:
        return "It was seen on a server that had served other scenarios. This command is untried."
    return ""


def is_intermittent_exploration(cell: Cell) -> bool:
    """An exploration makes a cell for one failure, so it marks the cell and not the result."""
    return cell.intermittent and area_of(cell.scenario) == "explore"


def _did_not_come_back(cell: Cell, result: Result | None) -> bool:
    if result is None:
        return cell.intermittent
    return is_intermittent(result) or is_intermittent_exploration(cell)
