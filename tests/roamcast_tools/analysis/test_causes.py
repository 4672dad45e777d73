"""Node 1 publishes at 10 s, and node 4 wants it, at the other end of a line."""

import pytest

from roamcast_tools.analysis.metrics.causes import Journey, Miss, Verdict, Visit
from roamcast_tools.analysis.metrics.graph import Graph

T = 10_000
MISS = Miss(4, subscribed=0, learned=100)


def sent(node, at=T + 5, **more):
    return Visit(node, T, at, **more)


def dropped(node, reason, at=T + 5):
    return Visit(node, T, dropped=at, reason=reason)


def verdict(visits, miss=MISS, last_link_until=99_000, logs_interest=True, strong=True):
    links = [(1, 2, 0, 99_000, True), (2, 3, 0, 99_000, True), (3, 4, 0, last_link_until, strong)]
    return Journey(Graph(links), 1, T, visits, logs_interest).verdict(miss)


@pytest.mark.parametrize(
    ("visits", "expected"),
    [
        ([sent(1), sent(2)], ("link", 2, 3)),
        ([sent(1), sent(2), sent(3, dropped=T + 29_000, reason="expired")], ("link", 3, 4)),
        ([sent(1), sent(2), sent(3), Visit(4, heard=T)], ("link", 3, 4)),  # a fragment of it
        ([sent(1), dropped(2, "queue_full")], ("dropped", 2, None, "queue_full")),
        ([sent(1), dropped(2, "no_route")], ("dropped", 2, None, "no_route")),
        ([sent(1), dropped(2, "no_route", T + 29_000)], ("expired", 2, None, "no_route")),
        ([sent(1), dropped(2, "expired", T + 30_100)], ("expired", 2, None, "expired")),
        ([sent(1), sent(3), dropped(4, "too_large")], ("dropped", 4, None, "too_large")),
        ([dropped(1, "expired"), sent(2), Visit(3, heard=T)], ("expired", 1, None, "expired")),
        ([sent(1), dropped(2, "superseded")], ("unknown", 2, None, "superseded")),
        ([sent(1), Visit(2, heard=T)], ("unknown", 1)),
        ([], ("unknown", 1)),
    ],
)
def test_the_blame_falls_where_the_event_came_nearest(visits, expected):
    assert verdict(visits) == Verdict(*expected)


def test_a_partition_at_publication_or_on_the_way():
    assert verdict([sent(1)], last_link_until=T) == Verdict("partitioned")
    assert verdict([sent(3, T + 900)], last_link_until=T + 500) == Verdict("partitioned", 3)


def test_a_link_that_lost_the_first_try_is_blamed_though_it_then_seems_to_break():
    retried = Visit(3, T, last_sent=T + 900, first_sent=T + 10)
    assert verdict([retried], last_link_until=T + 500) == Verdict("link", 3, 4)
    late = retried._replace(first_sent=T + 600)
    assert verdict([late], last_link_until=T + 500) == Verdict("partitioned", 3)


def test_a_path_of_weak_links_counts_only_where_a_frame_was_lost_on_it():
    assert verdict([sent(3)], strong=False) == Verdict("link", 3, 4)
    assert verdict([], MISS._replace(learned=None), strong=False) == Verdict("partitioned")


def test_a_crash_is_to_blame_only_while_the_event_was_on_its_way():
    assert verdict([sent(1)], MISS._replace(down=T + 3)).cause == "subscriber_down"
    assert verdict([sent(3, T + 9000)], MISS._replace(down=T + 5000)).cause == "subscriber_down"
    assert verdict([sent(1)], MISS._replace(down=T + 5000)).cause == "link"


def test_a_subscription_is_unknown_unless_it_was_learned_before_the_last_sending():
    late = MISS._replace(learned=T + 2000)
    assert verdict([sent(1)], late) == Verdict("not_yet_known", 1)
    assert verdict([sent(1, T + 2100)], late).cause == "link"


def test_without_a_record_of_learning_only_a_young_subscription_can_be_unknown():
    assert verdict([], Miss(4, subscribed=T - 100), logs_interest=False).cause == "not_yet_known"
    assert verdict([], Miss(4, subscribed=0), logs_interest=False).cause == "unknown"


def test_a_gap_in_the_subscribers_log_excuses_only_what_could_have_arrived_in_it():
    assert verdict([sent(1)], MISS._replace(gap=T + 100)).cause == "no_log"
    assert verdict([sent(1)], MISS._replace(gap=T + 9000)).cause == "link"
