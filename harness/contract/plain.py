"""An operation as plain tmux commands: for the twin, for a gap, and for a bug report."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from harness.contract.operations import Operation, Template

# {name}, {name|filter} or {name or other}. One of tmux's own formats has a # in front.
_PLACEHOLDER = re.compile(r"(?<!#)\{(\w+)(?: or (\w+))?(?:\|(\w+))?\}")
_FORMAT_HASHES = re.compile(r"#+(?!#*\[)")  # tmux leaves those before a [ alone, as a style


def plain_form(operation: Operation, values: Mapping[str, object]) -> list[str]:
    """tmux's arguments. `values` has the operation's own, and may choose among its variants."""
    first_variants = {name: next(iter(choices)) for name, choices in operation.variants.items()}
    values = {**first_variants, **values}
    return _fill_all(operation, operation.tmux, values)


def _fill_all(operation: Operation, template: Template, values: Mapping[str, object]) -> list[str]:
    words = []
    for part in template:
        group = [part] if isinstance(part, str) else part
        filled = [_fill(operation, word, values) for word in group]
        if None not in filled:
            for each in filled:
                words += each or []
    return words


def _fill(operation: Operation, word: str, values: Mapping[str, object]) -> list[str] | None:
    """The words that one word of the template becomes, or None if it lacks a value."""
    if not _PLACEHOLDER.search(word):
        return [word]
    text, end = "", 0
    for found in _PLACEHOLDER.finditer(word):
        name = found[1] if found[1] in values else found[2]
        if name not in values:
            return None
        value = str(values[name]).lower() if isinstance(values[name], bool) else str(values[name])
        if choices := operation.words.get(name) or operation.variants.get(name):
            return _fill_all(operation, list(choices[value]), values)
        text += word[end : found.start()] + (
            _FILTERS[found[3]](values[name]) if found[3] else value
        )
        end = found.end()
    return [literal(text + word[end:])]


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
    return "=".join(next(iter(variables.items())))


_FILTERS: dict[str, Callable[[Any], str]] = {
    "unexpanded": unexpanded,
    "quoted": _quoted,
    "pattern": _pattern,
    "assignment": _assignment,
}
