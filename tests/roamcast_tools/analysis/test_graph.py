import pytest

from roamcast_tools.analysis.metrics.graph import LinkInterval, contacts, partitions, paths

END = 200_000


def interval(sender, start, stop, first, last, heard=None, around=(), floor=0):
    sent = last - first + 1
    return LinkInterval(
        start, stop, sender, "air", first, last, 1, heard or sent, sent, around, floor, END
    )


def spans(*intervals, logs=2):
    return [contact[2:] for contact in contacts(1, 2, intervals, logs)]


def test_a_contact_ends_midway_to_the_first_frame_that_either_missed():
    there = interval(1, 10_000, 20_000, 5, 15, around=[6000, 9900, 50_000])
    back = interval(2, 10_050, 19_000, 5, 15, around=[2000, 21_000])
    assert spans(there, back) == [(8000, 20_500, True)]


def test_a_contact_spans_both_boots_if_no_frame_was_missed_at_either_end():
    assert spans(interval(1, 30, END - 500, 0, 99), interval(2, 40, 9000, 0, 9)) == [(0, END, True)]


@pytest.mark.parametrize(
    ("silence", "missed", "missed_back", "broken"),
    [
        (30_000, 0, 0, False),  # a quiet network
        (30_000, 1, 0, False),  # a lost beacon
        (30_000, 20, 1, True),
        (1000, 30, 30, False),  # a burst of collisions
        (20_000, 20, 1, True),
        (20_000, 20, 0, False),  # retries to a node that had nothing to say
        (60_000, 20, 0, False),  # the other skipped a beacon, or was held up
        (110_000, 20, 0, True),  # by then they have forgotten each other
    ],
)
def test_a_silence_is_a_break_only_if_enough_was_missed(silence, missed, missed_back, broken):
    again = 10_000 + silence
    found = spans(
        *(interval(sender, 0, 10_000, 0, 9) for sender in (1, 2)),
        interval(1, again, again + 9000, 10 + missed, 60),
        interval(2, again, again + 9000, 10 + missed_back, 60),
    )
    assert len(found) == 1 + broken


@pytest.mark.parametrize(("sent", "broken"), [(48_000, True), (59_700, False)])
def test_one_late_beacon_shows_a_break_unless_it_only_waited_for_admission(sent, broken):
    found = spans(
        interval(1, 0, 10_000, 0, 9),
        interval(2, 0, 10_000, 0, 9, around=[sent]),
        interval(1, 60_000, 70_000, 30, 60),
        interval(2, 60_000, 70_000, 11, 60),
    )
    assert len(found) == 1 + broken


def test_a_link_is_two_way_if_half_the_frames_pass_each_way_that_was_logged():
    good, poor = interval(1, 0, 9000, 0, 99, heard=50), interval(2, 0, 9000, 0, 99, heard=49)
    assert [spans(*each)[0][2] for each in ([good, poor], [good])] == [False, False]
    assert spans(good, logs=1)[0][2]


LINKS = [(1, 2, 0, 100, True), (2, 3, 0, 50, True), (3, 4, 0, 100, False)]


def test_a_path_is_of_two_way_links_and_a_weak_one_only_keeps_in_touch():
    assert paths(LINKS, [("a", 1, 49, [3, 4]), ("b", 1, 50, [3])]) == [
        ("a", [(3, 2, True), (4, None, True)]),
        ("b", [(3, None, False)]),
    ]


def test_groups_are_of_the_running_nodes():
    lives = [(1, 0, 100), (2, 0, 100), (3, 0, 100), (4, 0, 30)]
    assert partitions(LINKS, lives, [0, 30, 50]) == [(0, 4, 2, 3), (30, 3, 1, 3), (50, 3, 2, 2)]


def test_a_burst_of_lost_retries_does_not_make_a_quiet_contact_weak():
    beacons = [interval(2, t, t, n, n) for n, t in enumerate(range(0, END + 1, 20_000))]
    calm = interval(1, 0, 150_000, 0, 9)
    retries = interval(1, 156_000, 160_000, 10, 309, heard=10)
    assert spans(calm, retries, *beacons) == [(0, END, True)]
    brief_calm, long_trouble = calm._replace(stop=4000), retries._replace(start=10_000)
    assert spans(brief_calm, long_trouble, *beacons) == [(0, END, False)]
