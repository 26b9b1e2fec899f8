"""The few SVG shapes that drawings are made of. Text is monospaced, so its width is known."""

from html import escape

from rich.cells import cell_len

from harness.report.quoting import one_line

CHAR = 7.25  # a little over the widest common monospace font at 12px
LINE = 16  # the height of a line of text
FONT = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"


def columns(text: str) -> int:
    """How many columns the text takes. A wide character takes two."""
    return cell_len(text)


def fit(text: str, room: int) -> str:
    """`text` made harmless, and cut to `room` columns."""
    # A server may send megabytes. Some characters take no column, so keep more than `room`.
    text = one_line(text[: 4 * max(room, 1)])
    if columns(text) <= room:
        return text
    if room <= 0:
        return ""
    return _head(text, room - 1) + "…"


def wrap(text: str, room: int) -> list[str]:
    """`text` made harmless, in lines of at most `room` columns."""
    if not text:
        return []
    lines = []
    for rest in map(one_line, text.split("\n")):
        while columns(rest) > room:
            head = _head(rest, room)
            last_space = head.rfind(" ", room // 2)
            if last_space >= 0:  # break there, unless that would waste half of the line
                head = head[: last_space + 1]
            lines.append(head)
            rest = rest[len(head) :]
        lines.append(rest)
    return lines


def _head(text: str, room: int) -> str:
    """The longest start of the text that fits in `room` columns."""
    text = text[:room]
    while columns(text) > room:
        text = text[:-1]
    return text


def text(x: float, top: float, words: str, style: str = "") -> str:
    """One line, in a box LINE high. `words` come from `fit` or `wrap`."""
    if not words.strip():
        return ""
    extra = f' class="{style}"' if style else ""
    if not words.isascii():  # a fallback font may be of any width
        extra += f' textLength="{columns(words) * CHAR:g}" lengthAdjust="spacingAndGlyphs"'
    return f'<text x="{x:g}" y="{top + 12:g}"{extra}>{escape(words)}</text>'


def rect(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" class="{style}"/>'


def document(width: float, height: float, title: str, style: str, body: str) -> str:
    """A file of its own, which needs no script, font or other file."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" role="img" xml:space="preserve">'
        f"<title>{escape(one_line(title))}</title>"
        f"<style>text{{font:12px {FONT};white-space:pre}}{style}</style>{body}</svg>\n"
    )
