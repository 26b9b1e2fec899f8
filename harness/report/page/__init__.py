"""index.html: one file that needs no network, and no JavaScript to be read."""

import base64
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from harness.model.recording import Recording
from harness.model.results import Cell, Run, exit_status
from harness.report import screen, summary
from harness.report.markdown import bug_report
from harness.report.page.evidence import exhibit
from harness.report.page.outline import Outline, Release, Replay
from harness.report.page.packing import ViewStore
from harness.report.page.parity import conventions_of, operations_of
from harness.report.quoting import command_line
from harness.report.replay import disclosure, frames_of, rewrites_of
from harness.report.scene import Scene
from harness.report.source import from_recording
from harness.report.summary import Fault
from harness.report.svg import FONT
from harness.support.errors import ConformError
from harness.support.progress import Progress
from harness.support.text import count, fold, printable

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


def page(run: Run, folder: Path, progress: Progress) -> str:
    """Recordings are read from `folder` one at a time, and none is kept."""
    outline = Outline(run)
    views = _Views(outline, folder, progress)
    main = _render(
        "main.html",
        run=run,
        outline=outline,
        status=exit_status(run),
        operations=operations_of(outline.releases),
        conventions=conventions_of(outline.releases),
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
    return _render(
        "page.html",
        run=run,
        outline=outline,
        main=Markup(main),
        shelf=shelf,
        style=Markup((_TEMPLATES / "page.css").read_text("utf-8") + drawings),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


class _Views:
    """The findings and replays, which are most of the page."""

    def __init__(self, outline: Outline, folder: Path, progress: Progress) -> None:
        self._outline, self._run = outline, outline.run
        self._folder, self._progress = folder, progress
        self._complained = False

    def most_needed_first(self) -> Iterator[tuple[str, Callable[[], str]]]:
        for name, fault in self._outline.findings.items():
            view = functools.partial(self._finding, name, fault)
            yield name, functools.partial(self._with_recording, fault.cells[0], view)
        replays = [
            (release, replay)
            for release in self._outline.releases
            for replay in release.replays
            if "recording" in replay.cell
        ]
        replays.sort(key=lambda each: each[1].urgency)
        for release, replay in replays:
            view = functools.partial(self._replay, release, replay)
            yield replay.id, functools.partial(self._with_recording, replay.cell, view)

    def _with_recording(self, cell: Cell, view: Callable[[Recording | None, str], str]) -> str:
        """A recording that is missing or damaged costs its drawings, and no verdict."""
        if "recording" not in cell:
            return view(None, "")
        try:
            return from_recording(self._folder, cell["recording"], lambda found: view(found, ""))
        except ConformError as error:
            if not self._complained:
                self._progress(f"{error.message} The page marks each recording that it lacks.")
            self._complained = True
            return view(None, f"The recording {cell['recording']} is missing or damaged.")

    def _finding(self, name: str, fault: Fault, recording: Recording | None, lack: str) -> str:
        cell, run = fault.cells[0], self._run
        return _render(
            "finding.html",
            name=name,
            fault=fault,
            cell=cell,
            release=self._outline.release_of(cell),
            replays=self._outline.replays_of(fault),
            clause=summary.clause_of(run, fault.result),
            exhibit=exhibit(fault.evidence, recording) if fault.evidence else None,
            disclosure=disclosure(recording) if recording else lack,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(summary.rerun_of(cell, fault.result)),
            # An error is trouble of the run's own, and nothing to tell the port's author.
            report=fault.outcome != "error" and bug_report(run, fault.result, recording),
        )

    def _replay(
        self, release: Release, replay: Replay, recording: Recording | None, lack: str
    ) -> str:
        return _render(
            "replay.html",
            release=release,
            replay=replay,
            frames=frames_of(recording, longest=600, most_turns=16) if recording else [],
            disclosure=disclosure(recording) if recording else lack,
            rewrites=rewrites_of(recording) if recording else [],
            rerun=command_line(replay.cell["rerun"]),
        )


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
    environment.filters["fold"] = fold
    return environment


def compile_templates() -> None:
    for name in _environment().list_templates(extensions=["html"]):
        _environment().get_template(name)


def _render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)
