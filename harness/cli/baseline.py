"""`conform baseline`."""

import argparse
from pathlib import Path

from harness.baseline.editing import DRAFT_REASON, revise
from harness.baseline.matching import baseline_path
from harness.cli import options
from harness.model.ports import Port
from harness.model.results import Run
from harness.runs.load import load_run
from harness.support.errors import UsageError
from harness.support.files import write_atomic
from harness.support.paths import DEFAULT_OUT
from harness.support.text import printable

EXAMPLE = "conform run py --out checked; conform baseline py --run checked"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ports", nargs="*", metavar="PORT", help="default: every port of the run")
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}"
    )
    parser.add_argument("--reason", default="", metavar="TEXT", help="the reason for new entries")
    parser.add_argument(
        "--pin", action="store_true", help="give fingerprints to the entries that have none"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would change")


def execute(args: argparse.Namespace) -> int:
    run = load_run(args.run)
    ran = _ports_of(run)
    ports = [_named(name, ran) for name in args.ports] or [_port(each) for each in ran.values()]
    for port in ports:
        results = [result for result in run["results"] if result["port"] == port.name]
        if not results:
            raise UsageError(f"{args.run} has no results of {port.name}.", "Run it first.")
        edit, path = revise(port, results, args.reason.strip(), args.pin), baseline_path(port)
        changes = {"added": edit.added, "narrowed": edit.narrowed, "removed": edit.removed}
        for verb, entries in changes.items():
            for entry in entries:
                print(printable(f"{verb:<9}{entry['scenario']}  {entry['clause']}"))
        if any(changes.values()) and not args.dry_run:
            write_atomic(path.resolve(), edit.text)  # a link stays a link
        counts = ", ".join(f"{len(entries)} {verb}" for verb, entries in changes.items())
        print(printable(f"{path}: {counts}{' (not written)' * args.dry_run}."))
        if edit.added and not args.reason:
            print(f'Confirm each new failure against tmux, and replace its "{DRAFT_REASON}".')
    return 0


def _port(name: str) -> Port:
    return options.port_and_version(name)[0]


def _named(name: str, ran: dict[str, str]) -> Port:
    """A name means the port that ran under it, which may be a copy of a bundled one."""
    try:
        return _port(ran.get(name, name))
    except UsageError:  # the run is from another machine
        return _port(name)


def _ports_of(run: Run) -> dict[str, str]:
    """Each port's name, and its adapter's folder if it is not one of ours."""
    return {each["port"]: each.get("adapter", each["port"]) for each in run["subjects"]}
