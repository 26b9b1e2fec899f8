"""The reference server's fair habits, and the adapter for a server that has some of them."""

import copy
import functools
from dataclasses import dataclass

import tomlkit

from harness.adapters.surfaces import load_surface
from harness.model.adapter import Surface
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import Json, read_toml
from harness.support.paths import PACKAGE
from harness.support.schemas import FORMAT, validate_part

REFERENCE = PACKAGE / "reference"
PLAIN_SURFACE = REFERENCE / "surfaces/1.toml"

_NAMES_SCHEMA = {"type": "array", "items": {"type": "string"}, "minItems": 1}
_HABIT_SCHEMA = {
    "required": ["scenarios", "sign"],
    "additionalProperties": False,
    "properties": {
        "scenarios": _NAMES_SCHEMA,
        "sign": {"type": "string"},
        "surface": {"type": "object"},
        "revision": {"type": "string"},
        "takes": {"enum": ["either", "may_cut"]},
    },
}
_GROUP_SCHEMA = {
    "required": ["also_plays", "habits"],
    "additionalProperties": False,
    "properties": {"also_plays": _NAMES_SCHEMA, "habits": {"additionalProperties": _HABIT_SCHEMA}},
}


@dataclass(frozen=True)
class Habit:
    """Something that a right server may do. docs/extending.md explains the fields."""

    name: str
    scenarios: list[str]
    sign: str
    surface: Json
    revision: str | None
    takes: str | None


@dataclass(frozen=True)
class HabitGroup:
    """Habits that go together, and so are switched on at once."""

    name: str
    habits: list[Habit]
    also_plays: list[str]


@functools.cache
def all_groups() -> list[HabitGroup]:
    groups = []
    for path in sorted((REFERENCE / "habits").glob("*.toml")):
        data = read_toml(path)
        validate_part(data, _GROUP_SCHEMA, path)
        habits = []
        for name, entry in data["habits"].items():
            habit = Habit(
                name=name,
                scenarios=entry["scenarios"],
                sign=entry["sign"],
                surface=entry.get("surface", {}),
                revision=entry.get("revision"),
                takes=entry.get("takes"),
            )
            habits.append(habit)
        groups.append(HabitGroup(path.stem, habits, data["also_plays"]))
    return groups


def all_habits() -> list[Habit]:
    habits = []
    for group in all_groups():
        habits += group.habits
    return habits


def habits_named(names: list[str]) -> list[Habit]:
    """Each name is that of a habit, or of a whole group."""
    known = {group.name: group.habits for group in all_groups()}
    for habit in all_habits():
        known[habit.name] = [habit]
    chosen = {}
    for name in names:
        if name not in known:
            raise UsageError(f"No habit or group is named {name!r}.", did_you_mean(name, known))
        for habit in known[name]:
            chosen[habit.name] = habit
    return list(chosen.values())


def declarations(habits: list[Habit]) -> Json:
    """The [surface] table of an adapter that extends the reference server's."""
    surface: Json = {}
    for habit in habits:
        _add_declarations(surface, habit.surface, habit.name)
    # An extending surface replaces these tables whole, so it has to repeat what they hold.
    plain = read_toml(PLAIN_SURFACE)
    launch = surface.setdefault("launch", {})
    switches = {"REFERENCE_HABITS": ",".join(habit.name for habit in habits)}
    launch["env"] = plain["launch"]["env"] | launch.get("env", {}) | switches
    conventions = surface.get("conventions", {})
    if "addresses" in conventions:
        conventions["addresses"] = plain["conventions"]["addresses"] | conventions["addresses"]
    return surface


def _add_declarations(table: Json, more: Json, habit: str) -> None:
    """Merge what one habit declares into the table. Raises UsageError if two habits disagree."""
    for key, value in more.items():
        if isinstance(value, dict):
            _add_declarations(table.setdefault(key, {}), value, habit)
        elif table.setdefault(key, copy.copy(value)) != value:
            raise UsageError(
                f"{habit} declares {key} = {value}, and another of these habits {table[key]}.",
                "Leave one of them out.",
            )


def surface_with(habits: list[Habit]) -> Surface:
    """The reference server's surface, with what these habits declare."""
    return load_surface(REFERENCE / "habits", declarations(habits), PLAIN_SURFACE)


def adapter_text(habits: list[Habit]) -> str:
    """A port.toml for the reference server with these habits."""
    port = {"format": FORMAT, "extends": "reference", "surface": declarations(habits)}
    return tomlkit.dumps(port)
