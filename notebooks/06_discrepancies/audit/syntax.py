"""Questions about Python source, asked of its syntax tree, so that layout and comments never matter."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)
MAX_BYTES = 20_000_000


class Unreadable(Exception):
    """A file that a check needs is missing or is not what its name says."""

    def __init__(self, location: str, reason: str) -> None:
        super().__init__(reason)
        self.location = location


@dataclass(frozen=True)
class Source:
    folder: Path

    def read(self, name: str) -> bytes:
        path = self.folder / name
        if not path.is_file():
            raise Unreadable(name, "the file is missing")
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(name, f"the file is larger than {MAX_BYTES // 10**6} MB")
        return path.read_bytes()

    def tree(self, name: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.read(name))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise Unreadable(f"{name}:{getattr(error, 'lineno', None) or 1}", "the file has a syntax error") from error

    def function(self, name: str, function: str) -> ast.AST:
        """An empty tree if the file has no such function."""
        found = (node for node in every(self.tree(name), ast.FunctionDef) if node.name == function)
        return next(found, ast.Module([], []))


def every(tree: ast.AST, kind: type[Node]) -> list[Node]:
    """In the order of the source."""
    found = [node for node in ast.walk(tree) if isinstance(node, kind)]
    return sorted(found, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0)))


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, and for a call of it."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def calls(tree: ast.AST, *names: str) -> list[ast.Call]:
    return [call for call in every(tree, ast.Call) if last_name(call) in names]


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    by_position = call.args[position] if position is not None and position < len(call.args) else None
    return next((given.value for given in call.keywords if given.arg == keyword), by_position)


def literal(node: ast.AST | None) -> Any:
    try:
        return ast.literal_eval(node)  # type: ignore[arg-type]
    except (ValueError, TypeError):
        return None


def words(*nodes: ast.AST) -> set[str]:
    """Every name, attribute and string in them."""
    inner = [node for outer in nodes for node in ast.walk(outer)]
    strings = {node.value for node in inner if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return {last_name(node) for node in inner} - {""} | strings


def assignments(tree: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target with the value that it gets; a tuple's members all get the whole value."""
    for node in every(tree, ast.stmt):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                yield from ((member, node.value) for member in getattr(target, "elts", [target]))


def assigned(tree: ast.AST, name: str) -> list[ast.expr]:
    return [value for target, value in assignments(tree) if isinstance(target, ast.Name) and target.id == name]


def latest(tree: ast.AST, node: ast.expr) -> ast.expr:
    """What a name was last given before it is used here. Anything else is itself."""
    if not isinstance(node, ast.Name):
        return node
    earlier = [value for value in assigned(tree, node.id) if (value.end_lineno or 0) < node.lineno]
    return latest(tree, earlier[-1]) if earlier else node


def origins(tree: ast.AST, node: ast.expr) -> list[ast.expr]:
    """The expression, and all that flows into it through assignments."""
    found = [node]
    for expression in found:
        found += {latest(tree, name) for name in every(expression, ast.Name)} - set(found)
    return found


def guards(tree: ast.AST, node: ast.AST) -> list[ast.expr]:
    """The conditions of the `if` statements around a node."""
    return [branch.test for branch in every(tree, ast.If) if node in ast.walk(branch)]


def summands(node: ast.expr) -> list[ast.expr]:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    return summands(node.left) + summands(node.right) if is_sum else [node]  # type: ignore[attr-defined]


def products(tree: ast.AST) -> list[ast.BinOp]:
    return [node for node in every(tree, ast.BinOp) if isinstance(node.op, ast.Mult)]
