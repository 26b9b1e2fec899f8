"""Find what overlaps in a rendered drawing. It reads the SVG, so any Pikchr source will do.

One shape wholly inside another is no overlap, nor is a line that ends on or in a shape.
"""

from dataclasses import dataclass, field
from typing import Literal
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
_NARROW, _WIDE = "fijlrtI.,:;'!|()[]/-\xa0", "mwMW@%"
_INK = 0.8  # the share of a line's height that letters cover


@dataclass
class _Thing:
    kind: Literal["text", "shape", "line"]
    order: int  # later ones are painted over earlier ones
    outline: Points
    is_filled: bool = False
    words: str = ""  # a text's own, or the first in a shape
    area: Points = field(init=False)
    bounds: tuple[float, float, float, float] = field(init=False)

    def __post_init__(self) -> None:
        self.area = [] if self.kind == "line" else geometry.hull(self.outline)
        xs, ys = zip(*self.outline, strict=True)
        self.bounds = min(xs), min(ys), max(xs), max(ys)

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.bounds
        return (left + right) / 2, (top + bottom) / 2

    def is_near(self, other: "_Thing") -> bool:
        a, b = self.bounds, other.bounds
        return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]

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
    things.sort(key=lambda each: each.bounds[1])
    for index, one in enumerate(things):
        for other in things[index + 1 :]:
            if other.bounds[1] > one.bounds[3]:
                break
            first, second = sorted((one, other), key=lambda each: each.order)
            if not first.is_near(second):
                continue
            pairs += 1
            if pairs > _MOST_PAIRS or len(found) == MOST_OVERLAPS:
                return [*found, "the search stopped early, as too many things are close together"]
            if _overlap(first, second, shapes):
                _name(first, texts)
                _name(second, texts)
                found.append(f"{second} overlaps {first}")
    return found


def _name(thing: _Thing, texts: list[_Thing]) -> None:
    """A shape's label is painted straight after it."""
    if thing.kind == "shape":
        label = next((text for text in texts if text.order > thing.order), None)
        if label and depth(label.centre, thing.area) > 0:
            thing.words = label.words


def _overlap(under: _Thing, over: _Thing, shapes: list[_Thing]) -> bool:
    kinds = (under.kind, over.kind)
    if kinds == ("line", "line"):
        return False
    if kinds == ("text", "text"):
        return enters(over.outline, under.area, _TOUCH) or depth(under.centre, over.area) > 0
    if kinds == ("shape", "shape"):
        if under.holds(over) or over.holds(under):
            is_in_the_same_place = under.holds(over) and over.holds(under)
            return is_in_the_same_place or (over.is_filled and over.holds(under))
        return enters(over.outline, under.area, _TOUCH) or enters(under.outline, over.area, _TOUCH)
    if under.kind == "text":
        is_painted_out = over.is_filled and depth(under.centre, over.area) > 0
        return is_painted_out or enters(over.outline, under.area, _TOUCH)
    if over.kind == "text":
        if not enters(under.outline, over.area, _TOUCH):
            return False
        between = (each for each in shapes if under.order < each.order < over.order)
        return not any(each.is_filled and each.holds(over) for each in between)
    if over.is_filled:  # a line may pass behind a shape
        return False
    line, shape = (under, over) if under.kind == "line" else (over, under)
    ends_outside = all(depth(line.outline[end], shape.area) < -_TOUCH for end in (0, -1))
    return ends_outside and enters(line.outline, shape.area, _TOUCH)


def _things_in(drawing: Drawing) -> list[_Thing]:
    things = []
    for order, element in enumerate(ElementTree.fromstring(drawing.svg)):
        tag, style = element.tag.rpartition("}")[2], element.get("style", "")
        is_filled = "fill:rgb" in style
        if tag == "text" and (words := (element.text or "").replace("\xa0", " ").strip()):
            thing = _Thing("text", order, _extent(element), words=words)
        elif not is_filled and "stroke:" not in style:
            continue
        elif tag in ("circle", "ellipse"):
            x, y = float(element.attrib["cx"]), float(element.attrib["cy"])
            rx, ry = (float(element.get(key) or element.attrib["r"]) for key in ("rx", "ry"))
            if max(rx, ry) < 5:  # a dot marks a place on something else
                continue
            thing = _Thing("shape", order, geometry.ellipse(x, y, rx, ry), is_filled)
        elif tag == "path":
            path = element.attrib["d"]
            outline = geometry.points_of_path(path)
            if "Z" in path or "A" in path:  # a cylinder is not closed, and no line has an A
                thing = _Thing("shape", order, outline, is_filled)
            else:
                thing = _Thing("line", order, outline)
        else:
            continue  # an arrow's head
        if thing.kind == "line" or thing.area:
            things.append(thing)
    return things


def _extent(text: ElementTree.Element) -> Points:
    words = text.text or ""
    size = FONT_SIZE * float(text.get("font-size", "100%").rstrip("%")) / 100
    if "monospace" in text.get("font-family", ""):
        width = cell_len(words) * _MONO * size
    else:
        width = sum(map(_ems, words)) * size * (1.07 if text.get("font-weight") else 1)
    share_before = {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor", "middle")]
    left, middle = float(text.attrib["x"]) - width * share_before, float(text.attrib["y"])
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
