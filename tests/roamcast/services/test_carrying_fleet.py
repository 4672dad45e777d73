"""Carrying among more subscribers than its table holds, where its news could fill the air."""

from network import Network
from portable import slow
from roamcast.limits import Limits

SIDE = 5
BASE, CORNER = 0, SIDE * SIDE - 1
DOOMED = range(3 * SIDE, SIDE * SIDE)


def grid(log="off", **limits):
    """The base wants readings, and each other board its own commands."""
    net = Network(profile="board", log=log, ciphers=[], mtu=250)
    for line in range(SIDE):
        net.join(*range(line * SIDE, (line + 1) * SIDE))
    for line in range(SIDE):
        net.join(*range(line, SIDE * SIDE, SIDE))
    for name in net.names:
        net[name].context.limits = Limits("board")
        for limit, value in limits.items():
            setattr(net[name].context.limits, limit, value)
        net.subscribe(name, "kind = 'command' AND to = %d" % name if name else "kind = 'reading'")
    return net.run(20_000)


def absent(net, names):
    """The tags of the subscribers that any of some nodes takes to be across a gap."""
    services = [net[name].on_demand.carrying for name in names]
    tables = [each.subscribers.table for each in services if each]
    return {tag for table in tables for tag in table if table[tag].absent}


def report(net, rounds):
    for n in range(rounds):
        for name in range(1, DOOMED[0]):
            net.publish(name, keep=600_000, kind="reading", n=n)
            net.run(2000)


@slow
def test_news_of_subscribers_that_were_turned_away_does_not_spread():
    net = grid("full", subscribers=8, subscriber_bytes=400).run(60_000)
    teller = max(net.names, key=lambda name: len(absent(net, [name])))
    net[teller].on_demand.carrying.subscribers.learned = net.now  # its occasion to speak
    assert 0 < len(net.run(20_000).sent("carry")) < 50


@slow
def test_news_of_absence_ends_at_a_node_that_has_a_route():
    net = grid(subscribers=8).join("rover", CORNER).run(10_000)
    net.cut("rover", CORNER)
    net.publish("rover", keep=600_000, kind="reading", n=1)
    assert len(absent(net.run(150_000), ["rover"])) > 8
    net.join("rover", BASE)
    for _ in range(200):
        assert not absent(net.run(100), range(CORNER + 1))
    assert net.received(BASE) == [1] and net[BASE].on_demand.carrying


@slow
def test_many_boards_that_die_cause_little_news_and_no_copies_of_the_others_readings():
    net = grid("full", subscribers=8)
    net.loss = 0.1
    for name in DOOMED:
        net.crash(name)
    report(net, 6)
    assert 0 < len(net.sent("carry")) < 800  # four times as many, if news isn't paced
    assert len(net.received(BASE)) == 6 * 14 and len(absent(net, net.nodes)) >= 6
    assert not any("carried" in node.status()["counters"] for node in net.nodes.values())


@slow
def test_a_neighbour_that_is_promised_more_news_is_not_left_waiting():
    for seed in range(4):
        net = Network(seed=seed, profile="board", log="off", ciphers=[], mtu=250)
        net.join("a", "b", "hub")
        for n in range(10):
            net.join("hub", n).subscribe(n, "to = %d AND site = '%s'" % (n, "x" * 40))
        net.run(30_000).publish("a", keep=3_600_000, to=0, site="x" * 40)
        services = [net[name].on_demand.make_carrying() for name in "ab"]
        net.run(70_000).cut("b", "hub")
        waited = 0
        for _ in range(400):
            net.run(500)
            listening = any(visit.listening for each in services for visit in each.visits.values())
            waited = waited + 1 if listening else 0
            assert waited < 2
        assert len(absent(net, "a")) == 10


@slow
def test_subscribers_whose_quiet_routes_have_gone_stale_are_not_taken_for_absent():
    net = grid(subscribers=8).join("rover", CORNER).join("rover", CORNER - 1).run(100_000)
    net.cut("rover", CORNER - 1)
    while len(net["rover"].stacks[0].overlay.peers) > 1:
        net.run(100)
    net["rover"].on_demand.make_carrying()
    assert not absent(net.run(500), ["rover"])


def test_in_a_crowd_news_goes_to_one_neighbour_at_a_time():
    net = Network(profile="board", log="off", ciphers=[], mtu=250).join("hub", "stray")
    stray = net["stray"].context.tag
    net.subscribe("stray", "n = 0")
    for name in range(6):
        net.join("hub", name).subscribe(name, "n = 1")
    net.run(10_000).publish("hub", keep=3_600_000, n=1)
    services = [net[name].on_demand.make_carrying() for name in range(6)]
    net["hub"].on_demand.make_carrying()
    net.cut("hub", "stray")
    told = [0]
    while told[-1] < 6 and net.run(500).now < 180_000:
        contacts = [each for service in services for each in service.contacts.table.values()]
        told.append(sum([stray in each.seen for each in contacts]))
    assert sorted(set(told)) == list(range(7))


def test_a_carrier_that_passes_a_crowd_tells_all_of_it_at_once():
    for seed in range(4):
        net = Network(seed=seed, profile="board", log="off", ciphers=[], mtu=250)
        for sensor in range(8):
            net.join("hub", sensor)
        net.subscribe("hub")
        net.join("mule", "base").subscribe("base")
        net.run(12_000).cut("mule", "base")
        net.run(120_000).publish(0, keep=3_600_000, n=1)  # it knows only of the hub, which has it
        net["mule"].on_demand.make_carrying().cargo.keeping = True
        net.run(10_000)
        for sensor in range(8):
            net.join("mule", sensor)
        net["mule"].stacks[0].overlay.hello()
        assert net.run(1000)["mule"].status()["carried"] == 1
