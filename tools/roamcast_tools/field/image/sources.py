"""Finds portable modules, and reads each without what a board never runs."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from roamcast.errors import Refused

_ON_A_BOARD: dict[str, bool | str] = {
    "TYPE_CHECKING": False,
    "sys.implementation.name": "micropython",
}


class Sources:
    """The modules of some packages. Any other module is taken to be MicroPython's own."""

    def __init__(
        self,
        packages: Iterable[str],
        folders: Sequence[Path] = (),
        given: Mapping[str, tuple[Path, str]] | None = None,
    ) -> None:
        """The `given` modules come with their paths and text, and are not looked for."""
        self._given = given or {}
        self._packages = set(packages)
        self._folders = [str(folder) for folder in folders]

    def path(self, module: str) -> Path | None:
        if module in self._given:
            return self._given[module][0]
        package, *rest = module.split(".")
        spec = PathFinder.find_spec(package, self._folders)
        if not (spec and spec.origin):
            spec = find_spec(package) if package in self._packages else None
        if not (spec and spec.origin):
            return None
        base = Path(spec.origin).with_suffix("")
        base = (base.parent if base.name == "__init__" else base).joinpath(*rest)
        found = (base / "__init__.py", base.with_suffix(".py"))
        return next((path for path in found if path.is_file()), None)

    def text(self, module: str) -> str:
        if module in self._given:
            return self._given[module][1]
        path = self.path(module)
        return path.read_text("utf-8-sig") if path else ""

    def read(self, module: str) -> ast.Module:
        path = self.path(module)
        if not path:
            raise Refused(f"there is no module {module}")
        try:
            tree = ast.parse(
                self.text(module) if module in self._given else path.read_bytes(), path
            )
        except (SyntaxError, ValueError) as error:
            raise Refused(f"{path}: {error}") from None
        stripped: ast.Module = _Strip().visit(tree)
        return stripped

    def closure(self, modules: Iterable[str]) -> list[str]:
        """The modules, their packages, and all that a board might import from there."""
        found = []
        waiting = list(modules)
        while waiting:
            module = waiting.pop()
            if not module or module in found or not self.path(module):
                continue
            found.append(module)
            waiting.append(module.rpartition(".")[0])
            for node in ast.walk(self.read(module)):
                if isinstance(node, ast.Import):
                    waiting += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and node.module:
                    waiting += [node.module] + [f"{node.module}.{a.name}" for a in node.names]
        return sorted(found)


def _dotted(node: ast.expr) -> str:
    """`a.b.c` as text. Where it begins with anything but a name, so does the text with a dot."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


class _Strip(ast.NodeTransformer):
    """Removes docstrings, annotations, and the branches for type checkers and for CPython."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if not node.value:
            node.annotation = ast.Constant(0)  # it stays, since it makes a name local
            return node
        assignment = ast.Assign([node.target], node.value, lineno=node.lineno)
        return self.generic_visit(assignment)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        """Gives each of `A, B = 1, 2` a line, so that it can be taken for a constant."""
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
                if all(isinstance(value, ast.Constant) for value in values):
                    pairs = zip(names, values, strict=True)
                    return [ast.Assign([name], value, lineno=node.lineno) for name, value in pairs]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and (text := _dotted(node)) in _ON_A_BOARD:
            return ast.Constant(_ON_A_BOARD[text])
        return self.generic_visit(node)

    visit_Attribute = visit_Name

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(ast.Constant(left), [ast.Eq() | ast.NotEq()], [ast.Constant(right)]):
                return ast.Constant((left == right) == isinstance(node.ops[0], ast.Eq))
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        first = node.values[0]
        settles = isinstance(first, ast.Constant) and first.value is isinstance(node.op, ast.Or)
        return first if settles else node

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        match node.test:
            case ast.Constant(holds):
                return (node.body if holds else node.orelse) or ast.Pass()
        return node
