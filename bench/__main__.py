"""Measure each target side by side, and print the table."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from bench.calls import judged_calls, recordings_of
from bench.clients import Clients
from bench.commits import checkout, resolve
from bench.examples import until_examples_verdict
from bench.first_run import first_verdict
from bench.measure import Cost, conform_run, side_by_side
from bench.page import page_of_ten_ports
from bench.replay import replay
from bench.rerun import fault_seconds, largest_fault, rerun_seconds

EXAMPLE = ("py", "--scenario", "example/checks")
ONE_CELL = ("--scenario", "example/borrowed")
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


@cache
def _default_run(out: Path, port: str) -> Cost:
    """Several parts need it, so it is played once, into a folder named for the port."""
    folder = out.with_name(port)
    conform_run(folder, port, *ONE_CELL)  # it installs
    return conform_run(folder, port, cores=2)


def ports(out: Path, commit: str) -> Iterator[Row]:
    code = checkout(commit, out.with_name("other-commit"))
    for port in ("rs", "py"):
        folder = out.with_name(f"other-{port}")
        conform_run(folder, port, *ONE_CELL, code=code)  # it installs
        other = conform_run(folder, port, cores=2, code=code)
        ours = _default_run(out, port)
        figures = (
            f"{ours.wall:.0f} s for {judged_calls(out.with_name(port)):,} calls; "
            f"{other.wall:.0f} s for {judged_calls(folder):,}"
        )
        measure = f"The default run of {port}, against {commit:.7}"
        yield Row(measure, figures, ours.wall / other.wall, 1, True)


def first_run(_: Path, commit: str) -> Iterator[Row]:
    contenders = {"ours": partial(first_verdict, "HEAD"), "other": partial(first_verdict, commit)}
    wall = side_by_side(3, contenders)
    measure = f"The README's first line on an empty cache, against {commit:.7}"
    yield _against(measure, wall["ours"], wall["other"], 1)


def examples(out: Path) -> Iterator[Row]:
    contenders = {
        "default": lambda: until_examples_verdict(out, "py"),
        "alone": lambda: conform_run(out, "py", "--scenario", "example/*"),
    }
    wall = side_by_side(5, contenders)
    measure = "The worked examples' verdict in a default run, against running them alone"
    yield _against(measure, wall["default"], wall["alone"], 1.2)


def fault(out: Path) -> Iterator[Row]:
    whole = _default_run(out, "py")
    name = largest_fault(out.with_name("py"))
    measure = f"`--fault {name}` on py after an edit, against the default run"
    yield _against(measure, fault_seconds(out, name), whole.wall, 0.1)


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
    yield _against("One cell after an edit, against an installed port", *rerun_seconds(out), 1.5)


def scale(out: Path) -> Iterator[Row]:
    once, tenfold = (
        conform_run(out, "rs", *SOME_CELLS, "--repeat", times) for times in ("1", "10")
    )
    figures = f"{tenfold.wall:.0f} s for {tenfold.cells:,}; {once.wall:.0f} s for {once.cells}"
    yield Row("Ten times the cells", figures, tenfold.wall / once.wall, 11, True)
    cells = f"{tenfold.cells:,} cells"
    yield Row("The controller's memory", cells, tenfold.peak_megabytes, 300, True, " MB")


def page(out: Path) -> Iterator[Row]:
    _default_run(out, "py")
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


# Each part yields its rows. These need only a folder for their runs.
PARTS = (examples, example, fault, reuse, scale, explore, rerun, page, clients)
PARTS_WITH_A_COMMIT = (ports, first_run)


def _chosen_parts() -> list[Callable[[Path], Iterator[Row]]]:
    names = [part.__name__ for part in (*PARTS_WITH_A_COMMIT, *PARTS)]
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=__doc__)
    parser.add_argument("--only", action="append", choices=names, help="repeatable; all by default")
    parser.add_argument(
        "--against", metavar="COMMIT", help="compare with this commit, in ports and first_run"
    )
    args = parser.parse_args()

    available: dict[str, Callable[[Path], Iterator[Row]]] = {}
    if args.against:
        commit = resolve(args.against)
        if not commit:
            parser.error(f"this repository has no commit {args.against!r}")
        for comparison in PARTS_WITH_A_COMMIT:
            available[comparison.__name__] = partial(comparison, commit=commit)
    for part in PARTS:
        available[part.__name__] = part
    for name in args.only or []:
        if name not in available:
            parser.error(f"{name} compares with another commit, so it needs --against")
    return [available[name] for name in args.only or available]


def main() -> int:
    parts = _chosen_parts()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed harness has its bytecode
    rows = []
    print("| Measure | Figures | Result | Target | Holds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        for part in parts:
            conform_run(out, *EXAMPLE)  # warms every cache, and records the calls for `clients`
            for row in part(out):
                rows.append(row)
                print(row, flush=True)
    return int(not all(row.holds for row in rows))


raise SystemExit(main())
