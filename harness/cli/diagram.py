"""`conform diagram`."""

import argparse
import math
from pathlib import Path

from harness.cli import options
from harness.diagrams import require_extra
from harness.diagrams.pikchr import LEAST_SCALE, MOST_SCALE, SIGNATURE, as_png, render
from harness.diagrams.sequence import source_of_cell, source_of_finding
from harness.install.tools import provide_fossil
from harness.report.faults import faults_by_word, look_up_fault, title_of
from harness.report.private import PrivatePaths
from harness.report.selection import only
from harness.runs.cell_lookup import evidence_in, recording_if_kept, worst_cell
from harness.runs.load import load_run
from harness.support.backups import write_generated
from harness.support.errors import UsageError, did_you_mean
from harness.support.files import foreign_file
from harness.support.paths import DEFAULT_OUT
from harness.support.progress import to_stderr

EXAMPLE = "conform diagram example/checks --port py --out checks.png"
_FORMATS = ("pikchr", "svg", "png")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="FINDING|SCENARIO",
        help="a finding's id, a scenario or a cell's id; by default the worst finding",
    )
    parser.add_argument(
        "--run", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}"
    )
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
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not LEAST_SCALE <= scale <= MOST_SCALE:
        raise argparse.ArgumentTypeError(f"{text!r} is not from {LEAST_SCALE} to {MOST_SCALE}")
    return scale


def execute(args: argparse.Namespace) -> int:
    kind = args.out.suffix.lower().removeprefix(".") if args.out else "pikchr"
    if kind not in _FORMATS:
        raise UsageError(f"--out {args.out}: no known format.", "End it in .pikchr, .svg or .png.")
    if kind != "pikchr":
        require_extra()
    if args.out:
        _require_replaceable(args.out)
    title, source = _source(args)
    if args.out is None:
        print(source, end="")
        return 0
    content: str | bytes = source
    if kind != "pikchr":
        fossil = provide_fossil(to_stderr)
        drawing = render(fossil, source, title)
        content = drawing.svg if kind == "svg" else as_png(fossil, drawing, args.scale)
    write_generated(args.out, content, to_stderr)
    to_stderr(f"Wrote {args.out}: {title}")
    return 0


def _require_replaceable(path: Path) -> None:
    if not path.is_symlink() and not path.exists():
        return
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as file:
            if SIGNATURE.encode() in file.read(1000):
                return
    raise foreign_file(path, "Move it, or choose another --out.")


def _source(args: argparse.Namespace) -> tuple[str, str]:
    """What is drawn, in words, and its Pikchr."""
    run = load_run(args.run)
    run = only(run, [args.port]) if args.port else run
    findings = faults_by_word(run)
    name = args.name or next(iter(findings), None)
    if name is None:
        raise UsageError(f"{args.run} has no finding.", "Name a scenario, such as example/checks.")
    cell, fault = worst_cell(run, name), None
    if cell is None and (fault := look_up_fault(run, name)):
        cell = fault.cells[0]
    if cell is None:
        known = {*findings, *(each.scenario for each in run.cells)}
        raise UsageError(
            f"{args.run} has no finding or scenario {name!r}.", did_you_mean(name, known)
        )
    recording = recording_if_kept(args.run, cell)
    if recording is None:
        raise UsageError(
            f"{cell.id} has no recording, so there is nothing to draw.",
            f"`conform explain {cell.scenario}` shows what is known of it.",
        )
    # A diagram is for sharing, as a report is.
    private = PrivatePaths(run)
    recording = private.hide_recording(recording)
    evidence = private.hide(fault.evidence) if fault else None
    if fault and evidence and (source := source_of_finding(recording, evidence)):
        return title_of(private.hide(fault.result)), source
    return cell.id, source_of_cell(recording, private.hide(evidence_in(run, cell)))
