"""index.html: one file that needs no network, and no JavaScript to be read."""

import base64
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from harness.contract.traps import traps
from harness.model.exit_status import exit_status
from harness.model.recording import Recording
from harness.model.results import Cell, Evidence, Result
from harness.model.run import Run
from harness.model.subject import Subject
from harness.report import screen, summary, worklist
from harness.report.bug import report_text
from harness.report.comparison.catalog import catalog_ports, departures
from harness.report.comparison.sections import Comparison
from harness.report.exhibit import exhibit, stderr_of, trace_of
from harness.report.faults import Fault, distinct_examples, led_by, title_of
from harness.report.gaps import ADVICE, Gap
from harness.report.history import History
from harness.report.page import words
from harness.report.page.outline import Outline, ReplayGroup
from harness.report.page.packing import ViewStore
from harness.report.page.parity import conventions_of, operations_of
from harness.report.page.trends import Trends
from harness.report.private import PrivatePaths
from harness.report.quoting import command_line
from harness.report.releases import Release
from harness.report.replay import disclosure, frames_of, rewrites_of
from harness.report.scene import Scene
from harness.report.shared import shared_rows
from harness.report.source import from_recording
from harness.report.svg import FONT
from harness.support.errors import ConformError
from harness.support.progress import Progress
from harness.support.text import count, digest, fold, printable

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_DIAGRAMS = 100  # each costs a process, and some 15 kB


@dataclass(frozen=True)
class Extras:
    """What a page shows if it is given it, and is whole without."""

    history: History | None = None  # its last run is the page's
    draw: Callable[[Recording, Evidence], str | None] | None = None  # a finding, as SVG


def page(run: Run, folder: Path, progress: Progress, extras: Extras | None = None) -> str:
    """Recordings are read from `folder` one at a time, and none is kept."""
    extras, paths = extras or Extras(), PrivatePaths(run)
    run = paths.hide_run(run)
    outline, trends = Outline(run), Trends(extras.history)
    views = _Views(outline, trends, extras, folder, paths, progress)
    main = views.render(
        "main.html",
        status=exit_status(run),
        shared=shared_rows(run, outline.leaders),
        catalog=departures(run, catalog_ports(outline.leaders)),
    )
    shelf = ViewStore(len(main.encode()))
    for name, render in views.most_needed_first():
        shelf.add(name, render)
    shelf.close()
    if shelf.left_out:
        progress(
            f"index.html has no room for {count(len(shelf.left_out), 'view')}; "
            "`conform report --port PORT` writes a page of one port."
        )
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    drawings = f".tmux text{{font:12px {FONT};white-space:pre}}{screen.STYLE}"
    return views.render(
        "page.html",
        main=Markup(main),
        shelf=shelf,
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8") + drawings),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


class _Views:
    """The views that grow with the run, which are most of the page."""

    def __init__(
        self,
        outline: Outline,
        trends: Trends,
        extras: Extras,
        folder: Path,
        paths: PrivatePaths,
        progress: Progress,
    ) -> None:
        self._outline, self._run, self._trends = outline, outline.run, trends
        self._folder, self._paths, self._progress = folder, paths, progress
        self._draw = extras.draw
        self._diagrams_left = _MOST_DIAGRAMS
        self._complained = False

    def render(self, template: str, /, **values: Any) -> str:
        values |= {"run": self._run, "outline": self._outline, "trends": self._trends}
        return _environment().get_template(template).render(values)

    def most_needed_first(self) -> Iterator[tuple[str, Callable[[], str]]]:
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
        operations, conventions = operations_of(releases), conventions_of(releases)
        return self.render("parity.html", operations=operations, conventions=conventions)

    def _with_recording(self, cell: Cell, view: Callable[[Recording | None, str], str]) -> str:
        """A recording that is missing or damaged costs its drawings, and no verdict."""
        if not cell.recording:
            return view(None, "")
        name = cell.recording
        try:
            return from_recording(self._folder, name, self._paths, lambda found: view(found, ""))
        except ConformError as error:
            if not self._complained:
                self._progress(f"{error.message} The page marks each recording that it lacks.")
            self._complained = True
            return view(None, f"The recording {name} is missing or damaged.")

    def _example(
        self, fault: Fault, example: Result, recording: Recording | None, lack: str
    ) -> str:
        leading = led_by(fault, example)
        cell, evidence = leading.cells[0], leading.evidence
        release = self._outline.release_of(cell)
        shown = exhibit(evidence, recording) if evidence else None
        report = ""
        if fault.outcome != "error":  # that is trouble of the run's own, and not the port's
            report = report_text(self._run, _subject_of(release, cell), leading, recording, shown)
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
            clause=summary.clause_of(self._run, example),
            exhibit=shown,
            trace=trace_of(evidence) if evidence else ("", [], ""),
            diagram=self._diagram(recording, evidence) if is_first else "",
            stderr=stderr_of(cell, recording),
            heard_stderr=bool(recording and recording.source == "live"),
            disclosure=disclosure(recording) if recording else lack,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(summary.rerun_of(cell, example)),
            rerun_note=summary.rerun_note(cell, example),
            report=report,
        )

    def _diagram(self, recording: Recording | None, evidence: Evidence | None) -> str:
        """As an image's address, so that nothing in it can touch the page."""
        if not (self._draw and recording and evidence and self._diagrams_left):
            return ""
        if not (svg := self._draw(recording, evidence)):
            return ""
        self._diagrams_left -= 1
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

    def _replay(self, replay: ReplayGroup, recording: Recording | None, lack: str) -> str:
        return self.render(
            "replay.html",
            release=self._outline.release_of(replay.cell),
            replay=replay,
            frames=frames_of(recording, longest=600, most_turns=16) if recording else [],
            disclosure=disclosure(recording) if recording else lack,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(replay.cell.rerun),
            rerun_note=summary.rerun_note(replay.cell),
        )


def _subject_of(release: Release, cell: Cell) -> Subject:
    return next(each for each in release.subjects if each.id == cell.subject)


def _drawing(scene: Scene) -> Markup:
    body, height = screen.draw_scene(scene)
    return Markup(f'<svg width="{screen.WIDTH}" height="{height}">{body}</svg>')


def _harmless(value: Any) -> Any:
    """Applied to all that a template prints, before it is escaped."""
    return printable(value) if type(value) is str else value


@functools.cache
def _environment() -> "Environment":
    import jinja2

    # Compiling the templates takes longer than drawing a small run, so keep them as Python would.
    compiled = Path(__file__).with_name("__pycache__")
    writable = os.access(compiled, os.W_OK) and not sys.dont_write_bytecode
    environment = jinja2.Environment(
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled)) if writable else None,
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(summary=summary, SIGNS=summary.SIGNS, count=count, drawing=_drawing)
    environment.globals.update(title_of=title_of, words=words, worklist=worklist, traps=traps())
    environment.globals.update(Gap=Gap, digest=digest, ADVICE=ADVICE)
    environment.filters.update(fold=fold, code=words.with_code, command=words.with_whole_options)
    return environment


def compile_templates() -> None:
    for name in _environment().list_templates(extensions=["html"]):
        _environment().get_template(name)
