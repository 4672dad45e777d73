from network import Network, Random
from portable import raises
from roamcast.errors import Malformed, Refused
from roamcast.stacks import resolve
from roamcast.wire import kinds
from roamcast.wire.event import Event

RECOVERIES = ("push", "pull", "source", "pull-source")


def line(recovery, subscribers="bd", stack="tree", broadcast=False, **options):
    options = dict(options, recovery=recovery, interval=100)
    net = Network(stack=stack, broadcast=broadcast, options=options).join(*"abcd")
    for name in subscribers:
        net.subscribe(name, "n >= 0")
    return net.run(4000)


def lose_one(net, before="c", after="d", keep=0, expires=0):
    """Event 1 of three is lost on one link."""
    net.publish("a", n=0)
    net.run(200).hears.discard((before, after))
    net["a"].publish({"n": 1}, net.now, keep, expires=expires)
    net.run(200).hears.add((before, after))
    net.publish("a", n=2)
    return net.run(3000)


def answers(net):
    """Who sent a recovered event, once for each hop."""
    frames = [record for record in net.sent("along") if record["events"]]
    return "".join(sorted(net.names[record["node"]] for record in frames))


def test_each_recovery_repairs_a_loss_on_wires_and_on_a_radio():
    for recovery in RECOVERIES:
        for broadcast in (False, True):
            net = lose_one(line(recovery, broadcast=broadcast))
            assert sorted(net.received("d")) == [0, 1, 2]
            ways = [r["via"] for r in net.records["d"] if r["type"] == "deliver"]
            assert sorted(ways) == ["recovery", "route", "route"]


def test_an_event_that_could_expire_unseen_in_the_queues_on_its_way_is_not_sent_again():
    for expires, received in ((5000, [0, 2]), (8000, [0, 1, 2])):
        assert sorted(lose_one(line("push", "d"), expires=expires).received("d")) == received


def test_pull_needs_another_subscriber_and_source_does_not():
    for recovery, received in (("pull", [0, 2]), ("source", [0, 2, 1]), ("pull-source", [0, 2, 1])):
        assert lose_one(line(recovery, "d")).received("d") == received


def test_a_loss_that_nobody_can_repair_is_given_up_and_counted():
    net = lose_one(line("pull", "d", retention=1000))
    assert net["d"].status()["drops"]["unrecovered"] == 1


def test_the_first_holder_on_the_way_to_the_source_answers():
    assert answers(lose_one(line("source", "d"))) == "abc"
    assert answers(lose_one(line("source", "bd"))) == "bc"
    assert answers(lose_one(line("source", "d", cache_relayed=1))) == "c"


def test_an_event_that_has_left_the_cache_stays_lost():
    assert lose_one(line("source", cache=1, retention=1000)).received("d") == [0, 2]
    assert lose_one(line("push", retention=100)).received("d") == [0, 2]


def test_pull_and_source_say_nothing_while_nothing_is_lost():
    net = line("pull-source")
    for n in (0, -1, 1):  # that -1 never comes leaves no gap
        net.run(100).publish("a", n=n)
    assert (net.run(3000).received("d"), net.sent("digest")) == ([0, 1], [])


def test_the_forwarding_probability_limits_how_far_gossip_goes():
    assert lose_one(line("push", "d", forwarding=0)).received("d") == [0, 2]
    net = line("pull", "acd", forwarding=0)  # c subscribes too, and hasn't got it either
    lose_one(net, "b", "c")
    assert {net.names[r["node"]] for r in net.sent("digest")} == {"b", "c", "d"}
    assert len([r for r in net.sent("digest") if r["node"] == net["b"].id]) == 1


def test_push_slows_down_while_nobody_asks_and_hurries_when_somebody_does():
    def rounds(ms):
        since = net.now
        return len([r for r in net.run(ms).sent("digest", since) if r["node"] == 0])

    net = line("push", "d", patience=2, slowdown=300)
    net.publish("a", n=0)
    assert rounds(1100) >= 4
    net.run(8000).cut("c", "d")
    assert rounds(1600) == 1
    net.publish("a", n=1)
    net.run(20).join("c", "d")
    while len(net.received("d")) < 2:
        assert net.run(10).now < 20_000
    assert rounds(250) == 2


def test_push_repeats_a_request_that_brings_nothing():
    for retries, requests in ((0, 1), (2, 3)):
        net = line("push", "b", retries=retries, retention=100)
        net.cut("a", "b")
        net.publish("a", n=0)
        net.run(1).hears.add(("a", "b"))
        assert len(net.run(2000).sent("along")) == requests


def test_push_asks_only_once_for_an_event_that_only_a_widened_filter_wants():
    options = {"recovery": "push", "interval": 100}
    net = Network(stack="adaptive", profile="board", options=options).join(*"ab")
    net.subscribe("b", "n IN (%s)" % ", ".join([str(n) for n in range(1, 200, 2)]))
    net.run(4000).publish("a", n=100)
    assert (net.run(5000).received("b"), answers(net)) == ([], "a")


def test_a_kept_event_that_is_recovered_is_acknowledged_to_its_publisher():
    net = lose_one(line("source"), keep=60_000)
    assert sorted(net.received("d")) == [0, 1, 2]
    acknowledging = {net.names[r["node"]] for r in net.sent("along") if not r["events"]}
    assert acknowledging == {"b", "c", "d"}
    assert "broken_path" not in net["c"].status()["drops"]


def test_recoveries_run_over_other_routers_on_a_lossy_radio():
    def delivered(stack, **options):
        net = Network(stack=stack, options=options).join(*"abcda")
        net.subscribe("c")
        net.run(5000).loss = 0.2
        for n in range(50):
            net.run(200).publish("a", n=n)
        net.run(10_000)
        return len(net.received("c"))

    assert delivered("semiprobabilistic", horizon=2) < 42
    assert delivered("semiprobabilistic", horizon=2, recovery="push") == 50
    for recovery in ("push", "source"):
        assert delivered("adaptive", recovery=recovery) == 50


def test_push_and_source_find_their_way_over_the_adaptive_router():
    for recovery in ("push", "source"):
        net = line(recovery, "d", "adaptive", True)
        offer = net["d"].stacks[0].on_event

        def lose(kind, payload, sender, delay, offer=offer):
            if kind == kinds.RECOVERED or Event.decode(payload, 0).attrs["n"] != 1:
                offer(kind, payload, sender, delay)

        net["d"].stacks[0].on_event = lose
        for n in range(3):
            net.run(200).publish("a", n=n)
        assert sorted(net.run(3000).received("d")) == [0, 1, 2]


def test_a_pairing_that_cannot_work_is_refused_with_what_it_lacks():
    for stack, options, reason in (
        ("flood", {"recovery": "push"}, "'push' needs next hops"),
        ("semiprobabilistic", {"recovery": "source"}, "needs filters at the publisher"),
        ("adaptive", {"recovery": "pull-source"}, "needs shared patterns"),
        ("tree", {"overlay": "graph"}, "'tree' needs a tree"),
        ("tree", {"recovery": "pull", "source_share": 0.5}, "no option 'source_share'"),
    ):
        with raises(Refused, reason):
            resolve(stack, options)


def test_damaged_messages_raise_only_malformed():
    random = Random(7)
    for stack, recovery in [("tree", r) for r in RECOVERIES] + [("semiprobabilistic", "push")]:
        net = line(recovery, "abcd", stack, True)
        link = net["b"].stacks[0].link
        heard = []
        dispatch = link.dispatch

        def record(*message, heard=heard, dispatch=dispatch):
            heard.append(message[:3])
            dispatch(*message)

        link.dispatch = record
        net.subscribe("c", "m IN (1, 2)")
        lose_one(net, "b", "c")
        link.dispatch = dispatch
        refused = 0
        for _ in range(600):
            kind, payload, sender = heard[random.getrandbits(16) % len(heard)]
            at = random.getrandbits(16) % len(payload)
            rest = payload[at + 1 :] if random.getrandbits(2) else b""
            try:
                dispatch(kind, payload[:at] + bytes((random.getrandbits(8),)) + rest, sender)
            except Malformed:
                refused += 1
            net.run(5)
        assert refused > 20


def test_a_request_that_is_recovered_from_afar_can_be_answered():
    net = line("source", "d")
    net.publish("a", n=0)
    net.run(200).hears.discard(("a", "b"))
    net["a"].request({"n": 1}, net.now, 10_000)
    net.run(200).hears.add(("a", "b"))
    net.publish("a", n=2)
    assert net.run(3000).received("d") == [0, 2, 1]
    net["d"].reply(net.delivered["d"][-1].token, {"n": 3}, net.now)
    assert net.run(500).received("a") == [3]
