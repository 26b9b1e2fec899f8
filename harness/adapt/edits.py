"""Bring an existing adapter's files in line with a draft, by the smallest edits."""

import re
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from harness.adapt.document import comment, table_of
from harness.adapt.drafter import Draft
from harness.adapt.revise import flat
from harness.adapters.ports import load_port
from harness.contract.operations import FIRST_OPERATIONS
from harness.model.adapter import Surface
from harness.model.stored import to_json
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_text, write_atomic
from harness.support.toml_text import inline

Holder = MutableMapping[str, Any]

# A comment, after whatever on its line is a string or is not a comment.
_COMMENT = re.compile(r"""^(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[^#"'\n])*(#.*)$""", re.M)


def surface_file(folder: Path) -> Path:
    """The file of the newest surface, which is the one that --server runs."""
    name = load_port(folder).surfaces[-1].name
    path = folder / "surfaces" / f"{name}.toml"
    return path if path.is_file() else folder / "port.toml"


def set_install(folder: Path, install: Json | None) -> None:
    """With no checkout to install, since `install` names a server that is built."""
    set_keys(folder, {"install": install, "source": None})


def set_keys(folder: Path, values: Json) -> None:
    """Set top-level keys of the port.toml. None removes one."""
    path = folder / "port.toml"
    original = read_text(path)
    document = tomlkit.parse(original)
    for key, value in values.items():
        _update(document, key, document.get(key), value)
    write_atomic(path, _with_comments_of(original, tomlkit.dumps(document)))


def revise_surface(folder: Path, draft: Draft) -> None:
    """Each pass sees what the last one left undone, since records and bases are shared."""
    path = surface_file(folder)
    original, drafted = read_text(path), draft.surface()["operations"]
    wanted = {name: drafted[name] for name in drafted if name in FIRST_OPERATIONS}
    for edit in (_edit_records, _edit_keys, _respell):
        port = load_port(folder)
        loaded = port.surfaces[-1]
        mapped = {name: _tidy(flat(each)) for name, each in loaded.operations.items()}
        before = read_text(path)
        document = tomlkit.parse(before)
        surface: Any = _section(document, "surface") if path.name == "port.toml" else document
        if edit is _edit_keys:
            _edit_outline(surface, loaded, draft, has_base="extends" in surface or bool(port.base))
        edit(surface, mapped, wanted)
        if (after := tomlkit.dumps(document)) != before:
            write_atomic(path, _with_comments_of(original, after))
        try:
            load_port(folder)
        except InvalidFile:
            if edit is not _edit_records:
                raise
            write_atomic(path, before)


def _tidy(mapping: Json) -> Json:
    return {key: each for key, each in mapping.items() if each}


def _with_comments_of(original: str, edited: str) -> str:
    """A comment outlives the line that it stood on."""
    kept = _COMMENT.findall(edited)
    lost = [each for each in _COMMENT.findall(original) if each not in kept]
    return "\n".join([edited.rstrip("\n"), "", *lost, ""]) if lost else edited


def _update(holder: Holder, key: str, old: Any, new: Any) -> None:
    """Change `holder[key]` from `old` to `new`: in a table, only the lines that differ."""
    if old == new:
        return
    own = holder.get(key)
    if new is None:
        holder.pop(key, None)
    elif isinstance(own, dict) and not isinstance(own, InlineTable) and isinstance(new, dict):
        for name in {**own, **new}:
            _update(own, name, own.get(name), new.get(name))
    else:
        is_section = isinstance(holder, tomlkit.TOMLDocument) and isinstance(new, dict)
        holder[key] = table_of(new) if is_section else inline(new)


def _section(surface: Holder, name: str) -> Any:
    if name not in surface:
        surface[name] = tomlkit.table(name == "operations" or None)
    return surface[name]


def _edit_outline(surface: Holder, loaded: Surface, draft: Draft, has_base: bool) -> None:
    """Launch settings, and the operations that come or go."""
    launch = to_json(loaded.launch)
    for key in {**launch, **draft.launch}:
        if (old := launch.get(key)) != (new := draft.launch.get(key)):
            emptied = type(old)() if key in ("args", "env") and has_base else None
            _update(_section(surface, "launch"), key, old, emptied if new is None else new)
    for name in loaded.operations.keys() - draft.mapped.keys():
        surface.get("operations", {}).pop(name, None)
        if has_base:  # only a gap takes away what a base maps
            _section(surface, "gaps")[name] = comment(draft.left_out[name])
    for name, mapping in draft.surface()["operations"].items():
        if name not in loaded.operations:
            surface.get("gaps", {}).pop(name, None)
            _section(surface, "operations")[name] = table_of(mapping, draft.notes.get(name))
    for name, choice in draft.conventions.items():
        if (
            name not in loaded.conventions
            and name == "run_output"
            and "run" not in loaded.operations
        ):
            _section(surface, "conventions")[name] = choice


def _edit_records(surface: Holder, mapped: Json, wanted: Json) -> None:
    """A path that moved for every user of a record changes once, in the record."""
    for name, record in list(surface.get("records", {}).items()):
        old = dict(record.unwrap())
        users = [
            user
            for user in mapped.keys() & wanted.keys()
            if old.items() <= mapped[user].get("result", {}).items()
        ]
        new = {}
        for field, selector in old.items():
            choices = {wanted[user].get("result", {}).get(field) for user in users}
            new[field] = choices.pop() if len(choices) == 1 else selector
        _update(surface["records"], name, old, _tidy(new))


def _edit_keys(surface: Holder, mapped: Json, wanted: Json) -> None:
    for name in (each for each in wanted if each in mapped and mapped[each] != wanted[each]):
        old, new = mapped[name], wanted[name]
        if (
            "calls" in old
            or "calls" in new
            or "calls" in surface.get("operations", {}).get(name, {})
        ):
            continue
        if name not in _section(surface, "operations"):
            surface["operations"][name] = tomlkit.table()
        entry = surface["operations"][name]
        for key in (each for each in {**old, **new} if each != "result"):
            _update(entry, key, old.get(key), new.get(key))
        was, now = old.get("result", {}), new.get("result", {})
        own = dict(entry["result"].unwrap()) if "result" in entry else {}
        fields = {
            field: each for field, each in now.items() if field in own or was.get(field) != each
        }
        _update(entry, "result", own or None, fields or None)


def _respell(surface: Holder, mapped: Json, wanted: Json) -> None:
    """What cannot be had by changing keys is written out whole, which inherits no call."""
    for name in (each for each in wanted if mapped.get(each) != wanted[each]):
        _section(surface, "operations").pop(name, None)
        surface["operations"][name] = table_of(wanted[name])
