from network import Network


def peers(net, name):
    return sorted(net.names[peer["id"]] for peer in net[name].status()["neighbours"])


def hellos(net, name, since):
    return [r["t"] for r in net.sent("hello", since) if net.names[r["node"]] == name]


def pair(**options):
    return Network(stack="mpr", options=options).join("a", "b").run(10_000)


def test_hellos_keep_their_interval_less_a_jitter():
    for interval in (2000, 600):
        times = hellos(pair(hello=interval).run(60_000), "a", 10_000)
        gaps = [b - a for a, b in zip(times, times[1:])]
        assert 3 * interval // 4 <= min(gaps) < max(gaps) <= interval


def test_a_silent_peer_is_held_for_three_intervals_and_taken_back_when_it_returns():
    net = pair()
    net.cut("a", "b")
    assert peers(net.run(3900), "a") == ["b"]
    assert peers(net.run(3200), "a") == []
    assert peers(net.join("a", "b").run(4500), "a") == ["b"]


def test_a_neighbour_that_stops_hearing_us_is_no_peer():
    net = pair()
    net.hears.discard(("a", "b"))
    assert peers(net.run(8000), "a") == peers(net, "b") == []


def test_a_change_brings_one_hello_forward():
    net = pair(hello=20_000).run(60_000)
    while not hellos(net, "a", net.now - 100):
        net.run(100)
    since = net.now
    net.join("a", "c").run(15_000)
    assert peers(net, "a") == ["b", "c"]
    assert len(hellos(net, "a", since + 1)) == 1


def test_a_peer_under_graph_is_held_for_as_long_as_it_promises():
    net = Network(stack="mpr")
    net.boot("b", options={"overlay": "graph"})
    net.join(*"abc").subscribe("c")
    for n in range(20):
        assert peers(net.run(10_000), "a") == ["b"]
        net.publish("a", n=n)
    assert len(net.run(1000).received("c")) == 20
