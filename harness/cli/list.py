"""`conform list`."""

import argparse
import functools
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from harness.adapters.ports import find_port, port_names
from harness.contract.clauses import clauses
from harness.contract.operations import operations
from harness.contract.scenarios import select_scenarios
from harness.model.ports import Port
from harness.support.background import in_background
from harness.support.errors import InstallError, UsageError
from harness.support.files import Json
from harness.support.progress import to_stderr
from harness.support.secrets import without_login
from harness.support.text import printable
from harness.support.versions import release_order

EXAMPLE = "conform list py"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ports",
        nargs="*",
        metavar="PORT",
        help="describe these ports, or choose them for --matrix and --outdated",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print it all as JSON")
    form.add_argument(
        "--matrix", action="store_true", help="print a job for each port, for GitHub Actions"
    )
    form.add_argument(
        "--outdated", action="store_true", help="name the ports that have a newer release"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--triaged", action="store_true", help="with --matrix: only releases that have a baseline"
    )
    which.add_argument(
        "--latest",
        action="store_true",
        help="with --matrix: each port's latest release, and its oldest and newest tmux",
    )


def _installable(names: Iterable[str]) -> list[Port]:
    from harness.scheduling.installs import needs_built_server

    ports = [find_port(name) for name in dict.fromkeys(names or port_names())]
    return [port for port in ports if not needs_built_server(port)]


def _latest_releases(ports: list[Port]) -> Iterator[tuple[Port, str | None]]:
    """The registries are asked side by side. One that does not answer gives None, and says why."""
    from harness.install.releases import WITHOUT_PACKAGE, latest_release

    def ask(port: Port) -> str:
        if port.install["ecosystem"] in WITHOUT_PACKAGE:
            return port.version
        return latest_release(port, to_stderr)

    answers = [in_background(functools.partial(ask, port)) for port in ports]
    for port, answer in zip(ports, answers, strict=True):
        try:
            yield port, answer.result()
        except InstallError as error:
            to_stderr(f"error: {error}")
            yield port, None


def job_matrix(names: Iterable[str] = (), *, triaged: bool = False, latest: bool = False) -> Json:
    """By default, the ports that `conform run` takes when none is named."""
    from harness.baseline.layers import is_triaged
    from harness.scheduling.matrix import job_for, tmux_range

    ports = _installable(names)
    if triaged:
        ports = [port for port in ports if is_triaged(port, port.version)]
    if not latest:
        return {"include": [job_for(port, port.version) for port in ports]}
    jobs = []
    for port, found in _latest_releases(ports):
        version = found or "latest"  # its own job asks again, and reports what goes wrong
        jobs.append(job_for(port, version) | tmux_range(port, version))
    return {"include": jobs}


def _show_outdated(names: list[str]) -> int:
    status, newer = 0, 0
    for port, found in _latest_releases(_installable(names)):
        pinned, latest = release_order(port.version), release_order(found or "")
        if found is None:
            status = InstallError.exit_status
        elif pinned and latest and latest > pinned:
            print(printable(f"{port.name}  {port.version} is pinned, and {found} is out"))
            newer += 1
    if not newer and not status:
        to_stderr("No port has a newer release than the pinned one.")
    return status


def inventory() -> Json:
    ports = [find_port(name) for name in port_names()]
    return {
        "ports": [
            {
                "name": port.name,
                "language": port.language,
                "version": port.version,
                "repository": without_login(port.repository),
                "surfaces": [surface.since for surface in port.surfaces],
            }
            for port in ports
        ],
        "scenarios": [
            {"id": each.id, "title": each.data.settings.title} for each in select_scenarios([])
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


def _describe(names: list[str], as_json: bool) -> int:
    from harness.cli.options import port_and_version
    from harness.cli.port_facts import facts_of, in_words

    ports = [facts_of(*port_and_version(name)) for name in names]
    print(json.dumps({"ports": ports}, indent=2) if as_json else "\n\n".join(map(in_words, ports)))
    return 0


def execute(args: argparse.Namespace) -> int:
    if (args.triaged or args.latest) and not args.matrix:
        raise UsageError("--triaged and --latest choose the jobs of --matrix.", "Add --matrix.")
    if args.outdated:
        return _show_outdated(args.ports)
    if args.matrix:
        jobs = job_matrix(args.ports, triaged=args.triaged, latest=args.latest)
        print(json.dumps(jobs))  # one line, as $GITHUB_OUTPUT wants
        return 0
    if args.ports:
        return _describe(args.ports, args.json)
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
