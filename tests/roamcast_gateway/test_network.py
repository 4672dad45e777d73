from types import SimpleNamespace

import pytest

from gateways import arrival, report
from roamcast_gateway import network
from roamcast_gateway.database import Stored, now_ms
from roamcast_gateway.network import Network
from roamcast_host.roster import Entry


@pytest.fixture
def after(store):
    """The nodes, by id, as a gateway would know them after these arrivals."""

    def nodes(*arrivals, roster=None):
        store.add(arrivals)
        view = Network(store, roster or {})
        view.current = True
        return {node["id"]: node for node in view.nodes()}

    return nodes


@pytest.fixture
def clock(monkeypatch):
    """The network's, which stands still until a test moves it."""
    clock = SimpleNamespace(ms=now_ms())
    monkeypatch.setattr(network, "now_ms", lambda: clock.ms)
    return clock


def values(node):
    return [(each["attribute"], each["value"], each["unit"]) for each in node["values"]]


def reports(source, *ages):
    now = now_ms()
    return [report(source, ago, now) for ago in ages]


def health(node):
    return node["state"], node["interval"], node["interval_from"]


def readings(source, *ages, **attrs):
    now = now_ms()
    return [arrival({"value": 1} | attrs, source, ago, now) for ago in ages]


def test_a_node_is_silent_after_three_of_its_stated_intervals(after):
    nodes = after(*readings(1, 700, interval=300), *readings(2, 910, interval=300))
    assert health(nodes[1]) == ("alive", 300, "stated")
    assert health(nodes[2]) == ("silent", 300, "stated")


def test_an_unstated_interval_is_observed_despite_bursts_and_an_outage(after):
    wakes = [9000, 8700, 8400, 1300, 1000, 700]
    nodes = after(*readings(1, *(wake - lag for wake in wakes for lag in (0, 0.1, 1))))
    assert health(nodes[1]) == ("alive", 300, "observed")
    assert health(after(*readings(2, 1600, 1300, 1000))[2]) == ("silent", 300, "observed")


def test_a_node_heard_once_is_given_an_hour(after):
    nodes = after(*readings(1, 3000), *readings(2, 3700))
    assert [health(nodes[1]), health(nodes[2])] == [("alive", None, None), ("silent", None, None)]


def test_a_sleeper_is_not_held_to_the_pace_of_telemetry(after):
    now = now_ms()
    nodes = after(report(1, 400, now), report(1, 100, now), report(2, 100))
    assert health(nodes[1]) == ("alive", 300, "observed")
    assert health(nodes[2]) == ("silent", 5, "telemetry")


@pytest.mark.parametrize("stated_ago", [50, 21])
def test_a_stated_interval_does_not_excuse_a_node_that_sends_telemetry(after, stated_ago):
    arrivals = [*reports(1, 36, 31, 26, 21), *readings(1, stated_ago, interval=300)]
    arrivals.sort(key=lambda each: -each[0].age_ms)
    assert health(after(*arrivals)[1]) == ("silent", 5, "telemetry")


@pytest.mark.parametrize("ages", [(136, 131, 76, 21), (206, 201, 146, 141, 86, 81, 26, 21)])
def test_outages_do_not_excuse_a_node_that_sends_telemetry(after, ages):
    assert health(after(*reports(1, *ages))[1]) == ("silent", 5, "telemetry")


def test_two_outages_do_not_lengthen_an_observed_interval(after):
    assert health(after(*readings(1, 146, 141, 136, 81, 76, 21))[1]) == ("silent", 5, "observed")


def test_a_node_that_has_slept_as_it_stated_is_believed_until_it_stays_awake(after):
    wakes = [*readings(1, 1000, interval=300), *reports(1, 995, 990, 700, 695, 690)]
    assert health(after(*wakes)[1]) == ("alive", 300, "stated")
    assert health(after(*reports(1, *range(685, 300, -5)))[1]) == ("silent", 5, "telemetry")


def test_nobody_is_called_silent_for_a_time_in_which_the_gateway_could_not_hear(store, clock):
    def states():
        return [node["state"] for node in view.nodes()]

    store.add([report(1), report(2), report(3, ago=100)])
    view = Network(store, {4: Entry("never")})
    assert states() == ["alive", "alive", "unknown", "unheard"]  # its node may hold newer events
    view.current = True
    assert states() == ["alive", "alive", "silent", "unheard"]
    view.current = False
    assert states() == ["unknown", "unknown", "unknown", "unheard"]
    clock.ms += 600_000
    view.current = False
    view.current = True
    view.observe(store.add([report(1, at=clock.ms + 2000)]))
    clock.ms += 19_000
    assert states() == ["alive", "unknown", "silent", "unheard"]
    clock.ms += 2000
    assert states() == ["alive", "silent", "silent", "unheard"]


def test_telemetry_that_slows_down_silences_nobody_and_revives_nobody(after):
    nodes = after(report(1, 200), report(2, 100), report(3, 95, interval=120))
    assert [node["state"] for node in nodes.values()] == ["silent", "alive", "alive"]


def test_a_node_that_fails_after_a_roll_call_is_still_held_to_its_pace(after):
    answer = arrival({"roamcast": "trial", "v": 1}, ago=60)
    assert health(after(report(1, 61), answer)[1]) == ("silent", 5, "telemetry")


def test_a_late_event_replaces_nothing_newer(after):
    node = after(arrival({"value": 2}), arrival({"value": 1}, ago=5000))[1]
    assert (node["state"], node["values"][0]["value"]) == ("alive", 2)


def test_one_boots_values_and_reports_follow_their_numbers_whatever_their_times(store):
    def stored(number, time_ms, attrs):
        return Stored(number, f"1-0123456789abcdef-{number}", 1, time_ms, 10, attrs)

    now, own = now_ms(), {"roamcast": "telemetry", "v": 1}
    view = Network(store, {})
    view.observe([stored(9, now, {"value": 9}), stored(10, now - 3, {"value": 10})])
    view.observe([stored(11, now, own | {"tx": 11}), stored(12, now - 3, own | {"tx": 12})])
    view.save()
    view = Network(store, {})
    view.observe([stored(8, now + 1, {"value": 8}), stored(7, now + 1, own | {"tx": 7})])
    [node] = view.nodes()
    assert (values(node), node["telemetry"]) == ([("value", 10, "")], {"tx": 12})


def test_each_unit_has_a_latest_value_of_its_own(after):
    sent = [(22, "°C"), (72.7, "°F"), (22.5, "°C")]
    node = after(*(arrival({"value": value, "unit": unit}) for value, unit in sent))[1]
    assert values(node) == [("value", 22.5, "°C"), ("value", 72.7, "°F")]


def test_only_a_trials_workload_and_a_brokers_messages_give_no_values(after):
    own = {"trial": 3, "phase": 2, "v": 230, "mqtt": True, "interval": -1}
    workload = {"trial": 3, "phase": 2, "patterns": [1], "payload": b""}
    nodes = after(arrival(own, 1), arrival(workload, 2), arrival({"mqtt": "a/b", "value": 1}, 3))
    assert values(nodes[1]) == [(name, value, "") for name, value in own.items()]
    assert values(nodes[2]) == values(nodes[3]) == []


def test_values_go_on_changing_after_the_clock_is_set_back(after):
    node = after(arrival({"value": 1}, at=now_ms() + 3_600_000), arrival({"value": 2}))[1]
    assert node["values"][0]["value"] == 2


def test_the_roster_names_and_places_nodes_until_they_report_a_position(after):
    roster = {1: Entry("gate", 1, 2), 2: Entry("barn", 3, 4)}
    nodes = after(report(1, lat=5, lon=6, peers=[2], quality=[80]), roster=roster)
    assert [(n["name"], n["state"], n["position"], n["neighbours"]) for n in nodes.values()] == [
        ("gate", "alive", {"lat": 5, "lon": 6}, [{"id": 2, "quality": 0.8}]),
        ("barn", "unheard", {"lat": 3, "lon": 4}, []),
    ]


def test_a_malformed_or_newer_report_only_shows_that_the_node_lives(after, caplog):
    odd = {"peers": [True, "a", 3], "quality": [1, 2], "lat": 91, "lon": 0, "battery": "full"}
    nodes = after(report(1, interval=float("inf"), stack=[1], **odd), report(2, v=2, battery=1))
    for node in nodes.values():
        assert node["state"] == "alive"
        assert (node["telemetry"], node["neighbours"], node["position"]) == ({}, [], None)
    assert "node 2 reports in a newer format" in caplog.text


def test_values_are_capped_and_forgotten_ones_make_room(store):
    view = Network(store, {})
    many = {f"name{n}": n for n in range(40)}
    view.observe(store.add(arrival(many, source, ago=100) for source in range(70)))
    counts = [len(node["values"]) for node in view.nodes()]
    assert (max(counts), sum(counts)) == (network.VALUES_PER_NODE, network.VALUES)
    assert view.untracked == 70 * 40 - network.VALUES
    view.forget_before(now_ms() - 50_000)
    view.observe(store.add([arrival({"value": 1}, 99)]))
    assert [(node["id"], len(node["values"])) for node in view.nodes()] == [(99, 1)]


def test_a_restart_resumes_from_the_saved_view_and_the_events_since(store, clock):
    view = Network(store, {})
    view.observe(store.add([*readings(1, 600, 300), report(2, peers=[1], quality=[50])]))
    view.save()
    view.observe(store.add(readings(1, 0, kind="temp", unit="°C")))
    assert Network(store, {}).nodes() == view.nodes()


def test_tables_are_full_until_a_report_leaves_them_out_or_the_node_is_silent(after):
    nodes = after(
        *(report(1, caps=0b10001), report(2, 3, caps=1), report(2), report(3, 100, caps=1)),
        roster={4: Entry("unheard")},
    )
    assert [node["full"] for node in nodes.values()] == [["subscribers", "leaves"], [], [], []]
    assert nodes[1]["telemetry"] == {"interval": 5}


@pytest.mark.parametrize("caps", [-1, True, 1.0, "kept", [1], 1 << 40])
def test_malformed_or_unknown_full_tables_are_ignored(after, caps):
    assert after(report(1, caps=caps))[1]["full"] == []


def test_a_warning_for_each_full_table_names_a_few_nodes_and_survives_a_restart(store):
    store.add([report(1, caps=0b1011), report(2, caps=0b11), report(3)])
    store.add([report(n, caps=1) for n in range(4, 9)])
    Network(store, {}).save()
    warnings = Network(store, {1: Entry("gate")}).warnings()
    assert [warning.partition(". ")[0] for warning in warnings] == [
        "The subscribers table is full on nodes gate, 2, 4, 5 and 3 more",
        "The neighbours table is full on nodes gate and 2",
        "The kept table is full on node gate",
    ]


def test_text_is_a_value_only_in_a_latest_event(after):
    attrs = {"kind": "rover", "mode": "docked", "value": 3, "unit": "m", "note": "x" * 300}
    nodes = after(
        arrival(attrs | {"mode": "driving"}, 7, ago=9, latest="01"),
        arrival(attrs, 7, latest="01"),
        arrival(attrs, 8),
    )
    note = "note", "x" * 199 + "…", ""
    assert values(nodes[7]) == [("mode", "docked", ""), ("value", 3, "m"), note]
    assert values(nodes[8]) == [("value", 3, "m")]


def test_a_node_differs_from_the_commonest_version_among_its_like(after):
    usual = {"app": "a", "image": "i", "key": "k", "uptime": 1}
    nodes = after(
        report(1, **usual),
        report(2, **usual),
        report(3, **usual | {"app": "b", "key": "l"}),
        report(4, **usual | {"app": "valve"}),
        report(5, app="leaf", image="j", key="k"),
        roster={4: Entry(groups=("valves",))},
    )
    differs = {number: node["differs"] for number, node in nodes.items()}
    assert differs == {1: [], 2: [], 3: ["app", "key"], 4: [], 5: ["image"]}


def test_versions_and_peers_that_take_turns_are_both_remembered(after):
    versions = {"image": "i", "peers": [2], "quality": [90]}
    peers = {"peers": [2, 3], "quality": [90, 80]}
    assert after(report(1, 9, **versions), report(1, 6, **peers))[1]["telemetry"]["image"] == "i"
    assert [each["id"] for each in after(report(1, 3, **versions))[1]["neighbours"]] == [2, 3]
