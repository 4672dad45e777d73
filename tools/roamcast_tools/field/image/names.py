"""Turns the symbols of linked files back into the names that the source gave them.

A function or class is always defined under its own name, which is the one that a traceback shows.
A variable's name shows nowhere, and every name takes heap, so it borrows that of some attribute.
So do two globals of one file that would get the same name; with none to borrow they are numbered.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count

from roamcast_tools.field.image.linker import Linked
from roamcast_tools.field.image.symbols import SCOPES, within

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def restore(linked: Linked) -> None:
    """Renames the files' code in place."""
    nodes = (node for tree in linked.files.values() for node in ast.walk(tree))
    defined = {node.name for node in nodes if isinstance(node, _Definition)}
    names = {file: _globals(linked, file, defined) for file in linked.files}
    for file, tree in linked.files.items():
        _Rename(names, file).visit(tree)
        for name, symbol in linked.exports.get(file, {}).items():
            if names[file][symbol] != name:
                tree.body += ast.parse(f"{name} = {names[file][symbol]}").body


def _plain(symbol: str) -> str:
    return symbol.lstrip("!$").replace(":", ".").rpartition(".")[2]


def _is_global(symbol: str) -> bool:
    return ":" in symbol or symbol[0] == "!"


def _symbols(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(name) | ast.arg(name) | ast.alias(_, str(name)):
                yield name
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.ExceptHandler(_, str(name)):
                yield name
            case ast.Global(names):
                yield from names


def _globals(linked: Linked, file: str, defined: set[str]) -> dict[str, str]:
    """The name of each of a file's globals."""
    tree = linked.files[file]
    symbols = set(_symbols(ast.walk(tree)))
    meanings = defaultdict(set)
    for symbol in symbols:
        if symbol[0] not in "$.":  # a global, or a built-in that one could hide
            meanings[_plain(symbol)].add(symbol)
    for name, symbol in [*linked.exports.get(file, {}).items(), *_hiding(tree)]:
        meanings[name].add(symbol)
    for other in linked.files:
        if other.startswith(file + "."):  # importing it sets a global of its package
            meanings[other.removeprefix(file + ".").partition(".")[0]].add(other)
    taken = {*meanings, *map(_plain, symbols)}
    attributes = Counter(node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    spare = (name for name, _ in attributes.most_common() if name[:2] != "__")
    named = {*defined, *linked.exports.get(file, {}).values()}
    names = {}
    for symbol in sorted(filter(_is_global, symbols)):
        plain = _plain(symbol)
        numbered = (f"{plain}_{n}" for n in count(1))
        if len(meanings[plain]) > 1:
            name = next(each for each in chain(spare, numbered) if each not in taken)
        elif symbol in named or symbol[0] == "!" or plain[:2] == "__":
            name = plain
        else:
            name = next((each for each in spare if each not in taken), plain)
        taken.add(name)
        names[symbol] = name
    return names


def _hiding(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """The locals, each after its name, whose scope also uses a global of that name."""
    for scope in (node for node in ast.walk(tree) if isinstance(node, SCOPES)):
        of_class = isinstance(scope, ast.ClassDef)  # whose methods don't see its names
        used = set(_symbols(within(ast.iter_child_nodes(scope)) if of_class else ast.walk(scope)))
        for name in map(_plain, filter(_is_global, used)):
            if (local := ("." if of_class else "$") + name) in used:
                yield name, local


class _Rename(ast.NodeTransformer):
    def __init__(self, names: Mapping[str, Mapping[str, str]], file: str) -> None:
        self.names = names
        self.file = file

    def _new(self, symbol: str) -> str:
        return self.names[self.file].get(symbol) or _plain(symbol)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.Name():
                node.id = self._new(node.id)
            case ast.arg():
                node.arg = self._new(node.arg)
            case ast.ImportFrom(str(home), aliases) if home in self.names:
                for alias in aliases:
                    alias.name = self.names[home].get(alias.name, alias.name)
            case ast.alias(_, str(symbol)):
                node.asname = self._new(symbol)
            case ast.Global() | ast.Nonlocal():
                node.names = [self._new(symbol) for symbol in node.names]
            case ast.ExceptHandler(_, str(symbol)):
                node.name = self._new(symbol)
        return super().generic_visit(node)

    def visit_FunctionDef(self, node: _Definition) -> list[ast.stmt]:
        name, node.name = self._new(node.name), _plain(node.name)
        self.generic_visit(node)
        if name == node.name:
            return [node]
        return [node, *ast.parse(f"{name} = {node.name}; del {node.name}").body]

    visit_AsyncFunctionDef = visit_ClassDef = visit_FunctionDef
