"""Guess launch settings from a server's own words, and from the known surfaces."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import structs

from harness.model.adapter import Launch

_FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"
_VARIABLE = r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"
_FLAG_OR_VARIABLE = re.compile(f"{_FLAG}|{_VARIABLE}")
# A policy is a setting that chooses which tools are offered, such as `--safety full`.
_POLICY = re.compile("tool|safety|profile|policy|mode|tier|permission|access|capabilit", re.I)
_NOT_WIDENING = re.compile("exclude|disable|deny|log|only", re.I)
_WIDEST_VALUES = ("destructive", "full", "all", "unrestricted", "admin")
# A line of --help with a flag that takes no value, such as "  -k, --allow-kill   Allow ...".
_SWITCH = re.compile(r"(?m)^\s*(?:-\w, )?(--?(?:allow|enable)-[\w-]+)(?:\s{2,}|\t|$)")
_NEXT_OPTION = re.compile(r"\n\s*-|\] \[")
_LONGEST_DESCRIPTION = 400
# Each guess costs one start of the server.
_MOST_SOCKETS = 6
_MOST_SWITCHES = 6
_MOST_POLICIES = 10


@dataclass(frozen=True)
class Setting:
    """Something to add to a launch: either arguments, or one variable and its value."""

    args: tuple[str, ...] = ()
    variable: str = ""
    value: str = ""

    def added_to(self, launch: Launch) -> Launch:
        if self.args:
            return structs.replace(launch, args=[*launch.args, *self.args])
        return structs.replace(launch, env={**launch.env, self.variable: self.value})

    @property
    def names_the_socket(self) -> bool:
        return any("{socket" in word for word in (*self.args, self.value))


def _flag_or_variable(name: str, value: str) -> Setting:
    if name.startswith("-"):
        return Setting(args=(name, value))
    return Setting(variable=name, value=value)


def settings_in(launches: Iterable[Launch]) -> list[Setting]:
    """The settings that these launches are made of, the commonest first."""
    counts: Counter[Setting] = Counter()
    for launch in launches:
        counts.update(_parts_of(launch))
    return [setting for setting, _ in counts.most_common()]


def _parts_of(launch: Launch) -> Iterator[Setting]:
    """Each variable, the flag that names the socket, and all other arguments together."""
    for variable, value in launch.env.items():
        yield Setting(variable=variable, value=value)
    args = list(launch.args)
    for index in range(1, len(args)):
        if "{socket" in args[index]:
            yield Setting(args=(args[index - 1], args[index]))
            del args[index - 1 : index + 1]
            break
    if args:
        yield Setting(args=tuple(args))


def stated_sockets(text: str) -> list[Setting]:
    """The ways to name a socket that the text speaks of, with paths before names."""
    by_path = []
    by_name = []
    for name in _FLAG_OR_VARIABLE.findall(text):
        if "socket" not in name.lower():
            continue
        if "name" not in name.lower():
            by_path.append(_flag_or_variable(name, "{socket}"))
        if "path" not in name.lower():
            by_name.append(_flag_or_variable(name, "{socket_name}"))
    found = by_path + by_name
    # These two are tmux's own flags, which a server may have copied.
    for flag, placeholder in (("-S", "{socket}"), ("-L", "{socket_name}")):
        if re.search(rf"(?m)^\s*{flag}\b.*(?i:socket)", text):
            found.append(Setting(args=(flag, placeholder)))
    return list(dict.fromkeys(found))[:_MOST_SOCKETS]


def usual_sockets(known: list[Setting], starts_bare: bool) -> list[Setting]:
    """The ways in which other servers are given a socket."""
    variables = [setting for setting in known if setting.names_the_socket and not setting.args]
    # An unknown variable does no harm. Unknown arguments are only for a server that wants some.
    if starts_bare:
        return variables
    flags = [setting for setting in known if setting.names_the_socket and setting.args]
    last_resorts = [Setting(args=("{socket}",)), Setting(variable="TMUX", value="{socket},0,0")]
    return variables + flags + last_resorts


def switches(text: str) -> list[Setting]:
    """The flags such as --allow-kill that the text speaks of."""
    flags = list(dict.fromkeys(_SWITCH.findall(text)))
    return [Setting(args=(flag,)) for flag in flags[:_MOST_SWITCHES]]


def policies(text: str, known: list[Setting]) -> list[Setting]:
    """Settings that may make the server offer more tools, the likeliest first."""
    names_in_text = set(_FLAG_OR_VARIABLE.findall(text))
    spoken_of = []
    variables = []
    for setting in known:
        if setting.names_the_socket:
            continue
        flags = {word for word in setting.args if word.startswith("-")}
        if names_in_text >= (flags or {setting.variable}):
            spoken_of.append(setting)
        if not setting.args:
            variables.append(setting)
    return list(dict.fromkeys([*spoken_of, *_stated_policies(text), *variables]))[:_MOST_POLICIES]


def _stated_policies(text: str) -> Iterator[Setting]:
    """Each policy in the text, with each value such as "full" that its description has."""
    for match in _FLAG_OR_VARIABLE.finditer(text):
        name = match[0]
        if not _POLICY.search(name) or _NOT_WIDENING.search(name):
            continue
        following = text[match.end() : match.end() + _LONGEST_DESCRIPTION]
        description = _NEXT_OPTION.split(following)[0]
        words = re.findall(r"\w+", description.lower())
        for value in _WIDEST_VALUES:
            if value in words:
                yield _flag_or_variable(name, value)
