"""Read a surface's file and those that it extends, and merge what they state."""

import copy
import functools
from pathlib import Path
from typing import NamedTuple

from harness.contract.operations import operations
from harness.support.errors import did_you_mean
from harness.support.files import Json, read_text, read_toml
from harness.support.paths import PORTS
from harness.support.schemas import invalid_key, own_schema, validate_file, validate_part

# The keys with which an operation states its one call, when it has no list of `calls`.
CALL_KEYS = (
    "tool",
    "method",
    "arguments",
    "payload",
    "rows",
    "within",
    "next_page",
    "record",
    "result",
    "summary",
)
# An extending file adds keys to these tables, or replaces single ones.
_MERGED_TABLES = ("launch", "errors", "conventions", "records", "gaps", "unjudged")


class SurfaceLayer(NamedTuple):
    """What one file states of a surface."""

    file: Path
    stated: Json


def layers_of(
    path: Path, inline: Json | None = None, default_base: Path | None = None
) -> list[SurfaceLayer]:
    """The layers of a surface, from this file to the last that it extends.

    `inline` is the [surface] table of the port.toml at `path`, if that is where the surface is.
    """
    layers = [_read_layer(path, inline)]
    while True:
        last = layers[-1]
        files = [layer.file for layer in layers]
        is_within_one_folder = all(file.parent == path.parent for file in files)
        if "extends" in last.stated:
            base = _base_path(last.file, last.stated["extends"], files)
        elif default_base and is_within_one_folder:
            # The port's own files name no base outside it, so they extend the port's base.
            base = default_base
            default_base = None
        else:
            return layers
        layers.append(_read_layer(base, None))


def _read_layer(path: Path, inline: Json | None) -> SurfaceLayer:
    if inline is None and path.name == "port.toml":
        inline = read_toml(path).get("surface", {})
    if inline is None:
        place = []
        stated = copy.deepcopy(_validated_file(path, read_text(path)))
    else:
        place = ["surface"]
        stated = inline
        validate_part(stated, own_schema("surface"), path, place)
    for table in ("operations", "gaps"):
        for name in stated.get(table, {}):
            if name not in operations():
                cause = f"unknown operation {name!r}"
                raise invalid_key(path, [*place, table], cause, did_you_mean(name, operations()))
    for name in stated.get("gaps", {}):
        if name in stated.get("operations", {}):
            cause = "it is also mapped"
            raise invalid_key(path, [*place, "gaps", name], cause, "Keep one of the two.")
    return SurfaceLayer(path, stated)


@functools.lru_cache(maxsize=32)
def _validated_file(path: Path, text: str) -> Json:
    """A surface file's content. It is cached, because several surfaces extend one base.

    `text` is only a part of the cache's key, so that an edited file is validated again.
    """
    stated = read_toml(path)
    validate_file(stated, "surface", path)
    return stated


def _base_path(path: Path, name: str, already_read: list[Path]) -> Path:
    """The file that `extends = name` means in the file at `path`."""
    base = _find_base(path, name)
    if base is not None and base not in already_read:
        return base
    cause = f"{name!r} extends this file in turn" if base else f"{name!r} names no surface"
    if (PORTS / name / "port.toml").is_file():
        advice = f'To extend that port, move `extends = "{name}"` to the top of port.toml.'
    else:
        files = [*path.parent.glob("*.toml"), *PORTS.glob("*.toml")]
        advice = did_you_mean(name, [file.stem for file in files])
    raise invalid_key(path, ["extends"], cause, advice)


def _find_base(path: Path, name: str) -> Path | None:
    """`name` is a file beside this one, one at the top of ports/, or <port>/<surface>."""
    port, _, surface = name.rpartition("/")
    for candidate in (
        path.parent / f"{name}.toml",
        PORTS / f"{name}.toml",
        PORTS / port / "surfaces" / f"{surface}.toml",
    ):
        if candidate.is_file() and candidate != path:
            return candidate
    return None


def merge_layers(layers: list[SurfaceLayer]) -> Json:
    """What the layers state together. Each one overrides those that it extends."""
    merged: Json = {table: {} for table in (*_MERGED_TABLES, "operations")}
    for layer in reversed(layers):
        merged = _merge(merged, layer.stated)
    return merged


def _merge(base: Json, own: Json) -> Json:
    merged = {**base, **own}
    merged.pop("extends", None)
    for table in _MERGED_TABLES:
        merged[table] = {**base[table], **own.get(table, {})}
    # A new gap takes away an inherited mapping, and a new mapping takes away an inherited gap.
    gaps = merged["gaps"]
    mappings = {name: entry for name, entry in base["operations"].items() if name not in gaps}
    for name, entry in own.get("operations", {}).items():
        inherited = mappings.get(name, {})
        if entry.keys() & {"tool", "method", "calls"}:
            # What the base said of its own tool does not hold for another.
            inherited = without_calls(inherited)
        mappings[name] = inherited | entry
        gaps.pop(name, None)
    merged["operations"] = mappings
    return merged


def without_calls(entry: Json) -> Json:
    """An operation's table, without the keys that state its call or calls."""
    return {key: value for key, value in entry.items() if key not in (*CALL_KEYS, "calls")}
