"""Render the page's views: one for each fault, example, replay, pair of ports and so on."""

import base64
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.model.recording import Recording
from harness.model.results import Cell, Evidence, Result
from harness.report import worklist
from harness.report.bug import report_text
from harness.report.clause_text import clause_of
from harness.report.comparison.sections import Comparison
from harness.report.exhibit import exhibit_of, stderr_of
from harness.report.faults import Fault, distinct_examples, led_by
from harness.report.page.outline import Outline, ReplayGroup
from harness.report.page.parity import conventions_of, operations_of
from harness.report.page.recordings import from_recording
from harness.report.page.templating import environment
from harness.report.page.trends import Trends
from harness.report.private import PrivatePaths
from harness.report.quoting import command_line
from harness.report.releases import Release
from harness.report.replay import disclosure, frames_of, rewrites_of
from harness.report.rerun import rerun_note, rerun_of
from harness.report.tmux_commands import TraceExcerpt, trace_of
from harness.support.errors import ConformError
from harness.support.progress import Progress

_MOST_DIAGRAMS = 100  # each costs a process, and some 15 kB

Drawer = Callable[[Recording, Evidence], str | None]  # it gives a finding as SVG, if it can
# A view that shows a recording takes it, or else None and a sentence on why it is missing.
_RecordingView = Callable[[Recording | None, str], str]


class PageViews:
    """The views that grow with the run. Each is rendered only if the page has room for it."""

    def __init__(
        self,
        outline: Outline,
        trends: Trends,
        draw: Drawer | None,
        folder: Path,
        paths: PrivatePaths,
        progress: Progress,
    ) -> None:
        self._outline = outline
        self._run = outline.run
        self._trends = trends
        self._draw = draw
        self._folder = folder
        self._paths = paths
        self._progress = progress
        self._diagrams_left = _MOST_DIAGRAMS
        self._has_warned = False

    def render(self, template: str, /, **values: Any) -> str:
        found = environment().get_template(template)
        return found.render(values, run=self._run, outline=self._outline, trends=self._trends)

    def most_needed_first(self) -> Iterator[tuple[str, Callable[[], str]]]:
        """Each view's id and a function that renders it. A full page leaves out the last."""
        outline = self._outline
        yield "matrix", functools.partial(self.render, "matrix.html")
        yield "search", functools.partial(self.render, "search.html")
        yield "parity", self._parity
        for fault in outline.faults.values():
            yield self._example_view(fault, fault.result)
        for pair in outline.pairs():
            yield outline.pair_id(*pair), functools.partial(self._comparison, *pair)
        for kind in ("coverage", "scenarios"):
            for release in outline.releases:
                render = functools.partial(self.render, f"{kind}.html", release=release)
                yield outline.id_of(release, kind), render
        for replay in sorted(outline.recorded_replays(), key=lambda each: each.urgency):
            view = functools.partial(self._replay, replay)
            yield replay.id, functools.partial(self._with_recording, replay.cell, view)
        # Further examples say the least that is new, and there may be thousands.
        for fault in outline.faults.values():
            for example in outline.examples_with_views(fault)[1:]:
                yield self._example_view(fault, example)

    def _example_view(self, fault: Fault, example: Result) -> tuple[str, Callable[[], str]]:
        view = functools.partial(self._example, fault, example)
        render = functools.partial(self._with_recording, fault.cell_of(example), view)
        return self._outline.example_id(fault, example), render

    def _comparison(self, one: Release, other: Release) -> str:
        comparison = Comparison((self._run, one), (self._run, other))
        return self.render("comparison.html", comparison=comparison)

    def _parity(self) -> str:
        releases = self._outline.releases
        return self.render(
            "parity.html", operations=operations_of(releases), conventions=conventions_of(releases)
        )

    def _with_recording(self, cell: Cell, view: _RecordingView) -> str:
        """A recording that is missing or damaged costs its drawings, and no verdict."""
        if not cell.recording:
            return view(None, "")
        name = cell.recording
        try:
            return from_recording(self._folder, name, self._paths, lambda found: view(found, ""))
        except ConformError as error:
            if not self._has_warned:
                self._progress(f"{error.message} The page marks each recording that it lacks.")
            self._has_warned = True
            return view(None, f"The recording {name} is missing or damaged.")

    def _example(
        self, fault: Fault, example: Result, recording: Recording | None, why_missing: str
    ) -> str:
        leading = led_by(fault, example)
        cell = leading.cells[0]
        evidence = leading.evidence
        release = self._outline.release_of(cell)
        exhibit = exhibit_of(evidence, recording) if evidence else None
        report = ""
        if fault.outcome != "error":  # that is trouble of the run's own, and not the port's
            report = report_text(self._run, release.subject_of(cell), leading, recording, exhibit)
        is_first = example is fault.result
        return self.render(
            "finding.html",
            fault=fault,
            example=example,
            evidence=evidence,
            is_first=is_first,
            examples=distinct_examples(fault),
            doubt=worklist.doubt_of(leading),
            cell=cell,
            release=release,
            clause=clause_of(self._run, example),
            exhibit=exhibit,
            trace=trace_of(evidence) if evidence else TraceExcerpt(),
            diagram=self._diagram(recording, evidence) if is_first else "",
            stderr=stderr_of(cell, recording),
            heard_stderr=bool(recording and recording.source == "live"),
            disclosure=disclosure(recording) if recording else why_missing,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(rerun_of(cell, example)),
            rerun_note=rerun_note(cell, example),
            report=report,
        )

    def _diagram(self, recording: Recording | None, evidence: Evidence | None) -> str:
        """The finding's diagram or "". It is an image's address, so it cannot touch the page."""
        if not (self._draw and recording and evidence and self._diagrams_left):
            return ""
        if not (svg := self._draw(recording, evidence)):
            return ""
        self._diagrams_left -= 1
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

    def _replay(self, replay: ReplayGroup, recording: Recording | None, why_missing: str) -> str:
        return self.render(
            "replay.html",
            release=self._outline.release_of(replay.cell),
            replay=replay,
            frames=frames_of(recording, longest=600, most_turns=16) if recording else [],
            disclosure=disclosure(recording) if recording else why_missing,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(replay.cell.rerun),
            rerun_note=rerun_note(replay.cell),
        )
