"""The contract reference and the page of traps, which `nox -s docs` writes from the data."""

import re
from collections import defaultdict

from harness.contract.clauses import Clause, applies, clauses
from harness.contract.operations import operations
from harness.contract.scenarios import all_scenarios
from harness.contract.traps import Proof, traps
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


def contract_reference() -> str:
    """The text of docs/contract.md."""
    tables = [
        _operations_table(),
        _worlds_table(),
        _values_table(),
        _scenarios_table(),
        _clauses_table(),
    ]
    return _INTRODUCTION + "".join(tables)


def _operations_table() -> str:
    rows = []
    for name, operation in operations().items():
        arguments = []
        for argument in operation.argument_schemas:
            is_required = argument in operation.required_arguments
            arguments.append(argument if is_required else f"{argument}?")
        rows.append([_code(name), _code(*arguments), operation.summary])
    return _table("## Operations", ["Operation", "Arguments", "Meaning"], rows)


def _worlds_table() -> str:
    rows = []
    for world in worlds().values():
        rows.append([_code(world.name), world.title, _code(*world.matters_to)])
    return _table("## Worlds", ["World", "A call is made", "Matters to"], rows)


def _values_table() -> str:
    rows = []
    for value in values().values():
        rows.append([_code(value.name), _code(brief(value.text, 40)), ", ".join(value.suits)])
    return _table("## Values", ["Value", "Text, as JSON", "Suits"], rows)


def _scenarios_table() -> str:
    """A row for each file. The generated scenarios are only counted."""
    written = [each for each in all_scenarios().values() if not each.is_generated]
    cases_by_file = defaultdict(list)
    for scenario in written:
        cases_by_file[scenario.path].append(scenario)
    rows = []
    for path, cases in cases_by_file.items():
        name = f"{path.parent.name}/{path.stem}"
        suffixes = [case.id.removeprefix(name) for case in cases if case.id != name]
        rows.append([_code(name), cases[0].data.settings.title, _code(*suffixes)])
    generated = len(all_scenarios()) - len(written)
    heading = f"## Scenarios ({len(written)} written, and {generated} generated)"
    return _table(heading, ["Scenario", "What must hold", "Cases, each a scenario"], rows)


def _clauses_table() -> str:
    rows = []
    for id, clause in sorted(clauses().items()):
        rows.append(
            [_code(id), clause.level, _authority(clause), _revisions(clause), _rule(clause)]
        )
    columns = ["Clause", "Level", "Authority", "Revisions", "Rule"]
    return _table(f"## Clauses ({len(rows)})", columns, rows)


def _authority(clause: Clause) -> str:
    """The clause's authority, with a link for the default revision or else for its newest one."""
    revision = DEFAULT_REVISION
    if not applies(clause, revision):
        revision = clause.revisions[-1]
    link = clause.link
    if revision == MODERN_REVISION and clause.modern_link:
        link = clause.modern_link
    if not link:
        return clause.authority
    return f"[{clause.authority}]({link.replace('{revision}', revision)})"


def _revisions(clause: Clause) -> str:
    if not clause.revisions or clause.revisions == REVISIONS:
        return "all"
    if clause.revisions == LEGACY_REVISIONS:
        return f"before {MODERN_REVISION}"
    return ", ".join(clause.revisions)


def _rule(clause: Clause) -> str:
    text = clause.text
    if clause.reason:
        text += f" *Why: {clause.reason}*"
    if clause.unchecked:
        text += f" *No check: {clause.unchecked}*"
    return text


def _table(heading: str, columns: list[str], rows: list[list[str]]) -> str:
    text = f"\n{heading}\n\n"
    for row in [columns, ["---"] * len(columns), *rows]:
        cells = [cell.replace("|", "\\|") for cell in row]
        text += "| " + " | ".join(cells) + " |\n"
    return text


def _code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)


def page_of_traps() -> str:
    """The text of docs/traps.md."""
    parts = [_TRAPS_INTRODUCTION]
    for trap in traps().values():
        parts.append(f"## {trap.name}")
        parts.append(f"**{_escape(trap.title)}.** {_escape(trap.why)} ([Source]({trap.source}))")
        parts.append(f"Remedy: {_escape(trap.remedy)}")
        parts.append(_example(trap.proof))
    return "\n\n".join(parts) + "\n"


def _example(proof: Proof) -> str:
    lines = ["```sh"]
    if proof.before:
        lines += ["# First:", proof.before.strip()]
    lines += ["# Wrong:", proof.naive.strip(), "# Right:", proof.right.strip()]
    lines.append(f"# This prints {brief(proof.naive_gives)} after the wrong one,")
    lines.append(f"# and {brief(proof.right_gives)} after the right one:")
    lines += [proof.look, "```"]
    return "\n".join(lines)


def _escape(text: str) -> str:
    """The text, with a backslash before each character that Markdown would take for markup."""
    return re.sub(r"[\\*_\[<$]", r"\\\g<0>", text)


if __name__ == "__main__":
    from harness.support.files import write_atomic
    from harness.support.paths import DATA

    write_atomic(DATA / "docs/contract.md", contract_reference())
    write_atomic(DATA / "docs/traps.md", page_of_traps())
