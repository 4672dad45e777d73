from network import Network, Random
from portable import raises
from roamcast.clock import Clock
from roamcast.errors import Malformed
from roamcast.routing.mpl.trickle import Pace, Suppressing
from roamcast.wire.mpl import pack_summary, read_summary


def mpl(*lines, settings=None, **options):
    net = Network(stack="mpl", options=options, **(settings or {}))
    for line in lines:
        net.join(*line)
    for name in net.names:
        net.subscribe(name)
    return net.run(4000)


def cell(names):
    return [a + b for a in names for b in names if a < b]


def firings(pace, script, until):
    """When a timer speaks, if at the script's times it is reset or hears a copy."""
    clock, times = Clock(0, Random(1)), []
    timer = Suppressing(Pace(clock, *pace), lambda: times.append(clock.now))
    for clock.now in range(until):
        clock.run()
        if clock.now in script:
            getattr(timer, script[clock.now])()
    return times


def within(times, *spans):
    return len(times) == len(spans) and all(a <= t < b for t, (a, b) in zip(times, spans))


def test_a_timer_speaks_late_in_each_interval_which_doubles_until_it_stops():
    times = firings((100, 400, 1, 4), {0: "reset"}, 3000)
    assert within(times, (50, 100), (200, 300), (500, 700), (900, 1100))


def test_a_copy_suppresses_only_its_own_interval():
    times = firings((100, 100, 1, 3), {0: "reset", 10: "hear", 210: "hear"}, 1000)
    assert within(times, (150, 200))


def test_a_reset_shortens_a_long_interval_and_never_puts_off_a_short_one():
    times = firings((100, 6400, 1, 4), {0: "reset", 800: "reset"}, 900)
    assert within(times[3:], (850, 900))
    assert len(firings((100, 6400, 1, 4), dict.fromkeys(range(0, 1000, 10), "reset"), 1000)) >= 9


def test_in_one_cell_only_k_nodes_repeat_an_event():
    for k in (1, 3):
        net = mpl(*cell("abcdefgh"), data_k=k, data_imin=1000)
        net.publish("a", n=1)
        assert net.run(3000).received("h") == [1]
        assert len(net.sent("event")) == 1 + k


def test_each_expiration_repeats_an_event_once():
    net = mpl("ab", data_k=100, data_expirations=4, control_expirations=0)
    net.publish("a", n=1)
    assert len(net.run(3000).sent("event")) == 1 + 2 * 4
    assert not net.sent("digest")


def missed(away, **options):
    """What `c` ends up with, if it is out of range for a while from the first of two events."""
    net = mpl("abc", **options)
    net.cut("b", "c")
    net.publish("a", n=1)
    net.run(away).join("b", "c").publish("a", n=2)
    return sorted(net.run(10_000).received("c"))


def test_summaries_bring_a_missed_event_for_as_long_as_it_is_retained():
    assert missed(500) == [1, 2]
    assert missed(500, control_expirations=0) == [2]
    assert missed(3000, retention=2000) == [2]


def test_summaries_alone_carry_an_event_if_forwarding_is_not_proactive():
    for expirations, received in ((10, [1]), (0, [])):
        net = mpl("abcd", proactive=False, control_k=2, control_expirations=expirations)
        net.publish("a", n=1)
        assert net.run(5000).received("d") == received


def test_a_lossy_line_delivers_nearly_everything_and_then_falls_silent():
    net = mpl("abcd", control_expirations=5)
    net.loss = 0.3
    for n in range(40):
        net.run(200).publish("a", n=n)
    assert len(net.run(20_000).received("d")) >= 38
    quiet = net.now
    assert not net.run(20_000).sent("event", quiet) + net.sent("digest", quiet)
    assert not net["b"].stacks[0].router.buffer.table


def test_copies_on_some_wires_do_not_silence_another():
    settings = {"broadcast": False}
    net = mpl(*cell("abcd"), "de", settings=settings, data_k=1, control_expirations=0)
    for n in range(20):
        net.run(200).publish("a", n=n)
    assert len(net.run(1000).received("e")) == 20


def test_a_board_with_a_full_buffer_still_relays_and_asks_for_nothing_that_it_gave_up():
    net = Network(stack="mpl", options={"data_imin": 1000, "retention": 30_000}, mtu=250)
    net.boot("b", profile="board")
    net.join(*"abc").subscribe("c")
    net.run(4000)
    for n in range(100):
        net.run(5).publish("a", n=n)
    assert len(net["b"].stacks[0].router.buffer.table) == net["b"].context.limits.recent
    assert net["b"].status()["drops"]["buffer_full"]
    net.run(8000)
    settled = net.now
    assert len(net.run(20_000).received("c")) == 100
    assert not net.sent("event", settled)


def test_a_summary_of_many_seeds_fits_one_frame():
    names = "abcdefghijklmnop"
    net = mpl(names, settings={"mtu": 128})
    for name in names:
        net.run(20).publish(name, n=1)
    assert len(net.run(5000).received("a")) == len(names)
    assert net.sent("digest") and not net.sent("fragment")


def test_a_summary_has_each_seeds_lowest_number_and_bitmap():
    summary = pack_summary(3000, {b"abc": [265, 256, 258]})
    assert summary == b"\x0b\xb8abc\x01\x00\x02\x02\x05"
    assert read_summary(summary) == (3000, {b"abc": (256, 0x205)}, 3)
    for length in (0, 1, 3, 8, 9):
        with raises(Malformed):
            read_summary(summary[:length])
