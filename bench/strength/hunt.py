"""Play the cells that reach each mutant, until one fails or none is left.

Most mutants fall to the first cell, which each plays alone. The rest then share servers, and play
more cells in each round. A mutant counts as caught only by a cell that it has played alone.
"""

import itertools
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from bench.strength.operators import Mutant, apply
from bench.strength.source import PortSource, running_from
from bench.strength.survey import Survey, what_fails
from harness.scheduling.cells import Played
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.schedule import run_cells
from harness.support.progress import Progress

_GROWTH = 4  # each round gives a mutant this many times the cells of the last


@dataclass(frozen=True)
class Batch:
    """Some cells, to be played on a server that has all of these mutants."""

    mutants: tuple[Mutant, ...]
    cells: tuple[str, ...]


class Hunt:
    """Call `run`, and then read `caught`."""

    def __init__(self, plan: Plan, survey: Survey, mutants: list[Mutant]) -> None:
        self._plan = plan
        (self._prepared,) = plan.prepared_subjects.values()
        self._source = PortSource.of(self._prepared)
        self._cells = {cell.id: cell for cell in plan.cells}
        self._untried = {mutant: survey.cells_for(mutant) for mutant in mutants}
        self.caught: dict[Mutant, str] = {}  # with the clause and the scenario

    def run(self, progress: Progress) -> None:
        self._try_alone({mutant: self._untried[mutant][0] for mutant in self._open()})
        size = _GROWTH
        while self._open():
            progress(f"{len(self.caught)} caught; {len(self._open())} have more cells to play")
            self._try_alone(self._try_together(size))
            size *= _GROWTH

    def _open(self) -> list[Mutant]:
        return [mutant for mutant, cells in self._untried.items() if cells]

    def _try_alone(self, cells: dict[Mutant, str]) -> None:
        batches = [Batch((mutant,), (cell,)) for mutant, cell in cells.items()]
        failures = self._play(batches)
        for batch in batches:
            (mutant,), (cell,) = batch.mutants, batch.cells
            self._untried[mutant].remove(cell)
            if clause := failures[batch, cell]:
                self.caught[mutant] = f"{clause} in {self._cells[cell].key.scenario}"
                self._untried[mutant] = []

    def _try_together(self, size: int) -> dict[Mutant, str]:
        """Play each one's next cells. Gives the suspects, each with a cell that failed."""
        batches = []
        for group in _in_groups(self._open()):
            cells = {cell for mutant in group for cell in self._untried[mutant][:size]}
            batches.append(Batch(group, tuple(sorted(cells))))
        suspects: dict[Mutant, str] = {}
        for (batch, cell), clause in self._play(batches).items():
            for mutant in batch.mutants:
                if cell not in self._untried[mutant]:
                    continue
                if clause:
                    suspects.setdefault(mutant, cell)
                else:
                    self._untried[mutant].remove(cell)
        return suspects

    def _play(self, batches: list[Batch]) -> dict[tuple[Batch, str], str]:
        """For each cell of each batch, a clause that failed, or "" if none did."""
        subjects = {}
        planned: dict[PlannedCell, tuple[Batch, str]] = {}
        failures = {}
        with tempfile.TemporaryDirectory(prefix="strength-") as temporary:
            # Each batch is a subject of its own, and its number tells its cells from the others'.
            for number, batch in enumerate(batches, 1):
                name = str(number)
                self._write(batch.mutants, Path(temporary, name))
                subjects[name] = running_from(self._prepared, Path(temporary, name))
                for cell in batch.cells:
                    planned[replace(self._cells[cell], subject=name, repeat=number)] = batch, cell
            by_id = {cell.id: place for cell, place in planned.items()}

            def take(played: Played) -> None:
                failures[by_id[played.cell]] = what_fails(played, self._prepared.baseline)

            plan = replace(self._plan, prepared_subjects=subjects, cells=list(planned))
            run_cells(plan, None, take)
        return failures

    def _write(self, mutants: tuple[Mutant, ...], folder: Path) -> None:
        trees = {mutant.file: self._source.parse(mutant.file) for mutant in mutants}
        for file, tree in trees.items():
            apply(list(mutants), file, tree)
        self._source.copy(folder, trees)


def _in_groups(mutants: list[Mutant]) -> list[tuple[Mutant, ...]]:
    """As few groups as keep apart the mutants of one function, which could hide each other."""
    by_function = defaultdict(list)
    for mutant in mutants:
        by_function[mutant.file, mutant.function].append(mutant)
    groups = []
    for group in itertools.zip_longest(*by_function.values()):
        groups.append(tuple(mutant for mutant in group if mutant is not None))
    return groups
