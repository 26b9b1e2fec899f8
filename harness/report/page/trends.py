"""A history, arranged for the page: since when each fault is there, and a plot of each port."""

from dataclasses import dataclass

from harness.report.faults import Fault
from harness.report.history import Counts, History, PastFault, empty_history, past_of
from harness.report.releases import Release

_WIDTH, _HEIGHT, _MARGIN = 260, 64, 5


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    value: int
    day: str
    version: str
    whole: bool


@dataclass(frozen=True)
class Plot:
    title: str
    top: int  # the value at its upper edge; the lower is 0
    points: list[Point]
    width: int = _WIDTH
    height: int = _HEIGHT

    @property
    def line(self) -> str:
        """A partial run sees fewer faults, which is no trend, so the line passes it by."""
        return " ".join(f"{point.x},{point.y}" for point in self.points if point.whole)


class Trends:
    def __init__(self, history: History | None) -> None:
        self._history = history or empty_history()
        self.runs = self._history["runs"]

    def first_seen(self, release: Release, fault: Fault) -> str:
        """In words, or nothing if no earlier run had the port."""
        runs = self._runs_of(release)
        past = past_of(self._history["faults"].get(release.port, []), fault)
        if not past or len(runs) < 2:
            return ""
        if past["since"] == self.runs[-1]["started"]:
            return "first seen in this run"
        since = f"since {past['since'][:10]}, in {past['version']}"
        return f"{since}, or earlier" if past["since"] <= runs[0][0] else since

    def fixed(self, release: Release) -> list[PastFault]:
        """The latest first."""
        gone = [each for each in self._history["faults"].get(release.port, []) if "fixed" in each]
        return sorted(gone, key=lambda each: each["fixed"], reverse=True)

    def plots(self, release: Release) -> list[Plot]:
        if not (runs := self._runs_of(release)):
            return []
        faults = [counts["faults"] for _, counts in runs]
        judged = [counts["tools_judged"] for _, counts in runs]
        listed = max(counts["tools_listed"] for _, counts in runs)
        return [
            _plot("Faults", runs, faults, max(faults)),
            _plot("Tools judged", runs, judged, max(listed, *judged)),
        ]

    def _runs_of(self, release: Release) -> list[tuple[str, Counts]]:
        port = release.port
        return [(run["started"], run["ports"][port]) for run in self.runs if port in run["ports"]]


def _plot(title: str, runs: list[tuple[str, Counts]], values: list[int], top: int) -> Plot:
    top = max(top, 1)
    step = (_WIDTH - 2 * _MARGIN) / max(len(runs) - 1, 1)
    points = []
    for index, ((started, counts), value) in enumerate(zip(runs, values, strict=True)):
        x = round(_MARGIN + index * step, 1)
        y = round(_HEIGHT - _MARGIN - value / top * (_HEIGHT - 2 * _MARGIN), 1)
        points.append(Point(x, y, value, started[:10], counts["version"], counts["whole"]))
    return Plot(title, top, points)
