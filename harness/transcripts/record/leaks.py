"""Find what must not be published: this machine's names, and values that no rule replaced."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from harness.support.text import brief
from harness.transcripts.record.jsontext import embedded, is_rows
from harness.transcripts.record.rewrite import WRAP, across_wraps, whole_path

_HEX = rf"{WRAP}[0-9a-fA-F]"
_PERCENT = re.compile(rf"%(?:{_HEX}){{2}}(?:{WRAP}%(?:{_HEX}){{2}})*")
_ESCAPE = re.compile(rf'\\{WRAP}(?:u(?:{_HEX}){{4}}|[\\/"nrt])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_MOST_ENCODINGS = 6
_LONG_NAME = 5  # a shorter name is too likely to be a word, so it counts only where names stand
# Keys whose values are a standard's words. "" marks an object's keys.
_SCHEMA_WORDS = frozenset({"", "enum", "required", "type", "format", "mimeType", "$schema"})


class Secret(NamedTuple):
    what: str
    pattern: str
    keys: str = ""  # a pattern for the keys under which it counts; empty for all
    by_chance: bool = False  # prose, or a schema's own words, may hold it innocently


def path_secret(what: str, path: str) -> Secret:
    return Secret(what, whole_path(path))


def value_secret(what: str, value: str) -> Secret:
    return Secret(what, rf"(?<!\d){across_wraps(value)}(?!\d)")


def other_homes(home: str) -> Secret:
    """Whoever's they are: a file may have been written on another machine."""
    own = "".join(rf"(?!{re.escape(home[:end])}(?:\n|\Z))" for end in range(1, len(home)))
    pattern = rf"(?<![\w.-])(?!{re.escape(home)}(?!\.?[\w-])){own}/(?:home|Users)/[\w.-]+"
    return Secret("a home folder", pattern, by_chance=True)


def user_secrets(user: str, vocabulary: str) -> list[Secret]:
    name = across_wraps(user)
    before = r"(?:~|USER=|LOGNAME=|-of-|\d\()"
    named = rf"(?<![\w.-]){name}{WRAP}@(?!\d)|{before}{WRAP}{name}(?![\w-])"
    return _name_secrets("the user name", user, named, "user|owner|login", vocabulary)


def host_secrets(host: str, vocabulary: str) -> list[Secret]:
    named = rf"(?:\w{WRAP}@|//|HOSTNAME=){WRAP}{across_wraps(host)}(?![\w-])"
    return _name_secrets("the host name", host, named, "host|title", vocabulary)


def _name_secrets(what: str, name: str, named: str, keys: str, vocabulary: str) -> list[Secret]:
    """`vocabulary` is text that any machine's transcript may hold, such as the scenario's."""
    secrets = [Secret(what, named), Secret(what, rf"\A{re.escape(name)}\Z", f"(?i){keys}")]
    if len(name) >= _LONG_NAME and not re.search(rf"\b{re.escape(name)}\b", vocabulary):
        secrets.append(Secret(what, rf"(?<!\w){across_wraps(name)}(?!\w)", by_chance=True))
    return secrets


def pid_secrets(pids: Iterable[int]) -> list[Secret]:
    """A small number is a process id only where something calls it one."""
    what, any_of = "a real process id", "|".join(map(str, sorted(pids)))
    keys = r"(?i:(?:^|_)p?pids?$|process_?id)|[a-z]Pids?$"
    in_text = rf"(?i:\bpid)\W{{1,3}}(?:{any_of})\b|/proc/(?:{any_of})\b"
    return [Secret(what, rf"\A(?:{any_of})\Z", keys), Secret(what, in_text)] if any_of else []


def time_secret(started: float, ended: float) -> Secret:
    """Any moment of the run: as seconds to nanoseconds since 1970, or as a date with a time."""
    hundreds = "|".join(map(str, range(int(started) // 100, int(ended) // 100 + 1)))
    days = "|".join({f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in (started, ended)})
    pattern = rf"(?<![\d.])(?:{hundreds})\d\d(?:\d{{3}}){{0,3}}(?!\d)|(?:{days})[T ]\d\d:\d\d"
    return Secret("a real time", pattern)


def find_leaks(value: Any, secrets: list[Secret], prose: frozenset[str] = frozenset()) -> list[str]:
    """A sentence for each distinct leak, with the first place where it stands."""
    leaks: dict[tuple[str, str], str] = {}
    innocent = prose | _SCHEMA_WORDS
    compiled = [(secret, re.compile(secret.pattern)) for secret in secrets]
    for place, key, text in _texts(value, "", ""):
        readings = list(_readings(text))
        for secret, pattern in compiled:
            if (secret.by_chance and key in innocent) or not re.search(secret.keys, key):
                continue
            if found := next(filter(None, map(pattern.search, readings)), None):
                leaks.setdefault((secret.what, found[0]), place.lstrip("."))
    return [f"{what}, {brief(text)}, at {place}" for (what, text), place in leaks.items()]


def _texts(value: Any, place: str, key: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield f"{place}.{name}", "", name
            yield from _texts(child, f"{place}.{name}", name)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _texts(child, f"{place}[{index}]", key)
        if is_rows(value):
            yield place, key, "\n".join(row.removesuffix("\n") for row in value)
    elif isinstance(value, str) and (inner := embedded(value)) is not None:
        yield from _texts(inner, place, key)
    elif value is not None:
        yield place, key, value if isinstance(value, str) else json.dumps(value)


def _readings(text: str) -> Iterator[str]:
    """The text, and what it says under each further layer of escapes."""
    yield text
    for _ in range(_MOST_ENCODINGS):
        if "%" not in text and "\\" not in text:
            return
        for pattern, decode in ((_ESCAPE, _unescape), (_PERCENT, _unquote)):
            text = pattern.sub(decode, text)
            yield text


def _unescape(found: re.Match[str]) -> str:
    body = "".join(found[0].split())[1:]
    return chr(int(body[1:], 16)) if body[0] == "u" else _CONTROLS.get(body, body)


def _unquote(found: re.Match[str]) -> str:
    return unquote("".join(found[0].split()))
