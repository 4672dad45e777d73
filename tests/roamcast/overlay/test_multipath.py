from network import Network
from roamcast.overlay.multipath.probes import Estimator
from roamcast.wire.multipath import ALL_LOST


def trees(net):
    """Each as a sorted list of links, which both their ends must have."""
    names = {net[name].context.tag: name for name in net.nodes}
    found = []
    for number in range(len(net[net.names[0]].stacks[0].overlay.trees)):
        peers = {a: net[a].stacks[0].overlay.trees[number].peers for a in net.nodes}
        ends = {a + names[peer.tag] for a in peers for peer in peers[a]}
        assert all(b + a in ends for a, b in ends), ends
        found.append(sorted([link for link in ends if link[0] < link[1]]))
    return found


def stream(net, count, name="a"):
    for n in range(count):
        net.publish(name, n=n)
        net.run(100)
    return list(range(count))


class Lossy(Network):
    """One link loses every third probe or so."""

    poor = ()

    def _transmit(self, sender, link):
        super()._transmit(sender, link)
        if self.random.getrandbits(8) < 80:
            self.in_flight = [f for f in self.in_flight if sorted([f[0], f[3]]) != list(self.poor)]


def test_two_trees_on_a_ring_use_every_link_and_deliver_once():
    for broadcast in (True, False):
        net = Network(ciphers=[], stack="multipath", broadcast=broadcast).join(*"abcda")
        net.subscribe("c")
        first, second = trees(net.run(10_000))
        assert len(first) == len(second) == 3 and len(set(first + second)) == 4
        assert stream(net, 5) == net.received("c")


def test_the_first_tree_comes_to_avoid_the_link_that_loses_most():
    for poor in ("ab", "bc", "ac"):
        net = Lossy(ciphers=[], stack="multipath", options={"trees": 1}, log="off").join(*"abca")
        net.poor = poor
        assert trees(net.run(60_000)) == [sorted({"ab", "bc", "ac"} - {poor})]


def test_a_cut_link_of_one_tree_loses_nothing_even_while_the_trees_are_rebuilt():
    for trees_wanted in (1, 2):
        net = Network(
            ciphers=[], stack="multipath", options={"trees": trees_wanted}, broadcast=False
        )
        forest = trees(net.join(*"abcdea").run(10_000))
        a, b = min(set(forest[0]) - set(forest[1] if forest[1:] else ()))
        net.subscribe(b)
        net.run(1000).cut(a, b)
        sent = stream(net, 200, a)
        assert (sorted(net.received(b)) == sent) == (trees_wanted == 2)
        assert [len(tree) for tree in trees(net) if a + b not in tree] == [4] * trees_wanted


def test_members_come_and_go():
    net = Network(ciphers=[], stack="multipath", log="off").join(*"abcda")
    net.subscribe("c")
    net.run(10_000).join("a", "e", "c")
    assert stream(net, 100) == sorted(net.received("c"))
    assert [len(tree) for tree in trees(net)] == [4, 4]
    net.crash("b")
    assert [len(tree) for tree in trees(net.run(25_000))] == [3, 3]


def test_loss_is_measured_afresh_when_a_peers_probes_start_over():
    estimator = Estimator(0)
    for number in list(range(1, 500, 2)) + [497]:
        estimator.count(number, 64)
    assert estimator.loss() == ALL_LOST // 2
    for number in (1, 2, 3, 5):
        estimator.count(number, 64)
    assert estimator.loss() == ALL_LOST // 5
