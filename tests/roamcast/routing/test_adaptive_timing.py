"""How soon `adaptive` tries again, how often it beacons, and when it makes `publish` wait."""

from network import Network
from portable import slow
from roamcast.errors import Busy
from roamcast.routing.adaptive.patience import Patience


def line(names, **settings):
    net = Network(ciphers=[], **settings).join(*names)
    net.subscribe(names[-1])
    return net.run(60_000)


def custody(net, name):
    return net[name].stacks[0].router.custody


def test_a_lost_frame_costs_tens_of_milliseconds():
    net = line("abcd", loss=0.1, log="off")
    for n in range(300):
        net.run(1000).publish("a", n=n)
    ages = sorted([delivery.age_ms for delivery in net.run(1000).delivered["d"]])
    assert len(ages) == 300 and ages[285] < 80


def test_patience_follows_the_answers_and_grows_while_none_comes_in_time():
    patience = Patience()
    for sent in range(0, 5000, 100):
        patience.answered(sent, sent + 3)
    assert patience.ms(0, 0) == patience.ms(4, 0) == 10
    assert (patience.ms(5, 0), patience.ms(50, 0), patience.ms(0, 300)) == (20, 640, 300)
    for sent in range(5000, 9000, 100):
        patience.missed(sent)
    assert patience.ms(0, 0) > 40


def test_events_that_shared_a_frame_are_one_miss():
    patience, once = Patience(), Patience()
    once.missed(7)
    for _ in range(20):
        patience.missed(7)
    assert patience.deviation == once.deviation


def test_a_relay_that_has_left_is_given_up_for_an_equal_one_within_a_few_tries():
    net = Network(ciphers=[]).join("a", "x", "c").join("a", "y", "c")
    net.subscribe("c")
    net.run(60_000).publish("a", n=0)
    (relay,) = custody(net.run(100), "a").jobs.order[-1].relays.values()
    net.cut("a", net.names[relay.id])
    net.publish("a", n=1)
    assert net.run(100).received("c") == [0, 1]


def test_an_event_that_waits_at_a_break_leaves_soon_after_the_link_is_back():
    net = line("abcd")
    net.cut("b", "c")
    net.publish("a", n=1)
    assert net.run(20_000).join("b", "c").run(3500).received("d") == [1]


def test_beacons_quicken_only_with_both_events_and_changing_links():
    def interval(events, moving):
        net = line("ab", log="off")
        for turn in range(20):
            if moving:
                net.join("a", turn)
            for _ in range(10):
                net.run(200)
                if events:
                    net.publish("a", n=0)
            if moving:
                net.crash(turn)
        return net["a"].stacks[0].beacons.longest

    assert interval(True, True) < 3000
    assert min(interval(False, True), interval(True, False)) > 10_000


def star(publishers):
    """All publish to `z` through `hub`, whose radio is slow."""
    net = Network(ciphers=[], log="off").join("hub", "z")
    for name in publishers:
        net.join(name, "hub")
    net.subscribe("z")
    net["hub"].links[0].bitrate = 100_000
    return net.run(10_000)


@slow
def test_a_slow_relay_holds_back_a_greedy_publisher_and_not_a_modest_one():
    net = star(["greedy", "modest"])
    accepted = 0
    for step in range(4000):
        try:
            net.run(5).publish("greedy", n=-1)
            accepted += 1
        except Busy:
            pass
        if step % 200 == 0:
            net.publish("modest", n=step // 200)
    got = net.run(5000).received("z")
    assert [n for n in got if n >= 0] == list(range(20))
    assert 1500 < got.count(-1) == accepted < 3500
    assert max([delivery.age_ms for delivery in net.delivered["z"]]) < 3000


def test_slow_answers_under_pressure_do_not_slow_the_retries_afterwards():
    net = line("ab")
    carrier = custody(net, "a").carrier
    net.publish("a", n=0)
    usual = custody(net.run(100), "a").carrier.timeout(0)
    net.cut("b", "a")
    carrier.pressure.hear(40)
    net["a"].publish({}, net.now, urgent=True)
    net.run(500)
    assert carrier.timeout(0) > usual
    assert custody(net.run(3000), "a").carrier.timeout(0) == usual


def test_frames_are_spaced_among_many_busy_senders_but_not_between_two():
    def spacing(publishers):
        net = Network(ciphers=[], log="off")
        for name in range(publishers):
            net.join(name, "z")
        net.subscribe("z")
        net.run(10_000)
        widest = 0
        for step in range(300):
            if net.run(3)[step % publishers].publisher.ready():
                net.publish(step % publishers, n=step)
            widest = max(widest, custody(net, "z").carrier.spacing.ms)
        return widest

    assert spacing(1) == 0 < spacing(8)


def test_a_lull_in_the_pressure_lets_a_backlog_out_only_by_degrees():
    net = line("ab")
    pressure = custody(net, "a").pressure
    accepted = []
    for step in range(700):
        if step < 300:
            pressure.hear(20)
        elif step == 300:
            pressure.peak = 0
        while net["a"].ready(net.now, False) and len(accepted) < 100:
            net.publish("a", n=step)
            accepted.append(step)
        net.run(10)
    assert len([step for step in accepted if 300 <= step < 400]) < 10
    assert len(accepted) == 100


def cut_off_with_a_backlog(count):
    net = Network(ciphers=[]).join("b", "c").join("b", "d")
    net.boot("a")
    for name in "cd":
        net.subscribe(name)
    net.run(10_000)
    for n in range(count):
        net.publish("a", n=n)
    return net.run(1000).join("a", "b")


def test_what_a_publisher_owes_leaves_once_for_all_its_subscribers():
    net = cut_off_with_a_backlog(300).run(10_000)
    assert net.received("c") == net.received("d") == list(range(300))
    sent = [record.get("events", ()) for record in net.records["a"] if record["type"] == "tx"]
    assert sum([len(events) for events in sent]) < 400


def test_what_a_publisher_owes_waits_under_pressure_and_then_arrives():
    net = cut_off_with_a_backlog(40)
    for _ in range(100):
        custody(net, "a").pressure.hear(20)
        net.run(100)
    assert 0 < len(net.received("c")) < 30
    assert net.run(8000).received("c") == list(range(40))


def test_events_that_waited_at_a_break_leave_slowly_under_pressure_and_all_arrive():
    net = line("abcd")
    net.cut("b", "c")
    for n in range(100):
        net.run(50).publish("a", n=n)
    net.run(5000).join("b", "c")
    for _ in range(60):
        for name in "ab":
            custody(net, name).pressure.hear(20)
        net.run(100)
    assert 0 < len(net.received("d")) < 60
    assert sorted(net.run(8000).received("d")) == list(range(100))
