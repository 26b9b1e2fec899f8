"""Read a known.toml, and refuse one that names what does not exist."""

import functools
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from harness.baseline import format1
from harness.baseline.entries import ANY_CLAUSE, KnownFile
from harness.contract.axes import value_names
from harness.contract.clauses import clauses
from harness.contract.worlds import worlds
from harness.model.ports import Port
from harness.support.errors import did_you_mean
from harness.support.files import Json, read_text, read_toml
from harness.support.schemas import invalid_key, own_schema, refuse_newer, validate_part

KNOWN_FORMAT = 2

KeyPath = list[str | int]  # the keys and indexes that lead to a value in the file


def baseline_path(port: Port) -> Path:
    """The port's own known.toml, or the file of --baseline."""
    return port.baseline or port.folder / "known.toml"


def read_known(path: Path) -> KnownFile:
    """What the file holds, in either format. A file that does not exist holds nothing."""
    if not path.exists():
        return KnownFile()
    return _read(path, read_text(path))


@functools.lru_cache(maxsize=16)
def _read(path: Path, text: str) -> KnownFile:
    # A run asks several times. `text` keeps an edited file from being taken from the cache.
    data = read_toml(path)
    refuse_newer(data, path, newest=KNOWN_FORMAT)
    if format1.is_format_1(data):
        validate_part(data, own_schema("known-1"), path)
        for index, entry in enumerate(data.get("known", [])):
            _check_versions(entry, path, ["known", index])
        for index, fix in enumerate(data.get("fixed", [])):
            format1.require_clause(fix["clause"], path, ["fixed", index, "clause"])
        return format1.convert(data)
    return checked(data, path)


def checked(data: Json, path: Path) -> KnownFile:
    """What a file of the current format holds. Raises InvalidFile if anything in it is wrong."""
    validate_part(data, own_schema("known"), path)
    for section in ("faults", "fixed"):
        for name, table in data.get(section, {}).items():
            _check_versions(table, path, [section, name])
            for index, row in enumerate(table.get("shows", [])):
                _check_row(row, path, [section, name, "shows", index])
    return KnownFile.from_stored(data)


def _check_row(row: Json, path: Path, key_path: KeyPath) -> None:
    _check_versions(row, path, key_path)
    if row["clause"] != ANY_CLAUSE:
        _require_known([row["clause"]], set(clauses()), "clause", path, [*key_path, "clause"])
    elif not row.get("reused"):
        cause = "only a row with `reused = true` may stand for any clause"
        raise invalid_key(path, [*key_path, "clause"], cause, "Name the clause.")
    _require_known(row.get("worlds", []), set(worlds()), "world", path, [*key_path, "worlds"])
    if "values" in row:
        _require_known(row["values"], value_names(), "value", path, [*key_path, "values"])


def _require_known(
    names: list[str], known: set[str], noun: str, path: Path, key_path: KeyPath
) -> None:
    for name in names:
        if name not in known:
            raise invalid_key(
                path, key_path, f"there is no {noun} {name!r}", did_you_mean(name, known)
            )


def _check_versions(table: Json, path: Path, key_path: KeyPath) -> None:
    try:
        SpecifierSet(table.get("versions", ""))
    except InvalidSpecifier:
        raise invalid_key(
            path,
            [*key_path, "versions"],
            f"{table['versions']!r} is not a range of versions",
            'Write one such as "==0.1.2" or ">=0.1.0a19,<0.2".',
        ) from None
