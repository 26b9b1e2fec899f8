"""The README's first line on a machine with an empty cache, up to the verdict of one cell."""

import os
import tempfile
from pathlib import Path

from bench.commits import checkout
from bench.measure import Cost, timed

_LINE = (
    "python3 -m venv .venv && .venv/bin/pip install -q nox"
    " && .venv/bin/nox -s conform-py -- --scenario example/checks"
)


def first_verdict(commit: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        clone = checkout(commit, Path(folder, "clone"))
        env = {**os.environ, "XDG_CACHE_HOME": f"{folder}/cache"}
        for name in ("CONFORM_CACHE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "PYTHONPATH"):
            env.pop(name, None)
        return timed([["sh", "-c", _LINE]], cwd=clone, env=env)
