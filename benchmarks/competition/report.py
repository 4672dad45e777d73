"""Turns the runs at one speed into a row for each system, and judges the targets."""

from statistics import fmean
from typing import Any

Row = dict[str, Any]

PEERS = ("mqtt", "zenoh")
LEAD_POINTS = {"1-2": -0.5, "5-10": 10}
"""By speed in m/s: the least by which `adaptive` should deliver more than the better peer."""
_BYTES_TO_PEER = 0.5


def summarise(runs: list[dict[str, Any]]) -> Row:
    """Means over the seeds, but for costs: those are all that was sent over all that arrived."""
    delivered = sum(run["delivered"] for run in runs)
    latencies = [run["latency_ms"]["p95"] for run in runs]
    return {
        **({"handicapped": True} if any("handicapped" in run for run in runs) else {}),
        **({"simulated": _simulated(runs)} if all("simulated" in run for run in runs) else {}),
        "seeds": [run["seed"] for run in runs],
        "delivery": round(fmean(run["delivery"] for run in runs), 4),
        "delivery_in_10_s": round(fmean(run["delivery_in_10_s"] for run in runs), 4),
        "p95_ms": None if None in latencies else round(fmean(latencies)),
        **{
            f"{cost}_per_delivery": round(sum(run[cost] for run in runs) / delivered, 1)
            if delivered
            else float("inf")
            for cost in ("bytes", "frames")
        },
    }


def _simulated(runs: list[dict[str, Any]]) -> Row:
    """The two should agree within 3 points of delivery and 15% of frames."""
    theirs = [run["simulated"] for run in runs]
    points = 100 * fmean(run["delivery"] - run["simulated"]["delivery"] for run in runs)
    frames = sum(run["frames"] for run in runs) / sum(run["frames"] for run in theirs)
    return {
        "delivery": round(fmean(run["delivery"] for run in theirs), 4),
        "p95_ms": round(fmean(run["latency_ms"]["p95"] for run in theirs)),
        "real_frames_over_simulated": round(frames, 3),
        "agrees": abs(points) <= 3 and abs(frames - 1) <= 0.15,
    }


def judge(speed: str, rows: dict[str, Row], seeds: list[int]) -> dict[str, Any] | None:
    """None until every system has a run for every seed."""
    systems = ("adaptive", "flood", *PEERS)
    if any(system not in rows or rows[system]["seeds"] != seeds for system in systems):
        return None
    ours, peers = rows["adaptive"], [rows[peer] for peer in PEERS]

    def lead(key: str) -> dict[str, Any]:
        points = round(100 * (ours[key] - max(peer[key] for peer in peers)), 2)
        return {"points": points, "holds": points >= LEAD_POINTS[speed]}

    cost = ours["bytes_per_delivery"]
    to_peer = cost / min(peer["bytes_per_delivery"] for peer in peers)
    to_flood = cost / rows["flood"]["bytes_per_delivery"]
    return {
        "delivery_over_better_peer": lead("delivery"),
        "delivery_in_10_s_over_better_peer": lead("delivery_in_10_s"),
        "bytes_to_cheaper_peer": {"ratio": round(to_peer, 3), "holds": to_peer <= _BYTES_TO_PEER},
        "bytes_to_flood": {"ratio": round(to_flood, 3), "holds": to_flood < 1},
    }
