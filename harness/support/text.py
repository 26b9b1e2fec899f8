"""Keep text from servers and users harmless and short wherever it is shown."""

import hashlib
import json
import re

# Control characters but LF and tab, bidirectional overrides, surrogates and non-characters.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` with whatever could steer a terminal or break a document spelt as an escape."""
    return _UNSAFE.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    code = ord(found[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8
        code -= 0xDC00
    if code < 0x100:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}"


def fold(text: str, limit: int) -> str:
    """`text`, or its two ends and a count of what lies between."""
    if len(text) <= limit:
        return text
    head_end = limit * 2 // 3
    tail_start = len(text) - limit // 3
    return f"{text[:head_end]}...[{tail_start - head_end} more]...{text[tail_start:]}"


def brief(value: object, limit: int = 80) -> str:
    """Any JSON value on one short line."""
    return fold(printable(json.dumps(value, ensure_ascii=False, default=str)), limit)


def digest(*parts: str) -> str:
    """A short name for these texts, which is safe in a link."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]


def count(number: int, noun: str, plural: str = "") -> str:
    """The number with its noun, as in "1 cell" and "2 cells"."""
    if number == 1:
        return f"1 {noun}"
    plural = plural or f"{noun}s"
    return f"{number} {plural}"


def first_line(text: str) -> str:
    return fold(text.strip().partition("\n")[0], 100)
