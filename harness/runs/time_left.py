"""Estimate how long the rest of a run will take."""

from collections import defaultdict
from dataclasses import dataclass

from harness.scheduling.cells import needs_own_process
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.schedule import expected_cost

_FEWEST_CELLS = 10  # the first few say too little of the rest


@dataclass
class _Tally:
    """Some cells, by their expected cost, and the time that those which have ended took."""

    cost_left: float = 0.0
    cost_done: float = 0.0
    seconds: float = 0.0


class TimeLeft:
    """Call `expect` for each cell that will be played, and `note` as each one ends.

    A count of cells would mislead, since the longest go first. So each is weighed by its expected
    cost, and by how long the cells like it have taken: those of the same subject, which also
    start a server or also use a kept one.
    """

    def __init__(self) -> None:
        self._tallies: dict[tuple[str, bool], _Tally] = defaultdict(_Tally)
        self._waiting: dict[str, tuple[_Tally, float]] = {}  # by id, with the cell's cost
        self._ended = 0
        self._started: float | None = None

    def expect(self, plan: Plan, cell: PlannedCell) -> None:
        name = cell.key.scenario
        scenario = plan.scenarios[name]
        tally = self._tallies[cell.subject, needs_own_process(name, scenario)]
        cost = expected_cost(name, scenario)
        tally.cost_left += cost
        self._waiting[cell.id] = (tally, cost)

    def note(self, cell_id: str, seconds: float, now: float) -> None:
        """A cell has ended after `seconds`. One that was not played takes none."""
        if cell_id not in self._waiting:
            return
        tally, cost = self._waiting.pop(cell_id)
        tally.cost_left -= cost
        if not seconds:
            return
        tally.cost_done += cost
        tally.seconds += seconds
        self._ended += 1
        if self._started is None:
            self._started = now - seconds

    def seconds(self, now: float) -> float | None:
        """The estimate, or None while there is too little to go by."""
        if self._started is None or self._ended < _FEWEST_CELLS:
            return None
        cost_done = sum(tally.cost_done for tally in self._tallies.values())
        seconds_done = sum(tally.seconds for tally in self._tallies.values())
        seconds_left = 0.0
        for tally in self._tallies.values():
            if tally.cost_done:
                seconds_left += tally.cost_left * tally.seconds / tally.cost_done
            elif cost_done:
                seconds_left += tally.cost_left * seconds_done / cost_done
        cells_at_once = seconds_done / (now - self._started)
        return seconds_left / cells_at_once
