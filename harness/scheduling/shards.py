"""Split a run before anything is installed, in the same way on every machine."""

import hashlib
import heapq
import json

from harness.baseline.reading import baseline_path, read_known
from harness.model.ports import Target
from harness.model.run import ShardPlan, ShardSubject
from harness.model.scenario import scenario_to_json
from harness.scheduling.installs import ReadySubjects
from harness.scheduling.plan import cell_for
from harness.scheduling.request import Request
from harness.scheduling.schedule import expected_cost
from harness.scheduling.slots import Slot


def deal(costs: list[float], count: int) -> list[int]:
    """Each item's shard, from 1. The costliest item left goes to the shard that has least."""
    loads = [(0.0, shard) for shard in range(1, min(count, len(costs)) + 1)]  # a heap
    shards = [0] * len(costs)
    for item in sorted(range(len(costs)), key=lambda item: -costs[item]):
        load, shard = loads[0]
        shards[item] = shard
        heapq.heapreplace(loads, (load + costs[item], shard))
    return shards


class Shard:
    """The part of a run that --shard gives to this machine. `slots` are the cells to play."""

    def __init__(self, request: Request, everything: list[Slot]) -> None:
        assert request.shard
        self._request = request
        self._index, self._count = request.shard
        cost = {each.id: expected_cost(each.id, each.data) for each in request.scenarios}
        shards = deal([cost[slot.scenario] for slot in everything], self._count)
        self._dealt = list(zip(everything, shards, strict=True))
        self.slots = [slot for slot, shard in self._dealt if shard == self._index]

    def describe(self, ready: ReadySubjects) -> ShardPlan:
        """The `shard` of run.json: all that `conform merge` needs, without the ports' folders."""
        places: dict[str, int] = {}  # of our cells, in the order of the whole run
        for place, (slot, shard) in enumerate(self._dealt):
            if shard == self._index:
                cell = cell_for(slot, ready[slot.subject].subject)
                places.setdefault(cell.id, place)
        subjects = {}
        for requested, prepared in ready.items():
            name = f"{requested.target}/{requested.tmux}"
            subjects[name] = ShardSubject(prepared.subject.id, prepared.excusing.stored())
        return ShardPlan(self._index, self._count, self._digest(), places, subjects)

    def _digest(self) -> str:
        """A hash that the shards of one run share. It covers no path: machines differ in those."""
        request = self._request
        targets = [self._target_without_paths(target) for target in request.targets]
        scenarios = {each.id: scenario_to_json(each.data) for each in request.scenarios}
        whole = [targets, scenarios, self._dealt, self._count, request.fresh, request.deadlines]
        for scenario in request.after:
            whole.append(scenario_to_json(scenario.data))
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    def _target_without_paths(self, target: Target) -> list[object]:
        known = None
        if self._request.use_baseline:
            known = read_known(baseline_path(target.port)).stored()
        local_parts = [bool(target.source), bool(target.server), len(target.libraries)]
        return [target.port.name, target.version or target.port.version, local_parts, known]
