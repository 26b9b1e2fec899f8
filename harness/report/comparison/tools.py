"""How two servers' own listings differ."""

from dataclasses import dataclass, field

from harness.model.coverage import Signature, ToolCoverage
from harness.support.text import brief


@dataclass
class ToolDifference:
    """How a tool differs between two servers that both list it."""

    tool: str
    arguments: tuple[list[str], list[str]]  # those that only the first has, and only the second
    fields: tuple[list[str], list[str]] = ([], [])  # likewise, of its result
    changes: list[str] = field(default_factory=list)  # to arguments that both have
    breaks: list[str] = field(default_factory=list)  # why a client of the first may fail

    @property
    def is_empty(self) -> bool:
        return not any([*self.arguments, *self.fields, self.changes])


def only_in_each(first: list[str], second: list[str]) -> tuple[list[str], list[str]]:
    """The names that only the first list has, and those that only the second has."""
    return sorted(set(first) - set(second)), sorted(set(second) - set(first))


def difference_of(tool: str, first: ToolCoverage, second: ToolCoverage) -> ToolDifference:
    arguments = only_in_each(list(first.arguments), list(second.arguments))
    difference = ToolDifference(tool, arguments)
    difference.breaks += [f"it no longer takes {name}" for name in arguments[0]]
    if first.signature is None or second.signature is None:  # a run of release 0.1.0 has none
        return difference
    old, new = first.signature, second.signature
    if old.fields is not None and new.fields is not None:
        difference.fields = only_in_each(old.fields, new.fields)
        if gone := difference.fields[0]:
            difference.breaks.append(f"it no longer returns {', '.join(gone)}")
    elif old.fields is not None:
        difference.changes.append("its result has a schema / none")
        difference.breaks.append("its result no longer has a schema")
    elif new.fields is not None:
        difference.changes.append("its result has no schema / one")
    for name in new.required:
        if name not in old.required:
            difference.breaks.append(f"it now requires {name}")
    for name in old.types:
        if name in new.types:
            _compare_argument(name, old, new, difference)
    return difference


def _compare_argument(name: str, old: Signature, new: Signature, found: ToolDifference) -> None:
    if (name in old.required) != (name in new.required):
        words = "required / optional" if name in old.required else "optional / required"
        found.changes.append(f"{name} is {words}")
    was, now = old.types[name], new.types[name]
    if was and now and was != now:
        found.changes.append(f"{name} is {' or '.join(was)} / {' or '.join(now)}")
        accepted = set(now)
        if "number" in accepted:  # in JSON Schema, every integer is a number
            accepted.add("integer")
        if not accepted.issuperset(was):
            found.breaks.append(f"{name} has another type")
    if name in old.defaults and name in new.defaults:
        old_default, new_default = old.defaults[name], new.defaults[name]
        if old_default != new_default:
            found.changes.append(f"{name} defaults to {brief(old_default)} / {brief(new_default)}")
            found.breaks.append(f"{name} has another default")
    if name in old.choices and name in new.choices:
        old_choices = list(map(brief, old.choices[name]))
        new_choices = list(map(brief, new.choices[name]))
        gone, gained = only_in_each(old_choices, new_choices)
        if gone or gained:
            both = f"{', '.join(old_choices)} / {', '.join(new_choices)}"
            found.changes.append(f"{name} takes {both}")
        if gone:
            found.breaks.append(f"{name} no longer takes {', '.join(gone)}")
