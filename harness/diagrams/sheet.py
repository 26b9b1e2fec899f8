"""Write Pikchr from the top down, in pixels. Text is monospaced, so its width is known."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.diagrams.pikchr import SIGNATURE, quoted
from harness.report.svg import columns, fit, wrap

CHAR = 7.75  # a little over the width of `small mono` text
LINE = 17
PAD = 8
_PIXELS_PER_INCH = 144
_INDENT = 3.4  # Pikchr starts `ljust` text this far right of its place
_COLOURS = {
    "ink": "0x1b222b",
    "dim": "0x566170",
    "rule": "0xb8c0cc",
    "wrong": "0xb3261e",
    "sent": "0x1a56a8",
    "paper": "0xffffff",
    "band": "0xeef1f5",
    "note": "0xfff6d9",
    "alarm": "0xfdeceb",
}


class TextRow(NamedTuple):
    words: str
    colour: str = "ink"
    is_bold: bool = False


def rows_of(
    text: str, width: float, most: int, colour: str = "ink", is_bold: bool = False
) -> list[TextRow]:
    """`text` in at most `most` rows of `width` pixels. An ellipsis ends what was cut."""
    # Pikchr takes bold text to be a tenth wider, and would widen the sheet for it.
    room = int(width / CHAR / (1.1 if is_bold else 1))
    lines = wrap(text[: 4 * room * most], room)
    if len(lines) > most:
        lines[most - 1 :] = [fit("".join(lines[most - 1 :]), room)]
    return [TextRow(line.rstrip(), colour, is_bold) for line in lines]


def width_of(rows: Iterable[TextRow]) -> float:
    return max(columns(row.words) for row in rows) * CHAR


class Sheet:
    """A Pikchr source. Things are drawn at `y`, and text and boxes move it down past them."""

    def __init__(self) -> None:
        self.y: float = 0
        self._statements: list[str] = []
        self._beneath: list[str] = []

    def comment(self, words: str) -> None:
        self._statements.append(f"\n# {quoted(words)[1:-1]}")

    def write(self, left: float, rows: Iterable[TextRow]) -> None:
        for row in rows:
            style = "ljust small mono bold" if row.is_bold else "ljust small mono"
            # A box of no size, since the width that Pikchr gives to `text` would widen the sheet.
            self._statements.append(
                f"box invis wid 0.01 ht 0.01 {quoted(row.words)} {style} color {row.colour} "
                f"at {_at(left - _INDENT, self.y + LINE / 2)}"
            )
            self.y += LINE

    def box(self, left: float, width: float, rows: list[TextRow], fill: str, edge: str) -> None:
        height = len(rows) * LINE + PAD
        self._statements.append(
            f"box wid {_inches(width)} ht {_inches(height)} rad 0.03 fill {fill} color {edge} "
            f"with .nw at {_at(left, self.y)}"
        )
        self.y += PAD / 2
        self.write(left + PAD, rows)
        self.y += PAD / 2

    def arrow(self, start: float, end: float, colour: str, is_dashed: bool = False) -> None:
        dashes = " dashed 0.035" if is_dashed else ""
        self._statements.append(
            f"arrow from {_at(start, self.y)} to {_at(end, self.y)} color {colour}{dashes}"
        )

    def lifeline(self, x: float, top: float) -> None:
        """Draw a line down to where the sheet now ends, beneath all else."""
        self._beneath.append(f"line from {_at(x, top)} to {_at(x, self.y)} color rule")

    def source(self) -> str:
        settings = [f"# {SIGNATURE}", "thickness = 0.009", "arrowht = 0.07", "arrowwid = 0.055"]
        settings += [f"{name} = {value}" for name, value in _COLOURS.items()]
        return "\n".join([*settings, "", *self._beneath, *self._statements]) + "\n"


def _inches(pixels: float) -> str:
    return f"{pixels / _PIXELS_PER_INCH:.3f}"


def _at(x: float, y: float) -> str:
    # In Pikchr, y grows upwards.
    return f"({_inches(x)}, {_inches(-y)})"
