"""Each figure that several reports give is counted here, so that they all agree."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from harness.model.coverage import ToolCoverage
from harness.model.results import Cell, unjudged_calls
from harness.model.run import Run
from harness.report.outcomes import is_partial, word_for
from harness.support.text import count

# All that `word_for` can give, the worst first.
_CELL_WORDS = (
    *("fail", "error", "warn", "known", "blocked", "pass"),
    *("refused", "limited", "declared", "unsupported"),
)
# For those that do not speak for themselves.
_MEANINGS = {
    "refused": "the server refused a call that it was free to refuse",
    "limited": "the call was beyond a limit that the server states",
    "declared": "the adapter declares what the server did",
    "unsupported": "the port lacks what the scenario needs",
}


class JudgedCount(NamedTuple):
    """How many of the tools or arguments that a server lists were judged."""

    judged: int
    listed: int


class CellCount(NamedTuple):
    """How many cells have one outcome."""

    word: str  # as `word_for` gives it
    cells: int
    in_part: int  # how many of them passed only in part


def count_tools(tools: Mapping[str, ToolCoverage]) -> JudgedCount:
    judged = sum(tool.status == "judged" for tool in tools.values())
    return JudgedCount(judged, len(tools))


def count_arguments(tools: Mapping[str, ToolCoverage]) -> JudgedCount:
    reaches: list[str] = []
    for tool in tools.values():
        reaches += [*tool.arguments.values(), *tool.keys.values()]
    return JudgedCount(reaches.count("judged"), len(reaches))


def count_fields(tools: Mapping[str, ToolCoverage]) -> JudgedCount:
    reaches: list[str] = []
    for tool in tools.values():
        reaches += tool.fields.values()
    return JudgedCount(reaches.count("judged"), len(reaches))


def count_passed_checks(run: Run) -> int:
    return sum(result.outcome == "pass" for result in run.results)


def count_cells(cells: list[Cell]) -> list[CellCount]:
    """A count for each outcome that some cell has, the worst first."""
    totals = Counter(map(word_for, cells))
    in_part = Counter(word_for(cell) for cell in cells if is_partial(cell))
    return [CellCount(word, totals[word], in_part[word]) for word in _CELL_WORDS if totals[word]]


def tally(cells: list[Cell]) -> str:
    """The cells' outcomes in brief, such as `2 fail, 9 pass (1 in part)`."""
    parts = []
    for counted in count_cells(cells):
        part = f"{counted.cells} {counted.word}"
        if counted.in_part:
            part += f" ({counted.in_part} in part)"
        parts.append(part)
    return ", ".join(parts)


def meanings_of_words(cells: list[Cell]) -> str:
    """What the less obvious words of their tally mean. Empty if it has none."""
    sentences = []
    for counted in count_cells(cells):
        if counted.in_part:
            sentences.append("In part: some checks could not be made.")
        if counted.word in _MEANINGS:
            sentences.append(f"{counted.word.capitalize()}: {_MEANINGS[counted.word]}.")
    return " ".join(sentences)


def unjudged_calls_in_words(cells: list[Cell]) -> str:
    """The calls that were neither passed nor failed, such as `3 allowed refusals`."""
    calls = unjudged_calls(cells)
    parts = []
    if calls.refusals:
        parts.append(count(calls.refusals, "allowed refusal"))
    if calls.limits:
        parts.append(count(calls.limits, "declared limit"))
    if calls.choices:
        parts.append(count(calls.choices, "declared choice"))
    return ", ".join(parts)
