from network import Network
from roamcast.services.carrying.policy import TICKETS
from roamcast.services.saved_keys import COPY

HOUR = 3_600_000


def apart(*names, **settings):
    """Nodes that don't hear each other. The last subscribes to everything."""
    net = Network(**dict({"log": "off", "ciphers": [], "mtu": 250}, **settings))
    for name in names:
        net.join(name)
    net.subscribe(names[-1])
    return net.run(1000)


def meet(net, a, b, ms=12_000):
    net.join(a, b).run(ms).cut(a, b)
    return net.run(15_000)


def keep(net, name, numbers, lifetime=HOUR, **options):
    return [net[name].publish({"n": n}, net.now, lifetime, **options) for n in numbers]


def carried(net, name):
    return net[name].status()["carried"]


def test_a_mule_brings_events_to_a_subscriber_that_nobody_had_heard_of():
    for stack in ("adaptive", "epidemic-dtn", "spray-and-wait"):
        net = apart("sensor", "mule", "base", stack=stack, loss=0.1)
        began, ids = net.now, keep(net, "sensor", range(20))
        meet(net.run(10_000), "sensor", "mule")
        came = net.now
        assert meet(net, "mule", "base").received("base") == list(range(20))
        for delivery, name in zip(net.delivered["base"], ids):
            assert (delivery.id, delivery.source, delivery.late) == (name, 0, False)
            assert came - began - 100 <= delivery.age_ms <= came - began + 12_000


def test_receipts_come_back_through_a_chain_and_clear_the_copies():
    net = apart("far", "middle", "near", "mule", "base", profile="board")
    net.join("far", "middle", "near")
    meet(net, "mule", "base").run(60_000)
    keep(net, "far", range(64))
    meet(net, "mule", "near", 25_000)
    assert [carried(net, name) for name in ("middle", "near", "mule")] == [64] * 3
    assert meet(net, "mule", "base").received("base") == list(range(64))
    assert carried(net, "mule") == 0
    meet(net, "mule", "near")
    assert not any(key[:1] == COPY for name in net.names for key in net.stored[name])
    keep(net, "far", range(64))  # which has room again
    assert "kept_full" not in net["far"].status()["drops"]


def test_a_mule_that_was_parked_beside_the_publisher_all_along_takes_copies():
    net = apart("sensor", "mule", "base").join("sensor", "mule").run(5000)
    keep(net, "sensor", [1])
    net.run(10_000).cut("sensor", "mule")
    assert meet(net, "mule", "base").received("base") == [1]


def test_a_carrier_hands_over_by_the_router_to_a_subscriber_some_hops_away():
    net = apart("sensor", "mule", "edge", "relay", "base").join("edge", "relay", "base")
    keep(net, "sensor", range(5))
    meet(net.run(10_000), "sensor", "mule")
    assert meet(net, "mule", "edge").received("base") == list(range(5))
    assert carried(net, "mule") == 0


def test_an_event_that_a_near_subscriber_has_is_still_carried_to_a_far_one():
    net = apart("sensor", "display", "mule", "base").join("sensor", "display")
    net.subscribe("display")
    keep(net.run(3000), "sensor", [1])
    meet(net, "mule", "base").run(120_000)
    meet(net, "mule", "sensor")
    assert meet(net, "mule", "base").received("base") == net.received("display") == [1]


def test_a_copy_outlasts_a_restart_with_its_true_age_or_says_that_it_is_unknown():
    for off in ((HOUR, False), (0, True)):
        net = apart("sensor", "mule", "base")
        began = net.now
        keep(net, "sensor", [1])
        meet(net.run(10_000), "sensor", "mule").crash("mule")
        net.boot("mule", off=off)
        (delivery,) = meet(net, "mule", "base").delivered["base"]
        assert delivery.age_bound == off[1]
        assert off[0] + 20_000 < delivery.age_ms < off[0] + net.now - began


def test_a_carrier_that_loses_its_state_loses_nothing_and_two_deliver_nothing_twice():
    net = apart("sensor", "one", "two", "base")
    keep(net, "sensor", range(3))
    meet(net.run(10_000), "sensor", "one").boot("one", state=False)
    for mule in ("one", "two"):
        assert carried(meet(net, "sensor", mule), mule) == 3
    for mule in ("one", "two"):
        assert carried(meet(net, mule, "base"), mule) == 0
    assert net.received("base") == [0, 1, 2]


def test_no_more_copies_are_made_than_there_are_tickets():
    for stack, options, most in (("adaptive", None, TICKETS), ("spray-and-wait", {"copies": 5}, 5)):
        names = list(range(30))
        net = Network(log="off", ciphers=[], stack=stack, options=options)
        for name in names:
            net.join(name)
        keep(net.run(4000), 0, [1])
        net.run(8000)
        for step in (16, 8, 4, 2, 1):  # every holder meets a node that has no copy
            pairs = [(a, a + step) for a in range(0, 30 - step, 2 * step)]
            for pair in pairs:
                net.join(*pair)
            net.run(5000).hears.clear()
        cargoes = [each.cargo for each in [net[name].on_demand.carrying for name in names] if each]
        tickets = [parcel.tickets for cargo in cargoes for parcel in cargo.parcels()]
        assert sum(tickets) == most and min(tickets) == 1 and len(tickets) >= 5


def test_epidemic_routing_keeps_to_its_hop_count():
    net = apart(*"abcde", stack="epidemic-dtn", options={"hops": 3}).join(*"abcde")
    net.subscribe("d")
    keep(net, "a", [1])
    net.run(8000)
    assert [carried(net, name) for name in "bcd"] == [1, 1, 0]
    assert (net.received("d"), net.received("e")) == ([1], [])


def test_a_full_carrier_takes_no_more_and_still_accepts_its_own_events():
    net = apart("sensor", "base")
    net.boot("mule", profile="board")
    keep(net, "sensor", range(100))
    assert carried(meet(net.run(10_000), "sensor", "mule"), "mule") == 64
    keep(net, "mule", range(100, 164))
    assert sorted(meet(net, "mule", "base").received("base")) == list(range(64)) + list(
        range(100, 164)
    )
    meet(net, "sensor", "mule")
    assert len(meet(net, "mule", "base").received("base")) == 164


def test_copies_for_a_subscriber_that_has_left_for_good_make_room_for_new_events():
    net = apart("sensor", "laptop", "base")
    net.subscribe("laptop")
    net.boot("mule", profile="board")
    meet(meet(net, "mule", "laptop"), "mule", "base").crash("laptop")
    for lap in range(4):
        keep(net.run(30_000), "sensor", range(40 * lap, 40 * lap + 40))
        meet(meet(net.run(8000), "mule", "sensor"), "mule", "base")
        assert sorted(net.received("base")) == list(range(40 * lap + 40))


def test_a_node_that_has_opted_out_carries_nothing_but_is_carried_for():
    net = apart("mule", "base")
    for name in ("sensor", "idler", "base"):
        net.boot(name, options={"carry": False})
    net.subscribe("base")
    keep(net, "sensor", [1])
    meet(net.run(10_000), "sensor", "idler")
    assert net["idler"].on_demand.carrying is None
    meet(net, "sensor", "mule")
    assert meet(net, "mule", "base").received("base") == [1]


def test_a_carried_value_replaces_an_older_one_and_never_follows_a_newer():
    net = apart("sensor", "slow", "quick", "base")
    keep(net, "sensor", [1], latest="door")
    meet(meet(net.run(10_000), "sensor", "slow"), "sensor", "quick")
    keep(net, "sensor", [2], latest="door")
    assert carried(meet(net, "sensor", "quick"), "quick") == 1
    meet(meet(net, "quick", "base"), "slow", "base")
    assert net.received("base") == [2]


def test_a_carrier_counts_a_stale_value_that_it_is_handed():
    net = apart("sensor", "slow", "quick", "base")
    keep(net, "sensor", [1], latest="door")
    meet(net.run(10_000), "sensor", "slow")
    keep(net, "sensor", [2], latest="door")
    meet(meet(net, "sensor", "quick"), "slow", "quick")
    assert carried(net, "quick") == 1 and net["quick"].status()["drops"]["superseded"] >= 1


def test_a_value_that_seems_younger_after_a_restart_does_not_follow_a_live_one():
    net = apart("sensor", "mule", "base")
    keep(net, "sensor", [1], latest="door")
    meet(net.run(10_000), "sensor", "mule").crash("mule")
    keep(net, "sensor", [2], lifetime=0, latest="door")
    net.join("sensor", "base").run(8000)
    keep(net, "sensor", [3], lifetime=0, latest="door")
    net.run(1000).cut("sensor", "base")
    net.run(120_000).boot("mule")
    assert meet(net, "mule", "base").received("base")[-1] == 3
    assert net["base"].status()["drops"]["superseded"] == 1


def test_a_copy_expires_on_the_way():
    net = apart("sensor", "mule", "base")
    keep(net, "sensor", [1], expires=60_000)
    keep(net, "sensor", [2], lifetime=60_000)
    keep(net, "sensor", [3], expires=600_000)
    assert carried(meet(net.run(10_000), "sensor", "mule"), "mule") == 3
    assert meet(net.run(30_000), "mule", "base").received("base") == [3]
    assert net["mule"].status()["drops"]["copy_expired"] == 2


def test_a_new_named_subscription_gets_by_mule_what_its_node_has_had():
    net = apart("sensor", "mule", "base")
    keep(net, "sensor", [1])
    meet(meet(meet(net.run(10_000), "sensor", "mule"), "mule", "base"), "sensor", "mule")
    net.subscribe("base", name=b"archive")
    meet(meet(meet(net, "mule", "base"), "sensor", "mule"), "mule", "base")
    assert [delivery.subscription for delivery in net.delivered["base"]] == [1, 2]


def test_a_carrier_waits_for_a_subscription_that_is_full():
    net = apart("sensor", "mule", "base")
    keep(net, "sensor", range(30))
    meet(net.run(10_000), "sensor", "mule").join("mule", "base")
    while not net.received("base"):
        net.run(2)
    net["base"].subscriptions.pause(1, True)
    assert len(net.run(3000).received("base")) < 10
    net["base"].subscriptions.pause(1, False)
    assert net.run(3000).received("base") == list(range(30))
    assert "slow_subscriber" not in net["base"].status()["drops"]


def test_a_connected_network_never_loads_it():
    net = Network(log="off", loss=0.1).join(*"abcd")
    net.subscribe("d", "n > 0")
    for n in (1, 0, 2):  # nobody wants one of them
        keep(net.run(20_000), "a", [n])
    net.run(20_000).boot("a")
    net.loss = 0  # or a run of lost beacons may break the route, which is a sign of a gap
    assert net.run(120_000).received("d") == [1, 2]
    assert not any(net[name].on_demand.carrying for name in net.names)


def test_a_missing_subscriber_costs_nothing_where_nobody_keeps_events():
    net = Network(ciphers=[], mtu=250).join("rover", *"abcd")
    net.subscribe("d")
    net.run(5000).cut("c", "d")
    began = net.run(20_000).now
    for old, new in zip("abcb", "bcba"):
        net.join("rover", new).run(4000).cut("rover", old)
        net.run(16_000)
    assert net["rover"].on_demand.carrying and not net.sent("carry")
    assert len(net.sent("hello", began)) < 80


def test_a_moving_network_falls_silent_again_once_a_subscriber_is_back_from_a_restart():
    net = Network(ciphers=[], mtu=250).join("rover", *"abcd")
    net.subscribe("d")
    net.run(5000).cut("c", "d")
    net.run(60_000).boot("d")
    net.subscribe("d")
    began = net.join("c", "d").run(90_000).now
    for n, (old, new) in enumerate(zip("abcb", "bcba")):
        keep(net, "a", [n])
        net.join("rover", new).run(4000).cut("rover", old)
        net.run(16_000)
    assert net.received("d") == [0, 1, 2, 3] and net["rover"].on_demand.carrying
    assert not net.sent("carry", began)
    assert len(net.sent("hello", began)) < 50


def test_tickets_do_not_bounce_between_the_ways_to_two_subscribers():
    net = apart("west", "east")
    net.subscribe("west")
    meet(net.join("sensor", "a"), "a", "west")
    meet(net.join("b"), "b", "east").run(60_000)
    keep(net.join("a", "b").run(70_000), "sensor", [1])
    for _ in range(20):
        for name in "ab":
            net.run(2000)[name].on_demand.carrying.subscribers.changed = True  # as by any news
    for name in "ab":
        (parcel,) = net[name].on_demand.carrying.cargo.parcels()
        assert parcel.tickets >= TICKETS // 4
