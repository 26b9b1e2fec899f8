"""The stand-in rules: contracts/stand-ins.toml, and a port's own on top."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS
from harness.support.schemas import invalid_key, validate_file

FILE = "stand-ins.toml"
_FINDERS = ("value", "text", "place", "shell", "sort_keys")
_NUMBERED = ("generation", "pid", "tty", "marker")


@dataclass(frozen=True)
class Rule:
    name: str
    kind: str
    says: str
    stand_in: str = ""
    keys: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    value: str = ""  # a pattern for a whole value
    text: str = ""  # a pattern to search for; its first group, if it has one, is what is replaced
    place: str = ""
    shell: str = ""  # a line for the shell's start-up file, which stops a race from happening
    sort_keys: bool = False  # for a server whose JSON objects come in a random order
    refused_as: str = ""

    @property
    def real_value(self) -> str:
        return f"a real {self.kind} (rule {self.name})"

    def covers(self, tool: str, key: str) -> bool:
        return (not self.keys or key in self.keys) and (not self.tools or tool in self.tools)

    def nth(self, index: int) -> str:
        """Values that name things stay distinct. Times do not: whether two are equal is a race."""
        if self.kind not in _NUMBERED or not index:
            return self.stand_in
        stem = self.stand_in.rstrip("0123456789")
        digits = self.stand_in[len(stem) :]
        return stem + str(int(digits or 1) + index).zfill(len(digits))

    @property
    def stand_ins(self) -> set[str]:
        """More of them than any example needs."""
        return {self.nth(index) for index in range(200)}

    def disclosure(self) -> Json:
        return {"rule": self.name, "kind": self.kind, "stand_in": self.stand_in, "says": self.says}


@dataclass(frozen=True)
class Rules:
    rules: tuple[Rule, ...]
    prose: frozenset[str] = frozenset()
    selection: Json = field(default_factory=dict)
    words: tuple[str, ...] = ()


def load_rules(port_folder: Path, base_folder: Path | None = None) -> Rules:
    """The common rules, then those of the port that it extends, then its own."""
    rules: dict[str, Rule] = {}
    prose: set[str] = set()
    selection: Json = {}
    words: list[str] = []
    for folder in filter(None, [CONTRACTS, base_folder, port_folder]):
        path = folder / FILE
        if path.exists():
            data = read_toml(path)
            validate_file(data, "stand-ins", path)
            rules |= {name: _rule(name, each, path) for name, each in data.get("rules", {}).items()}
            prose.update(data.get("prose", []))
            selection |= data.get("selection", {})
            words += data.get("words", [])
    return Rules(tuple(rules.values()), frozenset(prose), selection, tuple(words))


def _rule(name: str, entry: Json, path: Path) -> Rule:
    if sum(finder in entry for finder in _FINDERS) != 1:
        next_step = f"Give exactly one of: {', '.join(_FINDERS)}."
        raise invalid_key(path, ["rules", name], "a rule finds its values in one way", next_step)
    for key in entry.keys() & {"value", "text"}:
        try:
            re.compile(f"(?:{entry[key]})" if key == "value" else entry[key])
        except re.error as error:
            cause = f"not a regular expression: {error}"
            raise invalid_key(path, ["rules", name, key], cause, "Mend it.") from None
    if entry["kind"] == "race" and not entry.keys() & {"keys", "shell", "sort_keys"}:
        cause = "a race must say where it is"
        raise invalid_key(path, ["rules", name], cause, "Add `keys`, and `tools` if you can.")
    lists: Json = {key: tuple(entry[key]) for key in ("keys", "tools") if key in entry}
    return Rule(name, **(entry | lists))
