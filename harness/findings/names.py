"""The names that we give to faults which no baseline has named."""

import re
from collections.abc import Iterable

_LONGEST = 60


def slug(*words: str) -> str:
    """A name that is safe as a key of TOML, in a shell and in a link."""
    name = re.sub(r"[^a-z0-9]+", "-", " ".join(words).lower())
    return name[:_LONGEST].strip("-") or "fault"


def free_name(wanted: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name
