"""Install ports, tmux and Python ahead of a run, and repair a damaged cache."""

import argparse
import dataclasses
import functools
import json
import threading

from harness.cli import options
from harness.cli.targets import default_to_own_adapter, targets_from, tmuxes_from
from harness.install.cache import recheck
from harness.install.extra_programs import EXTRA_PROGRAMS
from harness.install.releases import resolve
from harness.model.ports import Installed, Target, Tools
from harness.sandbox.backend import Environment
from harness.sandbox.choose import backend_named, choose_isolation
from harness.sandbox.programs import with_programs
from harness.support.background import in_background
from harness.support.errors import ConformError
from harness.support.progress import to_stderr
from harness.support.text import printable

EXAMPLE = "conform install py py@0.1.0a18 --tmux 3.3"
_MOST_INSTALLS_AT_ONCE = 4


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_target_options(parser)
    options.add_isolation_option(parser)
    parser.add_argument("--json", action="store_true", help="print what was installed as JSON")


def execute(args: argparse.Namespace) -> int:
    default_to_own_adapter(args)
    targets = targets_from(args)
    tmuxes = tmuxes_from(args)
    recheck(to_stderr)
    isolation, why = choose_isolation(args.isolation, targets, to_stderr)
    to_stderr(f"Isolation: {isolation} ({why}).")

    slots = threading.Semaphore(_MOST_INSTALLS_AT_ONCE)
    under_way = []
    for target in targets:
        work = functools.partial(_prepare, isolation, target, tmuxes, slots)
        under_way.append((target.port.name, in_background(work)))

    # One port's failure does not stop the others.
    failures: list[ConformError] = []
    installed: list[tuple[str, Installed]] = []
    tools: list[Tools] = []
    for name, future in under_way:
        try:
            environments = future.result()
        except ConformError as error:
            failures.append(error)
            continue
        installed.append((name, environments[0].installed))  # it is the same for every tmux
        tools += [each.tools for each in environments if each.tools not in tools]

    _show(installed, tools, as_json=args.json)
    for failure in failures:
        to_stderr(f"error: {failure}")
    return max((failure.exit_status for failure in failures), default=0)


def _prepare(
    isolation: str, target: Target, tmuxes: list[str], slots: threading.Semaphore
) -> list[Environment]:
    with slots:
        target = resolve(target, to_stderr)  # once, so that every tmux gets the same release
        environments = []
        for tmux in tmuxes:
            environment = backend_named(isolation).prepare(target, tmux, to_stderr)
            environments.append(with_programs(environment, EXTRA_PROGRAMS, to_stderr))
        return environments


def _show(installed: list[tuple[str, Installed]], tools: list[Tools], *, as_json: bool) -> None:
    servers = [server for _, server in installed]
    parts: list[Installed | Tools] = [*tools, *servers]
    notes = []
    for part in parts:
        notes += part.notes
    for note in dict.fromkeys(notes):
        to_stderr(f"note: {note}")

    if as_json:
        listing = {"installed": servers, "tools": tools}
        print(json.dumps(listing, indent=2, default=dataclasses.asdict))
        return
    for toolset in tools:
        print(printable(f"tmux {toolset.tmux_version} and pytest {toolset.pytest_version}: ready"))
    for name, server in installed:
        print(printable(f"{name} {server.version}: ready ({server.origin} {server.source})"))
