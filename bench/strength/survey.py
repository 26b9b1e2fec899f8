"""Which cells reach each line of the port, when it has no mutant in it.

Finding that takes a whole run, so what each cell reached is kept in the cache. A cell is played
again only when its scenario has changed, or what the adapter sends for it.
"""

from collections import defaultdict
from dataclasses import replace

from bench.strength.operators import Mutant
from bench.strength.probes import Probe, ProbedCells
from bench.strength.quick import what_fails
from harness.install.cache import digest
from harness.model.scenario import operation_of, scenario_to_json
from harness.model.stored import Record, from_json, to_json
from harness.scheduling.cells import Played
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.schedule import default_jobs, expected_cost
from harness.scheduling.workers.jobs import WorkerGroup, WorkerJob
from harness.scheduling.workers.pool import run_on_workers
from harness.support.errors import ConformError
from harness.support.files import Json, read_json, write_json
from harness.support.paths import cache_dir


class _Reached(Record, frozen=True):
    """What one play of a cell reached."""

    seconds: float
    hits: list[tuple[int, int]]  # a probe's number, and how often


class Survey:
    """Call `play` for the cells that are `unknown`, and then read `reach`."""

    def __init__(self, plan: Plan, probes: list[Probe], use_cache: bool) -> None:
        self._plan = plan
        self._probes = probes
        self._cells = {cell.id: cell for cell in plan.cells}
        (self._prepared,) = plan.prepared_subjects.values()
        self._folder = cache_dir() / "strength" / digest(self._prepared.subject.id, probes)
        # By probe, and then by cell: how often the cell reaches it.
        self.reach: dict[Probe, dict[str, int]] = defaultdict(dict)
        self.seconds: dict[str, float] = {}  # by cell
        self.failing: dict[str, str] = {}  # by cell, what fails even so
        self.played: set[str] = set()  # the cells that were not taken from the cache
        for cell in plan.cells:
            file = self._folder / self._file_name(cell)
            if use_cache and file.exists():
                self._add(cell.id, from_json(read_json(file), _Reached))

    @property
    def unknown(self) -> list[str]:
        return [cell for cell in self._cells if cell not in self.seconds]

    def cells_for(self, mutant: Mutant) -> list[str]:
        """The cells that reach the mutant. Those that may catch it soonest come first."""
        hits = self.reach[Probe(mutant.file, mutant.function, mutant.line)]
        cells = [cell for cell in hits if cell not in self.failing]
        cells.sort(key=lambda cell: (-hits[cell] / self.seconds[cell], cell))
        if not mutant.function.startswith("register"):
            return cells
        # Every cell rests on how the tools were registered, though only a server's first runs that.
        about_the_tools = []
        for cell in self._plan.cells:
            if self._plan.scenarios[cell.key.scenario].settings.checks_adapter:
                about_the_tools.append(cell.id)
        usable = [cell for cell in about_the_tools if cell not in self.failing]
        return list(dict.fromkeys(usable + cells))

    def play(self, cells: list[str]) -> None:
        """Play these cells with no mutant."""
        if not cells:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        planned = sorted((self._cells[cell] for cell in cells), key=self._cost, reverse=True)
        runner = f"{ProbedCells.__module__}:{ProbedCells.__name__}"
        plan = replace(self._plan, cells=planned)
        job = WorkerJob(runner, plan.to_json(), [cell.id for cell in planned])
        jobs = min(default_jobs(), len(planned))
        run_on_workers([WorkerGroup(job, jobs)], self._take, give_up)

    def _cost(self, cell: PlannedCell) -> float:
        return expected_cost(cell.key.scenario, self._plan.scenarios[cell.key.scenario])

    def _take(self, message: Json) -> None:
        played = from_json(message["played"], Played)
        reached = _Reached(played.seconds, message["hits"])
        self._add(played.cell, reached)
        self.played.add(played.cell)
        file = self._folder / self._file_name(self._cells[played.cell])
        if failure := what_fails(played, self._prepared.baseline):
            self.failing[played.cell] = failure
            file.unlink(missing_ok=True)  # so that the next run looks again
        else:
            write_json(file, to_json(reached))

    def _add(self, cell: str, reached: _Reached) -> None:
        self.seconds[cell] = reached.seconds
        for number, times in reached.hits:
            self.reach[self._probes[number]][cell] = times

    def _file_name(self, cell: PlannedCell) -> str:
        """It changes with anything in the contract or the adapter that shapes the cell's calls."""
        scenario = self._plan.scenarios[cell.key.scenario]
        surface = self._prepared.surface
        sent = []
        for name in sorted({operation_of(step) for step in scenario.steps}):
            if mapping := surface.operations.get(name):
                calls = [(call.tool, call.arguments) for call in mapping.calls]
                sent.append((calls, mapping.needs, mapping.not_by, mapping.left_out))
        addresses = surface.conventions.get("addresses")
        parts = (cell.id, scenario_to_json(scenario), to_json(surface.launch), addresses, sent)
        return f"{digest(*parts)}.json"


def give_up() -> None:
    raise ConformError("A worker died, so its cell is lost.", "Run it again.")
