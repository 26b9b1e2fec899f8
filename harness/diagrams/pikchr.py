"""Render Pikchr: fossil makes the SVG, and resvg makes a PNG of that."""

import html
import math
import re
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness.report.quoting import one_line
from harness.report.svg import FONT
from harness.support.errors import ConformError, UsageError
from harness.support.text import fold, printable

FONT_SIZE = 16  # what Pikchr lays text out for
MOST_SOURCE_BYTES = 64_000  # of source that a caller gives
MOST_ELEMENTS = 4000  # shapes, lines and texts; macros make many from a short source
MOST_TOKENS = 10_000  # fossil's own limit
MOST_PIXELS = 16_000_000
LONGEST_SIDE = 16_000
LEAST_SCALE = 0.25
MOST_SCALE = 4
SIGNATURE = "Drawn by libtmux-conform."  # near the start of each file, so that we know our own
_SECONDS = 10
_MARGIN = 12
_PNG_HEADER_BYTES = 33
_NAMESPACE = "http://www.w3.org/2000/svg"
_SANS = "Arial,'Liberation Sans','DejaVu Sans',sans-serif"
_DARK = "@media(prefers-color-scheme:dark){svg.pikchr{filter:invert(.9) hue-rotate(180deg)}}"
_ENTITY = re.compile(r"&#?\w+;")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w.]+|[^ ]')
_NUMBERED = re.compile(r"^/\* *(\d+) \*/", re.M)


class PikchrError(UsageError):
    """The source cannot be drawn."""


@dataclass(frozen=True)
class Drawing:
    svg: str  # a whole file, which needs nothing else
    width: int
    height: int


def quoted(text: str) -> str:
    """A Pikchr string that draws exactly `text`."""
    escaped = one_line(text).replace("&", "&#38;").replace("\\", "&#92;").replace('"', '\\"')
    return f'"{escaped}"'


def has_few_enough_tokens(source: str) -> bool:
    """For source with no macro. It may count too many, and never too few."""
    return len(_TOKEN.findall(source)) < MOST_TOKENS


def require_small(source: str) -> None:
    size = len(source.encode(errors="replace"))
    if size > MOST_SOURCE_BYTES:
        raise PikchrError(
            f"The source has {size:,} bytes, and the limit is {MOST_SOURCE_BYTES:,}.", "Draw less."
        )


def render(fossil: Path, source: str, title: str = "A diagram") -> Drawing:
    """Draw the source. Raises PikchrError if it is wrong, or too large."""
    source = source.removeprefix("\ufeff").replace("\r\n", "\n")
    if "\0" in source:  # fossil would draw only what comes before it
        line = source.count("\n", 0, source.index("\0")) + 1
        raise PikchrError(f"Line {line}: a NUL character.", "Leave it out.")
    try:
        done = subprocess.run(
            [fossil, "pikchr"],
            input=source.encode(errors="replace"),
            capture_output=True,
            env={},
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise PikchrError(f"Drawing took over {_SECONDS} seconds.", "Draw less.") from None
    except OSError as error:
        raise ConformError(f"{fossil}: {error.strerror}.", "Run `conform clean`.") from None
    if done.returncode:
        raise _error(done.stderr.decode(errors="replace"))
    printed = done.stdout.decode(errors="replace")
    # What `print` statements wrote comes first, escaped.
    return _standalone(printed[printed.index("<svg") :], title)


def _error(stderr: str) -> ConformError:
    """Our error for what fossil printed: the numbered source, a caret, and then the cause."""
    if not stderr.startswith("pikchr ERROR: "):
        return ConformError(
            f"fossil failed: {fold(printable(stderr.strip()), 300)}", "Use fossil 2.13 or later."
        )
    said = printable(html.unescape(stderr.removeprefix("pikchr ERROR: ")))
    context, found, rest = said.partition("\nERROR: ")
    numbers = _NUMBERED.findall(context)
    if not found:
        return PikchrError("The source draws nothing.", 'Add an object, such as: box "tmux"')
    cause = rest.partition("\n")[0]
    if "too complex" in cause:
        return PikchrError(f"The source has over {MOST_TOKENS:,} words and signs.", "Draw less.")
    if not numbers:
        return PikchrError(f"{cause}.", "Draw less.")
    line_and_caret = [fold(line, 300) for line in context.split("\n")[-2:]]
    message = "\n".join([f"Line {numbers[-1]}: {cause}.", *line_and_caret])
    return PikchrError(message, "Mend that line.")


def _standalone(svg: str, title: str) -> Drawing:
    """Give it a size, a margin, paper and fonts, so that it looks the same wherever it is shown."""
    # Pikchr passes on HTML's entities, which XML lacks.
    svg = _ENTITY.sub(lambda found: html.escape(html.unescape(found[0])), svg)
    root = ElementTree.fromstring(printable(svg).replace(f"xmlns='{_NAMESPACE}'", "", 1))
    if len(root) > MOST_ELEMENTS:
        cause = f"The drawing has {len(root):,} parts, and the limit is {MOST_ELEMENTS:,}."
        raise PikchrError(cause, "Draw less.")
    sides = [float(side) for side in root.attrib["viewBox"].split()[2:]]
    if not all(map(math.isfinite, sides)):
        raise PikchrError("The drawing has no finite size.", "Use smaller numbers.")
    width, height = (math.ceil(side) + 2 * _MARGIN for side in sides)
    for text in root.iter("text"):
        if text.get("font-family") == "monospace":
            text.set("font-family", FONT)
    area = {"x": f"-{_MARGIN}", "y": f"-{_MARGIN}", "width": str(width), "height": str(height)}
    root.attrib = {
        "xmlns": _NAMESPACE,
        "class": "pikchr",
        "role": "img",
        "width": str(width),
        "height": str(height),
        "viewBox": " ".join(area.values()),
        "font-family": _SANS,
        "font-size": str(FONT_SIZE),
    }
    name = ElementTree.Element("title")
    name.text = one_line(title)
    style = ElementTree.Element("style")
    style.text = _DARK
    paper = ElementTree.Element("rect", area, fill="#fff")
    root[:0] = [name, style, paper]
    root.insert(0, ElementTree.Comment(SIGNATURE))
    return Drawing(ElementTree.tostring(root, encoding="unicode") + "\n", width, height)


def require_small_image(drawing: Drawing, scale: float) -> None:
    width, height = round(drawing.width * scale), round(drawing.height * scale)
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise PikchrError(
            f"The image would be {width:,} by {height:,} pixels. The limits are "
            f"{MOST_PIXELS:,} in all, and {LONGEST_SIDE:,} on a side.",
            "Lower the scale, or draw less.",
        )


def size_of_png(image: bytes) -> tuple[int, int]:
    """The width and height, from the image's header."""
    return int.from_bytes(image[16:20]), int.from_bytes(image[20:24])


def as_png(fossil: Path, drawing: Drawing, scale: float = 1) -> bytes:
    import resvg_py

    require_small_image(drawing, scale)
    # Our fossil comes with two fonts, since a small container has none.
    image = resvg_py.svg_to_bytes(
        svg_string=drawing.svg,
        zoom=scale,
        font_dirs=[str(fossil.parents[1] / "fonts")],
        monospace_family="Source Code Pro",
        sans_serif_family="DejaVu Sans",
    )
    return _signed(image)


def _signed(image: bytes) -> bytes:
    """The PNG with our signature, in a text chunk straight after its header."""
    comment = b"Comment\0" + SIGNATURE.encode()
    chunk = b"tEXt" + comment
    signed = len(comment).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return image[:_PNG_HEADER_BYTES] + signed + image[_PNG_HEADER_BYTES:]
