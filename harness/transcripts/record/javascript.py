"""Write and sort JSON as the docs site's JavaScript does."""

import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

# ASCII that is not a letter, in the order of `localeCompare`. All of it comes before the letters.
_BEFORE_LETTERS = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789"
_LARGEST_INDEX = 2**32 - 2


def locale_key(text: str) -> tuple[list[int], str, list[bool]]:
    """A key that sorts as `localeCompare` does. It is exact for printable ASCII.

    Letters decide first, then accents, and then case, with the lower before the upper.
    """
    folded = unicodedata.normalize("NFD", text.lower())
    letters = []
    for char in folded:
        if char in _BEFORE_LETTERS:
            letters.append(_BEFORE_LETTERS.index(char))
        elif not unicodedata.combining(char):
            letters.append(ord(char))
    return letters, folded, [char.isupper() for char in text]


def sort_keys(value: Any) -> Any:
    """A copy in which every object has its keys in the order of `localeCompare`."""
    if isinstance(value, dict):
        return {key: sort_keys(value[key]) for key in sorted(value, key=locale_key)}
    if isinstance(value, list):
        return [sort_keys(each) for each in value]
    return value


def stringify(value: Any, indent: str = "") -> str:
    """`JSON.stringify(value, null, 2)`."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        keys = sorted(value, key=_indexes_first)
        members = [f"{inner}{stringify(key)}: {stringify(value[key], inner)}" for key in keys]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + stringify(each, inner) for each in value) + f"\n{indent}]"
    if type(value) in (int, float):  # isinstance would count a bool
        return _number(value)
    return json.dumps(value, ensure_ascii=False)


def _indexes_first(key: str) -> int:
    """A key to sort by. An object lists the keys that could index an array before the others."""
    if re.fullmatch(r"0|[1-9][0-9]{0,9}", key) and int(key) <= _LARGEST_INDEX:
        return int(key)
    return _LARGEST_INDEX + 1


def _number(value: float) -> str:
    """The number as JavaScript writes it, which has only doubles."""
    double = float(str(value))  # float() of a huge int would raise, and of its text gives inf
    if not math.isfinite(double):
        return "null"
    if double == 0:
        return "0"
    shortest = Decimal(repr(double)).normalize()
    return f"{shortest:f}" if 1e-6 <= abs(double) < 1e21 else f"{shortest:e}"
