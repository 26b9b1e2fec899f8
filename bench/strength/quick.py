"""Play cells for their verdicts alone."""

from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.model.recording import Recording
from harness.model.scenario import ScenarioData
from harness.scheduling.cells import CellRunner, Played, without_playing
from harness.scheduling.kept import ServerKeeper
from harness.scheduling.plan import Plan, PlannedCell
from harness.scheduling.prepared import PreparedSubject


class _ForgetfulKeeper(ServerKeeper):
    def play(
        self, prepared: PreparedSubject, cell: PlannedCell, scenario: ScenarioData
    ) -> Recording:
        recording = super().play(prepared, cell, scenario)
        recording.earlier = []  # or a failure would be replayed after ever longer histories
        return recording


class QuickRunner(CellRunner):
    """It does none of the slow work by which a run explains a failure."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._usual = _ForgetfulKeeper()
        self._for_protocol = _ForgetfulKeeper()

    def play(self, cell: PlannedCell) -> Played:
        return without_playing(self._plan, cell) or self.run(cell)

    def _damage(self, cell: PlannedCell) -> str:
        return ""


def what_fails(played: Played, baseline: Baseline) -> str:
    """A clause by which the cell would fail a run, or "". A warning fails none."""
    for result in apply_baseline(played.results, baseline):
        if result.outcome in ("fail", "error"):
            return result.clause
    return ""
