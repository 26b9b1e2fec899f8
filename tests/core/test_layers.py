"""Imports run one way, so that judging and reporting can never start a process."""

import ast

import pytest

from harness.paths import PACKAGE

PURE = ("checks", "judge.py", "report", "mapping", "catalog", "transcripts")
STARTS_PROCESSES = {"subprocess", "docker", "rattler", "pytest", "mcp"} | {
    f"harness.{name}" for name in ("sandbox", "install", "driver", "conductor", "runner", "cli")
}


def imports_of(part):
    root = PACKAGE / part
    for path in [root] if root.is_file() else root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PURE)
def test_pure_layers_import_nothing_that_starts_a_process(part):
    names = set(imports_of(part))
    assert names
    assert not {n for n in names for banned in STARTS_PROCESSES if f"{n}.".startswith(f"{banned}.")}


def test_the_driver_needs_only_what_is_sent_with_it():
    ours = {name for name in imports_of("driver") if name.startswith("harness")}
    assert all(name.startswith(("harness.driver", "harness.limits")) for name in ours)
