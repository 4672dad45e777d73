"""Arrow's reader of logs: a line is read as JSON has it, or else is left whole for Spark."""

import json
from collections import Counter

from roamcast_tools.analysis.logs.parsing import UNPARSED
from roamcast_tools.analysis.logs.plain import sort_out
from roamcast_tools.analysis.schemas import NODE_FIELDS


def check(data):
    lines, records = Counter(filter(None, data.splitlines())), []
    for kind, rows in sort_out(data):
        if kind == UNPARSED:
            lines.subtract(rows["text"].cast("binary").to_pylist())
        else:
            for row in rows.to_pylist():
                records.append(row | {"attrs": row.get("attrs") and json.loads(row["attrs"])})
    assert min(lines.values(), default=0) >= 0
    assert sorted(map(_spelled, records)) == sorted(
        map(_spelled, map(json.loads, lines.elements()))
    )


def _spelled(record):
    known = {name: value for name, value in record.items() if value is not None}
    floats = {name: float(known[name]) + 0 for name in known if NODE_FIELDS[name] == "double"}
    return json.dumps(known | floats, sort_keys=True)


def examples():
    head = '{"v":1,"node":7,"boot":"b","n":10,"t":250,"type":'
    tails = [
        '"rx","frame":"8-c-0-5","link":"air","size":9,"events":["8-c-0","8-c-1"],"signal":-71.5}',
        '"publish","event":"e","attrs":{"a":[1,-2.5],"b":{"$bytes":"AA"},"c":true},"keep":0}',
        '"route","to":"0123abcd","peer":null}',
        '"subscribe","sub":1,"filter":"a > 1","restated":true}',
    ]
    return [f"{head}{tail}\n{head}{tails[2]}\r\n".encode() for tail in tails]
