from network import Network
from roamcast.overlay.discovery.traces import beyond

# Each peer has a router of its own name, in a line with a branch at c. x has no peer.
UPSTREAM = {"b": "a", "c": "b", "x": "c", "d": "x", "e": "c"}
UNDERLAY = ["ab", "bc", "cd", "ce"]


def route(a, b):
    up, down = [a], [b]
    for way in (up, down):
        while way[-1] in UPSTREAM:
            way.append(UPSTREAM[way[-1]])
    shared = next(router for router in up if router in down)
    return up[: up.index(shared) + 1] + list(reversed(down[: down.index(shared)]))


def network(form, order="abcde", silent="", route=route):
    """All know of the first."""
    net = Network(stack="multipath-ip", routed=True, log="off", ciphers=[])
    for name in order:

        def trace(to, done, name=name):
            done([b"" if router in silent else router.encode() for router in route(name, to)])

        node = net.boot(name)
        node.links[0].trace = trace
        node.bind("multipath-ip", {"discovery": form}, node.links, net.now)
        if name != order[0]:
            net.hears.add((name, order[0]))
        net.run(1000)
    return net.run(45_000)


def links(net):
    names = {net[name].context.tag: name for name in net.nodes}
    peers = {a: net[a].stacks[0].overlay.probes.losses() for a in net.nodes}
    return sorted({"".join(sorted(a + names[peer.tag])) for a in peers for peer in peers[a]})


def test_a_prefix_ends_in_a_router_that_answered():
    assert beyond([b"1", b"2"], [b"1", b"2", b"3"]) == [b"3"]
    assert beyond([b"", b"2"], [b"1", b"2", b""]) == [b""]
    assert beyond([b"1", b"2"], [b"1", b"2"]) == []
    for near in ([b"1", b""], [b"1", b"4"], [b"1", b"", b"3", b"4"], []):
        assert beyond(near, [b"1", b"", b"3"]) is None


def test_every_form_finds_the_underlay_in_any_order_of_arrival():
    for form in ("landmark", "random", "nearest"):
        for order in ("abcde", "daebc"):
            assert links(network(form, order, silent="x")) == UNDERLAY, (form, order)


def test_a_peer_behind_a_silent_router_is_linked_but_relays_for_nobody():
    assert links(network("landmark", silent="b")) == ["ab", "ac", "cd", "ce"]


def test_without_discovery_links_ignore_the_underlay():
    assert len(links(network("none"))) > 2 * len(UNDERLAY) - 2


def test_the_overlay_closes_over_a_peer_that_fails():
    net = network("landmark")
    net.subscribe("d")
    net.crash("c")
    assert links(net.run(30_000)) == ["ab", "bd", "be"]
    net.publish("e", n=1)
    assert net.run(1000).received("d") == [1]


def test_links_come_to_rest_though_no_route_is_the_reverse_of_the_one_back():
    def one_way_round(a, b):
        ring = "abcde" * 2
        return ring[ring.index(a) : ring.index(b, ring.index(a)) + 1]

    net = network("random", route=one_way_round).run(40_000)
    builds = net["a"].journal.counters["builds"]
    assert net.run(30_000)["a"].journal.counters["builds"] == builds
