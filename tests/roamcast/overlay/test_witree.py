from forest import links, overlay, trees, ways
from network import Network


def leaders(net):
    return [name for name in net.names if name in net.nodes and overlay(net, name).leading]


def line(**settings):
    """Five in a row, of which the first has the greatest tag and so will lead."""
    net = Network(stack="witree", **settings)
    for name in "abcde":
        net.boot(name)
    row = sorted(net.names, key=lambda name: net[name].context.tag, reverse=True)
    return net.join(*row).run(10_000), row


def test_nodes_that_all_hear_each_other_form_one_tree_under_one_leader():
    net = Network(stack="witree").join(*"abcdacebdea").run(8000)
    assert trees(net) == [list("abcde")]
    assert leaders(net) == [max(net.names, key=lambda name: net[name].context.tag)]


def test_a_subtree_reconnects_through_its_far_end_and_never_has_a_leader_of_its_own():
    net, (top, upper, cut, lower, last) = line()
    net.subscribe(cut)
    net.join(last, top).run(3000).cut(upper, cut)
    for _ in range(50):
        assert leaders(net.run(100)) == [top]
    assert trees(net) == [list("abcde")]
    assert [overlay(net, name).own.depth for name in (last, lower, cut)] == [1, 2, 3]
    net.publish(upper, n=1)
    assert net.run(500).received(cut) == [1]
    assert [ways(net.run(3000), name) for name in (upper, top, last)] == [top, last, lower]


def test_a_partition_has_its_own_leader_until_the_two_merge_at_any_pair():
    net, row = line()
    net.cut(row[1], row[2])
    assert trees(net.run(8000)) == sorted([sorted(row[:2]), sorted(row[2:])])
    assert sorted(leaders(net)) == sorted([row[0], row[2]])
    net.join(row[1], row[4]).run(6000)
    assert (trees(net), leaders(net)) == ([list("abcde")], [row[0]])


def test_the_tree_outlives_its_leader():
    net, row = line()
    net.crash(row[0])
    assert (trees(net.run(8000)), leaders(net)) == ([sorted(row[1:])], [row[1]])


def test_a_link_that_turns_one_way_is_given_up_by_both_ends():
    net, row = line()
    net.hears.discard((row[1], row[2]))
    assert len(links(net.run(8000))) == 3


def test_a_cycle_is_broken():
    net, row = line()
    top, last = overlay(net, row[0]), overlay(net.join(row[0], row[4]).run(3000), row[4])
    peer = [each for each in top.link.neighbours.all() if each.tag == last.node.tag].pop()
    top.connect(peer)
    top.follow(peer)
    assert len(links(net.run(200))) == 5
    assert trees(net.run(15_000)) == [list("abcde")]


def test_a_node_that_restarts_only_its_stack_is_taken_back_in():
    net = Network(stack="witree", log="off").join("a", "b").run(60_000)
    net["a"].bind("witree", None, net["a"].links, net.now)
    assert trees(net.run(10_000)) == [["a", "b"]]
