from network import Network
from roamcast.filters import parse
from roamcast.limits import PROFILES
from roamcast.wire import cbor
from roamcast.wire.origin import draw_origin


def network(*chains, **options):
    profile = options.pop("profile", "host")
    net = Network(stack="filter-propagation", options=options, profile=profile)
    for chain in chains:
        net.join(*chain)
    return net.run(4000)


def router(net, name):
    return net[name].stacks[0].router


def table(net, name, publisher="a"):
    branch = router(net, name).branches[net[publisher].publisher.origin]
    return {net.names[peer.id]: cbor.decode(f) for peer, f in router(net, name).children(branch)}


def frames(net, **attrs):
    """That one event from `a` takes."""
    since = net.now
    net.publish("a", **attrs)
    return len(net.run(1000).sent("event", since))


def messages(net):
    return sum([net[name].journal.counters.get("filter_messages", 0) for name in net.nodes])


def test_children_on_one_radio_each_have_their_row_and_the_parent_gets_the_composite():
    net = network("abc", "bd")
    left, right = "x >= 5 AND y <= 5", "x <= 2 AND y >= 10"
    net.subscribe("c", left)
    net.subscribe("d", right)
    assert messages(net.run(1000)) == 0
    assert frames(net, n=0, x=3, y=7) == 2
    assert table(net, "b") == {"c": parse(left), "d": parse(right)}
    assert sorted(table(net, "a")["b"][1:]) == sorted([parse(left), parse(right)])
    assert frames(net, n=1, x=3, y=7) == 0
    assert frames(net, n=2, x=9, y=0) == 2
    assert (net.received("c"), net.received("d")) == ([2], [])


def test_a_new_subscription_goes_up_at_once():
    net = network("abcd")
    frames(net, n=0)
    assert frames(net, n=1) == 0
    number = net.subscribe("d", "n > 0")
    frames(net.run(300), n=2)
    assert net.received("d") == [2]
    net["d"].unsubscribe(number, net.now)
    assert frames(net.run(300), n=3) == 0


def test_a_filter_expires_and_is_sent_again():
    net = network("abc", filter_timeout=8000)
    assert [frames(net, n=n) for n in range(11)] == [2] + [0] * 8 + [2, 0]
    assert messages(net) == 4


def test_a_burst_of_unwanted_events_brings_one_filter_message():
    for suppression, expected in ((0.5, 1), (0.0, 20)):
        net = network("ab", suppression=suppression)
        for n in range(20):
            net.publish("a", n=n)
        assert messages(net.run(1000)) == expected


def test_a_silent_publisher_is_forgotten():
    net = network("abc", publisher_timeout=30_000)
    frames(net, n=0)
    assert all(router(net.run(5000), name).branches for name in "abc")
    net.run(20_000)
    assert not any(router(net, name).branches for name in "abc")


def test_a_tree_finds_a_way_round_through_an_orphans_descendants():
    net = network("abcd", "aefgd", filter_timeout=3_600_000)
    net.subscribe("c")
    frames(net, n=0)
    assert frames(net, n=1) == 2
    net.cut("a", "b")
    frames(net.run(120_000), n=2)
    assert net.received("c") == [0, 1, 2]
    assert frames(net, n=3) == 5


def test_a_composite_is_widened_to_the_budget():
    net = network("abc", comparisons=1)
    net.subscribe("c", "k = 1 AND n > 5")
    frames(net, n=0, k=2)
    assert table(net, "a") == {"b": parse("k = 1")}


def test_a_board_serves_more_publishers_than_it_has_room_for():
    net = network("abc", profile="board")
    net.subscribe("c", "n >= 0")
    count = PROFILES["board"].patterns + 3
    for n in range(count):
        net["a"].publisher.origin = draw_origin(0, net.random)
        frames(net, n=n)
    assert net.received("c") == list(range(count))
    assert net["b"].journal.drops["branches_full"] == 3
