"""Bring an existing adapter's files in line with a draft, by the smallest edits."""

import contextlib
import re
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from harness.adapt.document import one_line, table_of
from harness.adapt.draft import Draft
from harness.adapt.mappings import flat, results_of, without_empty_values, without_keys
from harness.adapters.ports import load_port
from harness.contract.operations import FIRST_OPERATIONS
from harness.model.adapter import Launch, Surface
from harness.model.ports import Port
from harness.model.stored import to_json
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_text, write_atomic
from harness.support.toml_text import inline

_Table = MutableMapping[str, Any]  # of tomlkit, which keeps the comments and the layout

# It captures a line's comment. A "#" inside a string does not start one.
_COMMENT = re.compile(r"""^(?:"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[^#"'\n])*(#.*)$""", re.M)


def surface_file(folder: Path) -> Path:
    """The file of the newest surface, which is the one that --server runs."""
    name = load_port(folder).surfaces[-1].name
    path = folder / "surfaces" / f"{name}.toml"
    return path if path.is_file() else folder / "port.toml"


def set_install(folder: Path, install: Json) -> None:
    """Make the adapter run a server that is already built, in place of any checkout."""
    set_keys(folder, {"install": install, "source": None})


def set_keys(folder: Path, values: Json) -> None:
    """Set top-level keys of the port.toml. A value of None removes its key."""
    path = folder / "port.toml"
    original = read_text(path)
    document = tomlkit.parse(original)
    for key, value in values.items():
        _update(document, key, document.get(key), value)
    write_atomic(path, _with_comments_of(original, tomlkit.dumps(document)))


def revise_surface(folder: Path, draft: Draft) -> None:
    """Edit the newest surface until it loads as the draft.

    There are three passes, from the smallest edits to the largest. One edit may change several
    mappings, so the adapter is loaded again after each pass to see what is left to do.
    """
    path = surface_file(folder)
    original = read_text(path)
    wanted = {}
    for name, mapping in draft.mappings_to_write().items():
        if name in FIRST_OPERATIONS:
            wanted[name] = mapping

    with _editing(path, original) as surface:
        _edit_records(surface, _mappings_of(load_port(folder)), wanted)
    try:
        port = load_port(folder)
    except InvalidFile:  # the later passes can do without that edit
        write_atomic(path, original)
        port = load_port(folder)

    with _editing(path, original) as surface:
        loaded = port.surfaces[-1]
        has_base = "extends" in surface or bool(port.base)
        _edit_launch(surface, loaded.launch, draft.launch, has_base)
        _add_and_remove_operations(surface, loaded, draft, has_base)
        _edit_keys(surface, _mappings_of(port), wanted)

    with _editing(path, original) as surface:
        _replace_whole_mappings(surface, _mappings_of(load_port(folder)), wanted)
    load_port(folder)  # it raises InvalidFile if the edits have broken the adapter


@contextlib.contextmanager
def _editing(path: Path, original: str) -> Iterator[_Table]:
    """Gives the surface's table, and afterwards writes the file if it has changed."""
    before = read_text(path)
    document = tomlkit.parse(before)
    yield _section(document, "surface") if path.name == "port.toml" else document
    after = tomlkit.dumps(document)
    if after != before:
        write_atomic(path, _with_comments_of(original, after))


def _mappings_of(port: Port) -> dict[str, Json]:
    """The newest surface's mappings, in the form that a draft's have."""
    loaded = port.surfaces[-1].operations
    return {name: without_empty_values(flat(mapping)) for name, mapping in loaded.items()}


def _with_comments_of(original: str, edited: str) -> str:
    """The edited text, with the comments of any removed lines at its end."""
    kept = _COMMENT.findall(edited)
    lost = [comment for comment in _COMMENT.findall(original) if comment not in kept]
    if not lost:
        return edited
    return edited.rstrip("\n") + "\n\n" + "\n".join(lost) + "\n"


def _update(table: _Table, key: str, old: Any, new: Any) -> None:
    """Change `table[key]` from `old` to `new`, or remove it if `new` is None."""
    if old == new:
        return
    if new is None:
        table.pop(key, None)
        return
    written = table.get(key)
    if not isinstance(new, dict):
        table[key] = inline(new)
    elif isinstance(written, dict) and not isinstance(written, InlineTable):
        # It has a line for each member, and only those that differ are touched.
        for member in {**written, **new}:
            _update(written, member, written.get(member), new.get(member))
    elif isinstance(table, tomlkit.TOMLDocument):
        table[key] = table_of(new)
    else:
        table[key] = inline(new)


def _section(table: _Table, name: str) -> _Table:
    """The table of that name inside `table`, which is added if it is not there."""
    if name not in table:
        # [operations] holds only tables, so it needs no heading. With None, tomlkit decides.
        table[name] = tomlkit.table(is_super_table=True if name == "operations" else None)
    section: _Table = table[name]
    return section


def _edit_launch(surface: _Table, loaded: Launch, drafted: Launch, has_base: bool) -> None:
    old = to_json(loaded)
    new = to_json(drafted)
    for key in old | new:
        if old.get(key) == new.get(key):
            continue
        value = new.get(key)
        if value is None and has_base:
            # Without the key, the base's arguments or variables would be inherited.
            value = {"args": [], "env": {}}.get(key)
        _update(_section(surface, "launch"), key, old.get(key), value)


def _add_and_remove_operations(
    surface: _Table, loaded: Surface, draft: Draft, has_base: bool
) -> None:
    for name in loaded.operations:
        if name in draft.mapped:
            continue
        surface.get("operations", {}).pop(name, None)
        if has_base:  # only a gap takes away what a base maps
            _section(surface, "gaps")[name] = one_line(draft.left_out[name])

    for name, mapping in draft.mappings_to_write().items():
        if name not in loaded.operations:
            surface.get("gaps", {}).pop(name, None)
            _section(surface, "operations")[name] = table_of(mapping, draft.notes.get(name))

    # Conventions stay as they are declared, but a new mapping of `run` brings its own.
    is_undeclared = "run" not in loaded.operations and "run_output" not in loaded.conventions
    if is_undeclared and "run_output" in draft.conventions:
        _section(surface, "conventions")["run_output"] = draft.conventions["run_output"]


def _edit_records(surface: _Table, mapped: dict[str, Json], wanted: dict[str, Json]) -> None:
    """Change a selector once, in its record, if it has moved for every user of the record."""
    records = surface.get("records", {})
    for name, record in list(records.items()):
        old = dict(record.unwrap())
        wanted_by_users = []
        for operation in mapped.keys() & wanted.keys():
            if old.items() <= results_of(mapped[operation]).items():
                wanted_by_users.append(results_of(wanted[operation]))
        new = {}
        for field, selector in old.items():
            choices = {selectors.get(field) for selectors in wanted_by_users}
            new[field] = choices.pop() if len(choices) == 1 else selector
        _update(records, name, old, without_empty_values(new))


def _edit_keys(surface: _Table, mapped: dict[str, Json], wanted: dict[str, Json]) -> None:
    """Change the keys that differ, in each mapping that makes one call."""
    for name, new in wanted.items():
        old = mapped.get(name)
        if old is None or old == new:
            continue
        written = surface.get("operations", {}).get(name, {})
        if "calls" in old or "calls" in new or "calls" in written:
            continue
        entry = _section(_section(surface, "operations"), name)
        for key in without_keys(old | new, "result"):
            _update(entry, key, old.get(key), new.get(key))

        # A selector that comes from a record or a base is written here only if it has changed.
        own_selectors = dict(entry["result"].unwrap()) if "result" in entry else {}
        selectors = {}
        for field, selector in results_of(new).items():
            if field in own_selectors or results_of(old).get(field) != selector:
                selectors[field] = selector
        _update(entry, "result", own_selectors or None, selectors or None)


def _replace_whole_mappings(
    surface: _Table, mapped: dict[str, Json], wanted: dict[str, Json]
) -> None:
    """Write out each mapping that still differs. One that is written whole inherits no call."""
    for name, mapping in wanted.items():
        if mapped.get(name) != mapping:
            section = _section(surface, "operations")
            section.pop(name, None)
            section[name] = table_of(mapping)
