"""Operations, clauses and fixtures, from contracts/."""

import functools
from dataclasses import dataclass
from typing import Literal

from harness.support.files import Json, read_toml
from harness.support.paths import CONTRACTS

ENTITIES = ("pane", "window", "session")


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    clause: str  # the one that is marked unsupported or blocked when the operation is not done
    kind: Literal["read", "create", "change", "remove", "input"]
    about: str  # the entity that it makes, lists or acts on; empty for none
    arguments: Json  # JSON Schemas
    result: Json  # for a listing, of one row
    hints: tuple[str, ...]  # arguments that an adapter may leave unused
    known_as: tuple[str, ...]  # tool names that usually mean this operation
    is_listing: bool


@functools.cache
def operations() -> dict[str, Operation]:
    data = read_toml(CONTRACTS / "operations.toml")

    def schema(fields: Json, names: list[str], required: list[str]) -> Json:
        return {
            "type": "object",
            "properties": {name: fields[name] for name in names},
            "required": required,
            "additionalProperties": False,
        }

    def result_fields(entry: Json) -> list[str]:
        groups = (data["groups"].get(name, [name]) for name in entry["result"])
        return [name for group in groups for name in group]

    return {
        name: Operation(
            name=name,
            summary=entry["summary"],
            clause=entry["clause"],
            kind=entry["kind"],
            about=entry.get("about", ""),
            arguments=schema(
                data["arguments"], entry["required"] + entry.get("optional", []), entry["required"]
            ),
            result=schema(data["fields"], result_fields(entry), []),
            hints=tuple(entry.get("hints", ())),
            known_as=tuple(entry["known_as"]),
            is_listing=entry.get("listing", False),
        )
        for name, entry in data["operations"].items()
    }
