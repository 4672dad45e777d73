"""LIKE against regular expressions, and the work that it takes."""

import json
import random
import re
import sys

import pytest

from interpreter import micropython
from roamcast.filters import matches, parse
from roamcast.filters.form import LIKE, check

MATCH = """
import json, sys
from roamcast.filters import matches, parse
for line in sys.stdin:
    pattern, text = json.loads(line)
    print(int(matches(parse("x LIKE '%s'" % pattern), {"x": text})))
"""


@pytest.mark.slow
def test_both_interpreters_agree_with_a_regular_expression():
    rng = random.Random(7)
    cases = []
    for _ in range(3000):
        text = "".join(rng.choices("aabqéè€😀", k=rng.choice([0, 2, 5, 70])))
        pattern = list(text)
        for _ in range(rng.randrange(5)):
            at = rng.randrange(len(pattern) + 1)
            pattern[at : at + rng.randrange(3)] = rng.choice("%%%__aé")
        cases.append(("".join(pattern), text))
    right = [
        bool(re.fullmatch(pattern.replace("%", ".*").replace("_", "."), text))
        for pattern, text in cases
    ]
    assert 500 < sum(right) < 2500
    assert [matches(parse(f"x LIKE '{p}'"), {"x": text}) for p, text in cases] == right
    lines = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
    assert [each == "1" for each in micropython("-c", MATCH, stdin=lines).split()] == right


@pytest.mark.parametrize(
    "pieces",
    [
        [0, *[1] * 900, "b", 0],
        [0, *["a", 1] * 300, "b", 0],
        [0, *["a"] * 450, "b", 0],
        [0, *[""] * 900, "b", 0],
        [*[0, "a"] * 300, 0, "b", 0],
        [*[0] * 900, 1, "b", 0],
    ],
)
def test_the_work_is_the_texts_length_plus_the_patterns(pieces):
    filter, text = check([LIKE, "x", *pieces]), "a" * 4000
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        found = matches(filter, {"x": text})
    finally:
        sys.settrace(tracer)
    assert not found and matches(filter, {"x": text + "b"})
    assert 0 < lines < 10 * (len(text) + len(pieces))
