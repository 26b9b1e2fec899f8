"""A port author's loop: edit a line of the Python port's source, and run one scenario again."""

import shutil
import sys
from pathlib import Path

from bench.measure import Cost, conform_run, side_by_side, timed
from harness.adapters.ports import find_port

_CELL = ("--scenario", "literal/keys-semicolon")


def rerun_seconds(out: Path, rounds: int = 5) -> tuple[float, float]:
    """The cell's median wall time after an edit to a checkout, and on the installed release."""
    checkout = _source_distribution(out.with_name("source"))
    timed([[sys.executable, "-m", "harness", "init", "py"]], cwd=checkout)
    edited = checkout / "src/libtmux_mcp/server.py"

    def after_an_edit() -> Cost:
        with edited.open("a") as source:
            source.write("# one more line\n")
        return conform_run(out, str(checkout / "conformance"), *_CELL)

    contenders = {"edited": after_an_edit, "release": lambda: conform_run(out, "py", *_CELL)}
    side_by_side(1, contenders)  # the first installs are no reruns
    wall = side_by_side(rounds, contenders)
    return wall["edited"], wall["release"]


def _source_distribution(folder: Path) -> Path:
    port = find_port("py")
    package = port.install["package"]
    download = [sys.executable, "-m", "pip", "download", "--no-deps", f"--no-binary={package}"]
    timed([[*download, "--dest", str(folder), f"{package}=={port.version}"]])
    (archive,) = folder.glob("*.tar.gz")
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")
