import struct

from network import Random
from roamcast.ledger import Ledger


def key(origin, number):
    return struct.pack(">12sH", bytes([origin]) * 12, number)


def ledger(capacity=4):
    drops = []
    return Ledger(capacity, lambda reason, _: drops.append(reason)), drops


def test_agrees_with_a_set_inside_the_window_and_never_admits_twice():
    random = Random(5)
    book, _ = ledger()
    seen = set()
    top = 0
    for step in range(3000):
        number = max(0, step // 2 + 40 - random.getrandbits(7))
        top = max(top, number)
        new = book.add(key(1, number), 64, 0, 0)
        assert new == (number not in seen and top - number < 64)
        if new:
            seen.add(number)
    assert len(seen) > 500


def test_an_event_behind_the_window_is_counted():
    book, drops = ledger()
    assert book.add(key(1, 100), 64, 0, 0)
    assert book.add(key(1, 37), 64, 0, 0)
    assert not book.add(key(1, 36), 64, 0, 0)
    assert drops == ["too_late"]


def test_a_full_ledger_refuses_newcomers_until_an_entry_has_expired():
    book, drops = ledger(2)
    assert book.add(key(1, 0), 64, 5000, 0)
    assert book.add(key(2, 0), 64, 1000, 0)
    assert not book.add(key(3, 0), 64, 9000, 999)
    assert drops == ["publishers_full"]
    assert book.add(key(3, 0), 64, 9000, 1000)
    assert not book.add(key(1, 0), 64, 5000, 1000)
    assert len(book.entries) == 2


def test_only_the_latest_fast_publishers_have_a_wide_window():
    book, drops = ledger(8)
    for origin in range(6):
        pace = 1000 if origin == 5 else 1
        for number in range(1, 200):
            assert book.add(key(origin, number), 64, 1000 * origin + pace * number, 0, 256)
    late = [book.add(key(origin, 0), 64, 0, 0, 256) for origin in range(6)]
    assert late == [False, True, True, True, True, False]
    assert drops == ["too_late"] * 2
