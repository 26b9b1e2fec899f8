"""`conform diagram`."""

import argparse
import contextlib
from pathlib import Path

from harness.cli import options
from harness.diagrams import require_extra
from harness.diagrams.pikchr import LEAST_SCALE, MOST_SCALE, SIGNATURE, as_png, render
from harness.diagrams.sequence import source_of_cell, source_of_finding
from harness.install.tools import provide_fossil
from harness.model.results import Cell
from harness.model.run import Run
from harness.report.faults import Fault, faults_by_word, look_up_fault, title_of
from harness.report.private import PrivatePaths
from harness.report.selection import only
from harness.runs.cell_lookup import evidence_in, recording_if_kept, worst_cell
from harness.runs.load import load_run
from harness.support.backups import write_generated
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import foreign_file
from harness.support.progress import to_stderr

EXAMPLE = "conform diagram example/checks --port py --out checks.png"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="FAULT|SCENARIO|CELL",
        help="a fault's name, a scenario's id or a cell's id; by default the run's worst fault. "
        "If several ports have a fault of that name, write PORT:NAME or PORT@VERSION:NAME",
    )
    options.add_run_option(parser)
    parser.add_argument("--port", metavar="PORT[@VERSION]", help="look only at this port")
    parser.add_argument(
        "--out",
        type=options.output_path,
        metavar="FILE",
        help="a .pikchr, .svg or .png file; without it, the Pikchr source is printed",
    )
    parser.add_argument(
        "--scale", type=_scale, default=1, metavar="N", help="of a PNG (default 1; 2 is sharper)"
    )


def _scale(text: str) -> float:
    with contextlib.suppress(ValueError):
        if LEAST_SCALE <= float(text) <= MOST_SCALE:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not from {LEAST_SCALE} to {MOST_SCALE}")


def execute(args: argparse.Namespace) -> int:
    if args.out is None:
        _, source = _title_and_source(args)
        print(source, end="")
        return 0

    suffix = args.out.suffix.lower()
    if suffix not in (".pikchr", ".svg", ".png"):
        raise UsageError(f"--out {args.out}: no known format.", "End it in .pikchr, .svg or .png.")
    if suffix != ".pikchr":
        require_extra()
    _require_replaceable(args.out)

    title, source = _title_and_source(args)
    content: str | bytes = source
    if suffix != ".pikchr":
        fossil = provide_fossil(to_stderr)  # Fossil has Pikchr built in
        drawing = render(fossil, source, title)
        content = drawing.svg if suffix == ".svg" else as_png(fossil, drawing, args.scale)
    write_generated(args.out, content, to_stderr)
    to_stderr(f"Wrote {args.out}: {title}")
    return 0


def _require_replaceable(path: Path) -> None:
    """Refuse to write over anything but a diagram of ours."""
    if not path.is_symlink() and not path.exists():
        return
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            if SIGNATURE.encode() in file.read(1000):
                return
    raise foreign_file(path, "Move it, or choose another --out.")


def _title_and_source(args: argparse.Namespace) -> tuple[str, str]:
    run = load_run(args.run)
    if args.port:
        run = only(run, [args.port])
    cell, fault = _what_to_draw(run, args)
    recording = recording_if_kept(args.run, cell)
    if recording is None:
        raise UsageError(
            f"{cell.id} has no recording, so there is nothing to draw.",
            f"`conform explain {cell.scenario}` shows what is known of it.",
        )

    # A diagram is for sharing, as a report is, so it shows no path of this machine.
    private = PrivatePaths(run)
    recording = private.hide_recording(recording)
    if fault and fault.evidence:
        source = source_of_finding(recording, private.hide(fault.evidence))
        if source:  # otherwise the whole cell is drawn
            return title_of(private.hide(fault.result)), source
    return cell.id, source_of_cell(recording, private.hide(evidence_in(run, cell)))


def _what_to_draw(run: Run, args: argparse.Namespace) -> tuple[Cell, Fault | None]:
    """The cell that the command line names, or the fault that it names and a cell of that."""
    fault_names = list(faults_by_word(run))  # the worst first
    if not args.name and not fault_names:
        raise UsageError(f"{args.run} has no finding.", "Name a scenario, such as example/checks.")
    name = args.name or fault_names[0]
    if cell := worst_cell(run, name):
        return cell, None
    if fault := look_up_fault(run, name):
        return fault.cells[0], fault
    known = set(fault_names) | {cell.scenario for cell in run.cells}
    raise UsageError(f"{args.run} has no finding or scenario {name!r}.", did_you_mean(name, known))
