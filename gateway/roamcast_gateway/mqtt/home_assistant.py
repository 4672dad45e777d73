"""Home Assistant's MQTT discovery: a device for each node, and an entity for each of its values.

All is retained. Each second the announcer works out what the broker should hold, and sends what
differs from what it has sent on this connection.
"""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from roamcast_gateway.database import Unavailable
from roamcast_gateway.mqtt.broker import OFFLINE, ONLINE, Connection
from roamcast_gateway.mqtt.topics import NODES, identifier
from roamcast_gateway.network import VALUES, Network
from roamcast_gateway.readings import VERSIONS
from roamcast_gateway.store import Store
from roamcast_host.jsonform import dumps

_NOTE = "mqtt retained"
_UNITS_NOTE = "mqtt units"
_LOOK_SECONDS = 1.0
# Home Assistant allows only certain units in each class, so a class follows from the unit.
_CLASS_OF_UNIT = {
    "°C": "temperature",
    "°F": "temperature",
    "V": "voltage",
    "mV": "voltage",
    "A": "current",
    "mA": "current",
    "W": "power",
    "kW": "power",
    "Pa": "pressure",
    "hPa": "pressure",
    "kPa": "pressure",
    "lx": "illuminance",
    "dBm": "signal_strength",
}
_CLASS_OF_PERCENTAGE = re.compile("battery|humidity|moisture")


class _Entity(NamedTuple):
    key: str
    name: str
    unit: str = ""
    binary: bool = False
    diagnostic: bool = False


class Announcer:
    def __init__(self, prefix: str, status_topic: str, store: Store, network: Network) -> None:
        self._prefix = prefix
        self._status_topic = status_topic
        self._store = store
        self._network = network
        # Saved, so that what is forgotten while the broker or the gateway is away is still removed.
        self._topics = set(store.note(_NOTE, []))
        self._first_units: dict[str, str] = store.note(_UNITS_NOTE, {})
        self._sent: dict[str, str] = {}
        self._due: list[tuple[str, str]] = []
        self._look_at = 0.0

    def connected(self, _: Connection) -> None:
        self._sent.clear()  # the broker may have lost what it retained
        self._due.clear()
        self._look_at = 0.0

    def work(self, connection: Connection) -> None:
        if not self._due and time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _LOOK_SECONDS
            self._due = self._changes()[::-1]
        while self._due and connection.room() > 0:
            topic, payload = self._due.pop()
            self._sent[topic] = payload
            answered = None if payload else partial(self._removed, topic)
            connection.send(topic, payload, retain=True, answered=answered)

    def _removed(self, topic: str, _: object) -> None:
        """Not before the answer: a removal that is lost with its connection must go again."""
        if self._sent.get(topic) == "":
            del self._sent[topic]
            self._topics.discard(topic)

    def _changes(self) -> list[tuple[str, str]]:
        if self._network.current:
            wanted = dict(self._messages()) | {self._status_topic: ONLINE}
            removed = [(topic, "") for topic in sorted(self._topics - wanted.keys())]
        else:  # nothing is known of any node
            wanted, removed = {self._status_topic: OFFLINE}, []
        if not self._topics >= wanted.keys():
            self._topics |= wanted.keys()
            with suppress(Unavailable):
                self._store.save_note(_NOTE, sorted(self._topics))
        return [each for each in (*removed, *wanted.items()) if self._sent.get(each[0]) != each[1]]

    def _messages(self) -> Iterator[tuple[str, str]]:
        nodes = self._network.nodes(text=False)
        self._note_first_units(nodes)
        for node in nodes:
            entities = dict(_entities(node, self._first_units))
            for entity, value in entities.items():
                yield _discovery(self._prefix, self._status_topic, node["id"], node["name"], entity)
                state = ("ON" if value else "OFF") if entity.binary else dumps(value)
                yield _state_topic(node["id"], entity), state
            if entities:
                yield _status_topic(node["id"]), ONLINE if node["state"] == "alive" else OFFLINE

    def _note_first_units(self, nodes: list[dict[str, Any]]) -> None:
        """A value's plain name stays with its first unit, or an entity's history would mix two."""
        units: dict[str, str] = {}
        for node in nodes:
            for each in node["values"]:
                measure = _measure_of(node, each)
                units.setdefault(measure, self._first_units.get(measure, each["unit"]))
        if units != self._first_units:
            self._first_units = units
            with suppress(Unavailable):
                self._store.save_note(_UNITS_NOTE, units)


def _measure_of(node: dict[str, Any], value: dict[str, Any]) -> str:
    return f"{node['id']}\n{value['kind']}\n{value['attribute']}"


def _entities(
    node: dict[str, Any], first_units: dict[str, str]
) -> Iterator[tuple[_Entity, object]]:
    for each in node["values"]:
        binary = type(each["value"]) is bool
        first = each["unit"] == first_units[_measure_of(node, each)]
        yield _entity(each["kind"], each["attribute"], each["unit"], binary, first), each["value"]
    # A reading's key has a "-" only if it ends in a hash, so it is never one of these.
    if (report := node["telemetry"]).keys() - VERSIONS:  # a leaf reports no more than those
        yield _Entity("node-neighbours", "Neighbours", diagnostic=True), len(node["neighbours"])
    for field, name, unit in (("battery", "Battery", "%"), ("volts", "Voltage", "V")):
        if field in report:
            yield _Entity(f"node-{field}", name, unit, diagnostic=True), report[field]


@lru_cache(maxsize=VALUES)
def _entity(kind: str, attribute: str, unit: str, binary: bool, first_unit: bool) -> _Entity:
    words = [kind] if kind and attribute == "value" else [kind, attribute]
    name = " ".join(words).replace("_", " ").strip() or attribute
    key = identifier(kind, attribute) if kind else identifier(attribute)
    if not first_unit:
        key, name = identifier(kind, attribute, unit), f"{name} ({unit or 'no unit'})"
    return _Entity(key, name[0].upper() + name[1:], unit, binary)


@lru_cache(maxsize=2 * VALUES)
def _discovery(
    prefix: str, gateway_topic: str, node: int, name: str, entity: _Entity
) -> tuple[str, str]:
    unique = f"roamcast_{node}_{entity.key}"
    config: dict[str, object] = {
        "name": entity.name,
        "unique_id": unique,
        "state_topic": _state_topic(node, entity),
        "availability": [{"topic": gateway_topic}, {"topic": _status_topic(node)}],
        "availability_mode": "all",
        "device": {
            "identifiers": [f"roamcast_{node}"],
            "name": f"Node {node}" if name == str(node) else name,
            "model": "Roamcast node",
        },
    }
    if not entity.binary:
        config |= {"state_class": "measurement"} | _unit_and_class(entity)
    if entity.diagnostic:
        config["entity_category"] = "diagnostic"
    component = "binary_sensor" if entity.binary else "sensor"
    return f"{prefix}/{component}/{unique}/config", dumps(config)


def _unit_and_class(entity: _Entity) -> dict[str, str]:
    kind = _CLASS_OF_UNIT.get(entity.unit, "")
    if entity.unit == "%" and (named := _CLASS_OF_PERCENTAGE.search(entity.name.lower())):
        kind = named[0]
    fields = {"unit_of_measurement": entity.unit, "device_class": kind}
    return {name: value for name, value in fields.items() if value}


def _state_topic(node: int, entity: _Entity) -> str:
    return f"{NODES}{node}/values/{entity.key}"


def _status_topic(node: int) -> str:
    return f"{NODES}{node}/status"
