import math

import pytest

from roamcast.errors import Refused
from roamcast.filters import matches, parse
from roamcast_host.jsonform import dumps, loads


def test_every_kind_of_value_survives():
    attrs = {"b": b"\0\1", "list": [b"", 1, "é"], "big": 2**63 - 1, "f": 1.0, "yes": True}
    assert repr(loads(dumps(attrs))) == repr(attrs)


def test_infinity_is_written_as_json_allows():
    attrs = {"low": -math.inf, "word": 'a\\" Infinity', "high": [math.inf]}
    assert dumps(attrs) == '{"low":-1e999,"word":"a\\\\\\" Infinity","high":[1e999]}'
    assert loads(dumps(attrs)) == attrs


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a": }', "column 7"),
        (b'{"a": "\xff"}', "UTF-8 at byte 8"),
        (b"[1]", "a JSON object"),
        (b'{"a": {"$bytes": "!"}}', "base64"),
        (b'{"a": {"$bytes": 5}}', "base64"),
        (b"[" * 60000, "too deeply"),
        (b"1" * 5000, "too long a number"),
        (b'{"a.b": 1, "a": {"b": 2}}', "'a.b' is given twice"),
        (b'{"%s": [%s{}]}' % (b"n" * 30000, b"{}," * 9000), "an event takes at most 4096 bytes"),
    ],
    ids=range(9),
)
def test_bad_lines_are_refused_with_the_cause(line, cause):
    with pytest.raises(Refused, match=cause):
        loads(line)


@pytest.mark.parametrize(
    ("line", "attrs"),
    [
        ('{"air": {"t": 2, "wind": {"to": [1, 2]}}}', {"air.t": 2, "air.wind.to": [1, 2]}),
        ('{"a": null, "b": NaN, "c": nan, "d": -nan, "e": {}, "f": {"g": null}}', {}),
        ('{"a": 0, "b": false, "c": "", "d": []}', {"a": 0, "b": False, "c": "", "d": []}),
        ('{"nan": "a \\" nan"}', {"nan": 'a " nan'}),
        ('{"phase": [230, null, 231]}', {"phase.0": 230, "phase.2": 231}),
        ('{"probes": [{"t": 1}, [2]]}', {"probes.0.t": 1, "probes.1": [2]}),
        ('{"key": {"raw": {"$bytes": "AA=="}}}', {"key.raw": b"\0"}),
    ],
)
def test_nested_names_are_joined_and_what_has_no_value_is_left_out(line, attrs):
    assert repr(loads(line)) == repr(loads(line.encode())) == repr(attrs)


def test_a_filter_names_a_nested_value():
    event = loads('{"SHT31": {"in": 1}, "probes": [{"e": 2}], "DS-1": {"t": 3}}')
    assert matches(parse("SHT31.in = 1 AND probes.0.e = 2 AND `DS-1.t` = 3"), event)
