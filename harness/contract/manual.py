"""The contract reference and the page of traps, which `nox -s docs` writes from the data."""

import re
from collections import defaultdict
from collections.abc import Iterable

from harness.contract.clauses import Clause, clauses
from harness.contract.operations import operations
from harness.contract.scenarios import Scenario, all_scenarios
from harness.contract.traps import traps
from harness.contract.worlds import values, worlds
from harness.model.recording import DEFAULT_REVISION, LEGACY_REVISIONS, MODERN_REVISION, REVISIONS
from harness.support.text import brief

_INTRODUCTION = """\
# The contract

Generated from `contracts/` by `nox -s docs`. `conform list --json` gives the same, with each
operation's JSON Schemas.

A broken **must** clause is a `fail`, a broken **should** a `warn`, and a **note** is only said.
A clause's authority is the MCP specification, tmux, the port's own declaration, or convention.
Clauses whose authority is the harness are about the adapter or the run: breaking one is an `error`.
"""
_TRAPS_INTRODUCTION = """\
# Traps

These are the ways in which tmux or a shell catches out a program that drives it. They apply to any
tmux server, in any language. A run names a fault after the trap that it fell into.

Each example starts with a session `work`, 80 columns by 24 rows, whose pane runs `cat`. A test runs
both of its commands on real tmux. The page is generated from `contracts/traps.toml` by
`nox -s docs`."""


def _table(heading: str, columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    body = "".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in line) + " |\n" for line in lines
    )
    return f"\n{heading}\n\n{body}"


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _clause_row(clause: Clause) -> list[str]:
    revisions = clause.revisions or REVISIONS
    revision = DEFAULT_REVISION if DEFAULT_REVISION in revisions else revisions[-1]
    link = (revision == MODERN_REVISION and clause.modern_link) or clause.link
    authority = (
        f"[{clause.authority}]({link.replace('{revision}', revision)})"
        if link
        else clause.authority
    )
    spans = {REVISIONS: "all", LEGACY_REVISIONS: f"before {MODERN_REVISION}"}
    text = clause.text
    if clause.reason:
        text += f" *Why: {clause.reason}*"
    if clause.unchecked:
        text += f" *No check: {clause.unchecked}*"
    return [
        _code([clause.id]),
        clause.level,
        authority,
        spans.get(revisions, ", ".join(revisions)),
        text,
    ]


def _scenario_row(cases: list[Scenario]) -> list[str]:
    name = f"{cases[0].path.parent.name}/{cases[0].path.stem}"
    suffixes = [case.id.removeprefix(name) for case in cases if case.id != name]
    return [_code([name]), cases[0].data.settings.title, _code(suffixes)]


def contract_reference() -> str:
    by_file = defaultdict(list)
    written = [each for each in all_scenarios().values() if not each.is_generated]
    for scenario in written:
        by_file[scenario.path].append(scenario)
    generated = len(all_scenarios()) - len(written)
    world_rows = [
        [_code([each.name]), each.title, _code(each.matters_to)] for each in worlds().values()
    ]
    value_rows = [
        [_code([each.name]), _code([brief(each.text, 40)]), ", ".join(each.suits)]
        for each in values().values()
    ]
    operation_rows = (
        [
            _code([name]),
            _code(
                argument + "?" * (argument not in each.arguments["required"])
                for argument in each.arguments["properties"]
            ),
            each.summary,
        ]
        for name, each in operations().items()
    )
    return (
        _INTRODUCTION
        + _table("## Operations", ["Operation", "Arguments", "Meaning"], operation_rows)
        + _table("## Worlds", ["World", "A call is made", "Matters to"], world_rows)
        + _table("## Values", ["Value", "Text, as JSON", "Suits"], value_rows)
        + _table(
            f"## Scenarios ({len(written)} written, and {generated} generated)",
            ["Scenario", "What must hold", "Cases, each a scenario"],
            map(_scenario_row, by_file.values()),
        )
        + _table(
            f"## Clauses ({len(clauses())})",
            ["Clause", "Level", "Authority", "Revisions", "Rule"],
            (_clause_row(clause) for _, clause in sorted(clauses().items())),
        )
    )


def page_of_traps() -> str:
    parts = [_TRAPS_INTRODUCTION]
    for trap in traps().values():
        proof = trap.proof
        lines = []
        if proof.before:
            lines += ["# First:", proof.before.strip()]
        lines += ["# Wrong:", proof.naive.strip(), "# Right:", proof.right.strip()]
        lines.append(f"# This prints {brief(proof.naive_gives)} after the wrong one,")
        lines.append(f"# and {brief(proof.right_gives)} after the right one:")
        lines.append(proof.look)
        parts.append(f"## {trap.name}")
        parts.append(f"**{_as_text(trap.title)}.** {_as_text(trap.why)} ([Source]({trap.source}))")
        parts.append(f"Remedy: {_as_text(trap.remedy)}")
        parts.append("\n".join(["```sh", *lines, "```"]))
    return "\n\n".join(parts) + "\n"


def _as_text(words: str) -> str:
    return re.sub(r"[\\*_\[<$]", r"\\\g<0>", words)


if __name__ == "__main__":
    from harness.support.files import write_atomic
    from harness.support.paths import DATA

    write_atomic(DATA / "docs/contract.md", contract_reference())
    write_atomic(DATA / "docs/traps.md", page_of_traps())
