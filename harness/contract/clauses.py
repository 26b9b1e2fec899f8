"""The rules, from contracts/clauses/."""

import functools
from dataclasses import dataclass, field
from typing import Literal

from harness.model.results import Harm, Owner
from harness.model.run import StoredClause
from harness.model.stored import from_json, to_json
from harness.support.files import read_toml
from harness.support.paths import CONTRACTS


@dataclass(frozen=True)
class Clause:
    """One rule. A check judges it, unless `unchecked` says why none can."""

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
    same_rule_as: str = ""  # the clause that says the same for other revisions
    usual_owner: Owner | None = None  # whose code it nearly always is, if not the server's
    harm: dict[str, Harm] = field(default_factory=dict)  # by kind, where the usual one is wrong

    @property
    def is_of_the_protocol(self) -> bool:
        return self.id.startswith(("mcp.", "apps."))

    def stored(self) -> StoredClause:
        """The clause as run.json holds it."""
        return from_json(to_json(self), StoredClause)


def applies(clause: Clause, revision: str) -> bool:
    return not clause.revisions or revision in clause.revisions


@functools.cache
def clauses() -> dict[str, Clause]:
    found = {}
    for path in sorted((CONTRACTS / "clauses").glob("*.toml")):
        for id, table in read_toml(path).items():
            revisions = tuple(table.pop("revisions", ()))
            found[id] = Clause(id, revisions=revisions, **table)
    return found
