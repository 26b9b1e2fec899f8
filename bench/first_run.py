"""The README's first line on a machine with an empty cache, up to the verdict of one cell."""

import os
from pathlib import Path

from bench.measure import timed
from bench.released import checkout

_LINE = (
    "python3 -m venv .venv && .venv/bin/pip install -q nox"
    " && .venv/bin/nox -s conform-py -- --scenario example/checks"
)


def first_verdict_seconds(commit: str, folder: Path) -> float:
    clone = checkout(commit, folder / "clone")
    env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
    for name in ("CONFORM_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "PYTHONPATH"):
        env.pop(name, None)
    return timed([["sh", "-c", _LINE]], cwd=clone, env=env).wall
