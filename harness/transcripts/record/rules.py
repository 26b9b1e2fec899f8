"""The stand-in rules: contracts/stand-ins.toml, and a port's own on top."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.model.stored import from_json
from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS
from harness.support.schemas import invalid_key, validate_file

FILE = "stand-ins.toml"
_FINDERS = ("value", "text", "place", "shell", "sort_keys")  # a rule has exactly one of these
# Values of these kinds name things, so different ones get different stand-ins. Times do not, as
# it is a race whether two of them are equal.
_NUMBERED = ("generation", "pid", "tty", "marker")


@dataclass(frozen=True)
class Rule:
    """How to find one kind of value that differs between runs, and what to store in its place.

    docs/recording.md says what each field means.
    """

    name: str
    kind: str
    says: str  # the sentence that tells a reader of the transcript about it
    stand_in: str = ""
    keys: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    value: str = ""  # a pattern for a whole value
    text: str = ""  # a pattern to search for; its first group, if it has one, is what is replaced
    place: str = ""  # the name of one of the sandbox's paths, or "host"
    shell: str = ""  # a line for the shell's start-up file, which stops a race from happening
    sort_keys: bool = False  # for a server whose JSON objects come in a random order
    refused_as: str = ""  # the error code that a server has to give for the stand-in generation

    @property
    def leak_name(self) -> str:
        """What a message calls a value that this rule should have replaced."""
        return f"a real {self.kind} (rule {self.name})"

    def covers(self, tool: str, key: str) -> bool:
        """Whether it looks at a value under that key, in a reply of that tool."""
        if self.keys and key not in self.keys:
            return False
        return not self.tools or tool in self.tools

    def nth_stand_in(self, index: int) -> str:
        """The stand-in for the nth different value that it finds, such as 1001, 1002 and so on."""
        if self.kind not in _NUMBERED or not index:
            return self.stand_in
        stem = self.stand_in.rstrip("0123456789")
        digits = self.stand_in[len(stem) :]
        return stem + str(int(digits or 1) + index).zfill(len(digits))

    @property
    def stand_ins(self) -> set[str]:
        """Its first stand-ins, more than any example needs."""
        return {self.nth_stand_in(index) for index in range(200)}

    def disclosure(self) -> Json:
        """Its entry in the `rewrites` of a file in which it applied."""
        return {"rule": self.name, "kind": self.kind, "stand_in": self.stand_in, "says": self.says}


@dataclass(frozen=True)
class Rules:
    """All that the stand-ins.toml files say for one port."""

    rules: tuple[Rule, ...]
    prose: frozenset[str] = frozenset()  # the keys whose text is stored as a hash
    selection: Json = field(default_factory=dict)  # the docs site's value of that name
    words: tuple[str, ...] = ()  # of the port's own, which may also be a user's or a host's name


def load_rules(port_folder: Path, base_folder: Path | None = None) -> Rules:
    """The common rules, then those of the port that it extends, then its own."""
    rules: dict[str, Rule] = {}
    prose: set[str] = set()
    selection: Json = {}
    words: list[str] = []
    for folder in (CONTRACTS, base_folder, port_folder):
        if folder is None or not (folder / FILE).exists():
            continue
        path = folder / FILE
        data = read_toml(path)
        validate_file(data, "stand-ins", path)
        for name, entry in data.get("rules", {}).items():
            rules[name] = _rule(name, entry, path)
        prose.update(data.get("prose", []))
        selection |= data.get("selection", {})
        words += data.get("words", [])
    return Rules(tuple(rules.values()), frozenset(prose), selection, tuple(words))


def _rule(name: str, entry: Json, path: Path) -> Rule:
    """The rule that a table states. Raises InvalidFile for what its schema cannot check."""
    place = ["rules", name]
    if len(entry.keys() & _FINDERS) != 1:
        next_step = f"Give exactly one of: {', '.join(_FINDERS)}."
        raise invalid_key(path, place, "a rule finds its values in one way", next_step)
    rule = from_json({**entry, "name": name}, Rule)
    # The search for leaks puts `value` in a group, where a flag such as (?i) is an error.
    for key, pattern in (("value", f"(?:{rule.value})"), ("text", rule.text)):
        try:
            re.compile(pattern)
        except re.error as error:
            cause = f"not a regular expression: {error}"
            raise invalid_key(path, [*place, key], cause, "Mend it.") from None
    if rule.kind == "race" and not entry.keys() & {"keys", "shell", "sort_keys"}:
        cause = "a race must say where it is"
        raise invalid_key(path, place, cause, "Add `keys`, and `tools` if you can.")
    return rule
