"""An operation as plain tmux commands: for the twin, for a gap, and for a bug report."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from harness.contract.definitions import PLACEHOLDER, Template
from harness.contract.operations import Operation

_FORMAT_HASHES = re.compile(r"#+(?!#*\[)")  # tmux leaves those before a [ alone, as a style


def plain_form(operation: Operation, values: Mapping[str, object]) -> list[str]:
    """tmux's arguments. `values` has the operation's own, and may choose among its variants."""
    # The first of a variant's choices is its default.
    defaults = {name: next(iter(choices)) for name, choices in operation.variants.items()}
    return _fill_template(operation, operation.tmux, {**defaults, **values})


def _fill_template(
    operation: Operation, template: Template, values: Mapping[str, object]
) -> list[str]:
    words = []
    for part in template:
        if isinstance(part, str):
            words += _fill_group(operation, [part], values)
        else:
            words += _fill_group(operation, part, values)
    return words


def _fill_group(operation: Operation, group: list[str], values: Mapping[str, object]) -> list[str]:
    """The words of the group, or none of them if one lacks a value."""
    words = []
    for word in group:
        filled = _fill_word(operation, word, values)
        if filled is None:
            return []
        words += filled
    return words


def _fill_word(operation: Operation, word: str, values: Mapping[str, object]) -> list[str] | None:
    """The words that one word of the template becomes, or None if it lacks a value."""
    if not PLACEHOLDER.search(word):
        return [word]  # not escaped, since a ";" of the template does end a command
    text = ""
    end = 0
    for found in PLACEHOLDER.finditer(word):
        name = found["name"]
        if name not in values:
            name = found["other"] or name
        if name not in values and found["filter"] != "if_given":
            return None
        value = values.get(name, "")
        words_by_value = operation.words.get(name) or operation.variants.get(name)
        if words_by_value:
            return _fill_template(operation, list(words_by_value[_spelling(value)]), values)
        spell = _FILTERS[found["filter"]] if found["filter"] else _spelling
        text += word[end : found.start()] + spell(value)
        end = found.end()
    return [literal(text + word[end:])]


def _spelling(value: object) -> str:
    """The value as text, with a boolean spelt as in TOML."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def literal(text: str) -> str:
    """An argument that tmux will not take for the end of a command."""
    return text[:-1] + "\\;" if text.endswith(";") else text


def unexpanded(text: str) -> str:
    """Text for an argument in which tmux expands formats."""
    return _FORMAT_HASHES.sub(r"\g<0>\g<0>", text)


def _quoted(text: str) -> str:
    """A word of a shell command, in which tmux first expands formats and times."""
    return shlex.quote(unexpanded(text).replace("%", "%%"))


def _pattern(text: str) -> str:
    """Literal text for #{C:...}, which expands formats and then matches a shell pattern."""
    escaped = re.sub(r"[\\*?[]", r"\\\g<0>", text)
    return re.sub(r"[#,}]", r"#\g<0>", escaped)


def _assignment(variables: dict[str, str]) -> str:
    """NAME=VALUE. The schema of `environment` allows exactly one variable."""
    name, value = next(iter(variables.items()))
    return f"{name}={value}"


_FILTERS: dict[str, Callable[[Any], str]] = {
    "unexpanded": unexpanded,
    "if_given": _spelling,
    "quoted": _quoted,
    "pattern": _pattern,
    "assignment": _assignment,
}
