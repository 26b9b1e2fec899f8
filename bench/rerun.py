"""A port author's loop: edit a line of the Python port's source, and run a part of it again."""

import json
import shutil
import sys
from pathlib import Path

from bench.measure import Cost, conform_run, side_by_side, timed
from harness.adapters.ports import find_port

_CELL = ("--scenario", "literal/keys-semicolon")


def rerun_seconds(out: Path, rounds: int = 5) -> tuple[float, float]:
    """The cell's median wall time after an edit to a checkout, and on the installed release."""
    checkout = _own_repository(out.with_name("source"))
    contenders = {
        "edited": lambda: _after_an_edit(out, checkout, *_CELL),
        "release": lambda: conform_run(out, "py", *_CELL),
    }
    side_by_side(1, contenders)  # the first installs are no reruns
    wall = side_by_side(rounds, contenders)
    return wall["edited"], wall["release"]


def largest_fault(run_folder: Path) -> str:
    """The name of the fault that shows in the most cells of that run."""
    faults = json.loads((run_folder / "run.json").read_text())["faults"]
    return str(max(faults, key=lambda fault: len(fault["cells"]))["name"])


def fault_seconds(out: Path, fault: str) -> float:
    """The wall time of `--fault`, after an edit to a checkout."""
    checkout = _own_repository(out.with_name("source-for-fault"))
    _after_an_edit(out, checkout, *_CELL)  # the first install is no rerun
    return _after_an_edit(out, checkout, "--fault", fault).wall


def _after_an_edit(out: Path, checkout: Path, *words: str) -> Cost:
    with (checkout / "src/libtmux_mcp/server.py").open("a") as source:
        source.write("# one more line\n")
    return conform_run(out, str(checkout / "conformance"), *words, cores=2)


def _own_repository(folder: Path) -> Path:
    """The port's source, set up as its author would have it."""
    checkout = _source_distribution(folder)
    timed([[sys.executable, "-m", "harness", "init", "py"]], cwd=checkout)
    return checkout


def _source_distribution(folder: Path) -> Path:
    port = find_port("py")
    package = port.install["package"]
    download = [sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={package}"]
    timed([[*download, "--dest", str(folder), f"{package}=={port.version}"]])
    (archive,) = folder.glob("*.tar.gz")
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")
