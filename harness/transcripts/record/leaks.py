"""Find what must not be published: this machine's names, and values that no rule replaced."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from harness.support.text import brief
from harness.transcripts.record.jsontext import embedded_json, is_list_of_strings
from harness.transcripts.record.rewrite import WRAP, across_wraps, whole_path

# Escapes, which a terminal may have broken over lines at any point.
_HEX = rf"{WRAP}[0-9a-fA-F]"
_PERCENT = re.compile(rf"%(?:{_HEX}){{2}}(?:{WRAP}%(?:{_HEX}){{2}})*")
_ESCAPE = re.compile(rf'\\{WRAP}(?:u(?:{_HEX}){{4}}|[\\/"nrt])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_MOST_ENCODINGS = 6
_LONG_NAME = 5  # a shorter name is too likely to be a word, so it counts only where names stand
# Keys whose values are a standard's words. "" marks an object's keys.
_SCHEMA_WORDS = frozenset({"", "enum", "required", "type", "format", "mimeType", "$schema"})


class Secret(NamedTuple):
    """Something that no published file may hold. `find_leaks` searches for a list of them."""

    what: str  # what a message calls it
    pattern: str
    keys: str = ""  # a pattern for the keys under which it counts; empty for all
    by_chance: bool = False  # prose, or a schema's own words, may hold it innocently


class _PlacedText(NamedTuple):
    """One key or value of a JSON file, as text."""

    place: str  # its path, such as .steps[0].text
    key: str  # the nearest key above it, or "" if it is a key itself
    text: str


def path_secret(what: str, path: str) -> Secret:
    return Secret(what, whole_path(path))


def value_secret(what: str, value: str) -> Secret:
    return Secret(what, rf"(?<!\d){across_wraps(value)}(?!\d)")


def other_homes(home: str) -> Secret:
    """Any home folder but this one. A file may have been written on another machine."""
    not_ours = rf"(?!{re.escape(home)}(?!\.?[\w-]))"
    # Nor is it a leak if a line ends in the middle of our own.
    for length in range(1, len(home)):
        not_ours += rf"(?!{re.escape(home[:length])}(?:\n|\Z))"
    pattern = rf"(?<![\w.-]){not_ours}/(?:home|Users)/[\w.-]+"
    return Secret("a home folder", pattern, by_chance=True)


def user_secrets(user: str, vocabulary: str) -> list[Secret]:
    name = across_wraps(user)
    before_a_host = rf"(?<![\w.-]){name}{WRAP}@(?!\d)"  # but @1 is a window's id
    # As in ~name, USER=name, pytest-of-name and uid=1000(name).
    after_a_label = rf"(?:~|USER=|LOGNAME=|-of-|\d\(){WRAP}{name}(?![\w-])"
    in_context = f"{before_a_host}|{after_a_label}"
    return _name_secrets("the user name", user, in_context, "user|owner|login", vocabulary)


def host_secrets(host: str, vocabulary: str) -> list[Secret]:
    # As in user@name, file://name and HOSTNAME=name.
    in_context = rf"(?:\w{WRAP}@|//|HOSTNAME=){WRAP}{across_wraps(host)}(?![\w-])"
    return _name_secrets("the host name", host, in_context, "host|title", vocabulary)


def _name_secrets(
    what: str, name: str, in_context: str, keys: str, vocabulary: str
) -> list[Secret]:
    """A name is a leak where `in_context` matches, and as the whole value of one of those keys.

    A long one is a leak anywhere, unless it is in `vocabulary`. That is the text which any
    machine's transcript may hold, such as the scenario's.
    """
    secrets = [Secret(what, in_context), Secret(what, rf"\A{re.escape(name)}\Z", f"(?i){keys}")]
    if len(name) >= _LONG_NAME and not re.search(rf"\b{re.escape(name)}\b", vocabulary):
        secrets.append(Secret(what, rf"(?<!\w){across_wraps(name)}(?!\w)", by_chance=True))
    return secrets


def pid_secrets(pids: Iterable[int]) -> list[Secret]:
    """These numbers, but only where a key or the text before them says that they are pids."""
    any_of = "|".join(map(str, sorted(pids)))
    if not any_of:
        return []
    what = "a real process id"
    keys = r"(?i:(?:^|_)p?pids?$|process_?id)|[a-z]Pids?$"
    in_text = rf"(?i:\bpid)\W{{1,3}}(?:{any_of})\b|/proc/(?:{any_of})\b"
    return [Secret(what, rf"\A(?:{any_of})\Z", keys), Secret(what, in_text)]


def time_secret(started: float, ended: float) -> Secret:
    """Any moment of the run: as seconds to nanoseconds since 1970, or as a date with a time."""
    hundreds = "|".join(map(str, range(int(started) // 100, int(ended) // 100 + 1)))
    as_number = rf"(?<![\d.])(?:{hundreds})\d\d(?:\d{{3}}){{0,3}}(?!\d)"
    days = "|".join({f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in (started, ended)})
    as_date = rf"(?:{days})[T ]\d\d:\d\d"
    return Secret("a real time", f"{as_number}|{as_date}")


def find_leaks(value: Any, secrets: list[Secret], prose: frozenset[str] = frozenset()) -> list[str]:
    """A sentence for each distinct leak in a JSON value, with the first place where it stands.

    `prose` has the keys under which a server describes itself.
    """
    first_places: dict[tuple[str, str], str] = {}
    innocent_keys = prose | _SCHEMA_WORDS
    compiled = [(secret, re.compile(secret.pattern)) for secret in secrets]
    for place, key, text in _texts(value, "", ""):
        readings = list(_readings(text))
        for secret, pattern in compiled:
            if secret.by_chance and key in innocent_keys:
                continue
            if not re.search(secret.keys, key):
                continue
            for reading in readings:
                if found := pattern.search(reading):
                    first_places.setdefault((secret.what, found[0]), place.lstrip("."))
                    break
    return [f"{what}, {brief(text)}, at {place}" for (what, text), place in first_places.items()]


def _texts(value: Any, place: str, key: str) -> Iterator[_PlacedText]:
    """Every key and scalar in the value, and in any JSON that its strings hold."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield _PlacedText(f"{place}.{name}", "", name)
            yield from _texts(child, f"{place}.{name}", name)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _texts(child, f"{place}[{index}]", key)
        if is_list_of_strings(value):  # a secret may be wrapped over the rows of a screen
            yield _PlacedText(place, key, "\n".join(row.removesuffix("\n") for row in value))
    elif isinstance(value, str):
        inner = embedded_json(value)
        if inner is None:
            yield _PlacedText(place, key, value)
        else:
            yield from _texts(inner, place, key)
    elif value is not None:
        yield _PlacedText(place, key, json.dumps(value))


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
    """The character that one of JSON's escapes stands for."""
    code = _unwrapped(found[0]).removeprefix("\\")
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return _CONTROLS.get(code, code)


def _unquote(found: re.Match[str]) -> str:
    return unquote(_unwrapped(found[0]))


def _unwrapped(escape: str) -> str:
    return "".join(escape.split())
