"""One publisher's events in the order published."""

from network import Network
from roamcast.wire.kinds import RECOVERED


def line(names="abcd", text="TRUE", **settings):
    net = Network(ciphers=[], **settings).join(*names)
    net.subscribe(names[-1], text)
    return net.run(20_000)


def late(net, name):
    return [delivery.attrs["n"] for delivery in net.delivered[name] if delivery.late]


def lose_next(net, **attrs):
    """Publishes at `a`, which can't try again for a while."""
    net.publish("a", **attrs)
    job = net["a"].stacks[0].router.custody.jobs.order[-1]
    net["a"].stacks[0].router.custody.jobs.rest(job)
    return lambda: net["a"].stacks[0].router.carrier.send(job)


def test_a_stream_keeps_its_order_over_lossy_hops():
    net = line(loss=0.2, log="off")
    for n in range(200):
        net.run(20).publish("a", n=n)
    assert net.run(10_000).received("d") == list(range(200))
    assert late(net, "d") == []


def test_subscribers_with_different_filters_each_get_their_own_in_order():
    net = Network(ciphers=[], loss=0.2, log="off").join("a", "b", "x").join("b", "y")
    net.subscribe("x", "two = 0")
    net.subscribe("y", "three = 0")
    net.run(20_000)
    for n in range(120):
        net.run(20).publish("a", n=n, two=n % 2, three=n % 3)
    assert net.run(10_000).received("x") == list(range(0, 120, 2))
    assert net.received("y") == list(range(0, 120, 3))


def test_a_missing_event_is_awaited_for_two_seconds_and_then_comes_late():
    net = line("ab")
    again = lose_next(net, n=0)
    net.publish("a", n=1)
    assert net.run(1950).received("b") == []
    assert net.run(100).received("b") == [1]
    again()
    assert (net.run(100).received("b"), late(net, "b")) == ([1, 0], [0])


def test_an_event_that_a_subscriber_does_not_want_is_not_awaited():
    net = Network(ciphers=[]).join("x", "a", "b")
    net.subscribe("x", "n = 0")
    net.subscribe("b", "n = 1")
    lose_next(net.run(20_000), n=0)
    net.publish("a", n=1)
    assert net.run(20).received("b") == [1]


def test_events_that_wait_out_a_gap_keep_their_order_however_far_apart():
    for seed in range(1, 5):
        net = line(loss=0.2, seed=seed, log="off")
        net.cut("b", "c")
        for n in range(5):
            net.publish("a", n=n)
            net.run(3000)
        assert net.join("b", "c").run(12_000).received("d") == list(range(5))


def test_events_that_a_new_filter_is_owed_come_in_order():
    net = Network(ciphers=[], loss=0.2, log="off").join(*"abcd").run(20_000)
    net.subscribe("d")
    for n in range(40):
        net.publish("a", n=n)
    assert net.run(15_000).received("d") == list(range(40))


def test_kept_events_come_in_order_after_a_gap():
    net = line(loss=0.15, log="off")
    net.cut("a", "b")
    for n in range(30):
        net.run(100).publish("a", keep=600_000, n=n)
    net.run(200_000).join("a", "b")
    assert net.run(30_000).received("d") == list(range(30))


def test_an_urgent_event_overtakes_and_what_it_overtook_is_late():
    net = line("ab")
    again = lose_next(net, n=0)
    net["a"].publish({"n": 1}, net.now, urgent=True)
    assert net.run(10).received("b") == [1]
    again()
    assert (net.run(100).received("b"), late(net, "b")) == ([1, 0], [0])


def test_a_node_that_stops_hands_over_what_it_was_holding_back():
    net = line("ab")
    lose_next(net, n=0)
    net.publish("a", n=1)
    net.run(100)["b"].wind_down()
    assert net.received("b") == [1]


def test_flooding_waits_for_nothing_but_marks_what_is_late():
    net = line("abcde", stack="flood", log="off", loss=0.15).join("a", "e").run(60_000)
    for n in range(100):
        net.run(5).publish("a", n=n)
    got = net.run(2000).received("e")
    assert late(net, "e") == [n for at, n in enumerate(got) if n < max(got[: at + 1])] != []


def test_a_new_kept_event_does_not_overtake_those_that_have_yet_to_leave():
    net = line("ab", profile="board", log="off")
    for n in range(30):
        net.run(0 if n < 10 else 25).publish("a", keep=600_000, n=n)
    assert net.run(10_000).received("b") == list(range(30))


def test_an_event_that_cannot_wait_brings_out_those_that_are_held_before_it():
    net = line("ab")
    lose_next(net, n=0)
    net.publish("a", n=1)
    net.run(100)["a"].publish({"n": 2}, net.now, expires=3)
    assert net.run(3000).received("b") == [1, 2]


def test_an_event_that_names_no_earlier_one_stays_behind_those_that_are_held():
    net = line("ab")
    lose_next(net, n=0)
    again = lose_next(net, n=1)
    net.run(1000)
    again()
    net.run(1100).publish("a", n=2)
    assert net.run(3000).received("b") == [1, 2]


def test_an_event_that_is_recovered_from_its_publisher_waits_its_turn():
    net = line("ab")
    first = lose_next(net, n=0)
    lose_next(net, n=1)
    stack = net["a"].stacks[0]
    (peer,) = stack.overlay.peers
    stack.link.forward(stack.recovery.cache[-1], b"", 0, [peer], kind=RECOVERED)
    net.run(100)
    first()
    assert net.run(100).received("b") == [0, 1]
