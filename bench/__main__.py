"""Measure each target side by side, and print the table."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.clients import Clients
from bench.measure import children_cpu, conform_run, side_by_side
from harness.adapters.ports import find_port
from harness.model.ports import DEFAULT_TMUX, Target
from harness.model.recording import load_recording
from harness.sandbox.choose import backend_named
from harness.sandbox.session import Sandbox
from harness.support.progress import to_stderr

EXAMPLE = ("py", "--scenario", "example/checks")
SMALL_CELLS = ("reference", "--scenario", "effect/*", "--scenario", "literal/*")


class Row(NamedTuple):
    measure: str
    figures: str
    value: float
    target: float
    at_most: bool
    unit: str = "x"

    @property
    def holds(self) -> bool:
        return self.value <= self.target if self.at_most else self.value >= self.target

    def __str__(self) -> str:
        target = f"at {'most' if self.at_most else 'least'} {self.target:g}{self.unit}"
        result = f"{self.value:.{2 if self.unit == 'x' else 0}f}{self.unit}"
        holds = "yes" if self.holds else "NO"
        return f"| {self.measure} | {self.figures} | {result} | {target} | {holds} |"


def clients(out: Path) -> Iterator[Row]:
    others = Clients(load_recording(next(out.glob("recordings/*/*.gz"))), out.parent)
    wall = side_by_side(
        5,
        {
            "ours": lambda: conform_run(out, *EXAMPLE),
            "bare": others.bare,
            "Inspector's CLI": others.inspector_cli,
            "`mcpdo`": others.mcpdo,
        },
    )
    ours, bare = wall.pop("ours"), wall.pop("bare")
    yield Row(
        "One cell, against a bare client", f"{ours:.2f} s, {bare:.2f} s", ours / bare, 1.3, True
    )
    for (name, theirs), target in zip(wall.items(), (5, 2), strict=True):
        figures = f"{theirs:.2f} s, {ours:.2f} s"
        yield Row(f"{name}, against one cell", figures, theirs / ours, target, False)


def ports(out: Path) -> Iterator[Row]:
    for port in ("py", "rs"):
        cost = conform_run(out, port, cores=2)
        figures = f"{cost.cells} cells, {cost.cpu:.0f} s of CPU"
        yield Row(f"The default run of {port}", figures, cost.wall, 120, True, " s")


def contract(out: Path) -> Iterator[Row]:
    two = conform_run(out, "py", cores=2)
    for name, other, target in (
        ("`--fresh`, against reuse", conform_run(out, "py", "--fresh", cores=2), 3),
        ("One core, against two", conform_run(out, "py", cores=1), 1.7),
    ):
        figures = f"{other.wall:.0f} s, {two.wall:.0f} s; {two.cells} cells"
        yield Row(name, figures, other.wall / two.wall, target, False)


def scale(out: Path) -> Iterator[Row]:
    environment = backend_named("bwrap").prepare(
        Target(find_port("reference")), DEFAULT_TMUX, to_stderr
    )
    rounds, before = 30, children_cpu()
    for _ in range(rounds):
        with Sandbox(environment) as sandbox:
            sandbox.ask("tmux", words=["new-session", "-d"])
    bare = (children_cpu() - before) / rounds
    once, tenfold = (conform_run(out, *SMALL_CELLS, "--repeat", times) for times in ("1", "10"))
    per_cell = once.cpu / once.cells
    figures = f"{per_cell * 1000:.0f} ms, {bare * 1000:.0f} ms"
    yield Row("CPU per cell, against a bare sandbox with tmux", figures, per_cell / bare, 3, True)
    figures = f"{tenfold.wall:.0f} s for {tenfold.cells}, {once.wall:.0f} s for {once.cells}"
    yield Row("Ten times the cells", figures, tenfold.wall / once.wall, 11, True)
    yield Row(
        "The controller's memory",
        f"{tenfold.cells} cells",
        tenfold.peak_megabytes,
        300,
        True,
        " MB",
    )


def main() -> int:
    parts = {part.__name__: part for part in (clients, ports, contract, scale)}
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="repeatable; all by default")
    chosen = parser.parse_args().only or list(parts)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed harness has its bytecode
    rows = []
    print("| Measure | Figures | Result | Target | Holds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        for name in chosen:
            conform_run(out, *EXAMPLE)  # warms every cache, and records the calls for `clients`
            for row in parts[name](out):
                rows.append(row)
                print(row, flush=True)
    return int(not all(row.holds for row in rows))


raise SystemExit(main())
