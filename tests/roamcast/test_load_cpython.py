"""Bursts and bulk: what `publish` has accepted arrives, or is named in a drop."""

import pytest

from network import Network
from roamcast.errors import Busy


def pour(net, name, count, **attrs):
    """Publishes as fast as the node accepts."""
    ids = []
    while len(ids) < count:
        try:
            ids.append(net.publish(name, n=len(ids), **attrs))
        except Busy:
            net.run(5)
    return ids


def drops(net):
    """Of the whole network, but for those of every first meeting."""
    counts = [item for name in net.nodes for item in net[name].status()["drops"].items()]
    return {reason: count for reason, count in counts if reason != "stranger"}


def named_in_drops(net):
    net.run(1)
    records = [record for name in net.names for record in net.records[name]]
    return {record.get("event") for record in records if record["type"] == "drop"}


def line(names, **settings):
    net = Network(ciphers=[], **{"log": "off"} | settings).join(*names)
    net.subscribe(names[-1])
    return net.run(5000)


@pytest.mark.slow
@pytest.mark.parametrize("stack", ["adaptive", "flood"])
def test_large_events_at_full_speed_cross_three_hops_without_expiring(stack):
    net = line("abcd", stack=stack)
    pour(net, "a", 600, pad="x" * 3500)
    assert sorted(net.run(30_000).received("d")) == list(range(600))
    assert not drops(net)


def test_an_event_keeps_its_place_in_a_slow_queue():
    net = line("ab")
    net["a"].links[0].free = net.now + 7000
    for n in range(20):
        net.run(200).publish("a", n=n)
    assert net.run(10_000).received("b") == list(range(20))


@pytest.mark.slow
def test_a_burst_that_outruns_a_new_filter_is_delivered():
    net = Network(ciphers=[], log="off").join(*"abcd").run(5000)
    net.subscribe("d")
    pour(net, "a", 3000)
    assert sorted(net.run(30_000).received("d")) == list(range(3000))
    assert not drops(net)


def test_a_board_names_what_it_has_forgotten_when_a_filter_arrives():
    net = Network(profile="board").join(*"abc").run(5000)
    net.subscribe("c")
    ids = pour(net, "a", 100)
    delivered = {delivery.id for delivery in net.run(10_000).delivered["c"]}
    assert len(delivered) == 32
    assert named_in_drops(net) - {None} == set(ids) - delivered


@pytest.mark.slow
@pytest.mark.parametrize(("wanted", "every"), [("TRUE", 1), ("wanted = true", 3)])
def test_a_host_at_full_speed_does_not_overrun_a_board(wanted, every):
    net = Network(ciphers=[], log="off", loss=0.05)
    net.boot("b", profile="board")
    net.join("a", "b").subscribe("b", wanted)
    net.run(5000)
    for n in range(3000):
        while not net["a"].publisher.ready():
            net.run(2)
        net.publish("a", n=n, wanted=n % every == 0)
    assert sorted(net.run(30_000).received("b")) == list(range(0, 3000, every))
    assert "too_late" not in drops(net)


@pytest.mark.parametrize("durable", [False, True])
def test_a_subscribers_restart_counts_no_drop(durable):
    net = line("abc")
    net.boot("c")
    net.subscribe("c", durable=durable)
    for n in range(100):
        net.publish("a", n=n)
        net.run(400)
    assert sorted(net.run(40_000).received("c")) == list(range(100))
    assert not drops(net)


def test_events_that_are_under_way_when_their_subscriber_quits_count_no_drop():
    net = line("abc")
    net["c"].unsubscribe(1, net.now)
    net.run(15)
    pour(net, "a", 5)
    assert not drops(net.run(40_000))


def test_a_node_started_from_a_copy_of_a_state_does_not_silence_the_original():
    net = line("abc")
    net.boot("d", node_id=2, saved=list(net.stored["c"].items()))
    net.join("b", "d").run(20_000).publish("a", n=1)
    assert net.run(2000).received("c") == [1]


def test_a_relay_hands_its_events_to_a_subscriber_that_has_restarted():
    net = line("abc")
    net.crash("c")
    pour(net, "a", 10)
    net.run(10_000).crash("a")
    net.boot("c")
    net.subscribe("c", durable=True)
    assert sorted(net.run(40_000).received("c")) == list(range(10))
    assert not drops(net)


@pytest.mark.slow
def test_large_events_that_outrun_a_new_filter_are_accepted_only_as_they_can_be_sent():
    net = Network(ciphers=[], log="off").join(*"abcd").run(5000)
    net.subscribe("d")
    pour(net, "a", 700, pad="x" * 3500)
    assert sorted(net.run(30_000).received("d")) == list(range(700))


def test_a_publisher_that_missed_a_filter_looks_back_for_its_subscriptions_too():
    net = Network().join("a", "b")
    net.join("c").subscribe("c", "n = 1")
    net.run(40_000).publish("a", n=1)
    net.run(5000).subscribe("c", "n = 2")
    assert net.run(100).join("b", "c").run(10_000).received("c") == [1]


def test_a_newcomer_is_sent_nothing_from_long_before_its_subscriptions():
    net = Network().join("a", "b")
    net.join("c").run(5000).publish("a", n=1)
    for text in ("n = 0", "TRUE"):
        net.run(3000).subscribe("c", text)
    assert not net.run(100).join("b", "c").run(10_000).sent("event")


def test_a_board_that_publishes_steadily_remembers_what_it_forgot_in_a_few_runs():
    net = Network(profile="board").join("a", "b")
    net.join("c").subscribe("c")
    ids = [net.run(100).publish("a", n=n) for n in range(250)]
    assert len(net["a"].stacks[0].router.source.history.forgotten) < 10
    delivered = {delivery.id for delivery in net.join("b", "c").run(4500).delivered["c"]}
    assert delivered and named_in_drops(net) - {None} == set(ids) - delivered
