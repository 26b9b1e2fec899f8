"""`conform baseline`."""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from harness.baseline.editing import Edit, EditOptions, revise
from harness.baseline.layers import can_be_written
from harness.baseline.reading import baseline_path
from harness.baseline.writing import revised_text
from harness.cli import options
from harness.model.ports import Port
from harness.model.results import DRAFT_REASON
from harness.model.run import Run
from harness.runs.load import load_run
from harness.scheduling.subjects import is_release
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import read_text, write_atomic
from harness.support.paths import DEFAULT_OUT, PACKAGE
from harness.support.text import printable

EXAMPLE = "conform run py --out checked; conform baseline py --run checked"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ports", nargs="*", metavar="PORT", help="default: every port of the run")
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}"
    )
    options.add_baseline_option(parser, "write to this file; by default, the one that the run used")
    parser.add_argument("--reason", default="", metavar="TEXT", help="the reason for new entries")
    parser.add_argument(
        "--fault",
        type=_name,
        default="",
        metavar="NAME",
        help="put the new findings in the entry of this name, and make it if there is none",
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="write only the new fault that the run calls this; repeatable",
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would change")


def _name(text: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9_-]*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} may hold only letters, digits, - and _")
    return text


def execute(args: argparse.Namespace) -> int:
    run = load_run(args.run)
    ran = _ports_of(run)
    ports = [_named(name, ran) for name in args.ports] or [_port(each) for each in ran.values()]
    if args.baseline and len(ports) > 1:
        raise UsageError("--baseline is for one port.", "Name exactly one port.")
    names = {fault.name for fault in run.faults}
    for name in args.only:
        if name not in names:
            raise UsageError(f"{args.run} has no fault {name!r}.", did_you_mean(name, names))
    wishes = EditOptions(args.reason.strip(), args.fault, tuple(args.only))
    # Every refusal comes before the first write.
    edits = []
    for port in ports:
        port = _with_its_file(port, run, args)
        edit = revise(port, [each for each in run.results if each.port == port.name], wishes)
        path = baseline_path(port)
        edits.append((path, edit, revised_text(path, edit.known)))
    for path, edit, text in edits:
        is_new_text = not path.exists() or text.splitlines() != read_text(path).splitlines()
        if is_new_text and not args.dry_run:
            write_atomic(path.resolve(), text)  # a link stays a link
        _tell(path, edit, args)
    return 0


def _tell(path: Path, edit: Edit, args: argparse.Namespace) -> None:
    changes = {
        "added": edit.added,
        "extended": edit.extended,
        "tightened": edit.tightened,
        "narrowed": edit.narrowed,
        "removed": edit.removed,
        "mended": edit.fixed,
    }
    counts = []
    for verb, names in changes.items():
        for name in names:
            print(printable(f"{verb:<10}{name}"))
        if names or verb in ("added", "narrowed", "removed"):
            counts.append(f"{len(names)} {verb}")
    ending = " (not written)." if args.dry_run else "."
    print(printable(f"{path}: {', '.join(counts)}{ending}"))
    if edit.added and not args.reason:
        print(f'Confirm each new fault against tmux, and replace its "{DRAFT_REASON}".')
    if edit.added and args.baseline:
        print(printable(f"Give later runs --baseline {args.baseline}."))
    if edit.fixed and not args.dry_run:
        print("From now on, a run fails if a mended part comes back.")


def _with_its_file(port: Port, run: Run, args: argparse.Namespace) -> Port:
    """The port, with the file to write. Raises UsageError if that is not the user's to change."""
    subjects = [subject for subject in run.subjects if subject.port == port.name]
    if not subjects:
        raise UsageError(f"{args.run} has no results of {port.name}.", "Run it first.")
    if named := args.baseline or subjects[0].baseline:
        port = replace(port, baseline=Path(named).expanduser().resolve())
    if can_be_written(port, all(is_release(subject) for subject in subjects)):
        return port
    path = baseline_path(port)
    cause = "describes releases, and this run was not of one"
    if path.resolve().is_relative_to(PACKAGE):
        cause = "is part of the installed harness"
    raise UsageError(
        f"{path} {cause}.",
        f"In your checkout, run `conform init {port.name}` and `conform run`, and then this "
        "again; or name a file of your own with --baseline.",
    )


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
    return {each.port: (each.adapter or each.port) for each in run.subjects}
