"""Set Jinja up for the page: the escaping, and the names that its templates may use."""

import functools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from harness.contract.traps import traps
from harness.report import screen, summary, worklist
from harness.report.counts import tally
from harness.report.faults import title_of
from harness.report.gaps import ADVICE, Unjudged
from harness.report.links import repository_link, web_link
from harness.report.origins import server_of
from harness.report.outcomes import MEANINGS, PARTIAL_SIGN, SIGNS, area_of, is_partial, word_for
from harness.report.page import words
from harness.report.scene import Scene
from harness.support.text import count, digest, fold, printable

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")


@functools.cache
def environment() -> "Environment":
    import jinja2  # it is slow to import, and only the page needs it

    # Compiling the templates takes longer than drawing a small run, so keep them as Python would.
    compiled = Path(__file__).with_name("__pycache__")
    writable = os.access(compiled, os.W_OK) and not sys.dont_write_bytecode
    jinja = jinja2.Environment(
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled)) if writable else None,
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.globals.update(
        ADVICE=ADVICE,
        Unjudged=Unjudged,
        MEANINGS=MEANINGS,
        PARTIAL_SIGN=PARTIAL_SIGN,
        SIGNS=SIGNS,
        area_of=area_of,
        count=count,
        digest=digest,
        drawing=_drawing,
        is_partial=is_partial,
        repository_link=repository_link,
        server_of=server_of,
        summary=summary,
        tally=tally,
        title_of=title_of,
        traps=traps(),
        web_link=web_link,
        word_for=word_for,
        words=words,
        worklist=worklist,
    )
    jinja.filters.update(fold=fold, code=words.with_code, command=words.with_whole_options)
    return jinja


def _drawing(scene: Scene) -> Markup:
    body, height = screen.draw_scene(scene)
    return Markup(f'<svg width="{screen.WIDTH}" height="{height}">{body}</svg>')


def _harmless(value: Any) -> Any:
    """Applied to all that a template prints, before it is escaped."""
    # Markup is a subclass of str. It is our own HTML, and must stay as it is.
    return printable(value) if type(value) is str else value
