"""The installed Python port's source, and edited copies of it in a temporary folder."""

import ast
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from harness.scheduling.prepared import PreparedSubject

PACKAGE = "libtmux_mcp"
TOOLS = "tools/"
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class PortSource:
    """The package as it is installed. It is only ever read."""

    folder: Path

    @classmethod
    def of(cls, prepared: PreparedSubject) -> "PortSource":
        assert prepared.environment
        program = Path(prepared.environment.installed.command[0])
        (folder,) = program.parents[1].glob(f"lib/python3.*/site-packages/{PACKAGE}")
        return cls(folder)

    def files(self) -> list[str]:
        """The files that do the tools' work. The rest of the package sets up the SDK."""
        tools = [str(path.relative_to(self.folder)) for path in self.folder.glob("tools/**/*.py")]
        return ["_utils.py", *sorted(tools)]

    def parse(self, file: str) -> ast.Module:
        return ast.parse((self.folder / file).read_bytes())

    def copy(self, into: Path, edited: dict[str, ast.Module]) -> None:
        """Copy the package into that folder, with these files in place of its own."""
        # The copies keep their times, so Python need compile only the edited files.
        shutil.copytree(self.folder, into / PACKAGE)
        for file, tree in edited.items():
            text = ast.unparse(ast.fix_missing_locations(tree))
            (into / PACKAGE / file).write_text(text, encoding="utf-8")


def running_from(prepared: PreparedSubject, folder: Path, **env: str) -> PreparedSubject:
    """The subject, with the copy in `folder` imported in place of the installed package."""
    assert prepared.environment
    installed = prepared.environment.installed
    installed = replace(
        installed,
        env={**installed.env, "PYTHONPATH": str(folder), **env},
        mounts=[*installed.mounts, str(folder)],
    )
    return replace(prepared, environment=replace(prepared.environment, installed=installed))


def functions_in(node: ast.AST) -> Iterator[Function]:
    """Those that are inside no other function."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield child
        else:
            yield from functions_in(child)


def blocks_in(function: Function) -> list[list[ast.stmt]]:
    """Every list of statements in the function, at any depth."""
    blocks = []
    for node in ast.walk(function):
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(block, list) and block:  # the body of a lambda is no list
                blocks.append(block)
    return blocks


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
