"""Time commands, with the CPU and memory of everything that they start."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_megabytes: float = 0  # of the first process alone
    cells: int = 0


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(commands: list[list[str]], **options: Any) -> Cost:
    cpu, started = children_cpu(), time.monotonic()
    for command in commands:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, **options)
        if done.returncode:
            sys.exit(f"{command[:4]} failed: {(done.stdout + done.stderr).decode()[-2000:]}")
    return Cost(time.monotonic() - started, children_cpu() - cpu)


# getrusage would count the benchmark's own peak, which a process inherits.
_PEAK = """
import re, sys
from harness.cli.main import main
status = main(sys.argv[2:])
open(sys.argv[1], "w").write(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def conform_run(
    out: Path, *words: str, cores: int | None = None, command: str = "run", code: Path | None = None
) -> Cost:
    """A run that must be clean: a quick wrong answer is no result. `code` is another checkout."""
    peak = out.with_name("peak")
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    line = [sys.executable, "-c", _PEAK, str(peak), command, *words, "--out", str(out)]
    env = None
    if code:  # two versions of the harness may not agree on what a cache holds
        env = {**os.environ, "PYTHONPATH": str(code), "CONFORM_CACHE": f"{code}-cache"}
    cost = timed([line], cwd=code, env=env, preexec_fn=lambda: os.sched_setaffinity(0, allowed))
    cells = len(json.loads((out / "run.json").read_text())["cells"])
    return cost._replace(peak_megabytes=int(peak.read_text()) / 1024, cells=cells)


def side_by_side(rounds: int, contenders: Mapping[str, Callable[[], Cost]]) -> dict[str, float]:
    """The median wall time of each, taking turns so that a change in load hits them all."""
    walls = [{name: run().wall for name, run in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(each[name] for each in walls) for name in contenders}
