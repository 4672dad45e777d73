"""Writes comprehensions out as loops, in the functions that have them.

To MicroPython each is a function of its own, which takes about 60 bytes more than a loop, and
every local that it reads needs a cell at each call.
"""

import ast
from collections.abc import Iterator
from itertools import count

from roamcast_tools.field.image.symbols import within

_Comprehension = ast.ListComp | ast.DictComp | ast.GeneratorExp
_Block = list[ast.stmt]

# The expression that each kind of statement evaluates first, and once.
_FIRST = {
    ast.Assign: "value",
    ast.AugAssign: "value",
    ast.Expr: "value",
    ast.Return: "value",
    ast.If: "test",
    ast.For: "iter",
}


def write_out(tree: ast.Module) -> None:
    """Leaves generators and coroutines alone, whose locals would hold a list for as long as they
    live, and all within a `try`, whose handler may need the memory of an unfinished one.
    """
    nodes = list(ast.walk(tree))
    shared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
        if not any(isinstance(n, ast.Yield | ast.YieldFrom) for n in within(function.body)):
            function.body = _block(function.body, shared)
    ast.fix_missing_locations(tree)


def _block(body: _Block, shared: set[str]) -> _Block:
    block: _Block = []
    for statement in body:
        if isinstance(statement, ast.If | ast.For | ast.While):
            statement.body = _block(statement.body, shared)
            statement.orelse = _block(statement.orelse, shared)
        block += _Writer(shared).statement(statement)
    return block


def _loop_of(node: ast.AST) -> _Comprehension | None:
    """The comprehension that this is, or the generator that it uses up."""
    found: _Comprehension
    match node:
        case ast.Call(ast.Name("any" | "all"), [ast.GeneratorExp(_, [_]) as generator], []):
            found = generator
        case ast.ListComp() | ast.DictComp():
            found = node
        case _:
            return None
    # These could outlive the loop and still read its variables, which other loops use again.
    inner = [each for each in ast.walk(found) if each is not found]
    return None if any(isinstance(each, ast.Lambda | ast.GeneratorExp) for each in inner) else found


def _has_loop(node: ast.AST) -> bool:
    return any(map(_loop_of, ast.walk(node)))


def _operands(node: ast.expr) -> list[ast.expr]:
    """In the order of evaluation; none if that is less plain. A method's object stands for it."""
    match node:
        case ast.Call(function, arguments, keywords) if all(each.arg for each in keywords):
            first = function.value if isinstance(function, ast.Attribute) else function
            operands = [first, *arguments, *(each.value for each in keywords)]
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) | ast.Subscript(left, right):
            operands = [left, right]
        case ast.UnaryOp(_, only) | ast.Attribute(only):
            operands = [only]
        case ast.Tuple(items) | ast.List(items):
            operands = items
        case _:
            operands = []
    return [] if any(isinstance(each, ast.Starred) for each in operands) else operands


class _Replace(ast.NodeTransformer):
    def __init__(self, new: dict[ast.AST, ast.expr]) -> None:
        self.new = new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new.get(node) or self.generic_visit(node)


def _set(name: ast.Name, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name.id, ast.Store())], value)


class _Writer:
    """For one statement. The next uses the same locals again, which keeps call frames small."""

    def __init__(self, shared: set[str]) -> None:
        self.shared = shared  # variables that a call may change
        self.locals: Iterator[ast.Name] = (ast.Name(f"$_{n}_l", ast.Load()) for n in count())

    def statement(self, statement: ast.stmt) -> _Block:
        field = _FIRST.get(type(statement), "")
        value = getattr(statement, field, None)
        if not value or any(isinstance(each, ast.NamedExpr) for each in ast.walk(value)):
            return [statement]
        if isinstance(statement, ast.AugAssign) and not self._steady(statement.target):
            return [statement]
        before: _Block = []
        setattr(statement, field, self._value(value, before))
        return [*before, statement]

    def _steady(self, node: ast.expr) -> bool:
        """Whether it has the same value after a loop as before."""
        if isinstance(node, ast.Name):
            return node.id not in self.shared
        return isinstance(node, ast.Constant)

    def _value(self, node: ast.expr, before: _Block) -> ast.expr:
        """What is left of an expression, once its loops have been added to `before`."""
        if not _has_loop(node):
            return node
        if comprehension := _loop_of(node):
            return self._loop(node, comprehension, before)
        if isinstance(node, ast.BoolOp | ast.IfExp):
            return self._choice(node, before)
        operands = _operands(node)
        last = max((at for at, each in enumerate(operands) if _has_loop(each)), default=-1)
        new: dict[ast.AST, ast.expr] = {}
        for at, operand in enumerate(operands[: last + 1]):
            value = new[operand] = self._value(operand, before)
            if at < last and not self._steady(value):
                new[operand] = local = next(self.locals)
                before.append(_set(local, value))
        _Replace(new).generic_visit(node)
        return node

    def _choice(self, node: ast.BoolOp | ast.IfExp, before: _Block) -> ast.expr:
        result = next(self.locals)
        if isinstance(node, ast.IfExp):
            test = self._value(node.test, before)
            branches = [self.statement(_set(result, each)) for each in (node.body, node.orelse)]
            before.append(ast.If(test, *branches))
            return result
        before += self.statement(_set(result, node.values[0]))
        undecided = result if isinstance(node.op, ast.And) else ast.UnaryOp(ast.Not(), result)
        rest = ast.BoolOp(node.op, node.values[1:]) if node.values[2:] else node.values[1]
        before.append(ast.If(undecided, self.statement(_set(result, rest)), []))
        return result

    def _loop(self, node: ast.expr, loop: _Comprehension, before: _Block) -> ast.expr:
        outermost = loop.generators[0]
        source, outermost.iter = self._value(outermost.iter, before), ast.Constant(None)
        self._rename_variables(loop)
        outermost.iter = source
        result = next(self.locals)
        start, step = _parts(node, result)
        body = self.statement(step)
        for each in reversed(loop.generators):
            for condition in reversed(each.ifs):
                body = self.statement(ast.If(condition, body, []))
            body = self.statement(ast.For(each.target, each.iter, body, []))
        before += [_set(result, start), *body]
        return result

    def _rename_variables(self, loop: _Comprehension) -> None:
        """They must not touch the function's own of the same names."""
        new: dict[str, str] = {}
        for node in (node for each in loop.generators for node in ast.walk(each.target)):
            if isinstance(node, ast.Name) and node.id not in new:
                new[node.id] = next(self.locals).id
        for node in ast.walk(loop):
            if isinstance(node, ast.Name):
                node.id = new.get(node.id, node.id)


def _parts(node: ast.expr, result: ast.Name) -> tuple[ast.expr, ast.stmt]:
    """The result before the first item, and what to do for each."""
    match node:
        case ast.ListComp(item):
            append = ast.Attribute(result, "append", ast.Load())
            return ast.List([], ast.Load()), ast.Expr(ast.Call(append, [item], []))
        case ast.DictComp(key, value):  # MicroPython works out the value first in both forms
            return ast.Dict([], []), ast.Assign([ast.Subscript(result, key, ast.Store())], value)
        case ast.Call(ast.Name(name), [ast.GeneratorExp(item)]):
            settles = item if name == "any" else ast.UnaryOp(ast.Not(), item)
            found = [_set(result, ast.Constant(name == "any")), ast.Break()]
            return ast.Constant(name == "all"), ast.If(settles, found, [])
    raise AssertionError(ast.dump(node))
