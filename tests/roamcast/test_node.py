from network import Network, Random
from portable import raises
from roamcast.errors import Busy, Refused
from roamcast.link import Link
from roamcast.link.links import LAST_COUNTER
from roamcast.node import Node
from roamcast.wire import kinds

STACKS = ("adaptive", "flood")


def line(names="abc", **settings):
    net = Network(**settings).join(*names)
    net.subscribe(names[-1])
    return net.run(3000)


def test_an_event_crosses_three_hops_to_those_who_want_it():
    for stack in STACKS:
        net = Network(stack=stack).join(*"abcd")
        net.subscribe("c", "kind = 'wind'")
        number = net.subscribe("d", "kind = 'temp' and value > 30")
        net.run(2000)
        net.publish("a", kind="temp", value=29)
        name = net.publish("a", kind="temp", value=31.5)
        net.run(1000)
        assert net.received("c") == []
        assert net.received("d", "value") == [31.5]
        delivery = net.delivered["d"][0]
        assert (delivery.subscription, delivery.id, delivery.source) == (number, name, 0)


def test_a_node_hears_its_own_events_once_for_each_subscription():
    for stack in STACKS:
        net = Network(stack=stack).join(*"abca").run(2000)
        numbers = [net.subscribe("a"), net.subscribe("a", "n = 1")]
        net.publish("a", n=1)
        net.run(1000)
        assert [delivery.subscription for delivery in net.delivered["a"]] == numbers


def test_a_node_alone_can_publish_to_itself_without_end():
    for stack in STACKS:
        net = Network(stack=stack, profile="board", log="off").join("a").run(5000)
        net.subscribe("a")
        for n in range(100):
            net.publish("a", n=n)
        assert net.received("a") == list(range(100))


def test_a_subscription_gets_nothing_from_before_it_or_after_its_end():
    for stack in STACKS:
        net = line(stack=stack)
        net.publish("a", n=1)
        net.run(1)
        number = net.subscribe("b")
        net.run(1000).publish("a", n=2)
        net.run(1000)["b"].unsubscribe(number, net.now)
        net.publish("a", n=3)
        assert net.run(1000).received("b") == [2]


def test_events_published_as_the_network_starts_arrive():
    for stack in STACKS:
        net = Network(stack=stack).join("a", "b")
        net.subscribe("b")
        net.publish("a", n=1)
        assert net.run(2000).received("b") == [1]


def test_age_adds_up_over_the_waits_on_the_way():
    net = line()
    net.cut("b", "c")
    net.publish("a", n=1)
    published = net.now
    net.run(3000).join("b", "c")
    while not net.received("c"):
        net.run(1)
    assert 0 <= net.now - published - net.delivered["c"][0].age_ms <= 5


def test_publish_waits_rather_than_drops():
    for stack in STACKS:
        for profile in ("host", "board"):
            net = line(stack=stack, profile=profile, log="off")
            waits = n = 0
            while n < 400:
                try:
                    net.publish("a", n=n)
                    n += 1
                except Busy:
                    waits += 1
                    net.run(2)
            assert waits
            assert sorted(net.run(3000).received("c")) == list(range(400))


def test_limits_are_refused_with_the_reason():
    net = Network(profile="board").join("a")
    with raises(Refused, "the limit is 1024"):
        net.publish("a", text="x" * 1024)
    with raises(Refused, "up to a day"):
        net.publish("a", keep=86_400_001, n=1)
    for _ in range(16):
        net.subscribe("a")
    with raises(Refused, "limit of 16 subscriptions"):
        net.subscribe("a")
    with raises(Refused, "from 0 to 4294967295"):
        Node(1 << 32, [], Random(1), 0)
    with raises(Refused, "mtu must be from 128"):
        Link("radio", 127)


def test_a_rebooted_node_is_back_within_five_seconds():
    for stack in STACKS:
        for name in "abc":
            for state in (True, False):
                net = line(stack=stack).run(120_000)
                net.boot(name, state=state)
                if name == "c":
                    net.subscribe("c")
                net.run(500).publish("a", n=1)
                assert net.run(4500).received("c") == [1], (stack, name, state)


def test_a_restarted_subscriber_does_not_get_an_event_again():
    net = line()
    net.publish("a", n=1)
    net.run(1000).boot("c")
    net.subscribe("c", durable=True)
    net.publish("a", n=2)
    assert net.run(5000).received("c") == [1, 2]
    assert len([r for r in net.records["c"] if r["type"] == "rx" and r["events"]]) >= 2


def test_counters_wrap_without_loss_or_a_repeated_nonce():
    net = Network(now=(1 << 30) - 4000).join(*"abc")
    for name in "abc":
        net[name].links[0].counter = LAST_COUNTER - 30
    net["a"].publisher.number = 0xFFFF - 20
    net["c"].stacks[0].router.gradients.own.number = 0xFFFF - 5
    net.subscribe("c")
    names = set()
    for n in range(100):
        names.add(net.run(200).publish("a", n=n))
    assert sorted(net.run(5000).received("c")) == list(range(100))
    assert len(names) == 100
    assert net["a"].links[0].counter < 1000
    assert len({frame[6:18] for _, _, frame in net.frames}) == len(net.frames)
    assert net["b"].status()["twins"] == []


def test_twins_are_reported_and_both_are_heard():
    for stack in STACKS:
        net = Network(stack=stack)
        net.boot("a", node_id=7)
        net.boot("b", node_id=7)
        net.join("a", "c", "b").subscribe("c")
        for n in range(0, 20, 2):
            net.run(1000).publish("a", n=n)
            net.publish("b", n=n + 1)
        assert sorted(net.run(2000).received("c")) == list(range(20))
        assert net["c"].status()["twins"] == [7]


def test_a_reboot_is_not_a_twin():
    net = line()
    for n in range(6):
        net.publish("a", n=n)
        net.run(3000).boot("a")
    assert [net[name].status()["twins"] for name in "abc"] == [[], [], []]


def test_a_node_forwards_between_its_links():
    for stack in STACKS:
        net = Network(stack=stack)
        net.boot("pi", links=("wifi",))
        net.boot("bridge", links=("wifi", "espnow"))
        net.boot("board", links=("espnow",), profile="board")
        net.join("pi", "bridge", "board", "pi").subscribe("pi")
        net.run(3000).publish("board", n=1)
        assert net.run(1000).received("pi") == [1]
        assert len(net.sent("event")) <= 4


def test_a_node_passes_events_between_its_stacks():
    net = Network()
    net.boot("a", links=("one",))
    net.boot("b", links=("one", "two"))
    net.boot("c", links=("two",), stack="flood")
    for name, link in zip(STACKS, net["b"].links):
        net["b"].bind(name, None, [link], net.now)
    net.join(*"abc")
    net.subscribe("a", "n = 2")
    net.subscribe("c", "n = 1")
    net.run(3000).publish("a", n=1)
    net.publish("c", n=2)
    net.run(1000)
    assert (net.received("a"), net.received("c")) == ([2], [1])


def test_subscriptions_outlive_a_change_of_stack():
    net = line()
    for n, stack in enumerate(("flood", "adaptive", "adaptive")):
        for name in "abc":
            net[name].bind(stack, None, net[name].links, net.now)
        net.run(3000).publish("a", n=n)
        net.run(1000)
    assert net.received("c") == [0, 1, 2]


def test_a_stack_that_is_refused_leaves_the_old_one_running():
    net = line()
    net.publish("a", n=1)
    with raises(Refused, "needs one link, with addresses"):
        net["a"].bind("lstree", None, net["a"].links, net.now)
    assert net["a"].status()["stack"] == "adaptive"
    assert net.run(100).received("c") == [1]


def test_damaged_state_is_counted_and_the_node_starts():
    saved = [(b"d" + bytes(12), b"\xff"), (b"k" + bytes(14), b"\x83\x01\x02\x03"), (b"t", b"\x60")]
    node = Node(1, [], Random(1), 0, saved=saved)
    assert node.status()["drops"] == {"bad_state": 3}


def test_both_ends_log_a_frame_under_one_id():
    net = line("ab")
    name = net.publish("a", n=1)
    net.run(1000)
    (sent,) = net.sent("event")
    (heard,) = [r for r in net.records["b"] if r["type"] == "rx" and r["events"]]
    assert (sent["frame"], sent["size"], [name]) == (heard["frame"], heard["size"], heard["events"])
    assert [record["n"] for record in net.records["a"]] == list(range(len(net.records["a"])))


def test_a_brief_log_has_deliveries_counters_and_few_frames():
    net = line("ab", log="brief")
    for n in range(100):
        net.run(700).publish("a", n=n)
    kinds = [record["type"] for record in net.run(100).records["b"]]
    assert kinds.count("deliver") == 100
    assert "counters" in kinds
    assert 1 <= kinds.count("rx") <= 5


def test_a_node_that_is_short_of_memory_leaves_events_with_their_senders():
    net = line()
    net["b"].context.short = True
    with raises(Busy):
        net.publish("b", n=0)
    with raises(Busy):
        net.publish("b", keep=60_000, n=0)
    net.publish("a", n=1)
    assert net.run(2000).received("c") == []
    assert net["b"].status()["drops"]["low_memory"] > 0
    net["b"].context.short = False
    assert net.run(5000).received("c") == [1]


def test_a_node_whose_memory_is_tight_starts_no_service_but_goes_on_with_those_it_has():
    net = line()
    net.publish("a", keep=60_000, n=1)
    net["a"].context.tight = net["b"].context.tight = True
    assert not net["b"].ready(net.now, True) and net["a"].ready(net.now, True)
    with raises(Busy):
        net.publish("b", keep=60_000, n=0)
    net["a"].stacks[0].link.send(kinds.RECEIPT, b"stray")
    net.publish("a", keep=60_000, n=2)
    assert sorted(net.run(2000).received("c")) == [1, 2]
    assert net["b"].on_demand.kept is None and net["b"].status()["drops"]["low_memory"] == 1


def test_a_node_sheds_its_tables_even_with_no_memory_to_list_them():
    def unsent():
        raise MemoryError

    net = line()
    net["b"].stacks[0].router.unsent = unsent
    net["b"].shed(net.now)
    status = net["b"].status()
    assert (status["neighbours"], status["drops"]["low_memory"]) == ([], 1)


def test_a_node_that_sheds_its_tables_names_what_it_held_and_goes_on():
    net = line()
    net.cut("b", "c")
    lost = net.publish("a", n=1)
    net.run(1000)["b"].shed(net.now)
    assert net["b"].status()["neighbours"] == []
    net.join("b", "c").run(5000).publish("a", n=2)
    assert net.run(10_000).received("c") == [2]
    drops = [each for each in net.records["b"] if each.get("reason") == "low_memory"]
    assert [each["event"] for each in drops] == [lost]
