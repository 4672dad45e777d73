from random import Random

from roamcast_tools.sim.clock import Clock, Scheduler


def test_the_scheduler_goes_by_time_then_by_order_of_asking_and_stops_short():
    scheduler, calls = Scheduler(), []
    for time, name in [(5, "b"), (9, "late"), (5, "c"), (1, "a")]:
        scheduler.at(time, calls.append, name)
    scheduler.run_until(9)
    assert (calls, scheduler.now) == (["a", "b", "c"], 9)


def test_a_clock_that_gains_100_ppm_is_360_ms_ahead_after_an_hour():
    assert Clock(5000, 100e-6).read(3_600_000_500) == 5000 + 3_600_360


def test_a_node_is_never_woken_before_its_clock_says_so():
    random = Random(1)
    for _ in range(20_000):
        clock = Clock(random.randrange(10**9), random.randrange(-500, 500) * 1e-6)
        reading = clock.read(0) + random.randrange(1, 10**6) * 100
        assert clock.read(clock.when(reading)) == reading
        assert clock.read(clock.when(reading) - 2) == reading - 1
