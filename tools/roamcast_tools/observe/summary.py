"""A result in a few lines, for a terminal."""

from typing import Any


def summarise(result: dict[str, Any]) -> str:
    rows = {
        "events": f"{result['events']:,}",
        "delivery": f"{_percent(result['delivery'])} ({result['delivered']:,} of "
        f"{result['wanted']:,} wanted), {_percent(result['connected_delivery'])} where connected",
        "mistakes": f"{result['duplicates']:,} duplicates, {result['unwanted']:,} unwanted",
        "outdated": _counts(result, "superseded", "expired", "late"),
        "latency": _times(result["latency_ms"]),
        "frames": f"{result['frames']:,}, of which {result['event_frames']:,} carry events",
        "airtime": _airtime(result),
        "leaves": _leaves(result),
        "battery": _battery(result),
        "drops": ", ".join(f"{reason} {count:,}" for reason, count in result["drops"].items()),
    }
    if result["unpublished"]:
        rows["events"] += f", and {result['unpublished']:,} that a down or busy node never took"
    title = f"{result['scenario']}: {result['stack']}, seed {result['seed']}"
    lines = [title, *(f"  {name:<9} {text}" for name, text in rows.items() if text)]
    for name, flow in result.get("flows", {}).items():
        lines += [f"  flow {name}", *_flow(flow)]
    return "\n".join(lines)


def _flow(flow: dict[str, Any]) -> list[str]:
    rows = {
        "delivery": f"{_percent(flow['delivery'])} ({flow['delivered']:,} of "
        f"{flow['wanted']:,} wanted)",
        "outdated": _counts(flow, "superseded", "expired"),
        "latency": _times(flow["latency_ms"]),
        "value age": _times(flow.get("value_age_ms", {})),
    }
    return [f"    {name:<9} {text}" for name, text in rows.items() if text]


def _counts(metrics: dict[str, Any], *names: str) -> str:
    return ", ".join(f"{metrics[name]:,} {name}" for name in names if metrics.get(name))


def _times(percentiles: dict[str, int | None]) -> str:
    return ", ".join(f"{name} {ms:,} ms" for name, ms in percentiles.items() if ms is not None)


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def _airtime(result: dict[str, Any]) -> str:
    total = result["airtime_ms"]
    if not total:
        return ""
    shares = {kind: totals["airtime_ms"] / total for kind, totals in result["by_kind"].items()}
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:4]
    return f"{total:,.0f} ms: " + ", ".join(f"{kind} {shares[kind]:.0%}" for kind in largest)


def _leaves(result: dict[str, Any]) -> str:
    frames, radio = result.get("leaf_frames"), result.get("leaf_radio_ms")
    if not (frames and radio and frames["p50"] is not None):
        return ""
    costs = (f"{p} {frames[p]} frames and {radio[p]:g} ms" for p in ("p50", "p99"))
    return f"a reading costs {', '.join(costs)} of radio; {result['misdated']:,} misdated"


def _battery(result: dict[str, Any]) -> str:
    days = result.get("battery_days")
    return f"{days:,.1f} days at the least, by the scenario's currents" if days else ""
