"""Find the cells whose repeats disagree."""

from collections import defaultdict

from harness.model.keys import Key
from harness.model.results import Result, cell_id, keys_in

# A clause with an outcome that is no pass, or the key of a new finding.
_Problem = tuple[str, str] | Key


def flaky_cells(results: list[Result]) -> list[str]:
    """The ids of the cells whose repeats did not all go wrong in the same way, or all go right."""
    # For each cell, by the id of its first repeat, what went wrong in each of its repeats.
    problems: dict[str, dict[str, set[_Problem]]] = defaultdict(dict)
    for result in results:
        repeats = problems[cell_id(result)]
        repeats.setdefault(result.cell, set()).update(_problems_in(result))

    flaky = []
    for cell, repeats in problems.items():
        first, *others = repeats.values()
        if any(other != first for other in others):
            flaky.append(cell)
    return flaky


def _problems_in(result: Result) -> list[_Problem]:
    problems: list[_Problem] = []
    if result.outcome not in ("pass", "unsupported"):
        problems.append((result.clause, result.outcome))
    for key, finding in keys_in(result).items():
        if finding and not finding.known:
            problems.append(key)
    return problems
