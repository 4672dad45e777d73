from network import Network
from portable import raises
from roamcast.errors import Busy


def ring(size=6, **settings):
    net = Network(**settings).join(*(list(range(size)) + [0]))
    net.subscribe(2)
    return net.run(100_000)


def senders(net, since=0):
    return sorted(record["node"] for record in net.sent("event", since))


def test_an_event_takes_the_short_way_and_only_that():
    net = ring()
    net.publish(0, n=1)
    assert senders(net.run(2000)) == [0, 1]


def test_an_event_that_nobody_wants_is_never_sent():
    net = Network().join(*"abc")
    number = net.subscribe("c", "n = 1")
    net.run(3000).publish("a", n=2)
    net["c"].unsubscribe(number, net.now)
    net.run(3000).publish("a", n=1)
    assert senders(net.run(3000)) == []
    assert net["a"].status()["routes"] == []


def test_one_relay_serves_the_subscribers_that_it_can():
    net = Network().join("p", "left", "x").join("p", "right", "y").join("p", "both", "x")
    net.join("both", "y")
    net.subscribe("x")
    net.subscribe("y")
    net.run(10_000).publish("p", n=1)
    assert senders(net.run(2000)) == [net["p"].id, net["both"].id]
    assert (net.received("x"), net.received("y")) == ([1], [1])


def test_an_event_goes_round_a_broken_link_while_beacons_are_slow():
    for broken in ((0, 1), (1, 2)):
        net = ring()
        net.cut(*broken)
        net.publish(0, n=1)
        assert net.run(1000).received(2) == [1]


def test_a_subscriber_that_has_gone_is_retracted_and_costs_nothing():
    net = ring()
    net.crash(2)
    start = net.run(120_000).now
    net.publish(0, n=1)
    assert senders(net.run(30_000), start) == []
    assert [net[name].status()["routes"] for name in net.nodes] == [[]] * 5


def test_everything_arrives_over_five_hops_that_lose_three_frames_in_ten():
    net = Network(loss=0.3, log="off").join(*"abcdef")
    net.subscribe("f")
    net.run(20_000)
    for n in range(100):
        net.run(200).publish("a", n=n)
    assert sorted(net.run(20_000).received("f")) == list(range(100))


def test_a_new_subscription_is_served_from_afar_at_once():
    net = Network().join(*range(10)).run(100_000)
    net.subscribe(9, "n > 0")
    net.publish(0, n=1)
    assert net.run(1500).received(9) == [1]


def test_a_filter_that_was_missed_is_fetched():
    net = Network().join(*"abc")
    net.subscribe("c", "n = 1")
    net.run(60_000).join("new", "a").run(4000).publish("new", n=1)
    assert net.run(500).received("c") == [1]


def test_filters_too_large_for_a_board_are_widened():
    net = Network(profile="board")
    net.boot("c", profile="host")
    net.join(*"abc").subscribe("c", "n in (%s)" % ", ".join(str(n) for n in range(1000, 1100)))
    net.run(3000).publish("a", n=1099)
    net.publish("a", n=5)
    assert net.run(1000).received("c") == [1099]


def test_a_stream_waits_out_a_short_break_further_on():
    net = Network(profile="board", log="off").join(*"abc")
    net.subscribe("c")
    net.run(5000).cut("b", "c")
    accepted = 0
    for _ in range(100):
        try:
            net.publish("a", n=accepted)
            accepted += 1
        except Busy:
            pass
        net.run(50)
    assert sorted(net.join("b", "c").run(10_000).received("c")) == list(range(accepted))


def test_a_relay_with_no_route_leaves_further_events_with_their_sender():
    net = Network(log="off")
    net.boot("b", profile="board")
    net.join(*"abc").subscribe("c")
    net.run(5000).cut("b", "c")
    for n in range(60):
        net.publish("a", n=n)
    net.run(3000).join("b", "c")
    assert sorted(net.run(10_000).received("c")) == list(range(60))


def test_fewer_events_are_in_flight_if_each_takes_many_fragments():
    net = Network(mtu=250, log="off").join(*"ab")
    net.subscribe("b")
    net.run(5000)
    with raises(Busy, "queue is full"):
        for _ in range(40):
            net.publish("a", text="x" * 4000)


def test_events_for_a_subscriber_that_has_gone_do_not_hold_up_its_successor():
    net = Network(profile="board").join("a", "b")
    net.subscribe("b")
    net.run(5000).crash("b")
    net.publish("a", n=0)
    net.run(4000)
    while net["a"].publisher.ready():
        net.publish("a", n=0)
    net.run(2000).boot("b")
    net.subscribe("b")
    net.run(1000).publish("a", n=100)
    assert net.run(1000).received("b") == [100]


def test_a_board_keeps_the_nearest_of_more_offers_than_it_has_room_for():
    net = Network(profile="board", log="off", ciphers=[])
    for far in range(8):
        net.join("a", far)
    net.join("a", "near", "c").subscribe("c")
    gradients = net.run(10_000)["a"].stacks[0].router.gradients
    gradient = gradients.table.get(net["c"].context.tag)
    for turn, peer in enumerate(sorted(gradients.peers, key=lambda peer: peer.id)[:8]):
        gradients.offer(gradient, peer, gradient.best[0] + 1, 12 - turn)
    assert sorted(offer & 0xFF for offer in gradient.offers.values()) == [4, 5, 6, 7, 8, 9]
    assert gradient.next.id == net["near"].id


def restart(net, name):
    net[name].bind("adaptive", None, net[name].links, net.now)
    return net


def test_a_subscriber_that_restarts_its_stack_alone_can_still_change_its_filter():
    net = Network().join(*"abc")
    for n in range(3):
        net.run(2000).subscribe("c", "n = %d" % n)
    restart(net.run(60_000), "c").subscribe("c", "n = 7")
    net.run(5000).publish("a", n=7)
    assert net.run(2000).received("c") == [7]


def test_a_subscriber_that_restarts_its_stack_alone_is_found_by_a_longer_way():
    net = restart(ring(), 2).run(5000)
    net.cut(1, 2)
    net.publish(1, n=1)
    assert net.run(10_000).received(2) == [1]


def test_a_filter_that_ends_with_a_restart_of_the_stack_is_retracted():
    net = ring()
    net[2].unsubscribe(1, net.now)
    restart(net, 2).run(5000).publish(0, n=1)
    assert senders(net.run(2000)) == []


def test_a_publisher_or_relay_that_restarts_its_stack_alone_learns_the_routes_again():
    for name, within in ((0, 30_000), (1, 5000)):  # a publisher must wait for a beacon
        net = restart(ring(), name)
        net.run(5000).publish(0, n=1)
        assert net.run(within).received(2) == [1]
