"""MQTT bridges without the rest of a gateway, and MQTT 5 messages for them."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateways import arrival
from nodes import PATIENCE, wait_for
from roamcast.errors import Busy
from roamcast_gateway.mqtt import Bridge, BridgeSettings
from roamcast_gateway.mqtt.broker import Broker
from roamcast_gateway.mqtt.topics import DEFAULT_TEMPLATE, Template
from roamcast_gateway.network import Network
from roamcast_gateway.search import Query


def lone_bridge(store, url, *taken, template=DEFAULT_TEMPLATE, version="5", filter=""):
    """Its `mesh` lists what it publishes, and `kinds` how. If `busy`, it takes urgent ones only."""

    def publish(attrs, keep=0, age_ms=0, **kinds):
        if (bridge.busy and not kinds["urgent"]) or (keep and bridge.full):
            raise Busy
        bridge.ages.append(age_ms)
        bridge.kinds.append({name: v for name, v in (kinds | {"keep": keep}).items() if v})
        bridge.mesh.append(attrs)
        return "id"

    broker = Broker(url, version=version)
    settings = BridgeSettings(broker, Template(template), Query.read(filter), taken)
    bridge = Bridge(settings, store, Network(store, {}), SimpleNamespace(publish=publish))
    bridge.mesh, bridge.ages, bridge.kinds, bridge.busy, bridge.full = [], [], [], False, False
    return bridge


@contextmanager
def bridging(store, broker, *taken, **settings):
    bridge, stop = lone_bridge(store, broker.url, *taken, **settings), threading.Event()
    (thread := threading.Thread(target=bridge.run, args=(stop,))).start()
    try:
        yield bridge
    finally:
        stop.set()
        thread.join()


def await_subscriptions(bridge, store):
    """The broker keeps order, so they are in place once it has answered a later message."""
    store.add([arrival({})])
    wait_for(lambda: bridge.counts["sent"])


def send(client, topic, payload, qos=1, retain=False, user=None, **named):
    """Publishes with MQTT 5's properties, under paho's names."""
    properties = Properties(PacketTypes.PUBLISH)
    for name, value in (named | ({"UserProperty": list(user.items())} if user else {})).items():
        setattr(properties, name, value)
    client.publish(topic, payload, qos, retain, properties).wait_for_publish(PATIENCE)
