"""Looking at the trees that overlays make on the portable test network, and moving their links."""

from roamcast.overlay.given_tree import GivenTree
from roamcast.overlay.tree import Replacement, Tree

REPAIRS = (
    "tree",
    "tree.timed",
    "tree.notified",
    "tree.informed",
    "tree.informed-symmetric",
    "tree.path",
)


class TwoTrees(GivenTree):
    """On a triangle of the nodes 0, 1 and 2. Both trees have the link from 0 to 1."""

    def start(self):
        super().start()
        Tree(self.trees, self.tree.on_peer, self.tree.on_peer_lost)

    def add(self, peer):
        for tree, spared in zip(self.trees, ({0, 2}, {1, 2})):
            if {self.node.id, peer.id} != spared:
                tree.add(peer)


def overlay(net, name):
    return net[name].stacks[0].overlay


def dispatcher(net, name):
    return net[name].stacks[0].router.dispatchers[0]


def links(net):
    """As sorted pairs of names. Both ends must have each."""
    names = {net[name].context.tag: name for name in net.nodes}
    ends = {(a, names[peer.tag]) for a in net.nodes for peer in overlay(net, a).peers}
    assert all((b, a) in ends for a, b in ends), ends
    return sorted([(a, b) for a, b in ends if a < b])


def trees(net):
    """The sorted names in each tree. There must be no cycle."""
    parts = [[name] for name in net.nodes]
    for a, b in links(net):
        one, other = [[part for part in parts if end in part].pop() for end in (a, b)]
        assert one is not other, links(net)
        parts.remove(other)
        one += other
    return sorted([sorted(part) for part in parts])


def ways(net, name):
    """The next hop of each route."""
    return "".join(sorted(net.names[route["via"]] for route in net[name].status()["routes"]))


def break_link(net, head, tail):
    """Of a given tree: the link between the ends of a path goes, and its middle one is laid."""
    net.cut(head[0], tail[-1])
    net.join(head[-1], tail[0])
    for a, b in ((head[0], tail[-1]), (head[-1], tail[0])):
        for end, other in ((a, b), (b, a)):
            net[end].advance(net.now)
            overlay(net, end).remove_link(net[other].id, b"rid")
    return net


def mend_link(net, head, tail):
    sides = ((head, tail), ("".join(reversed(tail)), "".join(reversed(head))))
    for near, far in sides:
        net[near[-1]].advance(net.now)
        overlay(net, near[-1]).add_link(net[far[0]].id, b"rid")
    for near, far in sides:
        paths = [b"".join([net[name].context.handle for name in way]) for way in (near[1:], far)]
        overlay(net, near[0]).replace_link(Replacement(b"rid", paths[0], paths[1], near == head))
    return net
