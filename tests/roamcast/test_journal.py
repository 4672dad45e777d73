from network import Network


def test_a_table_is_full_until_four_minutes_after_it_last_turned_something_away():
    net = Network(log="off")
    node = net.boot("a")
    assert node.status()["full"] == []
    node.drop("leaves_full")
    node.drop("subscribers_full")
    net.run(200_000)
    assert node.status()["full"] == ["subscribers", "leaves"]
    node.drop("leaves_full")
    assert net.run(60_000)["a"].status()["full"] == ["leaves"]
    assert net.run(200_000)["a"].status()["full"] == []


def test_passing_overload_is_not_a_full_table():
    node = Network().boot("a")
    for reason in ("queue_full", "custody_full", "transfers_full", "no_route"):
        node.drop(reason)
    assert node.status()["full"] == []
