import json
from types import SimpleNamespace

from gateways import arrival
from roamcast_gateway.database import now_ms
from roamcast_gateway.mqtt.home_assistant import Announcer
from roamcast_gateway.network import Network


def sensors(store, network):
    """Each unit's entity and state, as a gateway that has just started announces them."""
    sent = {}

    def send(topic, payload, **_):
        sent[topic] = payload

    Announcer("ha", "status", store, network).work(SimpleNamespace(room=lambda: 1, send=send))
    configs = [json.loads(text) for topic, text in sent.items() if text and topic[:3] == "ha/"]
    return {
        each["unit_of_measurement"]: (each["unique_id"], each["name"], sent[each["state_topic"]])
        for each in configs
    }


def test_an_entity_never_changes_its_unit(store):
    network = Network(store, {})
    network.current = True
    network.observe(store.add([arrival({"kind": "temp", "value": 22.5, "unit": "°C"}, ago=100)]))
    alone = sensors(store, network)
    assert alone == {"°C": ("roamcast_1_temp_value", "Temp", "22.5")}
    network.observe(store.add([arrival({"kind": "temp", "value": 72.7, "unit": "°F"})]))
    both = sensors(store, network)
    assert both["°C"] == alone["°C"]
    assert both["°F"][0] != both["°C"][0]
    assert both["°F"][1:] == ("Temp (°F)", "72.7")
    network.forget_before(now_ms() - 50_000)
    assert sensors(store, network) == {"°F": both["°F"]}
