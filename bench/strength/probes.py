"""Find which statements and branches of the port each cell reaches.

A server can write no file that outlives its sandbox. So a probe writes its number to a FIFO, which
works through a read-only mount, and the worker that plays the cell reads it.
"""

import array
import ast
import fcntl
import os
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from bench.strength.quick import QuickRunner
from bench.strength.source import (
    PortSource,
    blocks_in,
    functions_in,
    is_docstring,
    running_from,
)
from harness.model.stored import to_json
from harness.scheduling.plan import Plan
from harness.scheduling.workers.jobs import Send
from harness.support.files import Json

_PIPE_BYTES = 1 << 20
_PROBE_MODULE = """
import array, os

fifo = os.open(os.environ["STRENGTH_FIFO"], os.O_WRONLY)

def reached(number):
    os.write(fifo, array.array("H", [number]))
"""


@dataclass(frozen=True)
class Probe:
    """A place in the port's code. Its number is its index in the list of all probes."""

    file: str
    function: str
    line: int
    branch: str = ""  # how the `if` or the loop on that line went; "" for the statement itself


def with_probes(source: PortSource) -> tuple[list[Probe], dict[str, ast.Module]]:
    """The probes, and the port's files with a call for each."""
    probes: list[Probe] = []
    trees = {}
    for file in source.files():
        trees[file] = source.parse(file)
        for function in functions_in(trees[file]):
            # The innermost blocks go first, so that no probe gets a probe of its own.
            for block in reversed(blocks_in(function)):
                block[:] = _probed(block, Probe(file, function.name, 0), probes)
    return probes, trees


def _probed(block: list[ast.stmt], place: Probe, probes: list[Probe]) -> list[ast.stmt]:
    def call_for(statement: ast.stmt, branch: str = "") -> ast.stmt:
        probes.append(replace(place, line=statement.lineno, branch=branch))
        return ast.parse(f"__import__('strength_probe').reached({len(probes) - 1})").body[0]

    probed = []
    for statement in block:
        if not is_docstring(statement):
            probed.append(call_for(statement))
        probed.append(statement)
        if isinstance(statement, ast.If):
            statement.body.insert(0, call_for(statement, "true"))
            statement.orelse.insert(0, call_for(statement, "false"))
        elif isinstance(statement, ast.For | ast.While) and not _is_endless(statement):
            statement.body.insert(0, call_for(statement, "entered"))
            statement.orelse.insert(0, call_for(statement, "run to its end"))
    return probed


def _is_endless(loop: ast.For | ast.While) -> bool:
    return isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant)


class ProbedCells:
    """A worker's side of the job: play cells on a copy of the port that has the probes."""

    def __init__(self, arguments: Json) -> None:
        plan = Plan.from_json(arguments)
        ((name, prepared),) = plan.prepared_subjects.items()
        self._temporary = tempfile.TemporaryDirectory(prefix="strength-")
        folder = Path(self._temporary.name)
        source = PortSource.of(prepared)
        _, trees = with_probes(source)
        source.copy(folder, trees)
        (folder / "strength_probe.py").write_text(_PROBE_MODULE)

        os.mkfifo(folder / "fifo")
        self._fifo = os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        fcntl.fcntl(self._fifo, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)  # it is read only between cells
        probed = running_from(prepared, folder, STRENGTH_FIFO=str(folder / "fifo"))
        self._plan = replace(plan, prepared_subjects={name: probed})
        self._runner = QuickRunner(self._plan)

    def run(self, index: int, send: Send) -> None:
        played = self._runner.play(self._plan.cells[index])
        try:
            numbers = array.array("H", os.read(self._fifo, _PIPE_BYTES))
        except BlockingIOError:
            numbers = array.array("H")
        hits = list(Counter(numbers).items())
        send({"played": to_json(replace(played, recording=b"")), "hits": hits})

    def close(self) -> None:
        self._runner.close()
        os.close(self._fifo)
        self._temporary.cleanup()
