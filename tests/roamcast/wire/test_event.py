from roamcast.wire.event import KEPT, ORDER, RECOVERY, Event, kept_slot, name_in

KEY, NAME = bytes(range(14)), bytes(range(20, 34))


def encoded(slots, route=b""):
    event = Event(KEY, 0, b"\xa0")
    for slot, value in slots.items():
        event.slots[slot] = value
    return event.encode(0, route)


def test_the_name_is_read_past_whichever_slots_an_event_has():
    for route in (b"", b"route"):
        for others in ({}, {RECOVERY: b"r"}, {ORDER: b"o"}, {RECOVERY: b"r", ORDER: b"o"}):
            assert name_in(encoded(others, route)) == KEY
            others[KEPT] = kept_slot(NAME, 0, 1000)
            assert name_in(encoded(others, route)) == NAME


def test_a_kept_event_that_is_cut_short_has_no_name():
    data = encoded({KEPT: kept_slot(NAME, 0, 1000)}, b"route")
    assert {name_in(data[:end]) for end in range(len(data))} == {b""}
