"""Ten kinds of one-line bug.

mutmut and Cosmic Ray can neither drop a statement nor read the wrong field, which are the slips
that a server of thin tools is most open to. So the operators are our own.
"""

import ast
import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bench.strength.source import Function, blocks_in, functions_in, is_docstring

_INVERTED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
}
_OTHER_BOUNDARY: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
}
_DROPPABLE = (ast.Expr, ast.Assign, ast.AugAssign, ast.Raise, ast.Break, ast.Continue, ast.Delete)


@dataclass(frozen=True)
class Mutant:
    """One bug. Its `id` stays the same for as long as the port's release does."""

    id: str  # FILE:LINE:COLUMN:OPERATOR, with a number after it if that is not enough
    file: str
    function: str
    line: int  # where the statement that holds it begins
    before: str
    after: str


@dataclass(frozen=True)
class _Edit:
    """A mutant, with the nodes that make it."""

    mutant: Mutant
    old: ast.AST
    new: ast.AST


def mutants_in(file: str, tree: ast.Module) -> list[Mutant]:
    return [edit.mutant for edit in _edits_in(file, tree)]


def apply(mutants: list[Mutant], file: str, tree: ast.Module) -> None:
    """Change the tree. No two of the mutants may be in one function."""
    replacements = {}
    for edit in _edits_in(file, tree):
        if edit.mutant in mutants:
            replacements[edit.old] = edit.new

    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return replacements.get(node) or self.generic_visit(node)

    Replacer().visit(tree)


def _edits_in(file: str, tree: ast.Module) -> list[_Edit]:
    fields = _fields_by_owner(tree)
    times_named: dict[str, int] = defaultdict(int)
    edits = []
    for function in functions_in(tree):
        for statement in _statements_in(function):
            for operator, old, new in _changes_in(statement, fields):
                name = f"{file}:{old.lineno}:{old.col_offset}:{operator}"
                times_named[name] += 1
                if times_named[name] > 1:
                    name += f"-{times_named[name]}"
                before, after = ast.unparse(old), ast.unparse(new)
                mutant = Mutant(name, file, function.name, statement.lineno, before, after)
                edits.append(_Edit(mutant, old, new))
    return edits


def _statements_in(function: Function) -> Iterator[ast.stmt]:
    for block in blocks_in(function):
        for statement in block:
            if not is_docstring(statement) and not isinstance(statement, Function | ast.Assert):
                yield statement


def _changes_in(
    statement: ast.stmt, fields: dict[str, list[str]]
) -> Iterator[tuple[str, ast.stmt | ast.expr, ast.AST]]:
    """Each is an operator's name, a node of the statement, and the node to put in its place."""
    if isinstance(statement, _DROPPABLE):
        yield "drop-statement", statement, ast.Pass()
    if isinstance(statement, ast.If | ast.While):
        yield "negate", statement.test, ast.UnaryOp(ast.Not(), statement.test)
    for node in _expressions_in(statement):
        if isinstance(node, ast.IfExp):
            yield "negate", node.test, ast.UnaryOp(ast.Not(), node.test)
        for operator, new in _variants_of(node, fields):
            yield operator, node, new


def _expressions_in(node: ast.AST) -> Iterator[ast.expr]:
    """Without those of the statements inside it, and without type annotations."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) or child is getattr(node, "annotation", None):
            continue
        if isinstance(child, ast.expr):
            yield child
        yield from _expressions_in(child)


def _variants_of(node: ast.expr, fields: dict[str, list[str]]) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Compare(left, [comparison, *others], rights):
            yield "invert", ast.Compare(left, [_INVERTED[type(comparison)](), *others], rights)
            if moved := _OTHER_BOUNDARY.get(type(comparison)):
                yield "boundary", ast.Compare(left, [moved(), *others], rights)
        case ast.BoolOp(ast.And(), values):
            yield "and-or", ast.BoolOp(ast.Or(), values)
        case ast.BoolOp(ast.Or(), values):
            yield "and-or", ast.BoolOp(ast.And(), values)
        case ast.BinOp(left, ast.Add(), right):
            yield "plus-minus", ast.BinOp(left, ast.Sub(), right)
        case ast.BinOp(left, ast.Sub(), right):
            yield "plus-minus", ast.BinOp(left, ast.Add(), right)
        case ast.Constant(bool(flag)):
            yield "flip", ast.Constant(not flag)
        case ast.Constant(int(number) | float(number)):
            yield "add-one", ast.Constant(number + 1)
        case ast.Call(keywords=keywords):
            for dropped in keywords:
                call = copy.copy(node)
                call.keywords = [keyword for keyword in keywords if keyword is not dropped]
                yield f"drop-{dropped.arg or 'keywords'}", call
        case ast.Attribute(ast.Name(owner), field, ast.Load()) if field in fields[owner]:
            known = fields[owner]
            other = known[(known.index(field) + 1) % len(known)]
            if other != field:
                yield "wrong-field", ast.Attribute(node.value, other, ast.Load())


def _fields_by_owner(tree: ast.Module) -> dict[str, list[str]]:
    """For each variable, the fields that the file reads from it. Methods are not fields."""
    modules = set()
    called = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            modules.add(node.asname or node.name)
        elif isinstance(node, ast.Call):
            called.add(node.func)
    fields: dict[str, list[str]] = defaultdict(list)
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), field, ast.Load()):
                if node not in called and owner not in modules and field not in fields[owner]:
                    fields[owner].append(field)
    return fields
