"""`adaptive` among more subscribers than have active routes, or than its tables hold at all."""

from network import Network
from portable import slow
from roamcast.limits import Limits

SIDE = 6
BASE, CORNER = 0, SIDE * SIDE - 1


def grid(subscriber_bytes=None, **settings):
    """The base wants readings, and each of the other 35 its own commands."""
    net = Network(**dict({"profile": "board", "log": "off", "ciphers": []}, **settings))
    for line in range(SIDE):
        net.join(*range(line * SIDE, (line + 1) * SIDE))
    for line in range(SIDE):
        net.join(*range(line, SIDE * SIDE, SIDE))
    for name in net.names:
        if subscriber_bytes:
            net[name].context.limits = limits = Limits("board")
            limits.subscriber_bytes = subscriber_bytes
        net.subscribe(
            name, "kind = 'command' AND to IN (0, %d)" % name if name else "kind = 'reading'"
        )
    return net.run(45_000)


def router(net, name):
    return net[name].stacks[0].router


def carriers(net, publisher, **attrs):
    """How many nodes send an event on."""
    before = len(net.frames)
    net.publish(publisher, mark="follow me", **attrs)
    return len({name for _, name, frame in net.run(3000).frames[before:] if b"follow me" in frame})


def test_a_quiet_subscriber_is_reached_by_the_short_way_and_is_in_no_beacon():
    net = grid()
    table = router(net, BASE).gradients.table
    assert (len(table), len(table.active)) == (35, 0)
    assert len(net[BASE].status()["routes"]) == 35
    assert carriers(net, BASE, kind="command", to=CORNER, n=1) == 10
    assert net.received(CORNER) == [1]
    assert list(table.active) == [net[CORNER].context.tag]
    assert carriers(net, CORNER, kind="other") == 0


def test_a_quiet_route_is_mended_when_an_event_needs_it():
    net = grid()
    net.cut(CORNER, CORNER - 1)
    net.crash(1)
    net.publish(BASE, kind="command", to=CORNER, n=1)
    net.publish(BASE, kind="command", to=2, n=2)
    net.run(15_000)
    assert (net.received(CORNER), net.received(2)) == ([1], [2])


@slow
def test_a_quiet_subscriber_that_has_gone_is_forgotten():
    net = grid()
    net.crash(CORNER)
    net.run(660_000)  # up to five rounds to retract it, five minutes, and a round
    assert {len(router(net, name).gradients.table) for name in net.nodes} == {34}


def test_a_newcomer_soon_knows_every_subscriber():
    net = grid().join("new", BASE).run(8000)
    assert len(router(net, "new").gradients.table) == 36
    net.publish("new", kind="command", to=CORNER, n=1)
    assert net.run(2000).received(CORNER) == [1]


@slow
def test_a_kept_event_finds_a_quiet_subscriber_that_comes_back():
    net = grid()
    net.cut(CORNER, CORNER - 1)
    net.cut(CORNER, CORNER - SIDE)
    net.publish(BASE, keep=600_000, kind="command", to=CORNER, n=1)
    net.run(100_000).join(CORNER, CORNER - 1)
    assert net.run(30_000).received(CORNER) == [1]


def test_a_filter_that_was_missed_in_an_unnoticed_outage_is_fetched_in_time():
    net = grid().join("new", BASE).run(40_000)
    net.cut("new", BASE)
    net.subscribe(CORNER, "kind = 'news'")
    net.run(12_000).join("new", BASE)
    for n in range(10):
        net.run(2000).publish("new", kind="news", n=n)
    assert sorted(net.run(20_000).received(CORNER)) == list(range(10))


@slow
def test_a_kept_event_that_all_want_rests_once_all_have_it():
    net = grid()
    net.publish(BASE, keep=200_000, kind="command", to=0, n=1)
    resent = net.run(60_000)[BASE].status()["counters"].get("resent")
    status = net.run(150_000)[BASE].status()
    assert [net.received(name) for name in range(1, CORNER + 1)] == [[1]] * 35
    assert status["counters"].get("resent") == resent and "unclaimed" not in status["drops"]


@slow
def test_a_new_named_subscription_gets_a_kept_event_that_its_quiet_node_has_had():
    net = grid()
    net.publish(BASE, keep=600_000, kind="command", to=0, n=1)
    net.run(60_000)
    for name in range(1, CORNER + 1):
        net.subscribe(name, "kind = 'command'", durable=True, name=b"later")
    net.run(60_000)
    assert [net.received(name) for name in range(1, CORNER + 1)] == [[1, 1]] * 35


def test_an_event_that_all_want_goes_by_chance_and_the_next_does_not():
    for publisher in ("board", "host"):  # a host names them all, which is too many for its relays
        net = grid()
        net.boot("new", profile=publisher)
        net.join("new", BASE).run(10_000).publish("new", kind="command", to=0, n=1)
        net.run(5000)
        assert [net.received(name) for name in range(1, CORNER + 1)] == [[1]] * 35
        assert carriers(net, CORNER, kind="reading") == 10


def test_an_event_that_all_want_waits_for_its_publisher_to_be_heard():
    net = grid().join("new", BASE).run(10_000)
    net.cut("new", BASE)
    net.publish("new", kind="command", to=0, n=1)
    net.run(3000).join("new", BASE).run(15_000)
    assert [net.received(name) for name in range(1, CORNER + 1)] == [[1]] * 35


@slow
def test_a_full_table_floods_only_what_those_turned_away_could_want():
    net = grid(subscriber_bytes=400).run(300_000)
    assert any("subscribers" in net[name].status()["full"] for name in net.names)
    assert router(net, BASE).gradients.table.quiet.size <= 400
    assert carriers(net, CORNER, kind="reading", n=0) == 10
    assert carriers(net, CORNER, kind="other") == 0
    for name in range(1, CORNER + 1):
        net.run(500).publish(BASE, kind="command", to=name, n=name)
    net.run(3000)
    assert [net.received(name) for name in net.names] == [[name] for name in net.names]


def test_a_newcomer_hears_of_the_cut_at_once():
    net = grid(subscriber_bytes=400).join("new", BASE).run(3000)
    for name in range(26, CORNER + 1):
        net.run(300).publish("new", kind="command", to=name, n=name)
    net.run(5000)
    assert [net.received(name) for name in range(26, CORNER + 1)] == [[n] for n in range(26, 36)]


@slow
def test_the_cut_ends_when_there_is_room_again():
    net = grid(subscriber_bytes=400)
    assert not router(net, BASE).informed()
    for name in net.names:
        net[name].context.limits.subscriber_bytes = 4000
    net.run(360_000)
    assert all(router(net, name).informed() for name in net.names)
    assert len(router(net, BASE).gradients.table) == 35


def test_chance_is_silent_where_everybody_was_in_range_of_the_first_copy():
    net = Network(log="off", ciphers=[]).join(*"abca").join(*"cd").run(20_000)
    router(net, "a").gradients._cut().hear(b"\0\0")
    net.run(5000).publish("a", n=1)  # which has them all name their peers
    before = len(net.run(2000).frames)
    carriers(net, "a")
    senders = [name for _, name, frame in net.frames[before:] if b"follow me" in frame]
    assert senders == ["a", "c", "c", "c"]  # c has d behind it, who need not answer
