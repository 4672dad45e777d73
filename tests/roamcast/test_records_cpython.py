"""What is written to a log is what `records.py` declares."""

import ast

from needs import ROOT
from roamcast import records


def test_each_field_is_declared_and_used():
    used = {name for fields, _ in records.RECORDS.values() for name in fields}
    assert used | {*records.HEAD, "restated"} == records.FIELDS.keys()


def test_each_record_that_is_noted_has_its_declared_fields():
    sources = (path for top in ("node", "firmware") for path in (ROOT / top).rglob("*.py"))
    noted = set()
    for part in (part for path in sources for part in ast.walk(ast.parse(path.read_text()))):
        match part:
            case ast.Call(ast.Attribute(attr="note" | "_note"), [ast.Constant(kind), fields]):
                noted.add(kind)
                if isinstance(fields, ast.Dict):
                    assert tuple(key.value for key in fields.keys) == records.RECORDS[kind][0]
    assert noted | {"tx", "rx"} == records.RECORDS.keys()
