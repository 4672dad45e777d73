"""Prometheus metrics, made afresh for each scrape. The network's caps bound their number."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from roamcast_gateway.gateway import Gateway
from roamcast_gateway.readings import VERSIONS

_NODE = ["node", "name"]
# A report's attribute: the metric, what to multiply by, and its help.
_GAUGES = {
    "uptime": ("uptime_seconds", 1, "Time since the node started"),
    "free": ("free_bytes", 1024, "Free memory"),
    "battery": ("battery_ratio", 0.01, "The battery's charge"),
    "volts": ("battery_volts", 1, "The battery's voltage"),
}
_COUNTERS = {
    "tx": ("frames_sent", "Frames sent"),
    "rx": ("frames_received", "Frames received"),
    "published": ("events_published", "Events published"),
    "delivered": ("events_delivered", "Events delivered"),
    "drops": ("drops", "Drops, for any reason"),
}

Nodes = list[dict[str, Any]]


def exposition(gateway: Gateway) -> bytes:
    return generate_latest(_Scrape(gateway))


class _Scrape(Collector):
    def __init__(self, gateway: Gateway) -> None:
        self._status = gateway.status()
        self._nodes = gateway.network.nodes(text=False)

    def collect(self) -> Iterator[Metric]:
        yield from _gateway(self._status)
        if self._status["mqtt"]:
            yield from _mqtt(dict(self._status["mqtt"]))
        yield from _health(self._nodes)
        yield from _telemetry(self._nodes)
        yield from _values(self._nodes)


def _gateway(status: dict[str, Any]) -> Iterator[Metric]:
    for family, name, key, help in (
        (GaugeMetricFamily, "storing", "storing", "Whether the node and the database both work"),
        (GaugeMetricFamily, "database_bytes", "bytes", "The room that the database uses"),
        (CounterMetricFamily, "events_stored", "stored", "Events ever stored"),
        (CounterMetricFamily, "events_missed", "missed", "Events that the node couldn't hold"),
        (CounterMetricFamily, "untracked", "untracked", "Values and nodes past the limits"),
    ):
        yield family(f"roamcast_gateway_{name}", help, status[key])


def _mqtt(status: dict[str, Any]) -> Iterator[Metric]:
    yield GaugeMetricFamily("roamcast_mqtt_connected", "1 if it is", status.pop("connected"))
    yield GaugeMetricFamily("roamcast_mqtt_backlog", "Events yet to send", status.pop("backlog"))
    messages = CounterMetricFamily("roamcast_mqtt_messages", "By outcome", labels=["outcome"])
    for outcome, count in status.items():
        messages.add_metric([outcome], count)
    yield messages


def _health(nodes: Nodes) -> Iterator[Metric]:
    up = GaugeMetricFamily("roamcast_node_up", "0 if silent or never heard", labels=_NODE)
    age = GaugeMetricFamily("roamcast_node_age_seconds", "Of its newest event", labels=_NODE)
    interval = GaugeMetricFamily("roamcast_node_interval_seconds", "Between reports", labels=_NODE)
    for node in nodes:
        if node["state"] != "unknown":
            up.add_metric(_labels(node), node["state"] == "alive")
        if node["age_ms"] is not None:
            age.add_metric(_labels(node), node["age_ms"] / 1000)
        if node["interval"]:
            interval.add_metric(_labels(node), node["interval"])
    yield from (up, age, interval)


def _telemetry(nodes: Nodes) -> Iterator[Metric]:
    reports = [(_labels(node), node["telemetry"]) for node in nodes]
    for key, (name, factor, help) in _GAUGES.items():
        gauge = GaugeMetricFamily(f"roamcast_node_{name}", help, labels=_NODE)
        for labels, report in reports:
            if key in report:
                gauge.add_metric(labels, report[key] * factor)
        yield gauge
    for key, (name, help) in _COUNTERS.items():
        counter = CounterMetricFamily(f"roamcast_node_{name}", help, labels=_NODE)
        for labels, report in reports:
            if key in report:
                counter.add_metric(labels, report[key])
        yield counter
    neighbours = GaugeMetricFamily("roamcast_node_neighbours", "As reported", labels=_NODE)
    full = GaugeMetricFamily("roamcast_node_table_full", "1 while it is", labels=[*_NODE, "table"])
    for node in nodes:
        if node["telemetry"].keys() - VERSIONS:  # a leaf reports no more than those
            neighbours.add_metric(_labels(node), len(node["neighbours"]))
        for table in node["full"]:
            full.add_metric([*_labels(node), table], 1)
    yield from (neighbours, full)


def _values(nodes: Nodes) -> Iterator[Metric]:
    names = [*_NODE, "kind", "attribute", "unit"]
    value = GaugeMetricFamily("roamcast_value", "A node's latest value", labels=names)
    age = GaugeMetricFamily("roamcast_value_age_seconds", "Since it was published", labels=names)
    for node in nodes:
        for each in node["values"]:
            labels = [*_labels(node), each["kind"], each["attribute"], each["unit"]]
            value.add_metric(labels, each["value"])
            age.add_metric(labels, each["age_ms"] / 1000)
    yield from (value, age)


def _labels(node: dict[str, Any]) -> list[str]:
    return [str(node["id"]), node["name"]]
