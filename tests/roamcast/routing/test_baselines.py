from network import Network
from roamcast.stacks import STACKS
from roamcast.wire.frame import router_code


def senders(net):
    return sorted(net.names[record["node"]] for record in net.sent("event"))


def test_gossip_is_repeated_with_its_probability_and_always_published():
    for probability, fewest, most in ((0, 0, 0), (0.3, 45, 75), (1, 200, 200)):
        net = Network(stack="gossip", options={"probability": probability}).join(*"abc")
        net.subscribe("b")
        net.subscribe("c")
        net.run(2000)
        for n in range(200):
            net.run(50).publish("a", n=n)
        assert len(net.run(1000).received("b")) == 200
        assert fewest <= len(net.received("c")) <= most


def fan(**settings):
    """`a` hears b, c and d; only d leads to g, and b leads to all that c does and more."""
    net = Network(stack="mpr", **settings).join(*"eba").join(*"bfcadg")
    for name in "efg":
        net.subscribe(name)
    return net.run(10_000)


def relays(net, name):
    return sorted(net.names[route["via"]] for route in net[name].status()["routes"])


def test_multipoint_relays_reach_everybody_and_the_rest_stay_silent():
    for broadcast in (True, False):
        net = fan(broadcast=broadcast)
        net.publish("a", n=1)
        net.run(1000)
        assert [net.received(name) for name in "efg"] == [[1]] * 3
        assert relays(net, "a") == ["b", "d"]
        assert not set(senders(net)) & set("ceg")


def test_relays_are_chosen_anew_when_a_link_goes():
    net = fan()
    net.cut("b", "f")
    assert relays(net.run(8000), "a") == ["b", "c", "d"]


def test_no_two_stacks_routers_share_a_code():
    routers = {row["router"] for row in STACKS.values()}
    assert len({router_code(router) for router in routers}) == len(routers)
