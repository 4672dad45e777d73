"""The readers against public traces whose right answers are known."""

import json
import re
from collections import Counter

import pytest

from needs import shared_data
from roamcast_tools.cli import main
from roamcast_tools.traces import read_trace
from roamcast_tools.traces.proximity import Proximity

CMU = "ns2/cmu_scen-670x670-50-600-20-0"


@pytest.fixture
def trace(capsys):
    def run(action, file, *words):
        assert main(["trace", action, str(shared_data(file)), *words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("file", "facts"),
    [
        (CMU, {"format": "ns-2", "nodes": 50, "start": 0}),
        ("bonnmotion/rwp_10.movements.gz", {"format": "bonnmotion", "nodes": 10, "end": 600}),
        pytest.param(
            "links/grenoble.k7.gz",
            {"nodes": 50, "channels": list(range(11, 27)), "rows": 108_659}
            | {"directed_links": 477, "one_way_links": 9},
            marks=pytest.mark.slow,
        ),
        ("contacts/workplace_InVS_tij.dat.zip", {"nodes": 92, "contacts": 4592, "start": 28_800}),
        ("contacts/one_default_scenario.txt", {"nodes": 126, "contacts": 2858}),
        ("gpx/etrex20x_visnjan.gpx", {"fixes": 104, "start": 0, "end": 514}),
        ("gpx/gpx10_korita-zbevnica.gpx", {"fixes": 513, "skipped": 871 - 513, "end": 13_381}),
        (
            "nmea/telit-he910.log",
            {"fixes": 187, "first_fix": pytest.approx([50.840203, 4.347110], abs=5e-7)},
        ),
        (
            "nmea/quectel-l76k-nmea.log",
            {"fixes": 150, "first_fix": pytest.approx([47.661982, -122.326394], abs=5e-7)},
        ),
    ],
)
def test_info_gives_the_known_facts(trace, file, facts):
    info = trace("info", file)
    assert {name: info[name] for name in facts} == facts


@pytest.mark.parametrize(
    ("file", "time", "node", "position"),
    [
        (CMU, "650", "0", [412.8382, 392.7527]),
        ("ns2/core_sample1.scen", "10", "6", [558.5038, 188.4471]),
        ("bonnmotion/rwp_10.movements.gz", "100", "0", [198.1599, 211.3359]),
    ],
)
def test_at_gives_the_known_position(trace, file, time, node, position):
    assert trace("at", file, time)[node] == pytest.approx(position, abs=1e-4)


def test_nodes_keep_the_files_own_ids(trace):
    assert list(trace("at", "ns2/core_sample1.scen", "0")) == ["6", "7", "8", "9"]


def test_link_changes_equal_setdests_own_count(trace):
    info = trace("info", CMU, "--range", "250", "--until", "900")
    assert (info["links_at_start"], info["link_changes"]) == (389, 1041)


def test_nothing_moves_before_the_first_command(trace):
    assert trace("info", CMU, "--range", "250", "--until", "600")["link_changes"] == 0


def test_each_nodes_link_changes_equal_the_files_footer():
    path = shared_data(CMU)
    footer = re.findall(r"(?m)^#\s+(\d+) \|\s+\d+ \|\s+(\d+)", path.read_text())
    counted = Counter()
    for a, b, start, end in Proximity(read_trace(path).tracks, 0, 900, 250).contacts():
        counted.update([a, b] * ((start > 0) + (end <= 900)))
    assert counted == {int(node): int(changes) for node, changes in footer}


def test_one_scenario_reads_alike_in_two_formats():
    native = read_trace(shared_data("bonnmotion/rwp_10.movements.gz"))
    exported = read_trace(shared_data("ns2/rwp_10.ns_movements"))
    for node in range(10):
        for time in range(-50, 700, 25):
            x, y = native.tracks[node].at(time)
            assert exported.tracks[node].at(time) == pytest.approx((x + 10, y + 10), abs=1e-6)


def test_exactly_one_contact_never_closes():
    trace = read_trace(shared_data("contacts/one_default_scenario.txt"))
    assert sum(contact.end > trace.end for contact in trace.contacts) == 1
