from network import Network
from portable import raises, slow
from roamcast.errors import Busy
from roamcast.wire.event import SPAN

HOUR = 3_600_000
STACKS = ("adaptive", "flood")


def line(wanted="TRUE", **settings):
    net = Network(**settings).join(*"abc")
    net.subscribe("c", wanted)
    return net.run(3000)


@slow
def test_a_sensor_that_was_away_for_ten_minutes_hands_in_everything():
    for stack in STACKS:
        for gap in (("a", "b"), ("b", "c")):
            net = line("n < 100 or n >= 110", stack=stack, loss=0.1, log="off")
            net.cut(*gap)
            for n in range(120):
                net.publish("a", keep=HOUR, n=n)
                net.run(5000)
            net.join(*gap).run(90_000)
            assert sorted(net.received("c")) == list(range(100)) + list(range(110, 120))


def test_a_later_subscriber_on_the_publishers_own_node_gets_it_once():
    net = Network().join("a")
    net.publish("a", keep=HOUR, n=1)
    net.run(5000).subscribe("a")
    assert net.run(2000).received("a") == [1]
    net.subscribe("a")
    assert net.run(2000).received("a") == [1]


def test_it_gets_them_no_faster_than_its_queue_can_take():
    net = Network(profile="board").join("a")
    for n in range(40):
        net.publish("a", keep=HOUR, n=n)
    net.run(5000).subscribe("a")
    assert 0 < len(net.run(2000).received("a")) <= 8
    assert net.run(15_000).received("a") == list(range(40))


@slow
def test_live_events_overtake_a_backlog():
    net = line(log="off")
    net.cut("a", "b")
    for n in range(300):
        net.run(100).publish("a", keep=HOUR, n=n)
    net.run(60_000).join("a", "b")
    while len(net.received("c")) < 20:
        net.run(50)
    net.publish("a", n=-1)
    received = net.run(50).received("c")
    assert -1 in received and len(received) < 40
    assert len(net.run(30_000).received("c")) == 301


def test_kept_events_survive_a_power_cut_and_age_only_while_running():
    net = line()
    net.cut("a", "b")
    name = net.publish("a", keep=120_000, n=1)
    net.run(62_000).crash("a")
    net.run(HOUR // 4).boot("a")
    assert net.join("a", "b").run(5000).received("c") == [1]
    assert net.delivered["c"][0].id == name
    assert 50_000 <= net.delivered["c"][0].age_ms <= 67_000


def test_restarts_at_either_end_cause_no_second_delivery():
    for stack in STACKS:
        net = line(stack=stack)
        net.publish("a", keep=HOUR, n=1)
        net.run(5000).boot("a")
        net.run(30_000).boot("c")
        net.subscribe("c")
        assert net.run(30_000).received("c") == [1]
        assert net["a"].status()["counters"]["resent"] >= 2


def test_a_subscriber_that_comes_later_gets_what_is_still_held():
    net = Network().join(*"abc")
    net.publish("a", keep=10_000, n=1)
    net.publish("a", keep=HOUR, n=2)
    net.run(60_000).subscribe("c")
    assert net.run(5000).received("c") == [2]
    assert net["a"].status()["drops"]["unclaimed"] == 1
    assert len([key for key in net.stored["a"] if key[:1] == b"k"]) == 1


def test_what_has_arrived_is_not_sent_again():
    net = line()
    net.publish("a", keep=HOUR, n=1)
    assert len(net.run(120_000).sent("event")) == 2


def resent(net, name):
    return net[name].status()["counters"].get("resent", 0)


@slow
def test_most_receipts_survive_a_long_lossy_path():
    net = Network(log="off", ciphers=[]).join(*range(11))
    net.subscribe(10)
    net.run(10_000).loss = 0.1
    for n in range(40):
        net.publish(0, keep=HOUR, n=n)
        net.run(10_000)
    assert net.received(10) == list(range(40))
    assert resent(net, 0) < 20  # 37, with one try at each hop


def test_a_relay_repeats_only_the_receipt_that_it_cannot_hear_passed_on():
    net = Network().join(*"abcde")
    net.subscribe("e")
    net.run(5000).publish("a", keep=HOUR, n=1)
    net.run(5000)
    frames = [
        [each for each in net.records[name] if each["type"] == "tx" and "along" in each["kinds"]]
        for name in "edcb"
    ]
    assert [len(each) for each in frames] == [1, 1, 1, 2]


def test_a_burst_of_receipts_stays_in_order_though_some_are_repeated():
    net = line()
    for n in range(20):
        net.publish("a", keep=HOUR, n=n)
        net.run(50)
    assert net.run(20_000).received("c") == list(range(20)) and not resent(net, "a")


def test_newcomers_that_want_other_events_do_not_hasten_one_that_is_backing_off():
    net = line("n = 1")
    net["c"].report_stored(False)  # so it sends no receipt
    net.publish("a", keep=HOUR, n=1)
    for newcomer in range(8):
        net.run(6000).join("a", newcomer).subscribe(newcomer, "n = 2")
    assert 2 < resent(net, "a") <= 5


def test_a_holder_remembers_the_receipts_of_many_subscribers():
    net = Network(profile="board", log="off")
    for name in range(10):
        net.join("a", name).subscribe(name)
    net.run(5000).publish("a", keep=HOUR, n=1)
    assert "resent" not in net.run(10_000)["a"].status()["counters"]


def test_a_full_holder_refuses_more_until_some_have_arrived():
    net = line(profile="board", log="off")
    net.cut("a", "b")
    for n in range(64):
        net.run(1000).publish("a", keep=HOUR, n=n)
    with raises(Busy, "64 kept events"):
        net.publish("a", keep=HOUR, n=64)
    net.join("a", "b").run(20_000).publish("a", keep=HOUR, n=64)
    assert sorted(net.run(1000).received("c")) == list(range(65))


def test_the_numbers_of_kept_events_wrap():
    net = line()
    net["a"].on_demand.make_kept().number = SPAN - 3
    net.cut("a", "b")
    for n in range(6):
        net.publish("a", keep=HOUR, n=n)
    net.run(60_000).join("a", "b")
    assert sorted(net.run(20_000).received("c")) == list(range(6))


def test_a_burst_is_not_accepted_into_a_backlog_that_would_outlast_it():
    net = line(log="off")
    accepted = 0
    with raises(Busy, "queue is full"):
        while accepted < 400:
            net.publish("a", keep=10_000, n=accepted)
            accepted += 1
    assert sorted(net.run(12_000).received("c")) == list(range(accepted))


def test_each_named_subscription_gets_a_kept_event_once_whatever_others_have_had():
    for stack in STACKS:
        net = line(stack=stack, log="off")
        net.publish("a", keep=HOUR, n=1)
        for name in (b"first", b"second"):
            net.run(40_000).subscribe("c", name=name)
        net.run(40_000).boot("c")
        net.subscribe("c")
        net.subscribe("c", durable=True, name=b"first")
        assert net.run(40_000).received("c") == [1, 1, 1]
        assert [delivery.subscription for delivery in net.delivered["c"]] == [1, 2, 3]


def test_a_paused_subscription_leaves_kept_events_with_their_holder():
    net = line()
    net["c"].subscriptions.pause(1, True)
    net.publish("a", keep=HOUR, n=1)
    assert net.run(200_000).received("c") == []
    net["c"].subscriptions.pause(1, False)
    assert net.run(5000).received("c") == [1]


def test_time_off_adds_to_the_age_but_not_against_the_lifetime():
    net = line()
    net.cut("a", "b")
    net.publish("a", keep=60_000, n=1)
    net.run(1000).crash("a")
    net.run(1000).boot("a", off=(HOUR, False))
    net.join("a", "b").run(8000)
    (delivery,) = net.delivered["c"]
    assert delivery.age_ms > HOUR and not delivery.age_bound


def test_an_own_event_that_is_stored_here_waits_for_a_subscriber_that_is_away():
    net = line(profile="board", log="off")
    net.subscribe("a", name=b"archive")
    net.publish("a", keep=HOUR, n=0)
    net.run(5000).cut("a", "b")
    net.run(200_000)
    with raises(Busy, "64 kept events"):
        for n in range(100):
            net.run(100).publish("a", keep=HOUR, n=n)


def test_an_event_that_makes_room_while_a_subscriber_is_away_is_counted():
    net = Network(profile="board", log="off", options={"carry": False}).join("near", "a", "away")
    for name in ("near", "away"):
        net.subscribe(name)
    net.run(5000).publish("a", keep=HOUR, n=-1)
    net.run(3000).cut("a", "away")
    net.run(150_000)
    for n in range(70):
        net.run(500).publish("a", keep=HOUR, n=n)
    assert len(net.join("a", "away").run(30_000).received("away")) == 1 + 64
    assert net["a"].status()["drops"]["kept_full"] == 70 - 64
    assert net["a"].status()["full"] == ["kept"]


def test_a_subscriber_without_room_does_not_hold_up_the_others():
    net = Network(log="off", ciphers=[]).join("full", "a", "b")
    net["full"].subscriptions.pause(net.subscribe("full"), True)
    net.subscribe("b")
    net.run(5000)
    for n in range(60):
        net.run(200).publish("a", keep=HOUR, n=n, pad="x" * 1000)
    assert len(net.run(2000).received("b")) == 60


def test_the_backlog_holds_no_event_that_has_made_room():
    net = Network(stack="flood", profile="board", log="off").join("a", "b")
    net.subscribe("a", name=b"archive")
    for n in range(200):
        net.run(10).publish("a", keep=HOUR, n=n, pad="x" * 500)
    assert len(net["a"].on_demand.kept.backlog) <= len(net["a"].on_demand.kept.store.held)
