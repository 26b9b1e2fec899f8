"""The text of a known.toml. An edit touches only the tables that change, and keeps comments."""

import re
import textwrap
import tomllib
from pathlib import Path

import tomlkit
from tomlkit.items import AoT

from harness.baseline import format1
from harness.baseline.entries import LIMITS, Entry, EntryRow, Fix, KnownFile
from harness.baseline.reading import KNOWN_FORMAT, read_known
from harness.support.errors import InvalidFile
from harness.support.files import Json, read_text, read_toml
from harness.support.toml_text import inline

_TABLE_START = re.compile(r"^(?=[ \t]*\[[ \t]*(?:faults|fixed)[ \t]*\.[^.\]\n]+\])", re.M)
_TRAILING_COMMENTS = re.compile(r"(?:^[ \t]*(?:#.*)?\n)*\Z", re.M)
_LONGEST_ROW = 150
_WRAP_AT = 100
_INDENT = "    "


def text_of_new_file(known: KnownFile) -> str:
    return _whole_text(known, {})


def revised_text(path: Path, wanted: KnownFile) -> str:
    """The text of the file at `path`, changed as little as it takes to hold `wanted`."""
    if not path.exists():
        return text_of_new_file(wanted)
    text, data = read_text(path), read_toml(path)
    if format1.is_format_1(data):
        return _whole_text(wanted, format1.comments_in(text, data))
    before = _by_table(read_known(path))
    after = _by_table(wanted)
    head, *blocks = _TABLE_START.split(text if text.endswith("\n") else text + "\n")
    revised = head
    for block in blocks:
        table = _table_of(block, path)
        if table not in after:
            # These comments stand above the next entry, or end the file.
            revised += _split_trailing_comments(block)[1].lstrip("\n")
        elif after[table] != before[table]:
            revised += _edited(block, table, before[table], after[table])
        else:
            revised += block
    if len(blocks) != len(before):
        raise _cannot_edit(path)
    for table, item in after.items():
        if table not in before:
            revised = revised.rstrip("\n") + "\n\n" + _table_text(table, item)
    return revised.lstrip("\n")


Table = tuple[str, str]  # "faults" or "fixed", and a name


def _by_table(known: KnownFile) -> dict[Table, Entry | Fix]:
    tables: dict[Table, Entry | Fix] = {}
    for entry in known.entries:
        tables["faults", entry.name] = entry
    for fix in known.fixes:
        tables["fixed", fix.name] = fix
    return tables


def _table_of(block: str, path: Path) -> Table:
    try:
        [(section, tables)] = tomllib.loads(block).items()
        [name] = tables
    except ValueError:
        raise _cannot_edit(path) from None
    return section, name


def _cannot_edit(path: Path) -> InvalidFile:
    return InvalidFile(
        f"{path}: its entries cannot be told apart, so nothing was changed.",
        "Start each with a line [faults.NAME] or [fixed.NAME].",
    )


def _split_trailing_comments(block: str) -> tuple[str, str]:
    trailing = _TRAILING_COMMENTS.search(block)
    end = trailing.start() if trailing else len(block)
    return block[:end], block[end:]


def _edited(block: str, table: Table, before: Entry | Fix, after: Entry | Fix) -> str:
    body, trailing = _split_trailing_comments(block)
    document = tomlkit.parse(body)
    keys = document.unwrap()[table[0]][table[1]]
    editable: Json = document[table[0]][table[1]]
    if isinstance(after, Fix) and after.is_whole:
        editable.pop("shows", None)
        editable["all"] = True
        return tomlkit.dumps(document) + trailing
    if isinstance(after, Entry) and after.reason != keys["reason"]:
        editable["reason"] = after.reason
    shows = editable["shows"]
    for index in reversed(range(len(before.rows))):
        if before.rows[index] not in after.rows:
            del shows[index]
    for row in after.rows:
        if row in before.rows:
            continue
        stored = _without_shared_limits(row, keys)
        if isinstance(shows, AoT):
            shows.append(stored)
        else:
            shows.multiline(True)
            shows.append(tomlkit.value(_row_text(stored)))
    return tomlkit.dumps(document) + trailing


def _without_shared_limits(row: EntryRow, keys: Json) -> Json:
    """A row takes each limit from its entry, unless it states its own."""
    stored = row.stored()
    no_limit: Json = {"versions": "", "tmux": [], "revisions": [], "intermittent": False}
    for limit in LIMITS:
        if limit in keys and stored.setdefault(limit, no_limit[limit]) == keys[limit]:
            del stored[limit]
    return stored


def _whole_text(known: KnownFile, comments: dict[str, list[str]]) -> str:
    """`comments` are by the name of their entry. Those of one that has gone stay in the head."""
    tables = _by_table(known)
    names = {name for _, name in tables}
    head = []
    for name, lines in comments.items():
        if name not in names:
            head += lines
    parts = ["\n".join([*head, f"format = {KNOWN_FORMAT}\n"])]
    for table, item in tables.items():
        parts.append("\n".join([*comments.get(table[1], []), _table_text(table, item)]))
    return "\n".join(parts)


def _table_text(table: Table, item: Entry | Fix) -> str:
    stored = item.stored()
    rows = stored.pop("shows", None)
    lines = [f"[{table[0]}.{table[1]}]"]
    for key, value in stored.items():
        lines.append(f"{key} = {inline(value).as_string()}")
    if rows is not None:
        lines.append("shows = [")
        lines += [f"{_INDENT}{_row_text(row)}," for row in rows]
        lines.append("]")
    return "\n".join(lines) + "\n"


def _row_text(stored: Json) -> str:
    """TOML keeps an inline table on one line, but lets a list in it run over several."""
    text = inline(stored).as_string()
    lists = [key for key, value in stored.items() if isinstance(value, list) and key != "actual"]
    if len(text) <= _LONGEST_ROW or not lists:
        return text
    longest = max(lists, key=lambda key: len(str(stored[key])))
    # A name may hold a space, at which no line may break.
    names = [inline(name).as_string().replace(" ", "\0") + "," for name in stored[longest]]
    lines = textwrap.wrap(
        " ".join(names),
        _WRAP_AT,
        initial_indent=_INDENT * 2,
        subsequent_indent=_INDENT * 2,
        break_long_words=False,
        break_on_hyphens=False,
    )
    if len(lines) == 1:
        return text
    wrapped = "[\n" + "\n".join(lines).replace("\0", " ") + f"\n{_INDENT}]"
    members = []
    for key, value in stored.items():
        members.append(f"{key} = {wrapped if key == longest else inline(value).as_string()}")
    return "{ " + ", ".join(members) + " }"
