"""Estimate how long the rest of a run will take."""

from collections import defaultdict
from dataclasses import dataclass

from harness.scheduling.cells import needs_own_process
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.schedule import expected_cost

_FEWEST_CELLS = 10  # the first few say too little of the rest
_CELLS_TO_TRUST = 100
_COST_OF_ANY_CELL = 0.3  # for starting tmux and its twin


@dataclass
class _Tally:
    """Some cells, by their expected cost, and the time that those which have ended took."""

    cost_left: float = 0.0
    cost_done: float = 0.0
    seconds: float = 0.0
    ended: int = 0


class TimeLeft:
    """Call `expect` for each cell that will be played, and `note` as each one ends.

    A count of cells would mislead, since the longest go first. So each is weighed by its expected
    cost, and by how long the cells like it have taken: those of the same subject, which also
    start a server or also use a kept one.
    """

    def __init__(self) -> None:
        self._tallies: dict[tuple[str, bool], _Tally] = defaultdict(_Tally)
        self._waiting: dict[str, tuple[_Tally, float]] = {}  # by id, with the cell's cost
        self._started: float | None = None

    def expect(self, plan: Plan, cell: PlannedCell) -> None:
        name = cell.key.scenario
        scenario = plan.scenarios[name]
        tally = self._tallies[cell.subject, needs_own_process(name, scenario)]
        cost = _COST_OF_ANY_CELL + expected_cost(name, scenario)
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
        tally.ended += 1
        if self._started is None:
            self._started = now - seconds

    def seconds(self, now: float) -> float | None:
        """The estimate, or None while there is too little to go by."""
        ended = sum(tally.ended for tally in self._tallies.values())
        if self._started is None or ended < _FEWEST_CELLS:
            return None
        cost_done = sum(tally.cost_done for tally in self._tallies.values())
        seconds_done = sum(tally.seconds for tally in self._tallies.values())
        seconds_left = 0.0
        for tally in self._tallies.values():
            # The first cells of a kind may be ones that the port lacks, which end at once. So
            # until many have ended, the pace of the whole run counts too.
            pace = seconds_done / cost_done
            if tally.cost_done:
                weight = min(1, tally.ended / _CELLS_TO_TRUST)
                pace = weight * tally.seconds / tally.cost_done + (1 - weight) * pace
            seconds_left += tally.cost_left * pace
        cells_at_once = seconds_done / (now - self._started)
        return seconds_left / cells_at_once
