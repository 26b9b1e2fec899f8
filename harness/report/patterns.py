"""Build a regular expression that finds any of several texts."""

from collections.abc import Iterable


def longest_first(texts: Iterable[str]) -> list[str]:
    """The first choice that matches wins, so a text must come before any part of itself."""
    return sorted(texts, key=len, reverse=True)


def any_of(patterns: Iterable[str]) -> str:
    """A pattern that matches any of these. Of none, it matches nothing, not even ""."""
    return "|".join(patterns) or "(?!)"
