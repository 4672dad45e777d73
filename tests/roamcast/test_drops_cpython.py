"""`drops.py`, and so the manual, explains every reason that a node can count, and no other."""

import ast
import re

from needs import ROOT
from roamcast.drops import REASONS, WHEN_FULL
from roamcast.journal import TABLES


def reasons_in(path):
    """The words given to `drop`, to helpers that pass one on, and to `unseal`'s errors."""
    tree = ast.parse(path.read_text())
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    calls = [
        call for call in calls if re.search(r"(drop|(jobs|self)\.close)$", ast.unparse(call.func))
    ]
    for function in ast.walk(tree):
        if getattr(function, "name", "") == "unseal":
            calls += [node.exc for node in ast.walk(function) if isinstance(node, ast.Raise)]
    values = [getattr(node, "value", None) for call in calls for node in ast.walk(call)]
    return {value for value in values if isinstance(value, str)}


def test_the_reasons_explained_are_those_that_the_code_gives():
    paths = [path for part in ("node", "radio", "firmware") for path in (ROOT / part).rglob("*.py")]
    given = set().union(*map(reasons_in, paths))
    listed = " ".join(REASONS).split()
    assert {"stranger", "other_key", "no_route", "log_failed"} <= given
    assert sorted(listed) == sorted(given)


def test_each_table_that_can_be_full_has_a_drop_and_is_explained_in_the_order_of_its_bit():
    assert tuple(WHEN_FULL) == TABLES
    assert {f"{name}_full" for name in TABLES} <= set(" ".join(REASONS).split())
