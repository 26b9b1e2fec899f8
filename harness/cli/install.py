"""Install ports, tmux and Python ahead of a run, and repair a damaged cache."""

import argparse
import dataclasses
import functools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from harness.cli.options import (
    add_target_options,
    default_to_own_adapter,
    targets_from,
    tmuxes_from,
)
from harness.install import install_port, provide_bwrap, provide_tools
from harness.install.cache import recheck
from harness.model.ports import Installed, Tools
from harness.support.background import in_background
from harness.support.errors import ConformError
from harness.support.progress import to_stderr
from harness.support.text import printable

EXAMPLE = "conform install py py@0.1.0a18 --tmux 3.3"
_AT_ONCE = 4

Result = TypeVar("Result")


def configure(parser: argparse.ArgumentParser) -> None:
    add_target_options(parser)
    parser.add_argument("--json", action="store_true", help="print what was installed as JSON")


def execute(args: argparse.Namespace) -> int:
    default_to_own_adapter(args)
    targets, tmuxes = targets_from(args), tmuxes_from(args)
    recheck(to_stderr)
    slots = threading.Semaphore(_AT_ONCE)
    toolsets = [_start(functools.partial(provide_tools, t, to_stderr), slots) for t in tmuxes]
    servers = [_start(functools.partial(install_port, t, to_stderr), slots) for t in targets]
    try:
        provide_bwrap(to_stderr)
    except ConformError as error:  # the other kinds of isolation do without it
        to_stderr(f"note: {error}")
    failures: list[ConformError] = []
    tools = [found for future in toolsets if (found := _result(future, failures))]
    named = [(t.port.name, _result(f, failures)) for t, f in zip(targets, servers, strict=True)]
    installed = [(name, server) for name, server in named if server]
    _show(installed, tools, as_json=args.json)
    for failure in failures:
        to_stderr(f"error: {failure}")
    return max((failure.exit_status for failure in failures), default=0)


def _start(work: Callable[[], Result], slots: threading.Semaphore) -> Future[Result]:
    def in_turn() -> Result:
        with slots:
            return work()

    return in_background(in_turn)


def _result(future: Future[Result], failures: list[ConformError]) -> Result | None:
    try:
        return future.result()
    except ConformError as error:
        failures.append(error)
        return None


def _show(installed: list[tuple[str, Installed]], tools: list[Tools], *, as_json: bool) -> None:
    servers = [server for _, server in installed]
    parts: list[Installed | Tools] = [*tools, *servers]
    for note in dict.fromkeys(note for part in parts for note in part.notes):
        to_stderr(f"note: {note}")
    if as_json:
        listing = {"installed": servers, "tools": tools}
        print(json.dumps(listing, indent=2, default=dataclasses.asdict))
        return
    for toolset in tools:
        print(printable(f"tmux {toolset.tmux_version} and pytest {toolset.pytest_version}: ready"))
    for name, server in installed:
        print(printable(f"{name} {server.version}: ready ({server.origin} {server.source})"))
