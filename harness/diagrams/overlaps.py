"""Find what overlaps in a rendered drawing. It reads the SVG, so any Pikchr source will do.

One shape wholly inside another is no overlap, nor is a line that ends on or in a shape.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from rich.cells import cell_len

from harness.diagrams import geometry
from harness.diagrams.geometry import Points, depth, enters
from harness.diagrams.pikchr import FONT_SIZE, Drawing
from harness.support.text import brief

MOST_OVERLAPS = 50  # the search ends there
_MOST_PAIRS = 20_000  # of things whose bounds meet
_TOUCH = 1.5  # pixels by which two things may meet
_MONO = 0.602  # widths are in ems; the others are roughly Arial's
_NARROW = "fijlrtI.,:;'!|()[]/-\xa0"
_WIDE = "mwMW@%"
_INK = 0.8  # the share of a line's height that letters cover


class _Bounds(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass
class _Thing:
    """One element of the SVG, reduced to its outline."""

    kind: Literal["text", "shape", "line"]
    order: int  # later ones are painted over earlier ones
    outline: Points
    is_filled: bool = False
    words: str = ""  # a text's own, or the first in a shape
    area: Points = field(init=False)
    bounds: _Bounds = field(init=False)

    def __post_init__(self) -> None:
        self.area = [] if self.kind == "line" else geometry.hull(self.outline)
        xs, ys = zip(*self.outline, strict=True)
        self.bounds = _Bounds(min(xs), min(ys), max(xs), max(ys))

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.bounds
        return (left + right) / 2, (top + bottom) / 2

    def is_near(self, other: "_Thing") -> bool:
        """Whether their bounds meet, which is a cheap test that rules most pairs out."""
        a, b = self.bounds, other.bounds
        return a.left <= b.right and b.left <= a.right and a.top <= b.bottom and b.top <= a.bottom

    def holds(self, other: "_Thing") -> bool:
        return self.is_near(other) and all(depth(p, self.area) > -_TOUCH for p in other.outline)

    def __str__(self) -> str:
        named = f" {brief(self.words, 40)}" if self.words else ""
        return f"the {self.kind}{named} at {self.centre[0]:.0f},{self.centre[1]:.0f}"


def overlaps_in(drawing: Drawing) -> list[str]:
    """A sentence for each pair. Places are in pixels from the top left, at scale 1."""
    things = _things_in(drawing)
    shapes = [each for each in things if each.kind == "shape"]
    texts = [each for each in things if each.kind == "text"]
    found: list[str] = []
    pairs = 0
    # Sorted from the top, a thing need only be compared with those that begin above its bottom.
    things.sort(key=lambda each: each.bounds.top)
    for index, one in enumerate(things):
        for other in things[index + 1 :]:
            if other.bounds.top > one.bounds.bottom:
                break
            first, second = sorted((one, other), key=lambda each: each.order)
            if not first.is_near(second):
                continue
            pairs += 1
            if pairs > _MOST_PAIRS or len(found) == MOST_OVERLAPS:
                return [*found, "the search stopped early, as too many things are close together"]
            if _overlap(first, second, shapes):
                _name_by_label(first, texts)
                _name_by_label(second, texts)
                found.append(f"{second} overlaps {first}")
    return found


def _name_by_label(thing: _Thing, texts: list[_Thing]) -> None:
    """Give a shape the words of its label, which is the text painted straight after it."""
    if thing.kind != "shape":
        return
    later = [text for text in texts if text.order > thing.order]
    if later and depth(later[0].centre, thing.area) > 0:
        thing.words = later[0].words


def _overlap(under: _Thing, over: _Thing, shapes: list[_Thing]) -> bool:
    """Whether two things spoil each other. `over` is painted later."""
    kinds = (under.kind, over.kind)
    if kinds == ("line", "line"):  # lines may cross
        return False
    if kinds == ("shape", "shape"):
        return _shapes_overlap(under, over)
    if under.kind == "text":
        can_hide_it = over.kind == "text" or over.is_filled
        is_hidden = can_hide_it and depth(under.centre, over.area) > 0
        return is_hidden or enters(over.outline, under.area, _TOUCH)
    if over.kind == "text":
        return _runs_through_text(under, over, shapes)
    if over.is_filled:  # a line may pass behind a shape
        return False
    if under.kind == "line":
        return _passes_through(under, over)
    return _passes_through(over, under)


def _shapes_overlap(under: _Thing, over: _Thing) -> bool:
    if over.holds(under):
        is_in_the_same_place = under.holds(over)
        return is_in_the_same_place or over.is_filled
    if under.holds(over):
        return False
    return enters(over.outline, under.area, _TOUCH) or enters(under.outline, over.area, _TOUCH)


def _runs_through_text(under: _Thing, text: _Thing, shapes: list[_Thing]) -> bool:
    if not enters(under.outline, text.area, _TOUCH):
        return False
    # A filled shape that is painted between the two shields the text.
    between = [shape for shape in shapes if under.order < shape.order < text.order]
    return not any(shape.is_filled and shape.holds(text) for shape in between)


def _passes_through(line: _Thing, shape: _Thing) -> bool:
    ends = (line.outline[0], line.outline[-1])
    ends_outside = all(depth(end, shape.area) < -_TOUCH for end in ends)
    return ends_outside and enters(line.outline, shape.area, _TOUCH)


def _things_in(drawing: Drawing) -> list[_Thing]:
    things = []
    for order, element in enumerate(ElementTree.fromstring(drawing.svg)):
        thing = _thing_of(element, order)
        if thing and (thing.kind == "line" or thing.area):  # a flat shape covers nothing
            things.append(thing)
    return things


def _thing_of(element: ElementTree.Element, order: int) -> _Thing | None:
    """The thing that an element draws, or None if it cannot be in the way of anything."""
    tag = element.tag.rpartition("}")[2]  # without its namespace
    if tag == "text":
        words = (element.text or "").replace("\xa0", " ").strip()
        return _Thing("text", order, _extent(element), words=words) if words else None
    style = element.get("style", "")
    is_filled = "fill:rgb" in style
    if not is_filled and "stroke:" not in style:  # it is invisible
        return None
    if tag in ("circle", "ellipse"):
        x, y = float(element.attrib["cx"]), float(element.attrib["cy"])
        rx = float(element.get("rx") or element.attrib["r"])
        ry = float(element.get("ry") or element.attrib["r"])
        if max(rx, ry) < 5:  # a dot marks a place on something else
            return None
        return _Thing("shape", order, geometry.ellipse(x, y, rx, ry), is_filled)
    if tag == "path":
        path = element.attrib["d"]
        outline = geometry.points_of_path(path)
        if "Z" in path or "A" in path:  # a cylinder is not closed, and no line has an A
            return _Thing("shape", order, outline, is_filled)
        return _Thing("line", order, outline)
    return None  # an arrow's head


def _extent(text: ElementTree.Element) -> Points:
    """The corners around a text, from an estimate of its width."""
    words = text.text or ""
    size = FONT_SIZE * float(text.get("font-size", "100%").rstrip("%")) / 100
    if "monospace" in text.get("font-family", ""):
        width = cell_len(words) * _MONO * size
    else:
        width = sum(map(_ems, words)) * size
        if text.get("font-weight"):  # bold letters are wider
            width *= 1.07
    share_before = {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor", "middle")]
    left = float(text.attrib["x"]) - width * share_before
    middle = float(text.attrib["y"])
    top, bottom = middle - size * _INK / 2, middle + size * _INK / 2
    right = left + width
    corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    if turn := text.get("transform"):
        degrees, x, y = geometry.numbers_in(turn.removeprefix("rotate(").removesuffix(")"))
        return geometry.rotated(corners, degrees, (x, y))
    return corners


def _ems(character: str) -> float:
    if cell_len(character) != 1:
        return cell_len(character) / 2
    if character in _NARROW:
        return 0.28
    if character in _WIDE:
        return 0.85
    return 0.69 if character.isupper() else 0.55
