"""Write a draft as a new port.toml."""

import re
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from harness.adapt.drafter import Draft
from harness.support.files import Json
from harness.support.schemas import FORMAT
from harness.support.text import printable
from harness.support.toml_text import inline

_WIDTH = 100


def comment(text: str) -> str:
    """Words from a server stay on the comment's line."""
    return printable(" ".join(text.split()))


def table_of(values: Json, notes: list[str] | None = None) -> Table:
    """Short members on a line each, and long ones as tables of their own."""
    table = tomlkit.table()
    for note in notes or ():
        table.add(tomlkit.comment(comment(f"This {note}.")))

    def is_long(key: str) -> bool:
        return isinstance(values[key], dict) and len(key + inline(values[key]).as_string()) > _WIDTH

    for key in sorted(values, key=is_long):
        if key == "calls":
            calls = tomlkit.array().multiline(True)
            calls.extend(map(inline, values[key]))
            table[key] = calls
        else:
            table[key] = table_of(values[key]) if is_long(key) else inline(values[key])
    return table


def install_table(command: list[str], mounts: tuple[Path, ...]) -> Json:
    table = {"ecosystem": "server", "command": command}
    return {**table, "mounts": list(map(str, mounts))} if mounts else table


def new_manifest(folder: Path, install: Json, draft: Draft) -> str:
    """The whole adapter is one file, so that it is written in one step."""
    document = tomlkit.document()
    document.add(tomlkit.comment("Drafted by `conform adapt`. Read it before you trust a verdict."))
    document["format"] = FORMAT
    document["name"] = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.name).lstrip("_.-") or "adapted"
    document["install"] = table_of(install)
    parts, surface, mapped = draft.surface(), tomlkit.table(True), tomlkit.table(True)
    surface["launch"] = table_of(parts["launch"])
    if parts["conventions"]:
        surface["conventions"] = table_of(parts["conventions"])
    for name, mapping in parts["operations"].items():
        mapped[name] = table_of(mapping, draft.notes.get(name))
    if mapped:
        surface["operations"] = mapped
    document["surface"] = surface
    lines = [f"# {comment(f'{name}: {why}')}\n" for name, why in draft.left_out.items()]
    heading = "\n# Left out. Map each one, or declare it in [surface.gaps].\n" if lines else ""
    return tomlkit.dumps(document) + heading + "".join(lines)
