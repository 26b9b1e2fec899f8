"""`conform baseline`."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.adapters.ports import is_bundled
from harness.baseline.editing import revise
from harness.baseline.matching import baseline_path
from harness.cli import options
from harness.model.ports import Port
from harness.model.results import DRAFT_REASON, Run
from harness.runs.load import load_run
from harness.support.errors import UsageError
from harness.support.files import write_atomic
from harness.support.paths import DEFAULT_OUT, PACKAGE
from harness.support.text import printable

EXAMPLE = "conform run py --out checked; conform baseline py --run checked"
_UNRELEASED = ("checkout", "package", "commit")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ports", nargs="*", metavar="PORT", help="default: every port of the run")
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}"
    )
    options.add_baseline_option(parser, "write to this file; by default, the one that the run used")
    parser.add_argument("--reason", default="", metavar="TEXT", help="the reason for new entries")
    parser.add_argument(
        "--pin",
        action="store_true",
        help="give fingerprints to the entries that have none, and to patterns their scenarios",
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would change")


def execute(args: argparse.Namespace) -> int:
    run = load_run(args.run)
    ran = _ports_of(run)
    ports = [_named(name, ran) for name in args.ports] or [_port(each) for each in ran.values()]
    if args.baseline and len(ports) > 1:
        raise UsageError("--baseline is for one port.", "Name exactly one port.")
    # Every refusal comes before the first write.
    for port in [_with_its_file(port, run, args) for port in ports]:
        results = [result for result in run["results"] if result["port"] == port.name]
        edit, path = revise(port, results, args.reason.strip(), args.pin), baseline_path(port)
        changes: dict[str, Sequence[Mapping[str, object]]] = {
            "added": edit.added,
            "narrowed": edit.narrowed,
            "removed": edit.removed,
        }
        if edit.fixed:
            changes["fixed"] = edit.fixed
        for verb, entries in changes.items():
            for entry in entries:
                print(printable(f"{verb:<9}{entry['scenario']}  {entry['clause']}"))
        if any(changes.values()) and not args.dry_run:
            write_atomic(path.resolve(), edit.text)  # a link stays a link
        counts = ", ".join(f"{len(entries)} {verb}" for verb, entries in changes.items())
        print(printable(f"{path}: {counts}{' (not written)' * args.dry_run}."))
        if edit.added and not args.reason:
            print(f'Confirm each new failure against tmux, and replace its "{DRAFT_REASON}".')
        if edit.fixed and not args.dry_run:
            print("From now on, a run fails if a fixed failure comes back.")
    return 0


def _with_its_file(port: Port, run: Run, args: argparse.Namespace) -> Port:
    """The port, with the file to write. Raises UsageError if that is not the user's to change."""
    subjects = [subject for subject in run["subjects"] if subject["port"] == port.name]
    if not subjects:
        raise UsageError(f"{args.run} has no results of {port.name}.", "Run it first.")
    if named := args.baseline or subjects[0].get("baseline"):
        port = replace(port, baseline=Path(named).expanduser().resolve())
    path = baseline_path(port)
    elsewhere = (
        f"In your checkout, run `conform init {port.name}` and `conform run`, and then this "
        "again; or name a file of your own with --baseline."
    )
    if path.resolve().is_relative_to(PACKAGE):
        raise UsageError(f"{path} is part of the installed harness.", elsewhere)
    is_release = not any(s.get("origin") in _UNRELEASED or s.get("libraries") for s in subjects)
    if is_bundled(port) and not port.baseline and not is_release:
        raise UsageError(f"{path} describes releases, and this run was not of one.", elsewhere)
    return port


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
