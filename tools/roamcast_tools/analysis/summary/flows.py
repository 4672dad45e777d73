"""The metrics of each flow: the events that a scenario publishes under one name."""

from collections.abc import Iterable

from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.summary.tallies import Tallies

PERCENTILES = (50, 95, 99)


def latency(found: dict[str, Rows], by: str, key: object) -> Row:
    rows = (row for row in found["latencies"] if (row["by"], row["key"]) == (by, str(key)))
    return _percentiles(rows, "latency")


def metrics(found: dict[str, Rows], tallies: Tallies) -> dict[str, Row]:
    flows = {}
    for row in sorted(found["flows"], key=lambda row: row["flow"]):
        name = row["flow"]
        flows[name] = {
            "events": row["events"],
            **tallies.of("flow", name).metrics(),
            "latency_ms": latency(found, "flow", name),
            "latency_all_ms": latency(found, "every_flow", name),
        }
        if row["has_latest"]:
            ages = (each for each in found.get("ages", ()) if each["flow"] == name)
            flows[name]["value_age_ms"] = _percentiles(ages, "ms")
    return flows


def lost(metrics: Row) -> int:
    """Of a flow's metrics, or a whole run's."""
    return int(metrics["wanted"] - sum(metrics[k] for k in ("delivered", "superseded", "expired")))


def sheet(flows: dict[str, Row]) -> Rows:
    return [
        {"flow": name}
        | {key: value for key, value in flow.items() if not isinstance(value, dict)}
        | {"lost": lost(flow)}
        | {
            f"{what}_p{p}_ms": flow.get(f"{what}_ms", {}).get(f"p{p}")
            for what in ("latency", "value_age", "latency_all")
            for p in PERCENTILES
        }
        for name, flow in flows.items()
    ]


def _percentiles(rows: Iterable[Row], column: str) -> Row:
    known = {row["percentile"]: row[column] for row in rows}
    return {f"p{p}": known.get(p) for p in PERCENTILES}
