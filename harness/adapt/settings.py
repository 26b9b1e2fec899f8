"""Guess launch settings from a server's own words, and from the known surfaces."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from harness.support.files import Json

_FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"
_VARIABLE = r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"
_POLICY = re.compile("tool|safety|profile|policy|mode|tier|permission|access|capabilit", re.I)
_NARROWS = re.compile("exclude|disable|deny|log|only", re.I)
_WIDEST = ("destructive", "full", "all", "unrestricted", "admin")
_SWITCH = re.compile(r"(?m)^\s*(?:-\w, )?(--?(?:allow|enable)-[\w-]+)(?:\s{2,}|\t|$)")
_NEARBY = 400


class Setting(NamedTuple):
    """Arguments to add, or one variable and its value."""

    args: tuple[str, ...] = ()
    variable: str = ""
    value: str = ""

    def added_to(self, launch: Json) -> Json:
        if self.args:
            return {**launch, "args": [*launch.get("args", []), *self.args]}
        return {**launch, "env": {**launch.get("env", {}), self.variable: self.value}}

    @property
    def is_socket(self) -> bool:
        return any("{socket" in word for word in (*self.args, self.value))


def _setting(name: str, value: str) -> Setting:
    return Setting((name, value)) if name.startswith("-") else Setting((), name, value)


def known_settings(surfaces: Iterable[Json]) -> list[Setting]:
    """The commonest first."""
    counted: Counter[Setting] = Counter()
    for launch in (surface["launch"] for surface in surfaces):
        counted.update(Setting((), *pair) for pair in launch.get("env", {}).items())
        args = list(launch.get("args", []))
        for at, pair in enumerate(itertools.pairwise(args)):
            if "{socket" in pair[1]:
                counted[Setting(pair)] += 1
                del args[at : at + 2]
                break
        counted.update([Setting(tuple(args))] if args else [])
    return [setting for setting, _ in counted.most_common()]


def _is_spoken_of(setting: Setting, text: str) -> bool:
    names = {word for word in setting.args if word.startswith("-")} or {setting.variable}
    return names <= set(re.findall(f"{_FLAG}|{_VARIABLE}", text))


def stated_sockets(text: str) -> list[Setting]:
    """The ways to name a socket that the text speaks of; paths before names."""
    names = [name for name in re.findall(f"{_FLAG}|{_VARIABLE}", text) if "socket" in name.lower()]
    found = [_setting(name, "{socket}") for name in names if "name" not in name.lower()]
    found += [_setting(name, "{socket_name}") for name in names if "path" not in name.lower()]
    for flag, place in (("-S", "{socket}"), ("-L", "{socket_name}")):
        if re.search(rf"(?m)^\s*{flag}\b.*(?i:socket)", text):
            found.append(_setting(flag, place))
    return list(dict.fromkeys(found))[:6]


def usual_sockets(known: list[Setting], starts_bare: bool) -> list[Setting]:
    """An unknown variable does no harm. Unknown arguments are for a server that wants some."""
    sockets = [each for each in known if each.is_socket]
    variables = [each for each in sockets if not each.args]
    if starts_bare:
        return variables
    last_resorts = [Setting(("{socket}",)), Setting((), "TMUX", "{socket},0,0")]
    return [*variables, *(each for each in sockets if each.args), *last_resorts]


def switches(text: str) -> list[Setting]:
    """Flags such as --allow-kill."""
    return [Setting((flag,)) for flag in dict.fromkeys(_SWITCH.findall(text))][:6]


def policies(text: str, known: list[Setting]) -> list[Setting]:
    """Settings that may make the server offer more tools, the likeliest first."""
    others = [each for each in known if not each.is_socket]
    spoken_of = [each for each in others if _is_spoken_of(each, text)]
    variables = [each for each in others if not each.args]
    return list(dict.fromkeys([*spoken_of, *_stated_policies(text), *variables]))[:10]


def _stated_policies(text: str) -> Iterator[Setting]:
    for found in re.finditer(f"{_FLAG}|{_VARIABLE}", text):
        if _POLICY.search(found[0]) and not _NARROWS.search(found[0]):
            entry = re.split(r"\n\s*-|\] \[", text[found.end() : found.end() + _NEARBY])[0]
            words = set(re.findall(r"\w+", entry.lower()))
            yield from (_setting(found[0], word) for word in _WIDEST if word in words)
