"""Keeps the code that can be reached, and joins the modules into as few files as it can.

Every file pays for its own table of names, in flash and on the heap. So the core is one file, and
a module that is imported on demand shares its file with the helpers that only it uses.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass

from roamcast_tools.field.image.contents import BESIDE
from roamcast_tools.field.image.symbols import Program

CORE = "roamcast"


@dataclass
class Linked:
    files: dict[str, ast.Module]  # by the name under which each is imported
    exports: dict[str, dict[str, str]]  # for each file, its symbols by their public names


def link(program: Program, public: Mapping[str, Collection[str]], core: Collection[str]) -> Linked:
    """Keeps the `public` globals, and all that these use."""
    exports = {
        module: {name: program.member(module, name) for name in names}
        for module, names in public.items()
    }
    roots = [symbol for names in exports.values() for symbol in names.values()]
    bodies = _reachable(program, roots)
    needs = {module: _needs(body) - {module} for module, body in bodies.items()}
    fetched = {name for body in bodies.values() for part in body for name in _fetched(part)}
    homes = _homes(needs, core, set(map(_module, fetched)) | set(public))
    nodes = (node for body in bodies.values() for part in body for node in ast.walk(part))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    moved = _flattened(program, set(homes.values()) - set(public) - texts)
    homes = {module: moved.get(home, home) for module, home in homes.items()}
    places = {part: homes[module] for module in _in_order(needs, needs) for part in bodies[module]}
    _follow_users(places, {*roots, *fetched}, program.variables)
    homes |= {_defines(part): file for part, file in places.items() if ":" in _defines(part)}
    files = {}
    for name in sorted({file for part, file in places.items() if not _is_idle(part)} | {*exports}):
        body = [statement for statement, file in places.items() if file == name]
        body[:0] = _libraries(body, places)
        files[name] = _file(name, body, exports.get(name, {}).values(), homes)
    return Linked(files, exports)


def _mentions(node: ast.AST) -> Iterator[str]:
    """The names that a piece of code reads."""
    for each in ast.walk(node):
        match each:
            case ast.Name(name, ast.Load() | ast.Del()):
                yield name
            case ast.Global(names):
                yield from names


def _fetched(node: ast.AST) -> Iterator[str]:
    """The globals that a piece of code imports on demand."""
    return (e.name for e in ast.walk(node) if isinstance(e, ast.alias) and ":" in e.name)


def _module(symbol: str) -> str:
    """Which module defines a global; empty for any other name."""
    return symbol.rpartition(":")[0]


def _defines(statement: ast.stmt) -> str:
    """The one name that a statement is there to define; empty if it may do more."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return alias.asname or ""
        case ast.Assign([ast.Name(name)], value):
            return "" if any(isinstance(each, ast.Call) for each in ast.walk(value)) else name
    return ""


def _reachable(program: Program, roots: Iterable[str]) -> dict[str, list[ast.stmt]]:
    """The statements of each module that are needed. A class is kept whole."""
    used = {*roots, ""}
    read: set[ast.stmt] = set()
    while True:
        bodies = {
            module: [each for each in program.tree(module).body if _defines(each) in used]
            for module in sorted({_module(name) for name in used} - {""})
        }
        unread = {statement for body in bodies.values() for statement in body} - read
        if not unread:
            return bodies
        for statement in unread:
            used.update(_mentions(statement), _fetched(statement))
        read |= unread


def _needs(body: list[ast.stmt]) -> set[str]:
    """The modules whose globals some code uses, other than by importing them on demand."""
    return {_module(name) for statement in body for name in _mentions(statement)} - {""}


def _in_order(needs: Mapping[str, set[str]], starts: Iterable[str]) -> list[str]:
    """Some modules and all that they need, each after what it needs."""
    order = []
    seen = set()

    def visit(module: str) -> None:
        if module not in seen and module in needs:
            seen.add(module)
            for other in sorted(needs[module]):
                visit(other)
            order.append(module)

    for start in starts:
        visit(start)
    return order


def _homes(needs: Mapping[str, set[str]], core: Iterable[str], apart: set[str]) -> dict[str, str]:
    """The file that each module goes into. Outside the core, those `apart` have their own."""
    homes = dict.fromkeys(_in_order(needs, core), CORE)
    for module in reversed(_in_order(needs, needs)):  # users come before what they use
        users = {homes.get(user) for user in needs if module in needs[user]}
        only = users.pop() if len(users) == 1 and module not in apart else None
        homes.setdefault(module, BESIDE.get(module) or only or module)
    return homes


def _follow_users(places: dict[ast.stmt, str], fixed: set[str], variables: set[str]) -> None:
    """Moves each function that only one file uses into that file, unless its place is `fixed`.

    Then it is loaded only with its users, and a file of shared helpers may not be needed at all.
    """
    mentions = {statement: set(_mentions(statement)) for statement in places}
    defined = Counter(_defines(statement) for statement in places)
    # Imports that aren't plain statements, as within a `try`, can't be repeated in another file.
    bound = variables | {n for each in mentions.values() for n in each if n[0] == "!"} - {*defined}
    movable = [
        each
        for each in places
        if isinstance(each, ast.FunctionDef) and not each.decorator_list and defined[each.name] == 1
        if each.name not in fixed | variables and not mentions[each] & bound
    ]
    while True:
        before = dict(places)
        for function in movable:
            users = [each for each in places if function.name in mentions[each]]
            files = {places[user] for user in users if user is not function}
            if len(files) == 1:
                places[function] = files.pop()
        if places == before:
            return


def _flattened(program: Program, files: Collection[str]) -> dict[str, str]:
    """New names, at the top of their packages, for files that nothing asks for by name.

    Every package on the way to a file would be loaded with it, and stay on the heap.
    """
    paths = {file: file.split(".") for file in files if file.count(".") > 1}
    lasts = Counter(parts[-1] for parts in paths.values())
    moved: dict[str, str] = {}
    for file, (package, *parts) in sorted(paths.items()):
        for length in range(1 if lasts[parts[-1]] == 1 else 2, len(parts) + 1):
            name = f"{package}.{'_'.join(parts[-length:])}"
            if name not in moved.values() and not program.sources.path(name):
                moved.setdefault(file, name)
    return moved


def _is_idle(statement: ast.stmt) -> bool:
    """Whether it is no reason for a file to exist."""
    return isinstance(statement, ast.Pass) or _defines(statement)[:1] == "!"


def _libraries(body: list[ast.stmt], statements: Iterable[ast.stmt]) -> list[ast.stmt]:
    """The imports from MicroPython's library that functions have left behind in other files."""
    lacking = {name for each in body for name in _mentions(each) if name[0] == "!"}
    lacking -= set(map(_defines, body))
    return [deepcopy(each) for each in statements if _defines(each) in lacking]


def _home(symbol: str, homes: Mapping[str, str]) -> str | None:
    return homes.get(symbol if ":" in symbol and symbol in homes else _module(symbol))


def _file(
    name: str, body: list[ast.stmt], exported: Collection[str], homes: dict[str, str]
) -> ast.Module:
    """A file's code, with imports for what other files define."""
    unique: dict[object, ast.stmt] = {}  # many modules import struct
    for statement in body:
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        unique.setdefault(ast.unparse(statement) if is_import else statement, statement)
    tree = ast.Module(list(unique.values()), [])
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            node.module = _home(node.names[0].name, homes) or node.module
    wanted: dict[str, list[ast.alias]] = {}
    for symbol in sorted({*_mentions(tree), *exported}):
        if (home := _home(symbol, homes) or name) != name:
            wanted.setdefault(home, []).append(ast.alias(symbol, symbol))
    tree.body[:0] = [ast.ImportFrom(home, aliases, 0) for home, aliases in sorted(wanted.items())]
    return tree
