"""`conform baseline`."""

import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

from harness.baseline.editing import Edit, EditOptions, revise
from harness.baseline.layers import can_be_written
from harness.baseline.reading import baseline_path
from harness.baseline.writing import revised_text
from harness.cli import options
from harness.cli.targets import port_and_version
from harness.model.ports import Port
from harness.model.results import DRAFT_REASON
from harness.model.run import Run
from harness.runs.load import load_run
from harness.scheduling.subjects import is_release
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import read_text, write_atomic
from harness.support.paths import PACKAGE
from harness.support.text import printable

EXAMPLE = "conform run py --out checked; conform baseline py --run checked"
_ALWAYS_COUNTED = ("added", "narrowed", "removed")  # the summary has these even when they are 0


@dataclass(frozen=True)
class _RevisedFile:
    """A baseline's new text, before it is written."""

    path: Path
    edit: Edit
    text: str

    def differs_from_disk(self) -> bool:
        if not self.path.exists():
            return True
        # By lines, so that a file is not rewritten only for its line endings.
        return self.text.splitlines() != read_text(self.path).splitlines()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ports", nargs="*", metavar="PORT", help="default: every port of the run")
    options.add_run_option(parser)
    options.add_baseline_option(parser, "write to this file; by default, the one that the run used")
    parser.add_argument("--reason", default="", metavar="TEXT", help="the reason for new entries")
    parser.add_argument(
        "--fault",
        type=_fault_name,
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


def _fault_name(text: str) -> str:
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9_-]*)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} may hold only letters, digits, - and _")
    return text


def execute(args: argparse.Namespace) -> int:
    run = load_run(args.run)
    ports = _chosen_ports(args.ports, run)
    if args.baseline and len(ports) > 1:
        raise UsageError("--baseline is for one port.", "Name exactly one port.")
    names = {fault.name for fault in run.faults}
    for name in args.only:
        if name not in names:
            raise UsageError(f"{args.run} has no fault {name!r}.", did_you_mean(name, names))

    # Every file is revised before any is written, so that a refusal leaves all as they were.
    files = [_revised_file(port, run, args) for port in ports]
    for file in files:
        if not args.dry_run and file.differs_from_disk():
            write_atomic(file.path.resolve(), file.text)  # a link stays a link
        _show_changes(file.path, file.edit, args)
    return 0


def _chosen_ports(names: list[str], run: Run) -> list[Port]:
    """The named ports, or else all the run's, each with the adapter that the run used."""
    # A subject states its adapter's folder only if that does not come with the harness.
    adapters = {subject.port: subject.adapter or subject.port for subject in run.subjects}
    if not names:
        return [_find_port(adapter) for adapter in adapters.values()]
    ports = []
    for name in names:
        try:
            ports.append(_find_port(adapters.get(name, name)))
        except UsageError:  # the run is from another machine, so its folder is not here
            ports.append(_find_port(name))
    return ports


def _find_port(word: str) -> Port:
    port, _ = port_and_version(word)
    return port


def _revised_file(port: Port, run: Run, args: argparse.Namespace) -> _RevisedFile:
    port = _with_file_to_write(port, run, args)
    results = [result for result in run.results if result.port == port.name]
    edit = revise(port, results, EditOptions(args.reason.strip(), args.fault, tuple(args.only)))
    path = baseline_path(port)
    return _RevisedFile(path, edit, revised_text(path, edit.known))


def _show_changes(path: Path, edit: Edit, args: argparse.Namespace) -> None:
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
        if names or verb in _ALWAYS_COUNTED:
            counts.append(f"{len(names)} {verb}")
    ending = " (not written)." if args.dry_run else "."
    print(printable(f"{path}: {', '.join(counts)}{ending}"))
    if edit.added and not args.reason:
        print(f'Confirm each new fault against tmux, and replace its "{DRAFT_REASON}".')
    if edit.added and args.baseline:
        print(printable(f"Give later runs --baseline {args.baseline}."))
    if edit.fixed and not args.dry_run:
        print("From now on, a run fails if a mended part comes back.")


def _with_file_to_write(port: Port, run: Run, args: argparse.Namespace) -> Port:
    """The port, with the file to write. Raises UsageError if that is not the user's to change."""
    subjects = [subject for subject in run.subjects if subject.port == port.name]
    if not subjects:
        raise UsageError(f"{args.run} has no results of {port.name}.", "Run it first.")
    named = args.baseline or subjects[0].baseline
    if named:
        port = replace(port, baseline=Path(named).expanduser().resolve())
    ran_only_releases = all(is_release(subject) for subject in subjects)
    if can_be_written(port, ran_only_releases):
        return port

    path = baseline_path(port)
    if path.resolve().is_relative_to(PACKAGE):
        cause = "is part of the installed harness"
    else:
        cause = "describes releases, and this run was not of one"
    raise UsageError(
        f"{path} {cause}.",
        f"In your checkout, run `conform init {port.name}` and `conform run`, and then this "
        "again; or name a file of your own with --baseline.",
    )
