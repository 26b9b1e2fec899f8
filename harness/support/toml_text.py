"""Write TOML as a person would."""

from typing import Any

import tomlkit
from tomlkit.items import Item


def inline(value: Any) -> Item:
    """A value that is written on one line, with spaces inside a table's braces."""
    if isinstance(value, dict):
        return tomlkit.value(_inline_table(value))
    if isinstance(value, list):
        elements = [inline(element).as_string() for element in value]
        return tomlkit.value("[" + ", ".join(elements) + "]")
    item: Item = tomlkit.item(value)
    return item


def _inline_table(table: dict[str, Any]) -> str:
    if not table:
        return "{}"
    members = []
    for key, value in table.items():
        members.append(f"{tomlkit.key(key).as_string()} = {inline(value).as_string()}")
    return "{ " + ", ".join(members) + " }"
