from roamcast.limits import PROFILES, Limits


def resized(percent):
    limits = Limits("board")
    limits.resize(percent)
    return limits


def test_tables_grow_with_the_heap_but_not_past_a_hosts():
    large = resized(800)
    assert (large.custody, large.neighbours) == (96, PROFILES["host"].neighbours)


def test_what_others_rely_on_and_what_is_stored_keep_their_caps():
    for name in ("event_bytes", "interest_bytes", "publishers", "kept", "kept_bytes"):
        caps = [getattr(resized(percent), name) for percent in (25, 100, 800)]
        assert caps == [getattr(PROFILES["board"], name)] * 3


def test_the_smallest_tables_still_hold_something_and_every_subscription():
    small = resized(25)
    assert (small.transfers, small.window, small.subscriptions) == (1, 2, 16)
