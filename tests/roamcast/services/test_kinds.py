"""`urgent`, `expires` and `latest`."""

from network import Network
from portable import raises
from roamcast.errors import Busy, Refused
from roamcast.limits import Limits
from roamcast.services.saved_keys import KEPT_EVENT
from roamcast.wire import attrs, cbor
from roamcast.wire.event import Event, kept_slot
from roamcast.wire.options import pack_options
from roamcast.wire.origin import make_key, successor


def line(names="abc", **settings):
    net = Network(ciphers=[], **settings).join(*names)
    net.subscribe(names[-1])
    return net.run(20_000)


def publish(net, n, **options):
    return net["a"].publish({"n": n}, net.now, **options)


def drops(net, reason):
    return sum([net[name].status()["drops"].get(reason, 0) for name in net.nodes])


def test_an_urgent_event_is_accepted_and_sent_ahead_of_a_full_queue():
    for stack in ("adaptive", "flood"):
        net = line(stack=stack, log="off")
        with raises(Busy, "queue is full"):
            for _ in range(200):
                net.publish("a", n=0, pad="x" * 1000)
        publish(net, 1, urgent=True)
        assert 1 in net.run(70).received("c")[:3]


def test_a_program_that_marks_everything_urgent_gets_ten_a_second():
    net = line("ab", log="off")
    for n in range(500):
        publish(net.run(10), n, urgent=True)
    assert sorted(net.run(3000).received("b")) == list(range(500))
    urgent = sum([delivery.urgent for delivery in net.delivered["b"]])
    assert 55 <= urgent <= 75
    assert net["a"].status()["counters"]["demoted"] == 500 - urgent


def test_an_event_that_expires_in_a_gap_is_dropped_where_it_waits():
    net = line()
    net.cut("b", "c")
    for n in range(50):
        publish(net.run(200), n, expires=3000)
    net.join("b", "c").run(10_000)
    assert all(delivery.age_ms <= 3000 for delivery in net.delivered["c"])
    assert min(net.received("c") + [50]) >= 35
    assert drops(net, "expired") >= 35


def test_an_event_that_is_in_time_is_delivered_with_its_limit():
    net = line()
    publish(net, 1, expires=100)
    assert [delivery.expires for delivery in net.run(100).delivered["c"]] == [100]


def test_time_before_publication_counts_against_expiry():
    net = line()
    publish(net, 1, expires=1000, age=1500)
    publish(net, 2, expires=1000, age=500)
    assert net.run(3000).received("c") == [2]


def test_a_kept_event_expires_while_its_holder_is_off():
    net = line()
    net.cut("a", "b")
    publish(net, 1, keep=600_000, expires=60_000)
    publish(net, 2, keep=600_000)
    net.run(1000).crash("a")
    net.run(40_000).boot("a", off=(70_000, False))
    assert net.join("a", "b").run(15_000).received("c") == [2]
    assert net["a"].status()["kept"] == 1


def test_a_gap_brings_only_the_newest_of_each_name():
    # A relay at the break has the first, and never sees those that replace it.
    for broken, expected in (("ab", [48, 49]), ("bc", [0, 48, 49])):
        net = line()
        net.cut(*broken)
        for n in range(50):
            publish(net.run(200), n, latest="odd" if n % 2 else "even")
        assert net.join(*broken).run(10_000).received("c") == expected
        assert drops(net, "superseded") == 50 - len(expected)


def test_an_older_value_is_never_delivered_after_a_newer():
    net = line("abcde", stack="flood", log="off", loss=0.15).join("a", "e").run(60_000)
    for n in range(60):
        publish(net.run(5), n, latest="x")
    got = net.run(2000).received("e")
    assert got == sorted(got) and len(got) > 40
    assert net["e"].status()["drops"]["superseded"]


def test_two_publishers_values_of_one_name_do_not_replace_each_other():
    net = line()
    publish(net, 1, latest="x")
    net["b"].publish({"n": 2}, net.now, latest="x")
    assert sorted(net.run(100).received("c")) == [1, 2]


def test_each_new_subscription_gets_the_last_known_values_and_only_those():
    net = Network(ciphers=[]).join(*"abc").run(5000)
    for n in range(6):
        publish(net.run(100), n, keep=3_600_000, latest="odd" if n % 2 else "even")
    net.run(1000).boot("a")
    assert net.run(60_000)["a"].status()["kept"] == 2
    for name in "cca":
        number = net.subscribe(name)
        before = len(net.delivered[name])
        net.run(40_000)
        got = [(each.subscription, each.attrs["n"]) for each in net.delivered[name][before:]]
        assert got == [(number, 4), (number, 5)]


def test_options_out_of_bounds_are_refused():
    net = line()
    with raises(Refused, "up to a day"):
        publish(net, 1, expires=-1)
    with raises(Refused, "up to 64 bytes"):
        publish(net, 1, latest="x" * 65)
    with raises(Refused, "must be text"):
        publish(net, 1, latest=7)


def copy(name, key, n, delayed=0, keep=True):
    """Of a value under one name, as it might come from the air at any time."""
    kept = kept_slot(name, delayed, 3_600_000) if keep else b""
    return Event(key, 20_000, attrs.encode({"n": n}, 99), kept, b"", pack_options(0, 0, "x"))


def offer(net, *events):
    for event in events:
        net["c"].subscriptions.offer(event, "route")
    return net.received("c")


KEPT, LIVE = b"\0\0\0\0kept\0\0\0\0", b"\0\0\0\0live\0\0\0\0"


def test_a_value_that_came_while_the_disk_was_full_does_not_come_again():
    net = line()
    net["c"].report_stored(False)
    publish(net, 1, keep=600_000, latest="x")
    net.run(1000)["c"].report_stored(True)
    assert net.run(40_000).received("c") == [1]


def test_a_new_subscription_that_gets_a_stale_value_first_still_gets_the_newest():
    net = line()
    stale, newest = [copy(make_key(KEPT, n), make_key(LIVE, n), n) for n in (1, 2)]
    offer(net, stale, newest)
    net.boot("c")
    net.subscribe("c")
    assert offer(net, stale, newest, stale, newest) == [1, 2, 1, 2]


def test_values_keep_their_order_across_the_wrap_of_a_counter():
    older = copy(make_key(KEPT, 1023), make_key(LIVE, 0xFFFF), 1)
    newer = copy(make_key(successor(KEPT), 0), make_key(successor(LIVE), 0), 2)
    assert offer(line(), newer, older) == [2]


def test_a_kept_value_that_left_late_does_not_follow_the_live_one_that_replaced_it():
    older = copy(make_key(KEPT, 0), make_key(LIVE, 1), 1, delayed=40)
    assert offer(line(), copy(b"", make_key(LIVE, 2), 2, keep=False), older) == [2]


def test_a_value_that_is_refused_for_want_of_room_leaves_the_last_one():
    net = Network(ciphers=[], profile="board").join("a", "b").run(5000)
    publish(net, 1, keep=600_000, latest="x")
    for _ in range(4):
        net.publish("a", keep=600_000, n=0, pad="x" * 950)
    with raises(Busy, "wait for a subscriber"):
        net["a"].publish({"n": 2, "pad": "x" * 950}, net.now, 600_000, latest="x")
    net.run(5000).subscribe("b", "n > 0")
    assert net.run(20_000).received("b") == [1]


def test_a_saved_event_whose_options_no_slot_could_hold_is_dropped():
    net = line(stack="flood")
    record = [0, 600_000, attrs.encode({"n": 1}, 99), 0, 0, bytes(256)]
    net.stored["a"][KEPT_EVENT + make_key(KEPT, 0)] = cbor.encode(record)
    net.boot("a")
    assert drops(net.run(15_000), "bad_state") == 1


def test_an_event_that_gives_way_to_an_urgent_one_is_counted_as_lost():
    net = line("ab", profile="board")
    net["a"].limits = net["a"].context.limits = Limits("board")
    net["a"].limits.custody = 2
    for n in range(3):
        publish(net, n, urgent=n == 2)
    assert (net.run(2500).received("b"), drops(net, "displaced")) == ([2, 1], 1)


def test_a_new_subscription_on_a_board_gets_its_values_though_an_older_one_fills_the_table():
    net = line("ab", profile="board", log="off")
    for n in range(12):
        publish(net.run(200), n, keep=600_000, latest=str(n))
    number = net.run(5000).subscribe("b")
    got = [
        each.attrs["n"] for each in net.run(10_000).delivered["b"] if each.subscription == number
    ]
    assert got == list(range(12))
    assert drops(net, "values_full")
