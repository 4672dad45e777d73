"""A leaf at the end of a line of two daemons."""

import json

import pytest

from needs import namespaces
from nodes import PATIENCE, refusal, roamcast, wait_for
from roamcast.errors import Refused

pytestmark = pytest.mark.slow

FIELD = """
duration = 280
command = ["true"]
topology = { model = "line", nodes = 3, spacing = 100 }
radio = { range = 150, mtu = 250 }
groups.sensors = { ids = [0], sleep = 1 }

[workload]
model = "custom"
subscribe = [{ nodes = [2], filter = "n >= 0" }, { nodes = [0], filter = "valve = 1" }]
publish = [{ nodes = [0], every = 0.5, fields = { n = { counter = 0 } } }]
"""


def logged(network, node, kind):
    files = sorted(network.state(node).glob("log/*"))
    lines = (line for file in files for line in file.read_text().split("\n")[:-1])
    return [record for record in map(json.loads, lines) if record["type"] == kind]


@pytest.mark.parametrize("medium", ["namespaces", "relay"])
def test_a_leaf_reports_and_obeys_whatever_is_done_to_it(roamcast_network, tmp_path, medium):
    if medium == "namespaces":
        namespaces()
    (tmp_path / "field.toml").write_text(FIELD)
    network = roamcast_network(tmp_path / "field.toml", medium=medium)

    def events(node, kind):
        return {record["event"] for record in logged(network, node, kind)}

    def next_reading():
        taken = len(logged(network, 0, "publish"))
        return wait_for(lambda: logged(network, 0, "publish")[taken:])[0]

    with pytest.raises(Refused, match="node 0 is a leaf"):
        network.client(0)
    assert "node 0 is a leaf" in refusal(roamcast("exec", "--run", network.out, 0, "true"))

    def is_held_until(mend):
        held = next_reading()["event"]
        next_reading()
        assert held not in events(2, "deliver")
        mend()
        wait_for(lambda: held in events(2, "deliver"))

    network.cut([0])
    is_held_until(network.heal)
    network.move(0, -500, 0)
    is_held_until(lambda: network.move(0, 0, 0))

    command = network.client(2).publish({"valve": 1}, keep=600)
    wait_for(lambda: events(0, "deliver") == {command})

    order = ["sensors 0", "interval=2", "--wait", PATIENCE, "--state", network.state(1)]
    assert roamcast("set", *order).returncode == 0
    network.kill(0)
    network.restart(0)
    reading = next_reading()
    assert reading["attrs"]["interval"] == 2
    wait_for(lambda: reading["event"] in events(2, "deliver"))

    network.close()
    result, sent = network.result, logged(network, 0, "tx")
    assert len(logged(network, 0, "boot")) == 2
    assert (result["events"], result["duplicates"]) == (len(events(0, "publish")), 0)
    assert result["by_kind"]["leaf"]["frames"] == len(sent)
    leaf, parent, _ = result["energy"]["nodes"]
    assert leaf["readings"] == result["events"] and leaf["sending_ms"] > 0
    assert 0 < leaf["radio_ms"] < parent["radio_ms"] > parent["sending_ms"] > 0
