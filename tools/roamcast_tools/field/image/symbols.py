"""Spells out what every name in a module refers to, so that modules can be joined.

    roamcast.clock:newer    a global, by the module that defines it, wherever it is used
    !struct                 something imported from MicroPython's own library
    $payload                a local or a parameter
    .on_peer                a method, or another name in a class's body

Built-in names stay as they are. Constants are replaced by their values. Imports of the image's own
modules are gone afterwards, except in functions, where they name the global that they fetch.
"""

import ast
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass

from roamcast.errors import Refused
from roamcast_tools.field.image.sources import Sources

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (*_FUNCTIONS, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)
_CONSTANT_PARTS = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
_MODULE = "@"  # in front of the name of one of the image's modules


class Program:
    """Modules, each resolved when it is first asked for."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.constants: dict[str, ast.Constant] = {}
        self._trees: dict[str, ast.Module] = {}
        self.variables: set[str] = set()  # globals that functions assign to
        self._globals: dict[str, dict[str, str]] = {}

    def tree(self, module: str) -> ast.Module:
        if module not in self._trees:
            tree = self._trees[module] = self.sources.read(module)
            names = self._globals[module] = {}
            _Resolver(self, module, names).visit(tree)
        return self._trees[module]

    def member(self, module: str, name: str) -> str:
        """What `module.name` refers to."""
        self.tree(module)
        if name in self._globals[module]:
            return self._globals[module][name]
        if self.sources.path(f"{module}.{name}"):
            return f"{_MODULE}{module}.{name}"
        raise Refused(f"{self.sources.path(module)} does not define {name}")


@dataclass
class _Scope:
    names: dict[str, str]
    of_class: bool = False


def within(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from within(ast.iter_child_nodes(node))
        elif isinstance(node, _FUNCTIONS):
            defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
            yield from within(node.decorator_list + defaults)


def _bound(nodes: Iterable[ast.AST]) -> list[str]:
    """The names that a scope binds other than by import, each as often as it does."""
    names = []
    for node in within(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.append(node.id)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.ExceptHandler)) and node.name:
            names.append(node.name)
        elif isinstance(node, ast.arg):
            names.append(node.arg)
    return names


class _Resolver(ast.NodeTransformer):
    def __init__(self, program: Program, module: str, names: dict[str, str]) -> None:
        self.program = program
        self.module = module
        self.scopes = [_Scope(names)]

    def _refuse(self, node: ast.stmt | ast.expr, what: str) -> Refused:
        path = self.program.sources.path(self.module)
        return Refused(f"{path}, line {node.lineno}: an image can't be built with {what}")

    # Scopes.

    def visit_Module(self, node: ast.Module) -> ast.AST:
        bound = _bound(node.body)
        for each in ast.walk(node):
            if isinstance(each, ast.Global):
                bound += each.names
                self.program.variables.update(f"{self.module}:{name}" for name in each.names)
        self.scopes[0].names.update({name: f"{self.module}:{name}" for name in bound})
        self._bind_imports(node.body)
        for statement in node.body:
            match statement:
                case ast.Assign([ast.Name(name)]) if name.isupper() and bound.count(name) == 1:
                    self._note_constant(name, statement)
        return self.generic_visit(node)

    def _note_constant(self, name: str, statement: ast.Assign) -> None:
        expression = self.visit(ast.parse(ast.unparse(statement.value), mode="eval"))
        if all(isinstance(part, _CONSTANT_PARTS) for part in ast.walk(expression.body)):
            try:
                value = eval(ast.unparse(expression))
            except (ArithmeticError, TypeError, ValueError) as error:
                raise self._refuse(statement, f"a constant that raises {error!r}") from None
            if isinstance(value, int | str | bytes):
                self.program.constants[f"{self.module}:{name}"] = ast.Constant(value)

    def _inside(self, prefix: str, nodes: list[ast.AST], holder: ast.AST, *fields: str) -> None:
        """Visits fields of `holder` in the new scope that `nodes` make up."""
        names = {name: prefix + name for name in _bound(nodes)}
        for node in within(nodes):
            if isinstance(node, ast.Global | ast.Nonlocal):
                names = {name: names[name] for name in names if name not in node.names}
        self.scopes.append(_Scope(names, of_class=prefix == "."))
        self._bind_imports(nodes)
        self._fields(holder, *fields)
        self.scopes.pop()

    def _fields(self, node: ast.AST, *fields: str) -> None:
        for name in fields:
            value = getattr(node, name, None)
            if isinstance(value, list):
                block = ast.Module(value, [])
                self.generic_visit(block)
                setattr(node, name, block.body)
            elif value:
                setattr(node, name, self.visit(value))

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.name = self._lookup(node.name)
        self._fields(node, "decorator_list")
        return self.visit_Lambda(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Lambda(self, node: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self._fields(node.args, "defaults", "kw_defaults")
        parameters = [each for each in within([node.args]) if isinstance(each, ast.arg)]
        body = node.body if isinstance(node.body, list) else [node.body]
        self._inside("$", [*parameters, *body], node, "body")
        for parameter in parameters:
            parameter.arg = "$" + parameter.arg
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.name = self._lookup(node.name)
        self._fields(node, "decorator_list", "bases")
        self._inside(".", [*node.body], node, "body")
        return node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        first = node.generators[0]
        outside, first.iter = self.visit(first.iter), ast.Constant(None)
        targets: list[ast.AST] = [generator.target for generator in node.generators]
        self._inside("$", targets, node, "generators", "elt", "key", "value")
        first.iter = outside
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp  # type: ignore[assignment]

    # Imports.

    def _imported(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
        if isinstance(node, ast.Import):
            if "." in alias.name and not alias.asname:
                raise self._refuse(node, "'import a.b': write 'from a import b'")
            return (_MODULE if self.program.sources.path(alias.name) else "!") + alias.name
        if node.level or alias.name == "*" or not node.module:
            raise self._refuse(node, "a relative import or 'import *'")
        if self.program.sources.path(node.module):
            return self.program.member(node.module, alias.name)
        return f"!{node.module}.{alias.name}"

    def _bind_imports(self, nodes: Iterable[ast.AST]) -> None:
        names = self.scopes[-1].names
        for node in (n for n in within(nodes) if isinstance(n, ast.Import | ast.ImportFrom)):
            for alias in node.names:
                name = alias.asname or alias.name
                meaning = self._imported(node, alias)
                if meaning[0] == "!":
                    names.setdefault(name, meaning)
                elif len(self.scopes) == 1:
                    if names.setdefault(name, meaning) != meaning:
                        raise self._refuse(node, f"two meanings for the name {name}")
                elif ":" in meaning:
                    names[name] = "$" + name
                else:
                    raise self._refuse(node, "a module imported in a function: import its names")

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        """One statement for each name, so that each can be dropped or redirected alone."""
        statements: list[ast.stmt] = []
        for alias in node.names:
            meaning = self._imported(node, alias)
            if meaning[0] == "!" or len(self.scopes) > 1:
                statement = copy(node)
                fetched = alias.name if meaning[0] == "!" else meaning
                statement.names = [ast.alias(fetched, self._lookup(alias.asname or alias.name))]
                statements.append(statement)
        return statements or [ast.Pass()]

    visit_ImportFrom = visit_Import

    # Names.

    def _lookup(self, name: str) -> str:
        innermost = self.scopes[-1]
        visible = [scope for scope in self.scopes if scope is innermost or not scope.of_class]
        return next((scope.names[name] for scope in reversed(visible) if name in scope.names), name)

    def _meaning(self, node: ast.expr) -> str:
        """What a name, or a chain of members of modules, refers to; empty for anything else."""
        if isinstance(node, ast.Name):
            return self._lookup(node.id)
        if isinstance(node, ast.Attribute) and (of := self._meaning(node.value))[:1] == _MODULE:
            return self.program.member(of[1:], node.attr)
        return ""

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        meaning = self._meaning(node)
        if not meaning:
            return self.generic_visit(node)
        if meaning[0] == _MODULE:
            raise self._refuse(node, "a module used as a value")
        loads = isinstance(node.ctx, ast.Load)
        if isinstance(node, ast.Attribute) and (not loads or meaning in self.program.variables):
            raise self._refuse(node, "a global that changes and is shared between modules")
        if loads and meaning in self.program.constants:
            value = self.program.constants[meaning].value
            return ast.parse(repr(value), mode="eval").body  # so that -1 gets its parentheses
        return ast.Name(meaning, node.ctx)

    visit_Attribute = visit_Name

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.name = node.name and self._lookup(node.name)
        return self.generic_visit(node)

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        node.names = [self._lookup(name) for name in node.names]
        return node

    visit_Nonlocal = visit_Global
