"""A history, arranged for the page: since when each fault is there, and a plot of each port."""

from dataclasses import dataclass

from harness.report.faults import Fault
from harness.report.history import History, PastFault, PastRun, empty_history, past_of
from harness.report.releases import Release

_WIDTH = 260
_HEIGHT = 64
_MARGIN = 5


@dataclass(frozen=True)
class PlotPoint:
    """One run in a plot."""

    x: float
    y: float
    value: int
    day: str
    version: str
    whole: bool  # the run was given the whole contract


@dataclass(frozen=True)
class Plot:
    """One of a port's counts, over the runs that had the port."""

    title: str
    top: int  # the value at its upper edge; the lower is 0
    points: list[PlotPoint]
    width: int = _WIDTH
    height: int = _HEIGHT

    @property
    def line(self) -> str:
        """The points of an SVG polyline."""
        # A partial run sees fewer faults, which is no trend, so the line passes it by.
        return " ".join(f"{point.x},{point.y}" for point in self.points if point.whole)


class Trends:
    """What the templates ask of a history. With no history, every answer is empty."""

    def __init__(self, history: History | None) -> None:
        history = history or empty_history()
        self.runs = history.runs
        self._faults = history.faults

    def first_seen(self, release: Release, fault: Fault) -> str:
        """Since when the fault is there, in words, or "" if no earlier run had the port."""
        runs = self._runs_of(release)
        past = past_of(self._faults.get(release.port, []), fault)
        if past is None or len(runs) < 2:
            return ""
        if past.since == self.runs[-1].started:
            return "first seen in this run"
        since = f"since {_day_of(past.since)}, in {past.version}"
        if past.since <= runs[0].started:  # the history goes back no further
            return f"{since}, or earlier"
        return since

    def fixed(self, release: Release) -> list[PastFault]:
        """The port's faults that are gone, the latest first."""
        gone = [fault for fault in self._faults.get(release.port, []) if fault.fixed]
        return sorted(gone, key=lambda fault: fault.fixed, reverse=True)

    def plots(self, release: Release) -> list[Plot]:
        runs = self._runs_of(release)
        if not runs:
            return []
        faults = []
        judged = []
        most_tools = 0
        for run in runs:
            counts = run.ports[release.port]
            faults.append(counts.faults)
            judged.append(counts.tools_judged)
            most_tools = max(most_tools, counts.tools_listed, counts.tools_judged)
        return [
            _plot("Faults", release.port, runs, faults, max(faults)),
            _plot("Tools judged", release.port, runs, judged, most_tools),
        ]

    def _runs_of(self, release: Release) -> list[PastRun]:
        return [run for run in self.runs if release.port in run.ports]


def _day_of(time: str) -> str:
    return time[: len("2026-01-01")]


def _plot(title: str, port: str, runs: list[PastRun], values: list[int], top: int) -> Plot:
    top = max(top, 1)
    spacing = (_WIDTH - 2 * _MARGIN) / max(len(runs) - 1, 1)
    points = []
    for index, (run, value) in enumerate(zip(runs, values, strict=True)):
        x = round(_MARGIN + index * spacing, 1)
        y = round(_HEIGHT - _MARGIN - value / top * (_HEIGHT - 2 * _MARGIN), 1)
        counts = run.ports[port]
        points.append(PlotPoint(x, y, value, _day_of(run.started), counts.version, counts.whole))
    return Plot(title, top, points)
