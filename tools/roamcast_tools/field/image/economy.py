"""Makes linked code take less heap, and leaves every name that a traceback or an error shows."""

import ast
import builtins
import re
from collections import Counter

from roamcast_tools.field.image.linker import Linked

_ONE_BYTE = 125  # a file's first 128 names take one byte at each use, and the others two


def number_parameters(linked: Linked) -> None:
    """A parameter's name is held in memory only so that it can be a keyword. Most never are."""
    trees = linked.files.values()
    keywords: set[object] = {"self"}  # which MicroPython has built in
    for node in (each for tree in trees for each in ast.walk(tree)):
        match node:
            case ast.keyword(word) | ast.Constant(word):  # text may get there through `**`
                keywords.add(word)
    public = {symbol for names in linked.exports.values() for symbol in names.values()}
    for top in (each for tree in trees for each in tree.body):
        for function in top.body if isinstance(top, ast.ClassDef) else [top]:
            private = re.match(r"\._[^_]", getattr(function, "name", ""))
            if getattr(top, "name", None) in public and not private:
                continue
            nodes = list(ast.walk(function))
            names = dict.fromkeys(n.arg for n in nodes if isinstance(n, ast.arg))
            for node in nodes:  # these can't be renamed, or would show
                for field in ("name", "asname"):
                    names.pop(getattr(node, field, ""), None)
            free = [name for name in names if name[1:] not in keywords]
            numbered = {name: f"$_{number}_" for number, name in enumerate(free)}
            for node in nodes:
                match node:
                    case ast.arg(name):
                        node.arg = numbered.get(name, name)
                    case ast.Name(name):
                        node.id = numbered.get(name, name)
                    case ast.Nonlocal(outer):
                        node.names = [numbered.get(name, name) for name in outer]


def trim_classes(linked: Linked) -> None:
    """Frees the two places in a class's table for `__module__` and `__qualname__`.

    Errors show a class's `__name__`, which is held elsewhere.
    """
    public = {symbol for names in linked.exports.values() for symbol in names.values()}
    for top in (each for tree in linked.files.values() for each in tree.body):
        if isinstance(top, ast.ClassDef) and top.name not in public:
            top.body[:0] = ast.parse("del __module__, __qualname__").body


def commonest_first(tree: ast.Module) -> None:
    """Names are numbered as they appear, so a first line, which does nothing, has the commonest."""
    uses: Counter[str] = Counter()
    of_module = {getattr(each, "name", "") for each in tree.body} | set(dir(builtins))
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(_, name) | ast.arg(name) | ast.FunctionDef(name):
                uses[name] += 1
            case ast.Name(name) if name in of_module:
                uses[name] += 1
    if len(uses) > _ONE_BYTE:
        names = [name for name, _ in uses.most_common(_ONE_BYTE)]
        tree.body[:0] = ast.parse("__name__ or __name__." + ".".join(names)).body
