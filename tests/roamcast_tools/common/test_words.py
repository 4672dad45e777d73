from roamcast_tools.common.words import count, named, percent


def test_only_one_is_singular():
    assert [count(n, "frame") for n in (0, 1, 1200)] == ["0 frames", "1 frame", "1,200 frames"]


def test_a_share_reads_as_none_or_all_only_if_it_is():
    shares = (0, 0.0001, 0.5, 0.9999, 1, None)
    assert list(map(percent, shares)) == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%", "n/a"]


def test_a_long_list_ends_with_a_count_of_the_rest():
    assert named("node", [7]) == "node 7"
    assert named("node", [1, 2], most=2) == "nodes 1, 2"
    assert named("node", range(7), most=2) == "nodes 0, 1 and 5 more"
