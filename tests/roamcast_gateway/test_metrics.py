from collections import defaultdict
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from gateways import arrival, report
from roamcast_gateway.network import Network
from roamcast_gateway.web.metrics import exposition


def scrape(network, name, label):
    gateway = SimpleNamespace(status=lambda: defaultdict(int), network=network)
    families = text_string_to_metric_families(exposition(gateway).decode())
    samples = [each for family in families for each in family.samples if each.name == name]
    return {each.labels.get(label): each.value for each in samples}


def test_each_unit_is_a_series_of_its_own(store):
    store.add([arrival({"value": 22.5, "unit": "°C"}), arrival({"value": 72.7, "unit": "°F"})])
    assert scrape(Network(store, {}), "roamcast_value", "unit") == {"°C": 22.5, "°F": 72.7}


def test_no_node_is_up_or_down_while_the_gateway_cannot_hear(store):
    store.add([report(1), report(2, ago=100)])
    network = Network(store, {})
    network.current = True
    assert scrape(network, "roamcast_node_up", "node") == {"1": 1, "2": 0}
    network.current = False
    assert scrape(network, "roamcast_node_up", "node") == {}


def test_each_full_table_is_a_series_of_its_node(store):
    store.add([report(1), report(2, caps=0b11)])
    network, name = Network(store, {}), "roamcast_node_table_full"
    assert scrape(network, name, "table") == {"subscribers": 1, "neighbours": 1}
    assert scrape(network, name, "node") == {"2": 1}
