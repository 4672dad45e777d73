"""Seeded random filters against SQLite, against each other, and under MicroPython."""

import itertools
import json
import random
import sqlite3

import pytest

from interpreter import micropython
from random_filters import (
    MIXED,
    TYPED,
    condition,
    mixed_events,
    typed_events,
)
from roamcast.errors import Refused
from roamcast.filters import clues, matches, parse
from roamcast.filters.cover import covers
from roamcast.filters.index import Index
from roamcast.filters.match import Matcher
from roamcast.wire import cbor

pytestmark = pytest.mark.slow

PARSE = """
import json, sys
from binascii import hexlify
from roamcast.errors import Refused
from roamcast.filters import matches, parse
from roamcast.wire import cbor
events = json.loads(sys.stdin.readline())
for line in sys.stdin:
    try:
        filter = parse(line[:-1])
        answer = [hexlify(cbor.encode(filter)).decode(), [matches(filter, e) for e in events]]
    except Refused as error:
        answer = str(error)
    print(json.dumps(answer))
"""


def test_filters_select_the_rows_that_sqlite_does():
    rng = random.Random(1)
    events = typed_events(rng, 40)
    database = sqlite3.connect(":memory:")
    database.executescript("PRAGMA case_sensitive_like = ON; CREATE TABLE e (id, m, n, s, t, p, q)")
    rows = [(at, *map(event.get, "mnstpq")) for at, event in enumerate(events)]
    database.executemany("INSERT INTO e VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    for _ in range(3000):
        text = condition(rng, TYPED, rng.randrange(4))
        filter = parse(text)
        expected = [at for (at,) in database.execute(f"SELECT id FROM e WHERE {text} ORDER BY id")]
        assert [at for at, event in enumerate(events) if matches(filter, event)] == expected, text
    database.close()


def test_clues_rule_out_many_events_and_none_that_matches():
    rng = random.Random(7)
    events = [(event, set(clues.of_event(event))) for event in mixed_events()]
    ruled_out = 0
    for _ in range(2000):
        text = condition(rng, MIXED, rng.randrange(4))
        filter = parse(text)
        needed = clues.of_filter(filter)
        for event, given in events:
            if given.isdisjoint(needed):
                ruled_out += 1
                assert not matches(filter, event), (text, event)
    assert ruled_out > 10_000


def test_a_covering_filter_misses_no_event_of_the_covered_one():
    rng = random.Random(2)
    events = mixed_events()
    filters = [parse(condition(rng, MIXED, rng.choice([0, 0, 1, 2]))) for _ in range(300)]
    matched = [{at for at, e in enumerate(events) if matches(filter, e)} for filter in filters]
    telling = 0
    for (wide, all_of), (narrow, some_of) in itertools.permutations(zip(filters, matched), 2):
        if covers(wide, narrow):
            assert some_of <= all_of, (wide, narrow)
            telling += bool(some_of) and len(all_of) < len(events)
    assert telling > 1000


def test_the_index_answers_as_the_scan_does_while_filters_come_and_go():
    rng = random.Random(3)
    events = mixed_events()
    scan, index = Matcher(), Index()
    wide = parse(" OR ".join(f"x = {n} AND y > {n}" for n in range(20)))
    for removing in (0.1, 0.5, 0.9, 0.1):
        for step in range(1200):
            key = rng.randrange(900)
            filter = parse(condition(rng, MIXED, rng.randrange(3))) if step % 50 else wide
            remove = rng.random() < removing
            for matcher in (scan, index):
                matcher.remove(key) if remove else matcher.add(key, filter)
            if step % 100 == 0:
                for event in rng.sample(events, 10):
                    assert index.match(event) == scan.match(event), event


def test_the_index_answers_as_the_scan_does_for_every_short_pattern():
    def words(letters):
        return ["".join(word) for n in range(5) for word in itertools.product(letters, repeat=n)]

    scan, index = Matcher(), Index()
    for key in itertools.product(("LIKE", "NOT LIKE"), words("aé%_")):
        for matcher in (scan, index):
            matcher.add(key, parse("x {} '{}'".format(*key)))
    for text in words("aé"):
        assert index.match({"x": text}) == scan.match({"x": text}), text


def test_mistyped_filters_are_parsed_or_refused_alike_on_both_interpreters():
    rng = random.Random(4)
    events = typed_events(rng, 5)
    texts = []
    for _ in range(2000):
        text = condition(rng, TYPED, rng.randrange(3))
        at = rng.randrange(len(text) + 1)
        typo = rng.choice(["", "", rng.choice("()'\"`,.-+e!<=_%é≥ ")])
        texts.append(text[:at] + typo + text[at + rng.randrange(2) :])
    lines = "\n".join([json.dumps(events, ensure_ascii=False), *texts, ""])
    answers = [json.loads(line) for line in micropython("-c", PARSE, stdin=lines).splitlines()]
    assert 400 < sum(isinstance(answer, str) for answer in answers) < 1600
    for text, answer in zip(texts, answers, strict=True):
        try:
            filter = parse(text)
            expected = [cbor.encode(filter).hex(), [matches(filter, event) for event in events]]
        except Refused as error:
            expected = str(error)
        assert answer == expected, text
