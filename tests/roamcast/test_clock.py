from network import Random
from roamcast.clock import Clock, Trickle, cancel, newer


def run(clock, until):
    while clock.deadline() <= until:
        clock.now = clock.deadline()
        clock.run()
    clock.now = until


def test_timers_fire_in_order_and_not_once_cancelled():
    clock = Clock(100, Random(1))
    fired = []
    clock.after(20, lambda: fired.append("late"))
    clock.after(10, lambda: fired.append("first"))
    clock.after(10, lambda: fired.append("second"))
    cancel(clock.after(5, lambda: fired.append("cancelled")))
    assert clock.deadline() == 110
    run(clock, 200)
    assert fired == ["first", "second", "late"]


def test_between_reaches_both_ends_and_no_further():
    clock = Clock(0, Random(1))
    assert {clock.between(3, 5) for _ in range(100)} == {3, 4, 5}


def test_newer_holds_across_the_wrap():
    assert newer(1, 0) and newer(2, 0xFFFE)
    assert not (newer(0, 0) or newer(0xFFFE, 2))


def test_trickle_slows_down_and_keeps_its_promises():
    clock = Clock(0, Random(1))
    firings = []
    trickle = Trickle(clock, 100, 1600, lambda: firings.append((clock.now, trickle.interval)))
    run(clock, 10_000)
    assert [interval for _, interval in firings[:6]] == [200, 400, 800, 1600, 1600, 1600]
    for (time, interval), (following, _) in zip(firings, firings[1:]):
        assert interval * 3 // 4 <= following - time <= interval


def test_constant_resets_neither_silence_trickle_nor_make_it_race():
    clock = Clock(0, Random(1))
    firings = []
    trickle = Trickle(clock, 100, 1600, lambda: firings.append(clock.now))
    for now in range(0, 10_000, 10):
        run(clock, now)
        trickle.reset()
    assert 85 <= len(firings) <= 134


def test_cancelled_timers_do_not_pile_up_behind_an_earlier_one():
    clock = Clock(0, Random(1))
    fired = []
    for number in range(500):
        timer = clock.after(1000 + number * 37 % 500, lambda: fired.append(clock.now))
        if number % 100:
            cancel(timer)
        assert len(clock.timers) <= 20
    run(clock, 2000)
    assert fired == [1000, 1100, 1200, 1300, 1400]
