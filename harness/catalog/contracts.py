"""Operations, clauses and fixtures, from contracts/."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Literal

from harness.files import Json, read_toml
from harness.paths import CONTRACTS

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


@dataclass(frozen=True)
class Clause:
    id: str
    text: str
    level: Literal["must", "should", "note"]
    authority: Literal["mcp", "tmux", "declaration", "convention", "harness"]
    link: str = ""  # {revision} stands for the cell's protocol revision
    modern_link: str = ""  # where 2026-07-28 moved the page
    revisions: tuple[str, ...] = ()  # empty for all
    passive: bool = False  # watches every recording, so its pass says nothing about the scenario
    blocks: bool = False  # once it is broken, later steps cannot be judged
    unchecked: str = ""  # why there is no check
    reason: str = ""  # why we ask for it, where neither MCP nor tmux does
    first_link: str = ""  # where 2024-11-05 has the passage


def applies(clause: Clause, revision: str) -> bool:
    return not clause.revisions or revision in clause.revisions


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


@functools.cache
def clauses() -> dict[str, Clause]:
    return {
        name: Clause(name, **{**entry, "revisions": tuple(entry.get("revisions", ()))})
        for path in sorted((CONTRACTS / "clauses").glob("*.toml"))
        for name, entry in read_toml(path).items()
    }


@functools.cache
def contracts_digest() -> str:
    """The SHA-256 of everything in contracts/ but the seal, which holds it."""
    digest = hashlib.sha256()
    for path in sorted(CONTRACTS.rglob("*")):
        if path.is_file() and path.name != "seal.json" and "__pycache__" not in path.parts:
            content = path.read_bytes().replace(b"\r\n", b"\n")
            name = path.relative_to(CONTRACTS).as_posix()
            digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()


@functools.cache
def home_fixtures() -> dict[str, str]:
    """The files of every sandbox's home. `dot-` stands for a dot, which packaging may drop."""
    folder = CONTRACTS / "fixtures"
    return {
        file.relative_to(folder).as_posix().replace("dot-", "."): file.read_text("utf-8")
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
