"""Delay over all pairs, and the best that the links allowed."""

from random import Random

from roamcast_tools.observe import Observer, Run, summarise
from roamcast_tools.observe.delay import least_delays
from roamcast_tools.scenario.plan import Edge, LinkChange


def earliest(links, t, source):
    arrivals, changed = {source: t}, True
    while changed:
        changed = False
        for a, b, start, stop in links:
            for near, far in ((a, b), (b, a)):
                at = max(arrivals.get(near, stop), start)
                if at < min(stop, arrivals.get(far, stop)):
                    arrivals[far], changed = at, True
    return arrivals


def test_one_pass_finds_what_a_search_for_each_event_does():
    for seed in range(30):
        dice = Random(seed)
        links = [
            (a, b, start, start + dice.randint(1, 9))
            for a in range(8)
            for b in range(a)
            for start in dice.sample(range(0, 100, 10), dice.choice((0, 0, 1, 2)))
        ]
        journeys = [(dice.randrange(60), n % 8, dice.sample(range(8), 3)) for n in range(20)]
        expected = [
            earliest(links, t, source)[node] - t
            for t, source, nodes in journeys
            for node in nodes
            if node in earliest(links, t, source)
        ]
        assert sorted(least_delays(links, journeys)) == sorted(expected) != []


def test_a_run_in_which_most_had_no_path_says_so():
    """Node 1 is beside node 0, node 2 meets node 1 after two minutes, and node 3 meets nobody."""
    observer = Observer(Run("hand", "flood", 1, "sim", start=0, stop=1000, end=900_000))
    for node in range(4):
        observer.boot(0, node, "a", ())
        observer.subscribe(0, node, "a", 0, "TRUE")
    observer.links(LinkChange(t, Edge("radio", a, a + 1), True) for t, a in ((0, 0), (120_000, 1)))
    observer.publish(0, 0, "a", "e", {})
    observer.deliver(26, 1, "a", 0, "e")
    observer.deliver(400_000, 2, "a", 0, "e")
    result = observer.finish()
    assert (result["carried"], result["best_delivery"]) == (1, 2 / 3)
    p99s = [result[key]["p99"] for key in ("latency_ms", "latency_all_ms", "latency_best_ms")]
    assert p99s == [26, 400_000, 120_000]
    assert [result["delivery_within_s"][s] for s in ("1", "300", "900")] == [1 / 3, 1 / 3, 2 / 3]
    assert [result["best_delivery_within_s"][s] for s in ("60", "300")] == [1 / 3, 2 / 3]
    assert "p99 400.0 s, over all delivered" in summarise(result)
    assert "33% in 1 s (33%), 33% in 5 min (67%), 67% in 15 min (67%)" in summarise(result)
