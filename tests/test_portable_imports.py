"""The portable packages import only what a board has, and nothing that the core must be handed."""

import ast

import pytest

from needs import ROOT

CORE = {"array", "binascii", "collections", "hashlib", "heapq", "math", "struct", "sys", "roamcast"}
ALLOWED = {
    "roamcast": CORE,
    "roamcast_runtime": CORE | {"asyncio", "cryptolib", "json", "os", "roamcast_runtime"},
}
# What these import runs only on CPython. scripts/footprint.py runs a board, so a slip shows there.
HOST_ONLY = {ROOT / "node/roamcast/filters/index.py", ROOT / "node/roamcast/memory.py"}


def imports(node):
    """What a syntax tree imports when it runs, which leaves out `if TYPE_CHECKING:`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    typing_only = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if typing_only else ast.iter_child_nodes(node):
        yield from imports(child)


def forbidden(source, package):
    names = imports(ast.parse(source))
    return [name for name in names if name.partition(".")[0] not in ALLOWED[package]]


@pytest.mark.parametrize("package", ALLOWED)
def test_only_allowed_modules_are_imported(package):
    paths = set((ROOT / "node" / package).rglob("*.py")) - HOST_ONLY
    found = {str(path): forbidden(path.read_text(), package) for path in paths}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


def test_the_rule_sees_into_functions_but_not_into_typing_blocks():
    source = """
import struct
from roamcast_host import keys
if TYPE_CHECKING:
    from typing import Any
def now():
    import time
"""
    assert forbidden(source, "roamcast") == ["roamcast_host.keys", "time"]
