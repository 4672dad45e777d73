from forest import links
from network import Network, Random
from portable import raises
from roamcast.errors import Refused
from roamcast.overlay.dhtree.reference import Host, neighbourhood
from roamcast.wire.rpc import ABOVE


def join(net, *keys):
    for key in keys:
        net.boot(key, options={"bits": 4, "key": key})
    for key in keys:
        net.join(key, 9)
    return net.run(12_000)


def test_the_three_topologies_of_section_11_2_4():
    net = join(Network(stack="dhtree", routed=True, log="off"), 5, 9, 11, 13, 15)
    assert links(net) == [(5, 9), (9, 13), (11, 13), (13, 15)]
    assert links(join(net, 4)) == [(4, 5), (4, 9), (9, 13), (11, 13), (13, 15)]
    net.crash(13)
    assert links(net.run(12_000)) == [(4, 5), (4, 9), (9, 15), (11, 15)]
    net.subscribe(5)
    net.run(100).publish(11, n=1)
    assert net.run(100).received(5) == [1]


def test_a_key_beyond_the_ring_is_refused():
    with raises(Refused, "key must be less than 16"):
        join(Network(stack="dhtree", routed=True), 16)


def by_the_definitions(keys, size):
    """Each host's parent, from every key's owner and a breadth-first walk."""
    owner = {key: min([k for k in keys if k >= key] or keys) for key in range(1, size)}
    parents, above = {}, {size // 2: None}
    level, step = [size // 2], size // 4
    while level:
        for key in level:
            host = above[key]
            if owner[key] not in parents:
                parents[owner[key]], host = host, owner[key]
            above[key - step] = above[key + step] = host
        level = [key + side for key in level for side in (-step, step)] if step else []
        step //= 2
    return parents


def surveyed(host, hosts):
    steps, owner = neighbourhood(host), None
    try:
        while True:
            key = steps.send(owner)
            owner = [each for each in hosts if each.owns(key)].pop()
    except StopIteration as end:
        return end.value


def test_surveys_agree_with_the_definitions_and_nobody_has_more_than_three_neighbours():
    random = Random(1)
    for count in range(1, 60):
        keys = sorted({1 + random.getrandbits(16) % 63 for _ in range(count)})
        hosts = [Host(key, key, keys[at - 1], 64) for at, key in enumerate(keys)]
        parents = by_the_definitions(keys, 64)
        for host in hosts:
            expected = {key: -ABOVE for key in keys if parents[key] == host.address}
            if parents[host.address]:
                expected[parents[host.address]] = ABOVE
            assert surveyed(host, hosts) == expected and len(expected) <= 3
