"""Write a draft as a new port.toml."""

import re
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from harness.adapt.draft import Draft
from harness.model.stored import to_json
from harness.support.files import Json
from harness.support.schemas import FORMAT
from harness.support.text import printable
from harness.support.toml_text import inline

_WIDTH = 100


def one_line(text: str) -> str:
    """The text as a comment can hold it. Words from a server must not start a line of TOML."""
    return printable(" ".join(text.split()))


def table_of(values: Json, notes: list[str] | None = None) -> Table:
    """A table with short members on a line each, and long ones as tables of their own."""
    table = tomlkit.table()
    for note in notes or ():
        table.add(tomlkit.comment(one_line(f"This {note}.")))

    def is_long(key: str) -> bool:
        return isinstance(values[key], dict) and len(key + inline(values[key]).as_string()) > _WIDTH

    # In TOML, a table's own lines must come before the tables inside it.
    for key in sorted(values, key=is_long):
        if key == "calls":
            calls = tomlkit.array().multiline(True)
            calls.extend(map(inline, values[key]))
            table[key] = calls
        elif is_long(key):
            table[key] = table_of(values[key])
        else:
            table[key] = inline(values[key])
    return table


def install_table(command: list[str], mounts: tuple[Path, ...]) -> Json:
    """The [install] table for a server that is already built."""
    table = {"ecosystem": "server", "command": command}
    if mounts:
        table["mounts"] = [str(mount) for mount in mounts]
    return table


def new_manifest(folder: Path, install: Json, draft: Draft) -> str:
    """The text of a port.toml with the whole adapter in it, so that it is written in one step."""
    document = tomlkit.document()
    document.add(tomlkit.comment("Drafted by `conform adapt`. Read it before you trust a verdict."))
    document["format"] = FORMAT
    document["name"] = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).lstrip("_.-") or "adapted"
    document["install"] = table_of(install)
    document["surface"] = _surface_table(draft)

    text = tomlkit.dumps(document)
    if draft.left_out:
        text += "\n# Left out. Map each one, or declare it in [surface.gaps].\n"
    for name, reason in draft.left_out.items():
        text += "# " + one_line(f"{name}: {reason}") + "\n"
    return text


def _surface_table(draft: Draft) -> Table:
    surface = tomlkit.table(is_super_table=True)
    surface["launch"] = table_of(to_json(draft.launch))
    if draft.conventions:
        surface["conventions"] = table_of(draft.conventions)
    mappings = tomlkit.table(is_super_table=True)
    for name, mapping in draft.mappings_to_write().items():
        mappings[name] = table_of(mapping, draft.notes.get(name))
    if mappings:
        surface["operations"] = mappings
    return surface
