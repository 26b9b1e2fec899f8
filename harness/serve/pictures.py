"""What the Pikchr tools answer: a PNG for the model, and what overlaps in it."""

from dataclasses import replace

from pydantic import BaseModel, Field

from harness.diagrams import require_extra
from harness.diagrams.overlaps import overlaps_in
from harness.diagrams.pikchr import PikchrError, as_png, render, require_small, size_of_png
from harness.install.tools import provide_fossil
from harness.report.quoting import code, plain, table
from harness.serve.views import DIAGRAM, Answer
from harness.support.files import Json
from harness.support.progress import silent
from harness.support.text import count

MOST_DESCRIPTION = 8000  # characters
MOST_PNG_BYTES = 3_000_000


class Picture(BaseModel):
    width: int = Field(description="Of the PNG, in pixels.")
    height: int
    overlaps: list[str] = Field(description="Places are pixels from the top left, at scale 1.")


class Generated(Picture):
    source: str = Field(description="Give it as previous_pikchr to have it changed.")
    attempts: int
    note: str


def preview(source: str, scale: float) -> Answer:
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
    facts = Picture(width=width, height=height, overlaps=overlaps)
    sentence = f"Drawn at {width} by {height} pixels, with {count(len(overlaps), 'overlap')}."
    listed = table(["overlap"], ([code(each)] for each in overlaps))
    return Answer(facts, sentence, listed, DIAGRAM, drawing.svg, image)


def generated(sketched: Json, scale: float) -> Answer:
    """`sketched` is what the agent's job printed."""
    shown = preview(sketched["source"], scale)
    facts = Generated(**shown.facts.model_dump(), **sketched)
    return replace(shown, facts=facts, sentence=f"{shown.sentence} {plain(facts.note)}".strip())
