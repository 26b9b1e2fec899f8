"""The contract reference, written from the data. `nox -s docs` saves it as docs/contract.md."""

from collections import defaultdict
from collections.abc import Iterable

from harness.contract.clauses import Clause, clauses
from harness.contract.operations import operations
from harness.contract.scenarios import Scenario, all_scenarios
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
    return [_code([name]), cases[0].data["title"], _code(suffixes)]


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


if __name__ == "__main__":
    from harness.support.files import write_atomic
    from harness.support.paths import DATA

    write_atomic(DATA / "docs/contract.md", contract_reference())
