"""What is written to a log is what `records.py` declares."""

import ast
import json

from needs import ROOT
from roamcast import records
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate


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


def test_a_run_logs_only_declared_fields(tmp_path):
    simulate(build(load("demo", ["warmup=2", "duration=2", "drain=0"])), tmp_path)
    lines = (
        line for log in tmp_path.glob("nodes/*/log/*") for line in log.read_text().splitlines()
    )
    shapes = {(record["type"], *record) for record in map(json.loads, lines)}
    assert {kind for kind, *_ in shapes} >= {"tx", "rx", "neighbour", "deliver"}
    for kind, *names in shapes:
        assert names == [*records.HEAD, *records.RECORDS[kind][0]][: len(names)]
