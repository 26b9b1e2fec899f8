"""Split a run before anything is installed, in the same way on every machine."""

import hashlib
import heapq
import json

from harness.baseline.reading import baseline_path, read_known
from harness.model.run import ShardPlan, ShardSubject
from harness.model.scenario import scenario_to_json
from harness.scheduling.plan import PreparedSubject, Request, Row, Slot, cell_for
from harness.scheduling.schedule import expected_cost


def deal(costs: list[float], count: int) -> list[int]:
    """Each item's shard, from 1. The dearest item left goes to the shard that has least."""
    loads = [(0.0, shard) for shard in range(1, min(count, len(costs)) + 1)]
    shards = [0] * len(costs)
    for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
        load, shards[item] = loads[0]
        heapq.heapreplace(loads, (load + costs[item], shards[item]))
    return shards


class Shard:
    def __init__(self, request: Request, everything: list[Slot]) -> None:
        assert request.shard
        self._request = request
        self._index, self._count = request.shard
        cost = {each.id: expected_cost(each.id, each.data) for each in request.scenarios}
        shards = deal([cost[slot.scenario] for slot in everything], self._count)
        self._dealt = list(zip(everything, shards, strict=True))
        self.slots = [slot for slot, shard in self._dealt if shard == self._index]

    def describe(self, ready: dict[Row, PreparedSubject]) -> ShardPlan:
        """The `shard` of run.json: all that `conform merge` needs, without the ports' folders."""
        cells: dict[str, int] = {}
        for place, (slot, shard) in enumerate(self._dealt):
            if shard == self._index:
                cells.setdefault(cell_for(slot, ready[slot.row].subject).id, place)
        rows = {}
        for (index, tmux), prepared in ready.items():
            known = prepared.excusing.stored()
            rows[f"{index}/{tmux}"] = ShardSubject(prepared.subject.id, known)
        return ShardPlan(self._index, self._count, self._digest(), cells, rows)

    def _digest(self) -> str:
        """Equal for the shards of one run. It holds no path, as machines differ in those."""
        request = self._request
        targets = [
            (
                target.port.name,
                target.version or target.port.version,
                [bool(target.source), bool(target.server), len(target.libraries)],
                read_known(baseline_path(target.port)).stored() if request.use_baseline else None,
            )
            for target in request.targets
        ]
        scenarios = {each.id: scenario_to_json(each.data) for each in request.scenarios}
        whole = [targets, scenarios, self._dealt, self._count, request.fresh, request.deadlines]
        whole += [scenario_to_json(scenario.data) for scenario in request.after]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()
