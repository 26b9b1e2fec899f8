"""The little plane geometry that finding overlaps needs. Areas are convex polygons."""

import itertools
import math
import re

Point = tuple[float, float]
Points = list[Point]

_COMMAND = re.compile(r"([MLQAZ])([^MLQAZ]*)")
_STEPS = 8  # straight pieces in a curve


def numbers_in(text: str) -> list[float]:
    return [float(word) for word in text.replace(",", " ").split()]


def points_of_path(path: str) -> Points:
    """An SVG path as straight pieces. Pikchr writes only absolute M, L, Q, A and Z."""
    points: Points = []
    for command, arguments in _COMMAND.findall(path):
        values = numbers_in(arguments)
        if command == "Z":
            points.append(points[0])
            continue
        end = (values[-2], values[-1])
        if command == "Q":
            points += _curve(points[-1], (values[0], values[1]), end)
        elif command == "A" and values[0] and values[1]:
            points += _arc(points[-1], end, values[0], values[1])
        points.append(end)
    return points


def _curve(start: Point, control: Point, end: Point) -> Points:
    """Points along a quadratic Bézier curve, without its ends."""
    points = []
    for step in range(1, _STEPS):
        share = step / _STEPS
        leaving, arriving = _between(start, control, share), _between(control, end, share)
        points.append(_between(leaving, arriving, share))
    return points


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _arc(start: Point, end: Point, rx: float, ry: float) -> Points:
    """Pikchr's arcs all run anticlockwise, and none is more than half an ellipse."""
    # Work on the unit circle, where the centre lies square to the middle of the chord.
    x1, y1 = start[0] / rx, start[1] / ry
    x2, y2 = end[0] / rx, end[1] / ry
    half_chord = min(math.hypot(x2 - x1, y2 - y1) / 2, 1)
    if not half_chord:
        return []
    reach = math.sqrt(1 - half_chord**2) / (2 * half_chord)
    cx = (x1 + x2) / 2 + (y2 - y1) * reach
    cy = (y1 + y2) / 2 - (x2 - x1) * reach
    first = math.atan2(y1 - cy, x1 - cx)
    turn = 2 * math.asin(half_chord)
    angles = (first - turn * step / _STEPS for step in range(1, _STEPS))
    return [((cx + math.cos(angle)) * rx, (cy + math.sin(angle)) * ry) for angle in angles]


def ellipse(cx: float, cy: float, rx: float, ry: float) -> Points:
    angles = (math.tau * step / (4 * _STEPS) for step in range(4 * _STEPS + 1))
    return [(cx + rx * math.cos(angle), cy + ry * math.sin(angle)) for angle in angles]


def rotated(points: Points, degrees: float, centre: Point) -> Points:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    moved = []
    for x, y in points:
        dx, dy = x - centre[0], y - centre[1]
        moved.append((centre[0] + dx * cos - dy * sin, centre[1] + dx * sin + dy * cos))
    return moved


def _cross(a: Point, b: Point, point: Point) -> float:
    """Positive if the point is on the inner side of a hull's edge from a to b, and 0 on it."""
    return (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])


def _distance_inside(a: Point, b: Point, point: Point) -> float:
    return _cross(a, b, point) / math.dist(a, b)


def hull(points: Points) -> Points:
    """The smallest convex polygon around them, closed. Empty if they lie on one line."""
    # Andrew's monotone chain: one sweep finds the lower side, and the other the upper.
    ordered = sorted(set(points))
    corners: Points = []
    for sweep in (ordered, ordered[::-1]):
        chain: Points = []
        for point in sweep:
            while len(chain) > 1 and _cross(chain[-2], chain[-1], point) <= 0:
                chain.pop()
            chain.append(point)
        corners += chain[:-1]
    return [*corners, corners[0]] if len(corners) > 2 else []


def depth(point: Point, area: Points) -> float:
    """How far inside a hull the point lies; negative outside it."""
    return min(_distance_inside(a, b, point) for a, b in itertools.pairwise(area))


def enters(line: Points, area: Points, margin: float) -> bool:
    """Whether some part of the line lies more than `margin` inside a hull."""
    return any(_piece_enters(start, end, area, margin) for start, end in itertools.pairwise(line))


def _piece_enters(start: Point, end: Point, area: Points, margin: float) -> bool:
    # Each side of the area cuts off one end of the piece. See whether anything is left.
    low, high = 0.0, 1.0
    for a, b in itertools.pairwise(area):
        first = _distance_inside(a, b, start) - margin
        last = _distance_inside(a, b, end) - margin
        if first <= 0 and last <= 0:
            return False
        if first < 0:
            low = max(low, first / (first - last))
        elif last < 0:
            high = min(high, first / (first - last))
    return low < high
