"""`conform adapt`."""

import argparse
import json
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from harness.adapters.ports import find_port, port_names
from harness.cli import options
from harness.support.errors import ConformError, InvalidFile, UsageError
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import to_stderr
from harness.support.text import printable
from harness.support.words import command_words

# harness.adapt is imported only where it is used, so that --help and completion are quick.
if TYPE_CHECKING:
    from harness.adapt.summary import AdaptSummary
    from harness.adapt.validate import ServerToAdapt

EXAMPLE = "conform adapt --server 'node dist/main.js' --mount . --out my-adapter"
_DRAFTING_ONLY = ("previous", "without", "agent", "attempts", "seconds")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--server", metavar="COMMAND", help="the command that starts the server")
    add(
        "--out",
        type=options.output_path,
        metavar="DIR",
        help="the adapter's folder; with --check, the run's",
    )
    options.add_mount_option(parser)
    add(
        "--isolation",
        choices=("auto", "bwrap", "docker", "none"),  # none is refused later, with the reason
        default="auto",
        metavar="auto|bwrap|docker",
        help="auto takes the first that works here",
    )
    add("--check", type=Path, metavar="DIR", help="validate this adapter, and draft nothing")
    add("--previous", type=Path, metavar="DIR|PORT", help="revise this with the smallest edit")
    add(
        "--without",
        action="append",
        metavar="PORT",
        help="take no hints from this port's surfaces, or from `all`; repeatable",
    )
    add("--agent", metavar="COMMAND", help="a coding agent that speaks ACP, to repair what is left")
    add("--attempts", type=options.positive, metavar="N", help="at most N attempts (default 5)")
    add(
        "--seconds",
        type=options.positive,
        metavar="N",
        help="stop drafting and repairing after N s (default: 600 to draft, 180 for the agent)",
    )
    add("--json", action="store_true", help="print the outcome as one JSON object")


def execute(args: argparse.Namespace) -> int:
    os.environ.pop("GITHUB_STEP_SUMMARY", None)  # the runs that validate drafts are no job's result
    outcome = _check(args) if args.check else _draft(args)
    if args.json:
        print(json.dumps(outcome.to_json(), indent=2))
    else:
        _show(outcome)
    if outcome.validation.errors:
        cause = outcome.validation.errors[0]
        if args.check:
            raise InvalidFile(
                f"The adapter is invalid: {cause}", "Mend it, or pass it as --previous."
            )
        raise ConformError(
            f"No adapter was written: {cause}",
            "Give the server its options in --server and its files in --mount; or try --agent.",
        )
    return 1 if outcome.validation.failures else 0


def _adapter_folder(path: Path, option: str) -> Path:
    """`path` is an adapter's folder, its port.toml, or the name of a bundled port."""
    if str(path) in port_names() and not path.exists():
        return find_port(str(path)).folder
    found = options.existing(path, option)
    folder = found.parent if found.name == "port.toml" else found
    if not (folder / "port.toml").is_file():
        raise UsageError(f"{option} {path}: it holds no port.toml.", "Name an adapter's folder.")
    return folder


def _server_from(args: argparse.Namespace) -> "ServerToAdapt":
    from harness.adapt.validate import ServerToAdapt, sandboxed_isolation

    command = None if args.server is None else command_words(args.server)
    mounts = tuple(options.existing(mount, "--mount") for mount in args.mount)
    return ServerToAdapt(command, mounts, sandboxed_isolation(args.isolation, to_stderr))


def _check(args: argparse.Namespace) -> "AdaptSummary":
    from harness.adapt.summary import AdaptSummary
    from harness.adapt.validate import validate

    for name in _DRAFTING_ONLY:
        if getattr(args, name) is not None:
            raise UsageError(f"--check drafts nothing, so it takes no --{name}.", "Leave one out.")
    folder = _adapter_folder(args.check, "--check")
    out = (args.out or DEFAULT_OUT).resolve()
    if out == folder:
        raise UsageError("With --check, --out is the run's folder.", "Choose another than DIR.")
    verdict = validate(folder, _server_from(args), out)
    return AdaptSummary(verdict, folder)


def _draft(args: argparse.Namespace) -> "AdaptSummary":
    from harness.adapt.loop import AdaptJob, adapt

    if args.server is None or args.out is None:
        raise UsageError("adapt needs --server and --out.", f"For example: {EXAMPLE}")
    previous = None
    if args.previous is not None:
        previous = _adapter_folder(args.previous, "--previous")
    agent = None
    if args.agent is not None:
        agent = command_words(args.agent, "--agent")
    job = AdaptJob(
        previous=previous,
        agent=agent,
        server=_server_from(args),
        out=args.out.expanduser().resolve(),
        without=tuple(args.without or ()),
        attempts=args.attempts,
        seconds=args.seconds,
    )
    return adapt(job, to_stderr)


def _show(outcome: "AdaptSummary") -> None:
    lines = [f"{outcome.validation.status}: {outcome.note}"]
    lines += [f"  - {problem}" for problem in outcome.problems]
    if outcome.validation.run:
        lines.append(f"Replay: {outcome.validation.run / 'index.html'}")
    if outcome.adapter and not outcome.validation.errors:
        lines.append(f"Adapter: {outcome.adapter / 'port.toml'}")
        lines.append(f"Next: conform run {shlex.quote(str(outcome.adapter))}")
    print(printable("\n".join(lines)))
