"""Pick values out of a reply: an RFC 9535 JSONPath, then perhaps " | decoder"."""

import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.adapters.requests import PLACEHOLDER, TemplateProblem
from harness.support.errors import did_you_mean
from harness.support.files import Json

# Functions import jsonpath when they need it. It is slow to load, and most paths do without it.
if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

_DECODED = re.compile(r"(.*?)\s+\|\s+(\w+)", re.S)
_NAMES_ONLY = re.compile(r"\$(\.[A-Za-z_][A-Za-z0-9_]*)*")


class Undecodable(Exception):
    """The value is not of the form that the adapter says it is."""


class Selector(NamedTuple):
    """The two parts of a selector such as "$.width | integer"."""

    path: str
    decoder: str  # the name of a decoder or of a table, or ""


def _matched(pattern: str, value: Any) -> str:
    """The pattern's first group, from a value that has to be text and match it whole."""
    if not isinstance(value, str) or not (found := re.fullmatch(pattern, value, re.ASCII)):
        raise Undecodable
    return found[1]


def _joined(separator: str, value: Any) -> str:
    if not isinstance(value, list) or not all(isinstance(line, str) for line in value):
        raise Undecodable
    return separator.join(value)


def _lines(value: Any) -> str:
    """A list of lines as text, in which each ends with a newline."""
    if not isinstance(value, list):
        raise Undecodable
    return _joined("\n", [*value, ""])


def _positive(value: Any) -> bool:
    if type(value) is not int:
        raise Undecodable
    return value > 0


def _negated(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Undecodable
    return not value


def _entries(value: Any) -> list[Json]:
    if not isinstance(value, dict):
        raise Undecodable
    return [{"key": key, "value": each} for key, each in value.items()]


def _any(values: list[Any]) -> bool:
    """Whether one of several flags is raised, or one of several counts is above zero."""
    raised = [value if isinstance(value, bool) else _positive(value) for value in values]
    return any(raised)


DECODERS: dict[str, Callable[[Any], Any]] = {
    "integer": lambda value: int(_matched(r"(-?\d{1,18})", value)),
    "flag": lambda value: _matched("([01])", value) == "1",
    "not": _negated,
    "text": lambda value: value if isinstance(value, str) else json.dumps(value),
    "if_text": lambda value: value if isinstance(value, str) else None,
    "is_true": lambda value: value is True,
    "undashed": lambda value: _matched(r"(?s)-?(.*)", value),  # tmux's mark of a removed variable
    "entries": _entries,  # for `rows`, where a reply has an object and no list
    "positive": _positive,
    "any": _any,  # the one decoder that is given every match
    "lines": _lines,
    "concat": lambda value: _joined("", value),
    "width": lambda value: int(_matched(r"(\d{1,9})x\d+", value)),
    "height": lambda value: int(_matched(r"\d+x(\d{1,9})", value)),
    # For servers that answer in prose: the one id of that kind in the sentence.
    "pane_id": lambda value: _matched(r"[^%]*(%\d+)[^%]*", value),
    "window_id": lambda value: _matched(r"[^@]*(@\d+)[^@]*", value),
    "session_id": lambda value: _matched(r"[^$]*(\$\d+)[^$]*", value),
}


def split(selector: str) -> Selector:
    if found := _DECODED.fullmatch(selector):
        return Selector(found[1], found[2])
    return Selector(selector, "")


def parameters_in(selector: str) -> list[str]:
    """The placeholders in a selector, with their braces."""
    return [found[0] for found in PLACEHOLDER.finditer(selector)]


@functools.lru_cache(maxsize=512)
def _compiled(path: str) -> "JSONPath | CompoundJSONPath":
    import jsonpath

    return jsonpath.compile(path, strict=True)


def find(path: str, root: Any, values: Mapping[str, Any]) -> list[Any]:
    """Every match. A {parameter} is bound as a JSON literal, so it can never be read as syntax."""
    # Most paths are only names. They may start from text, which the library would parse as JSON.
    if _NAMES_ONLY.fullmatch(path):
        for name in path.split(".")[1:]:
            if not isinstance(root, dict) or name not in root:
                return []
            root = root[name]
        return [root]
    if not isinstance(root, dict | list):
        return []
    from jsonpath import JSONPathError

    bound = PLACEHOLDER.sub(lambda found: json.dumps(values.get(found["name"])), path)
    try:
        return list(_compiled(bound).findall(root))
    except JSONPathError:  # a reply too deep for `..`
        return []


def steps_of(path: str) -> list[str | None] | None:
    """A path as names, with None for any choice among items. None if it is not that plain."""
    if _NAMES_ONLY.fullmatch(path):
        return list(path.split(".")[1:])
    from jsonpath import JSONPath
    from jsonpath.segments import JSONPathChildSegment
    from jsonpath.selectors import NameSelector

    compiled = _compiled(PLACEHOLDER.sub('""', path))
    if not isinstance(compiled, JSONPath):
        return None
    steps: list[str | None] = []
    for segment in compiled.segments:
        if not isinstance(segment, JSONPathChildSegment) or len(segment.selectors) > 1:
            return None
        selector = segment.selectors[0]
        steps.append(selector.name if isinstance(selector, NameSelector) else None)
    return steps


def pick(selector: str, root: Any, values: Mapping[str, Any], tables: Json) -> Any:
    """The one value selected, or None if it is missing or null. Raises Undecodable."""
    path, decoder = split(selector)
    found = find(path, root, values)
    if decoder == "any" and decoder not in tables:
        given = [value for value in found if value is not None]
        return _any(given) if given else None
    if len(found) > 1:
        raise Undecodable
    if not found or found[0] is None:
        return None
    value = found[0]
    if decoder in tables:
        if not isinstance(value, str) or value not in tables[decoder]:
            raise Undecodable
        return tables[decoder][value]
    return DECODERS[decoder](value) if decoder else value


def problem_with(selector: str, tables: Json) -> TemplateProblem | None:
    """Why the selector cannot be used, or None if it can."""
    path, decoder = split(selector)
    if decoder and decoder not in DECODERS and decoder not in tables:
        advice = did_you_mean(decoder, [*DECODERS, *tables])
        return TemplateProblem(f"unknown decoder {decoder!r}", advice)
    if _NAMES_ONLY.fullmatch(path):
        return None
    if not path.startswith("$"):
        return TemplateProblem(
            f"{path!r} is not a JSONPath", "Start it with $, as in $.panes[*].id."
        )
    from jsonpath import JSONPathError

    try:
        _compiled(PLACEHOLDER.sub('""', path))
    except (JSONPathError, RecursionError, ValueError) as error:
        cause = f"{path!r} is not a JSONPath: {str(error).splitlines()[0]}"
        return TemplateProblem(cause, "Write a path such as $.panes[*].id.")
    return None
