from network import Network
from portable import raises
from roamcast.errors import NoSubscriber, Refused


def served(**settings):
    net = Network(ciphers=[], **settings).join(*"abcd")
    net.subscribe("d", "kind = 'ping'")
    return net.run(20_000)


def ask(net, timeout=2000, name="a"):
    return net[name].request({"kind": "ping"}, net.now, timeout)


def answer(net, name="d", n=1):
    return net[name].reply(net.delivered[name][-1].token, {"n": n}, net.now)


def test_a_reply_finds_an_asker_that_has_no_subscription():
    for stack in ("adaptive", "flood", "semiprobabilistic"):
        net = served(stack=stack)
        request = ask(net)
        reply = answer(net.run(200))
        (got,) = net.run(200).delivered["a"]
        assert (got.id, got.request, got.source, got.attrs) == (reply, request, 3, {"n": 1})


def test_replies_are_retried_at_each_hop():
    net = served(loss=0.25, log="off")
    for n in range(30):
        ask(net, 6000)
        answer(net.run(3000), n=n)
    assert net.run(3000).received("a") == list(range(30))


def test_a_reply_is_for_nobodys_subscription():
    net = served()
    net.subscribe("b", "n = 1")
    ask(net.run(3000))
    answer(net.run(100))
    assert (net.run(100).received("a"), net.received("b")) == ([1], [])


def test_several_may_reply_and_so_may_the_askers_own_node():
    net = served()
    for name in "ab":
        net.subscribe(name, "kind = 'ping'")
    ask(net.run(3000))
    net.run(100)
    for n, name in enumerate("abd"):
        answer(net, name, n)
    assert sorted(each.attrs["n"] for each in net.run(100).delivered["a"] if each.request) == [
        0,
        1,
        2,
    ]


def test_a_reply_whose_way_has_broken_finds_another():
    net = served()
    ask(net, 5000)
    net.run(100).cut("b", "c")
    net.join("c", "x", "a").run(2000)
    answer(net)
    assert net.run(2500).received("a") == [1]


def test_a_request_that_nobody_wants_fails_at_once():
    net = served()
    with raises(NoSubscriber, "no node is known"):
        net["a"].request({"kind": "other"}, net.now, 2000)


def test_a_request_that_has_timed_out_is_not_carried_out():
    net = served()
    net.cut("c", "d")
    ask(net)
    assert net.run(3000).join("c", "d").run(20_000).delivered["d"] == []


def test_a_reply_after_the_timeout_or_a_restart_is_not_sent():
    net = served()
    ask(net)
    assert answer(net.run(2100)) == ""
    ask(net)
    net.run(100).boot("d")
    assert answer(net) == ""
    assert net.run(1000).delivered["a"] == []


def test_only_a_request_can_be_replied_to_and_its_timeout_is_bounded():
    net = served()
    net.publish("a", kind="ping")
    with raises(Refused, "no request"):
        answer(net.run(100))
    with raises(Refused, "up to 30 seconds"):
        ask(net, 31_000)


def test_a_reply_is_still_tried_on_a_link_that_has_failed_for_a_moment():
    net = served()
    ask(net, 5000)
    net.run(100).cut("c", "d")
    answer(net)
    assert net.run(1000).join("c", "d").run(2000).received("a") == [1]


def test_a_reply_is_tried_over_a_link_that_is_in_doubt():
    net = served(broadcast=False)
    ask(net)
    overlay = net.run(100)["b"].stacks[0].overlay
    overlay._drop(*[peer for peer in overlay.peers if peer.id == 0])
    answer(net)
    assert net.run(15).received("a") == [1]
