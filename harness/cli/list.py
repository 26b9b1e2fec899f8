"""`conform list`."""

import argparse
import json
from dataclasses import asdict

from harness.adapters.ports import find_port, port_names
from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.contract.scenarios import select_scenarios
from harness.support.files import Json

EXAMPLE = "conform list --json"


def configure(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print it all as JSON")
    form.add_argument(
        "--matrix", action="store_true", help="print a job for each port, for GitHub Actions"
    )


def job_matrix() -> Json:
    """The ports that `conform run` takes when none is named."""
    from harness.runner.plan import needs_built_server

    jobs = [
        {"port": port.name, "version": port.version, "ecosystem": port.install["ecosystem"]}
        for port in map(find_port, port_names())
        if not needs_built_server(port)
    ]
    return {"include": jobs}


def inventory() -> Json:
    ports = [find_port(name) for name in port_names()]
    return {
        "ports": [
            {
                "name": port.name,
                "language": port.language,
                "version": port.version,
                "repository": port.repository,
                "surfaces": [surface["since"] for surface in port.surfaces],
            }
            for port in ports
        ],
        "scenarios": [
            {"id": each.id, "title": each.data["title"]} for each in select_scenarios([])
        ],
        "clauses": [asdict(clause) for clause in clauses().values()],
        "operations": [
            {
                "name": each.name,
                "summary": each.summary,
                "arguments": each.arguments,
                "result": each.result,
            }
            for each in operations().values()
        ],
    }


def execute(args: argparse.Namespace) -> int:
    if args.matrix:
        print(json.dumps(job_matrix()))  # one line, as $GITHUB_OUTPUT wants
        return 0
    listed = inventory()
    if args.json:
        print(json.dumps(listed, indent=2))
        return 0
    for section, columns in (
        ("ports", ("name", "language", "version")),
        ("scenarios", ("id", "title")),
        ("clauses", ("id", "level", "text")),
    ):
        print(f"{section.capitalize()} ({len(listed[section])})")
        widths = [max(len(row[column]) for row in listed[section]) for column in columns]
        for row in listed[section]:
            cells = (
                row[column].ljust(width) for column, width in zip(columns, widths, strict=True)
            )
            print("  " + "  ".join(cells).rstrip())
        print()
    return 0
