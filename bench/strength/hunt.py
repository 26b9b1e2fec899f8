"""Play the cells that reach each mutant, until one fails or none is left.

Most mutants fall to their first few cells, which each plays alone. The rest then share servers.
A mutant counts as caught only by a cell that fails on a new server that has no other mutant.
"""

import itertools
import shutil
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bench.strength.operators import Mutant, apply
from bench.strength.quick import QuickRunner, what_fails
from bench.strength.source import PortSource, running_from
from bench.strength.survey import Survey, give_up
from harness.install.cache import digest
from harness.model.stored import Record, from_json, to_json
from harness.scheduling.plan import Plan
from harness.scheduling.schedule import default_jobs
from harness.scheduling.workers.jobs import Send, WorkerGroup, WorkerJob
from harness.scheduling.workers.pool import run_on_workers
from harness.support.files import Json
from harness.support.progress import Progress

_CELLS_ALONE = 3


class _Task(Record, frozen=True):
    """Some cells, to be played on a server that has these mutants."""

    mutants: list[Mutant]
    # By cell, the indexes of the mutants that it reaches. The likeliest to fail it come first.
    cells: dict[str, list[int]]


class Hunt:
    """Call `run`, and then read `caught`."""

    def __init__(self, plan: Plan, survey: Survey, mutants: list[Mutant]) -> None:
        self._plan = plan
        self._survey = survey
        self._mutants = {mutant.id: mutant for mutant in mutants}
        self._scenarios = {cell.id: cell.key.scenario for cell in plan.cells}
        self._catching: dict[Mutant, str] = {}  # the cell
        self.caught: dict[Mutant, str] = {}  # with the clause and the scenario

    def run(self, progress: Progress) -> None:
        left = list(self._mutants.values())
        while left:
            self._play(self._tasks_alone(left))
            left = [mutant for mutant in left if mutant not in self.caught]
            progress(f"{len(self.caught)} caught; {len(left)} go on to the rest of their cells")
            self._play(self._tasks_together(left))
            left = self._take_back_false_catches()

    def _tasks_alone(self, mutants: list[Mutant]) -> list[_Task]:
        tasks = []
        for mutant in mutants:
            if cells := self._survey.cells_for(mutant)[:_CELLS_ALONE]:
                tasks.append(_Task([mutant], {cell: [0] for cell in cells}))
        return tasks

    def _tasks_together(self, mutants: list[Mutant]) -> list[_Task]:
        """One for each cell of each group. Every mutant's likelier cells come before the rest."""
        cells = {mutant: self._survey.cells_for(mutant)[_CELLS_ALONE:] for mutant in mutants}
        narrowest_first = sorted(filter(cells.get, mutants), key=lambda each: len(cells[each]))
        tasks = []
        for group in _in_groups(narrowest_first):
            in_turn = itertools.chain(*itertools.zip_longest(*(cells[each] for each in group)))
            for cell in dict.fromkeys(filter(None, in_turn)):
                reached = [index for index, each in enumerate(group) if cell in cells[each]]
                tasks.append(_Task(group, {cell: reached}))
        return tasks

    def _take_back_false_catches(self) -> list[Mutant]:
        """A cell that was taken from the cache may now fail with no mutant at all."""
        self._survey.play(sorted(set(self._catching.values()) - self._survey.played))
        false = [each for each, cell in self._catching.items() if cell in self._survey.failing]
        for mutant in false:
            del self._catching[mutant], self.caught[mutant]
        return false

    def _play(self, tasks: list[_Task]) -> None:
        if not tasks:
            return
        with tempfile.TemporaryDirectory(prefix="strength-") as caught:
            arguments = {"plan": self._plan.to_json(), "tasks": to_json(tasks), "caught": caught}
            names = [str(number) for number in range(len(tasks))]
            job = WorkerJob(f"{Hunter.__module__}:{Hunter.__name__}", arguments, names)
            run_on_workers([WorkerGroup(job, min(default_jobs(), len(tasks)))], self._take, give_up)

    def _take(self, message: Json) -> None:
        mutant = self._mutants[message["mutant"]]
        self._catching[mutant] = message["cell"]
        self.caught[mutant] = f"{message['clause']} in {self._scenarios[message['cell']]}"


def _in_groups(mutants: list[Mutant]) -> list[list[Mutant]]:
    """As few groups as keep apart the mutants of one function, which could hide each other."""
    by_function = defaultdict(list)
    for mutant in mutants:
        by_function[mutant.file, mutant.function].append(mutant)
    groups = []
    for group in itertools.zip_longest(*by_function.values()):
        groups.append([mutant for mutant in group if mutant is not None])
    return groups


class _Server:
    """A copy of the port with some mutants in it, and the process that runs it."""

    def __init__(self, plan: Plan, mutants: list[Mutant]) -> None:
        ((name, prepared),) = plan.prepared_subjects.items()
        self.mutants = mutants
        self.is_new = True
        self._baseline = prepared.baseline
        self._cells = {cell.id: cell for cell in plan.cells}
        self._folder = Path(tempfile.mkdtemp(prefix="strength-"))
        source = PortSource.of(prepared)
        trees = {mutant.file: source.parse(mutant.file) for mutant in mutants}
        for file, tree in trees.items():
            apply(mutants, file, tree)
        source.copy(self._folder, trees)
        subjects = {name: running_from(prepared, self._folder)}
        self._runner = QuickRunner(replace(plan, prepared_subjects=subjects))

    def what_fails(self, cell: str) -> str:
        self.is_new = False
        return what_fails(self._runner.play(self._cells[cell]), self._baseline)

    def close(self) -> None:
        self._runner.close()
        shutil.rmtree(self._folder)


class Hunter:
    """A worker's side of the job. Workers tell each other of a catch by a file in one folder."""

    def __init__(self, arguments: Json) -> None:
        self._plan = Plan.from_json(arguments["plan"])
        self._tasks = from_json(arguments["tasks"], list[_Task])
        self._caught = Path(arguments["caught"])
        self._server: _Server | None = None

    def run(self, index: int, send: Send) -> None:
        task = self._tasks[index]
        for cell, numbers in task.cells.items():
            reached = [task.mutants[number] for number in numbers]
            # After a catch, the cell is played again for the other mutants that it reaches.
            while catch := self._try(cell, task.mutants, reached):
                mutant, clause = catch
                self._mark_of(mutant).touch()
                send({"mutant": mutant.id, "cell": cell, "clause": clause})

    def _try(
        self, cell: str, group: list[Mutant], reached: list[Mutant]
    ) -> tuple[Mutant, str] | None:
        """A mutant that the cell catches, with the clause that it breaks."""
        suspects = self._uncaught(reached)
        if not suspects:
            return None
        server = self._server_for(group, reached)
        needs_no_proof = server.is_new and server.mutants == suspects[:1]
        clause = server.what_fails(cell)
        if not clause:
            return None
        self.close()
        if needs_no_proof:
            return suspects[0], clause
        for mutant in self._uncaught(suspects):
            self._server = _Server(self._plan, [mutant])
            clause = self._server.what_fails(cell)
            self.close()
            if clause:
                return mutant, clause
        return None

    def _server_for(self, group: list[Mutant], reached: list[Mutant]) -> _Server:
        """The last one will do if it has all that are uncaught, and no other that is reached."""
        wanted = self._uncaught(group)
        if self._server:
            has = set(self._server.mutants)
            if set(wanted) <= has <= set(group) and has & set(reached) <= set(wanted):
                return self._server
        self.close()
        self._server = _Server(self._plan, wanted)
        return self._server

    def _uncaught(self, mutants: list[Mutant]) -> list[Mutant]:
        return [mutant for mutant in mutants if not self._mark_of(mutant).exists()]

    def _mark_of(self, mutant: Mutant) -> Path:
        return self._caught / digest(mutant.id)

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = None
