from network import Network, Random
from roamcast.routing.smf import is_relay


def smf(*lines, **options):
    net = Network(stack="smf", options=options)
    for line in lines:
        net.join(*line)
    for name in net.names:
        net.subscribe(name)
    return net.run(30_000)


def repeaters(net, publisher):
    """Who repeats an event, which must reach everybody."""
    since = net.now
    net.publish(publisher, n=since)
    net.run(500)
    assert all(since in net.received(name) for name in net.names)
    senders = {net.names[record["node"]] for record in net.sent("event", since)}
    return "".join(sorted(senders - {publisher}))


def test_the_same_few_relays_serve_every_publisher():
    net = smf("eba", "bfcadg", "bc", "bh")
    assert [repeaters(net, name) for name in "efg"] == ["abd"] * 3


def test_a_node_with_a_high_priority_takes_the_place_of_another():
    for favoured in "bc":
        net = Network(stack="smf")
        net.boot(favoured, options={"priority": 100})
        net.join(*"abdca").join("b", "c")
        for name in "abcd":
            net.subscribe(name)
        assert repeaters(net.run(30_000), "a") == favoured


def test_a_relay_steps_in_within_the_hold_time_when_a_link_goes():
    net = smf("abca")
    assert len(repeaters(net, "a")) <= 1
    for gone, relay in (("ac", "b"), ("ab", "c")):
        net.join(*"abca").run(30_000).cut(*gone)
        assert relay in repeaters(net.run(8000), "a")


def test_a_relay_that_is_no_longer_needed_lingers():
    for linger, expected in ((0, "c"), (20_000, "bc")):
        net = Network(stack="smf", options={"linger": linger})
        net.boot("c", options={"priority": 100})
        net.join(*"abc").subscribe("a")
        net.subscribe("b")
        net.subscribe("c")
        net.run(30_000).join("a", "c")
        assert repeaters(net.run(8000), "a") == expected
        assert repeaters(net.run(20_000), "a") == "c"


def test_in_any_connected_graph_the_relays_join_everybody():
    random = Random(1)
    spared = 0
    for _ in range(60):
        tags = [bytes((n,)) for n in range(9)]
        links = {tag: set() for tag in tags}
        pairs = [(n, random.getrandbits(8) % n) for n in range(1, 9) for _ in range(2)]
        for a, b in pairs:
            links[tags[a]].add(tags[b])
            links[tags[b]].add(tags[a])
        priorities = {tag: random.getrandbits(2) for tag in tags}
        relays = set()
        for own, peers in links.items():
            known = {tag: links[tag] if tag in peers else links[tag] & peers for tag in tags}
            if is_relay(own, peers, known, priorities):
                relays.add(own)
        spared += len(tags) - len(relays)
        for start in tags:
            reached = links[start] | {start}
            for _ in tags:
                for relay in reached & relays:
                    reached |= links[relay]
            assert len(reached) == len(tags)
    assert spared > 60 * 3
