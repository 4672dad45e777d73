"""A result in a few lines, for a terminal."""

from typing import Any

_LONG_MS = 100_000


def summarise(result: dict[str, Any]) -> str:
    rows = {
        "events": f"{result['events']:,}",
        "delivery": f"{_percent(result['delivery'])} ({result['delivered']:,} of "
        f"{result['wanted']:,} wanted), {_percent(result['connected_delivery'])} where connected",
        "mistakes": f"{result['duplicates']:,} duplicates, {result['unwanted']:,} unwanted",
        "outdated": _counts(result, "superseded", "expired", "late"),
        **_latencies(result),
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


def _latencies(result: dict[str, Any]) -> dict[str, str]:
    """Where pairs were carried, the latency of the connected ones alone would flatter."""
    connected = _times(result["latency_ms"])
    if not result.get("carried"):
        return {"latency": connected}
    actual, best = result["delivery_within_s"], result["best_delivery_within_s"]
    deadlines = [
        f"{_percent(share, 0)} in {deadline(int(seconds))} ({_percent(best[seconds], 0)})"
        for seconds, share in telling(actual, best).items()
    ]
    return {
        "carried": f"{result['carried']:,} of those delivered had no path at publication",
        "latency": f"{_times(result['latency_all_ms'])}, over all delivered",
        "connected": connected,
        "at best": f"{_times(result['latency_best_ms'])}, "
        f"for {_percent(result['best_delivery'])} of those wanted",
        "in time": ", ".join(deadlines) + "; at best in brackets",
    }


def telling(actual: dict[str, Any], best: dict[str, Any] | None) -> dict[str, Any]:
    """The shares at those deadlines by which anything more had arrived, or could have."""
    shown, before = {}, (0, 0)
    for seconds, share in actual.items():
        now = (share, best[seconds] if best else 0)
        if now != before:
            shown[seconds], before = share, now
    return shown


def deadline(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 3600 else f"{seconds // 3600} h"


def _flow(flow: dict[str, Any]) -> list[str]:
    rows = {
        "delivery": f"{_percent(flow['delivery'])} ({flow['delivered']:,} of "
        f"{flow['wanted']:,} wanted)",
        "outdated": _counts(flow, "superseded", "expired"),
        "latency": _times(flow.get("latency_all_ms", flow["latency_ms"])),
        "value age": _times(flow.get("value_age_ms", {})),
    }
    return [f"    {name:<9} {text}" for name, text in rows.items() if text]


def _counts(metrics: dict[str, Any], *names: str) -> str:
    return ", ".join(f"{metrics[name]:,} {name}" for name in names if metrics.get(name))


def _times(percentiles: dict[str, int | None]) -> str:
    known = {name: ms for name, ms in percentiles.items() if ms is not None}
    if max(known.values(), default=0) < _LONG_MS:
        return ", ".join(f"{name} {ms:,} ms" for name, ms in known.items())
    return ", ".join(f"{name} {ms / 1000:,.1f} s" for name, ms in known.items())


def _percent(share: float | None, places: int = 2) -> str:
    return "n/a" if share is None else f"{share:.{places}%}"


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
