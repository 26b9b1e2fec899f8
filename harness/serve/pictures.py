"""What the Pikchr tools answer: a PNG for the model, and what overlaps in it."""

from dataclasses import replace

from harness.diagrams import require_extra
from harness.diagrams.overlaps import overlaps_in
from harness.diagrams.pikchr import PikchrError, as_png, render, require_small, size_of_png
from harness.install.tools import provide_fossil
from harness.report.quoting import code, plain, table
from harness.serve.facts import (
    GeneratedPictureFacts,
    PictureFacts,
)
from harness.serve.sketch_job import SketchResult
from harness.serve.views import DIAGRAM, ToolAnswer
from harness.support.progress import silent
from harness.support.text import count

MOST_DESCRIPTION = 8000  # characters
MOST_PNG_BYTES = 3_000_000


def preview(source: str, scale: float) -> ToolAnswer:
    require_extra()
    require_small(source)
    fossil = provide_fossil(silent)
    drawing = render(fossil, source)
    image = as_png(fossil, drawing, scale)
    if len(image) > MOST_PNG_BYTES:
        raise PikchrError(
            f"The PNG has {len(image):,} bytes, and the limit is {MOST_PNG_BYTES:,}.",
            "Lower the scale, or draw less.",
        )
    overlaps = overlaps_in(drawing)
    width, height = size_of_png(image)
    facts = PictureFacts(width=width, height=height, overlaps=overlaps)
    sentence = f"Drawn at {width} by {height} pixels, with {count(len(overlaps), 'overlap')}."
    listed = table(["overlap"], ([code(each)] for each in overlaps))
    return ToolAnswer(facts, sentence, listed, DIAGRAM, drawing.svg, image)


def generated(result: SketchResult, scale: float) -> ToolAnswer:
    """The preview of an agent's drawing, with its source and how it came about."""
    shown = preview(result.source, scale)
    facts = GeneratedPictureFacts(
        **shown.facts.model_dump(), source=result.source, attempts=result.attempts, note=result.note
    )
    return replace(shown, facts=facts, sentence=f"{shown.sentence} {plain(facts.note)}".strip())
