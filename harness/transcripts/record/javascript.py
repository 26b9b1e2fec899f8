"""Write and sort JSON as the docs site's JavaScript does."""

import json
import math
import unicodedata
from decimal import Decimal
from typing import Any

# ASCII that is not a letter, in the order of `localeCompare`. All of it comes before the letters.
_BEFORE_LETTERS = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_LARGEST_INDEX = 2**32 - 2


def locale_key(text: str) -> tuple[list[int], str, list[bool]]:
    """Letters first, then accents, then case with the lower first. Exact for printable ASCII."""
    folded = unicodedata.normalize("NFD", text.lower())
    letters = [
        _BEFORE_LETTERS.index(char) if char in _BEFORE_LETTERS else ord(char)
        for char in folded
        if not unicodedata.combining(char)
    ]
    return letters, folded, [char.isupper() for char in text]


def sort_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: sort_keys(value[key]) for key in sorted(value, key=locale_key)}
    return [sort_keys(each) for each in value] if isinstance(value, list) else value


def stringify(value: Any, indent: str = "") -> str:
    """`JSON.stringify(value, null, 2)`."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        keys = sorted(value, key=_indexes_first)
        members = [f"{inner}{stringify(key)}: {stringify(value[key], inner)}" for key in keys]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + stringify(each, inner) for each in value) + f"\n{indent}]"
    return _number(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)


def _indexes_first(key: str) -> int:
    """An object lists the keys that could index an array before the others."""
    is_index = key.isascii() and key.isdigit() and len(key) <= 10 and str(int(key)) == key
    return min(int(key), _LARGEST_INDEX + 1) if is_index else _LARGEST_INDEX + 1


def _number(value: float) -> str:
    double = float(str(value))
    if not math.isfinite(double):
        return "null"
    if double == 0:
        return "0"
    shortest = Decimal(repr(double)).normalize()
    return f"{shortest:f}" if 1e-6 <= abs(double) < 1e21 else f"{shortest:e}"
