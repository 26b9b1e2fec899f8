"""Write TOML as a person would."""

from typing import Any

import tomlkit
from tomlkit.items import Item


def inline(value: Any) -> Item:
    """A value that is written on one line."""
    if isinstance(value, dict):
        members = (
            f"{tomlkit.key(key).as_string()} = {inline(each).as_string()}"
            for key, each in value.items()
        )
        return tomlkit.value(f"{{ {', '.join(members)} }}" if value else "{}")
    if isinstance(value, list):
        return tomlkit.value(f"[{', '.join(inline(each).as_string() for each in value)}]")
    item: Item = tomlkit.item(value)
    return item
