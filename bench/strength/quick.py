"""Play cells for their verdicts alone."""

from harness.baseline.excusing import apply_baseline
from harness.baseline.layers import Baseline
from harness.model.recording import Recording
from harness.model.scenario import ScenarioData
from harness.scheduling.cells import CellRunner, Played, without_playing
from harness.scheduling.plan import PlannedCell
from harness.scheduling.prepared import PreparedSubject


class QuickRunner(CellRunner):
    """It does none of the slow work by which a run explains a failure."""

    def play(self, cell: PlannedCell) -> Played:
        return without_playing(self._plan, cell) or self.run(cell)

    def _damage(self, cell: PlannedCell) -> str:
        return ""

    def _on_kept_server(
        self, prepared: PreparedSubject, cell: PlannedCell, scenario: ScenarioData
    ) -> Recording:
        recording = super()._on_kept_server(prepared, cell, scenario)
        recording.earlier = []  # or a failure would be replayed after ever longer histories
        return recording


def what_fails(played: Played, baseline: Baseline) -> str:
    """A clause by which the cell would fail a run, or "". A warning fails none."""
    for result in apply_baseline(played.results, baseline):
        if result.outcome in ("fail", "error"):
            return result.clause
    return ""
