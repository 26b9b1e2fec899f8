"""How two servers' own listings differ."""

from dataclasses import dataclass, field

from harness.model.coverage import Signature, ToolCoverage
from harness.support.text import brief


@dataclass
class ToolDifference:
    """Of a tool that both list."""

    tool: str
    arguments: tuple[list[str], list[str]]  # those that only the first has, and only the second
    fields: tuple[list[str], list[str]] = ([], [])  # likewise, of its result
    changes: list[str] = field(default_factory=list)  # to arguments that both have
    breaks: list[str] = field(default_factory=list)  # why a client of the first may fail

    @property
    def is_empty(self) -> bool:
        return not any([*self.arguments, *self.fields, self.changes])


def only_in_each(first: list[str], second: list[str]) -> tuple[list[str], list[str]]:
    return sorted(set(first) - set(second)), sorted(set(second) - set(first))


def difference_of(tool: str, first: ToolCoverage, second: ToolCoverage) -> ToolDifference:
    arguments = only_in_each(list(first.arguments), list(second.arguments))
    difference = ToolDifference(tool, arguments)
    difference.breaks += [f"it no longer takes {name}" for name in arguments[0]]
    if first.signature is None or second.signature is None:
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
        accepted = {*now, "integer"} if "number" in now else set(now)
        if not accepted.issuperset(was):
            found.breaks.append(f"{name} has another type")
    if name in old.defaults and name in new.defaults:
        defaults = old.defaults[name], new.defaults[name]
        if defaults[0] != defaults[1]:
            found.changes.append(f"{name} defaults to {brief(defaults[0])} / {brief(defaults[1])}")
            found.breaks.append(f"{name} has another default")
    if name in old.choices and name in new.choices:
        choices = [[brief(each) for each in side.choices[name]] for side in (old, new)]
        gone, gained = only_in_each(*choices)
        if gone or gained:
            found.changes.append(f"{name} takes {', '.join(choices[0])} / {', '.join(choices[1])}")
        if gone:
            found.breaks.append(f"{name} no longer takes {', '.join(gone)}")
