"""Measure each target side by side, and print the table."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench.calls import judged_calls, recordings_of
from bench.clients import Clients
from bench.first_run import first_verdict
from bench.measure import conform_run, side_by_side
from bench.page import page_of_ten_ports
from bench.released import RELEASE, checkout
from bench.replay import replay
from bench.rerun import rerun_seconds

EXAMPLE = ("py", "--scenario", "example/checks")
SOME_CELLS = ("--scenario", "effect/*", "--scenario", "literal/*", "--scenario", "world/linked.*")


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


def ports(out: Path) -> Iterator[Row]:
    released = checkout(RELEASE, out.with_name("released"))
    for port in ("rs", "py"):
        costs, calls = [], []
        for folder, code in ((out.with_name(f"old-{port}"), released), (out.with_name(port), None)):
            conform_run(folder, port, "--scenario", "example/borrowed", code=code)  # it installs
            costs.append(conform_run(folder, port, cores=2, code=code))
            calls.append(judged_calls(folder))
        (old, new), more_calls = costs, calls[1] / calls[0]
        if port == "rs":
            figures = f"{calls[1]:,} in {new.cpu:.0f} s; {calls[0]} in {old.cpu:.0f} s"
            gain = more_calls * old.cpu / new.cpu
            yield Row("Calls judged for each CPU-second, on rs", figures, gain, 3, False)
            yield Row("The default run of rs", f"{new.cells} cells", new.wall, 120, True, " s")
        else:
            yield Row("Calls judged on py", f"{calls[1]:,}; {calls[0]}", more_calls, 4, False)
            figures = f"{new.wall:.0f} s; {old.wall:.0f} s"
            yield Row("The time of the default run of py", figures, new.wall / old.wall, 1.5, True)


def first_run(out: Path) -> Iterator[Row]:
    wall = side_by_side(3, {each: partial(first_verdict, each) for each in ("HEAD", RELEASE)})
    yield _against("The README's first line, on an empty cache", wall["HEAD"], wall[RELEASE], 0.5)


def explore(out: Path) -> Iterator[Row]:
    words = ("rs", "--seed", "1", "--steps", "1000", "--jobs", "1")
    folder = out.with_name("explored")
    wall = side_by_side(
        1,
        {
            "ours": lambda: conform_run(folder, *words, command="explore"),
            "bare": lambda: replay(recordings_of(folder)),
        },
    )
    yield _against("Exploring rs, against a bare client", wall["ours"], wall["bare"], 3)


def example(out: Path) -> Iterator[Row]:
    others = Clients(recordings_of(out)[0], out.parent)
    wall = side_by_side(9, {"ours": lambda: conform_run(out, *EXAMPLE), "bare": others.bare})
    yield _against("One worked example, against a bare client", wall["ours"], wall["bare"], 1.1)


def rerun(out: Path) -> Iterator[Row]:
    yield _against("One cell after an edit, against the release", *rerun_seconds(out), 1.5)


def scale(out: Path) -> Iterator[Row]:
    once, tenfold = (
        conform_run(out, "rs", *SOME_CELLS, "--repeat", times) for times in ("1", "10")
    )
    figures = f"{tenfold.wall:.0f} s for {tenfold.cells:,}; {once.wall:.0f} s for {once.cells}"
    yield Row("Ten times the cells", figures, tenfold.wall / once.wall, 11, True)
    cells = f"{tenfold.cells:,} cells"
    yield Row("The controller's memory", cells, tenfold.peak_megabytes, 300, True, " MB")


def page(out: Path) -> Iterator[Row]:
    if not out.with_name("py").exists():
        conform_run(out.with_name("py"), "py")
    cost = page_of_ten_ports(out.with_name("py"))
    figures = f"{cost.cells:,} cells, {cost.megabytes:.0f} MB"
    yield Row("Opening the report of ten ports", figures, cost.opening * 1000, 2000, True, " ms")


def clients(out: Path) -> Iterator[Row]:
    others = Clients(recordings_of(out)[0], out.parent)
    others.install_the_others()
    theirs = {"Inspector's CLI": others.inspector_cli, "`mcpdo`": others.mcpdo}
    wall = side_by_side(5, {"ours": lambda: conform_run(out, *EXAMPLE), **theirs})
    for name, target in zip(theirs, (5, 2), strict=True):
        row = _against(f"{name}, against one cell", wall[name], wall["ours"], target)
        yield row._replace(at_most=False)


def reuse(out: Path) -> Iterator[Row]:
    two = conform_run(out, "py", *SOME_CELLS, cores=2)
    for name, other, target in (
        ("`--fresh`, against reuse", conform_run(out, "py", *SOME_CELLS, "--fresh", cores=2), 3),
        ("One core, against two", conform_run(out, "py", *SOME_CELLS, cores=1), 1.7),
    ):
        yield _against(name, other.wall, two.wall, target)._replace(at_most=False)


def _against(measure: str, seconds: float, other: float, target: float) -> Row:
    return Row(measure, f"{seconds:.2f} s; {other:.2f} s", seconds / other, target, True)


def main() -> int:
    everything = (ports, first_run, explore, example, scale, rerun, page, clients, reuse)
    parts = {part.__name__: part for part in everything}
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
