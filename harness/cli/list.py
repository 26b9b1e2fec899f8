"""`conform list`."""

import argparse
import functools
import json
from collections.abc import Iterator
from dataclasses import asdict

from harness.adapters.ports import find_port, port_names
from harness.contract.clauses import clauses
from harness.contract.operations import Operation, operations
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


def execute(args: argparse.Namespace) -> int:
    # Each form imports what only it needs, so that the plain listing starts quickly.
    if (args.triaged or args.latest) and not args.matrix:
        raise UsageError("--triaged and --latest choose the jobs of --matrix.", "Add --matrix.")
    if args.outdated:
        return _show_outdated(args.ports)
    if args.matrix:
        jobs = _jobs(args.ports, only_triaged=args.triaged, at_latest=args.latest)
        print(json.dumps({"include": jobs}))  # one line, as $GITHUB_OUTPUT wants
    elif args.ports:
        _show_ports(args.ports, as_json=args.json)
    elif args.json:
        print(json.dumps(_everything_as_json(), indent=2))
    else:
        _show_everything()
    return 0


def _installable(names: list[str]) -> list[Port]:
    """The named ports, or else all, without those whose server has to be built by hand."""
    from harness.scheduling.installs import needs_built_server

    ports = [find_port(name) for name in dict.fromkeys(names or port_names())]
    return [port for port in ports if not needs_built_server(port)]


def _latest_releases(ports: list[Port]) -> Iterator[tuple[Port, str | None]]:
    """Each port with its latest release, or with None if its registry did not answer."""
    from harness.install.releases import WITHOUT_PACKAGE, latest_release

    def ask(port: Port) -> str:
        if port.install["ecosystem"] in WITHOUT_PACKAGE:
            return port.version
        return latest_release(port, to_stderr)

    # The registries are asked side by side.
    answers = [in_background(functools.partial(ask, port)) for port in ports]
    for port, answer in zip(ports, answers, strict=True):
        try:
            yield port, answer.result()
        except InstallError as error:
            to_stderr(f"error: {error}")
            yield port, None


def _jobs(names: list[str], *, only_triaged: bool, at_latest: bool) -> list[Json]:
    """A job of GitHub Actions for each port."""
    from harness.baseline.layers import is_triaged
    from harness.scheduling.matrix import job_for, tmux_range

    ports = _installable(names)
    if only_triaged:
        ports = [port for port in ports if is_triaged(port, port.version)]
    if not at_latest:
        return [job_for(port, port.version) for port in ports]
    jobs = []
    for port, found in _latest_releases(ports):
        version = found or "latest"  # its own job asks again, and reports what goes wrong
        jobs.append(job_for(port, version) | tmux_range(port, version))
    return jobs


def _show_outdated(names: list[str]) -> int:
    status = 0
    is_any_outdated = False
    for port, found in _latest_releases(_installable(names)):
        if found is None:
            status = InstallError.exit_status
            continue
        pinned = release_order(port.version)  # None for a commit, which has no order
        latest = release_order(found)
        if pinned and latest and latest > pinned:
            print(printable(f"{port.name}  {port.version} is pinned, and {found} is out"))
            is_any_outdated = True
    if status == 0 and not is_any_outdated:
        to_stderr("No port has a newer release than the pinned one.")
    return status


def _show_ports(words: list[str], *, as_json: bool) -> None:
    from harness.cli import port_facts
    from harness.cli.targets import port_and_version

    described = []
    for word in words:
        port, version = port_and_version(word)
        described.append(port_facts.facts_of(port, version))
    if as_json:
        print(json.dumps({"ports": [port_facts.as_json(facts) for facts in described]}, indent=2))
    else:
        print("\n\n".join(port_facts.as_text(facts) for facts in described))


def _everything_as_json() -> Json:
    scenarios = []
    for scenario in select_scenarios([]):
        scenarios.append({"id": scenario.id, "title": scenario.data.settings.title})
    return {
        "ports": [_port_as_json(find_port(name)) for name in port_names()],
        "scenarios": scenarios,
        "clauses": [asdict(clause) for clause in clauses().values()],
        "operations": [_operation_as_json(operation) for operation in operations().values()],
    }


def _port_as_json(port: Port) -> Json:
    return {
        "name": port.name,
        "language": port.language,
        "version": port.version,
        "repository": without_login(port.repository),
        "surfaces": [surface.since for surface in port.surfaces],
    }


def _operation_as_json(operation: Operation) -> Json:
    return {
        "name": operation.name,
        "summary": operation.summary,
        "arguments": operation.arguments,
        "result": operation.result,
    }


def _show_everything() -> None:
    ports = [find_port(name) for name in port_names()]
    scenarios = select_scenarios([])
    _show_table("Ports", [[port.name, port.language, port.version] for port in ports])
    _show_table("Scenarios", [[each.id, each.data.settings.title] for each in scenarios])
    _show_table("Clauses", [[each.id, each.level, each.text] for each in clauses().values()])


def _show_table(title: str, rows: list[list[str]]) -> None:
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max(len(text) for text in column))
    print(f"{title} ({len(rows)})")
    for row in rows:
        padded = [text.ljust(width) for text, width in zip(row, widths, strict=True)]
        print("  " + "  ".join(padded).rstrip())
    print()
