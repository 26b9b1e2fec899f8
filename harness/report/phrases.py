"""Put several things into one phrase."""

from collections.abc import Sequence

from harness.support.text import count


def join_present(separator: str, *parts: str | None) -> str:
    """The parts that are not empty, joined."""
    return separator.join(part for part in parts if part)


def with_note(text: str, note: str) -> str:
    """`text (note)`, or only the text if the note is empty."""
    return f"{text} ({note})" if note else text


def join_with_and(words: Sequence[str]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def first_few(names: Sequence[str], most: int, noun: str = "") -> str:
    """`a, b and 3 more`. With a noun such as "other tool", `a, b and 3 other tools`."""
    named = ", ".join(names[:most])
    rest = len(names) - most
    if rest <= 0:
        return named
    if noun:
        return f"{named} and {count(rest, noun)}"
    return f"{named} and {rest} more"
