"""The text of a known.toml. An edit touches only the tables that change, and keeps comments."""

import re
import textwrap
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomlkit
from tomlkit.items import AoT

from harness.baseline import format1
from harness.baseline.entries import LIMITS, Entry, EntryRow, Fix, KnownFile
from harness.baseline.reading import KNOWN_FORMAT, read_known
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_text, read_toml
from harness.support.toml_text import inline

# Matches just before each line such as [faults.NAME] or [fixed.NAME].
_TABLE_START = re.compile(r"^(?=[ \t]*\[[ \t]*(?:faults|fixed)[ \t]*\.[^.\]\n]+\])", re.M)
# Matches the comments and blank lines at the end of a text.
_TRAILING_COMMENTS = re.compile(r"(?:^[ \t]*(?:#.*)?\n)*\Z", re.M)
_LONGEST_ROW = 150
_WRAP_AT = 100
_INDENT = "    "


class _TableName(NamedTuple):
    """The two parts of a table's header, such as [faults.NAME]."""

    section: str  # "faults" or "fixed"
    name: str


def text_of_new_file(known: KnownFile) -> str:
    return _whole_text(known, {})


def revised_text(path: Path, wanted: KnownFile) -> str:
    """The text of the file at `path`, changed as little as it takes to hold `wanted`."""
    if not path.exists():
        return text_of_new_file(wanted)
    text = read_text(path)
    data = read_toml(path)
    if format1.is_format_1(data):
        return _whole_text(wanted, format1.comments_in(text, data))

    before = _by_table(read_known(path))
    after = _by_table(wanted)
    if not text.endswith("\n"):
        text += "\n"
    # The text is cut into a block for each table, so that an unchanged one is kept as it is.
    head, *blocks = _TABLE_START.split(text)
    revised = head
    for block in blocks:
        table = _table_of(block, path)
        if table not in after:
            # These comments stand above the next entry, or end the file.
            _, trailing = _split_trailing_comments(block)
            revised += trailing.lstrip("\n")
        elif after[table] != before[table]:
            revised += _edited(block, table, before[table], after[table])
        else:
            revised += block
    if len(blocks) != len(before):  # some entry has no header of its own
        raise _cannot_edit(path)

    for table, item in after.items():
        if table not in before:
            revised = revised.rstrip("\n") + "\n\n" + _table_text(table, item)
    return revised.lstrip("\n")


def _by_table(known: KnownFile) -> dict[_TableName, Entry | Fix]:
    tables: dict[_TableName, Entry | Fix] = {}
    for entry in known.entries:
        tables[_TableName("faults", entry.name)] = entry
    for fix in known.fixes:
        tables[_TableName("fixed", fix.name)] = fix
    return tables


def _table_of(block: str, path: Path) -> _TableName:
    """The name of the one table that the block holds. Raises InvalidFile if it holds more."""
    try:
        [(section, tables)] = tomllib.loads(block).items()
        [name] = tables
    except ValueError:
        raise _cannot_edit(path) from None
    return _TableName(section, name)


def _cannot_edit(path: Path) -> InvalidFile:
    return InvalidFile(
        f"{path}: its entries cannot be told apart, so nothing was changed.",
        "Start each with a line [faults.NAME] or [fixed.NAME].",
    )


def _split_trailing_comments(block: str) -> tuple[str, str]:
    trailing = _TRAILING_COMMENTS.search(block)
    end = trailing.start() if trailing else len(block)
    return block[:end], block[end:]


def _edited(block: str, table: _TableName, before: Entry | Fix, after: Entry | Fix) -> str:
    """The block of one table, changed from `before` to `after`, with its comments kept."""
    body, trailing = _split_trailing_comments(block)
    document = tomlkit.parse(body)
    keys = document.unwrap()[table.section][table.name]  # plain values, as they were
    editable: Json = document[table.section][table.name]
    if isinstance(after, Fix) and after.is_whole:
        editable.pop("shows", None)
        editable["all"] = True
        return tomlkit.dumps(document) + trailing
    if isinstance(after, Entry) and after.reason != keys["reason"]:
        editable["reason"] = after.reason

    shows = editable["shows"]
    # From the end, so that a deletion does not move the rows that are still to be looked at.
    for index in reversed(range(len(before.rows))):
        if before.rows[index] not in after.rows:
            del shows[index]
    for row in after.rows:
        if row in before.rows:
            continue
        stored = _without_shared_limits(row, keys)
        if isinstance(shows, AoT):  # the user writes each row as [[faults.NAME.shows]]
            shows.append(stored)
        else:
            shows.multiline(True)
            shows.append(tomlkit.value(_row_text(stored)))
    return tomlkit.dumps(document) + trailing


def _without_shared_limits(row: EntryRow, keys: Json) -> Json:
    """The row's table, for an entry with these `keys`, whose limits the row would take."""
    stored = row.stored()
    no_limit: Json = {"versions": "", "tmux": [], "revisions": [], "intermittent": False}
    for limit in LIMITS:
        if limit not in keys:
            continue
        # A row that lacks a limit of its entry's has to say so.
        stored.setdefault(limit, no_limit[limit])
        if stored[limit] == keys[limit]:
            del stored[limit]
    return stored


def _whole_text(known: KnownFile, comments: dict[str, list[str]]) -> str:
    """A whole file. `comments` are by their entry's name; those of no entry go at the top."""
    tables = _by_table(known)
    names = {table.name for table in tables}
    head = []
    for name, lines in comments.items():
        if name not in names:
            head += lines
    parts = ["\n".join([*head, f"format = {KNOWN_FORMAT}\n"])]
    for table, item in tables.items():
        parts.append("\n".join([*comments.get(table.name, []), _table_text(table, item)]))
    return "\n".join(parts)


def _table_text(table: _TableName, item: Entry | Fix) -> str:
    stored = item.stored()
    rows = stored.pop("shows", None)
    lines = [f"[{table.section}.{table.name}]"]
    for key, value in stored.items():
        lines.append(f"{key} = {inline(value).as_string()}")
    if rows is not None:
        lines.append("shows = [")
        lines += [f"{_INDENT}{_row_text(row)}," for row in rows]
        lines.append("]")
    return "\n".join(lines) + "\n"


def _row_text(stored: Json) -> str:
    """A row as an inline table. If that is too long, its longest list runs over several lines."""
    one_line = inline(stored).as_string()
    lists = [key for key, value in stored.items() if isinstance(value, list) and key != "actual"]
    if len(one_line) <= _LONGEST_ROW or not lists:
        return one_line
    longest = max(lists, key=lambda key: len(str(stored[key])))
    lines = _wrapped(stored[longest])
    if len(lines) == 1:
        return one_line

    # TOML 1.0 allows no line break in an inline table, except within a list.
    members = []
    for key, value in stored.items():
        if key == longest:
            members.append("\n".join([f"{key} = [", *lines, f"{_INDENT}]"]))
        else:
            members.append(f"{key} = {inline(value).as_string()}")
    return "{ " + ", ".join(members) + " }"


def _wrapped(names: list[str]) -> list[str]:
    """The items of a list as indented lines of TOML."""
    # A line may not break at a space within a name, so NUL stands in for those meanwhile.
    items = [inline(name).as_string().replace(" ", "\0") + "," for name in names]
    lines = textwrap.wrap(
        " ".join(items),
        _WRAP_AT,
        initial_indent=_INDENT * 2,
        subsequent_indent=_INDENT * 2,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]
