"""What an event says about its node: a telemetry report, or readings."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from roamcast.journal import TABLES
from roamcast_gateway.database import FROM_MQTT, OWN, Stored
from roamcast_host.jsonform import Attrs

REPORT_VERSION = 1
COUNTERS = ("tx", "rx", "published", "delivered", "drops")
VERSIONS = ("app", "image", "key")
_NUMBERS = ("interval", "uptime", "free", "battery", "volts", "trial", "phase", *COUNTERS)
_WORKLOAD = {"trial": int, "phase": int, "patterns": list, "payload": bytes}
_LABEL_CHARACTERS = 64
_TEXT_CHARACTERS = 200
_PEERS = 64
_LONGEST_INTERVAL = 7 * 86400


class Reading(NamedTuple):
    kind: str
    attribute: str
    value: float | str
    unit: str
    time_ms: int
    event: str = ""
    """The id of the event that gave it."""
    time_bound: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.attribute, self.unit


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and type(value) is not bool and math.isfinite(value)


def stated_interval(attrs: Attrs) -> float | None:
    interval = attrs.get("interval", 0)
    return interval if is_number(interval) and 0 < interval <= _LONGEST_INTERVAL else None


def is_ordinary(attrs: Attrs) -> bool:
    """Not Roamcast's own, a trial's workload, or a broker's message that only passed through."""
    workload = all(type(attrs.get(name)) is kind for name, kind in _WORKLOAD.items())
    return not (OWN in attrs or workload or type(attrs.get(FROM_MQTT)) is str)


def readings(event: Stored) -> Iterator[Reading]:
    """An ordinary event's numbers and booleans, and its text too if it is `latest`."""
    attrs = event.attrs
    kind = _label(attrs.get("kind"))
    labels = {"kind", *map(_unit_of, attrs)} if event.latest else ()
    for name, value in attrs.items():
        if name == "interval" and stated_interval(attrs):
            continue
        text = event.latest and type(value) is str and name not in labels
        if text and len(value) > _TEXT_CHARACTERS:
            value = f"{value[: _TEXT_CHARACTERS - 1]}…"
        if (text or is_number(value) or type(value) is bool) and _label(name):
            unit = attrs.get(_unit_of(name))
            when = event.time_ms, event.id, event.time_bound
            yield Reading(kind, _label(name), value, _label(unit), *when)


def report(attrs: Attrs) -> dict[str, Any] | None:
    """The well-formed parts of a telemetry report: any node with the key can publish one."""
    if attrs.get(OWN) not in ("telemetry", "trial") or attrs.get("v") != REPORT_VERSION:
        return None
    found = {name: attrs[name] for name in _NUMBERS if is_number(attrs.get(name))}
    found |= {name: text for name in ("stack", *VERSIONS) if (text := _label(attrs.get(name)))}
    if type(caps := attrs.get("caps")) is int and caps > 0:
        found["full"] = [name for bit, name in enumerate(TABLES) if caps >> bit & 1]
    lat, lon = attrs.get("lat", math.nan), attrs.get("lon", math.nan)
    if is_number(lat) and is_number(lon) and abs(lat) <= 90 and abs(lon) <= 180:
        found["position"] = {"lat": lat, "lon": lon}
    peers, qualities = attrs.get("peers"), attrs.get("quality")
    if type(peers) is not list or type(qualities) is not list:
        peers = qualities = []
    links = {
        peer: min(max(quality, 0), 100) / 100
        for peer, quality in zip(peers[:_PEERS], qualities, strict=False)
        if type(peer) is int and 0 <= peer < 2**32 and is_number(quality)
    }
    return found | {"neighbours": [{"id": peer, "quality": links[peer]} for peer in links]}


def _unit_of(name: str) -> str:
    return "unit" if name == "value" else f"{name}_unit"


def _label(value: object) -> str:
    if type(value) is not str:
        return ""
    return "".join(c if c.isprintable() else " " for c in value[:_LABEL_CHARACTERS]).strip()
