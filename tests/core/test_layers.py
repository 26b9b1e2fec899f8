"""Code that is sent into a sandbox has only what goes with it. import-linter holds the rest."""

import ast

from harness.support.paths import PACKAGE


def imports_of(part):
    root = PACKAGE / part
    for path in [root] if root.is_file() else root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_driver_needs_only_what_is_sent_with_it():
    ours = {name for name in imports_of("driver") if name.startswith("harness")}
    assert all(
        name.startswith(("harness.driver", "harness.support.limits", "harness.model.tmux"))
        for name in ours
    )


def test_the_reference_server_imports_nothing_of_ours():
    assert [name for name in imports_of("reference") if name.startswith("harness")] == []
