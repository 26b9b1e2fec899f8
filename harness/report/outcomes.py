"""The signs and words for the outcome of a cell, or of an area's cells."""

from collections import defaultdict
from typing import NamedTuple

from harness.model.results import Cell, Outcome, worst
from harness.model.run import Run

BROKEN: frozenset[Outcome] = frozenset({"fail", "warn", "known"})  # the port broke a clause
SIGNS: dict[Outcome, str] = {
    "pass": "✓",
    "fail": "✗",
    "warn": "▲",
    "known": "◆",
    "unsupported": "–",
    "blocked": "⊘",
    "error": "?",
}
PARTIAL_SIGN = "◐"
LEGEND = [f"{sign} {outcome}" for outcome, sign in SIGNS.items()]
LEGEND.append(f"{PARTIAL_SIGN} judged only in part")
MEANINGS: dict[Outcome, str] = {
    "pass": "nothing wrong was found",
    "fail": "it breaks a rule that must hold, and is not a known fault",
    "warn": "it breaks a rule that should hold, and is not a known fault",
    "known": "a fault that the port's baseline lists",
    "unsupported": "the port lacks it, or may refuse it",
    "blocked": "an earlier step failed",
    "error": "no verdict",
}


class AreaScore(NamedTuple):
    """One entry of the matrix."""

    outcome: Outcome
    text: str  # such as `✗ 2/14`, or `✓ 14` if all the cells have that outcome


def is_partial(cell: Cell) -> bool:
    """Whether the cell passed, but some of its checks could not be made."""
    return cell.outcome == "pass" and bool(cell.gaps or cell.in_part)


def word_for(cell: Cell) -> str:
    """The cell's outcome. For an unsupported cell that was played, why it has no verdict."""
    if cell.outcome != "unsupported":
        return cell.outcome
    if cell.refusals:
        return "refused"
    if cell.limits:
        return "limited"
    if cell.choices:
        return "declared"
    return "unsupported"


def area_of(scenario: str) -> str:
    return scenario.partition("/")[0]


def by_area(run: Run) -> dict[str, dict[str, list[Cell]]]:
    """The run's cells by their area, and then by the id of their subject."""
    grid: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in run.cells:
        grid[area_of(cell.scenario)][cell.subject].append(cell)
    return dict(sorted(grid.items()))


def score(cells: list[Cell]) -> AreaScore:
    """The worst outcome of some cells, and how many of them have it."""
    outcome = worst(cell.outcome for cell in cells)
    sign = SIGNS[outcome]
    number = sum(cell.outcome == outcome for cell in cells)
    partial = sum(map(is_partial, cells))
    if outcome == "pass" and partial:
        # A plain tick would claim more than was checked.
        sign = PARTIAL_SIGN
        number = partial
    if number == len(cells):
        return AreaScore(outcome, f"{sign} {number}")
    return AreaScore(outcome, f"{sign} {number}/{len(cells)}")
