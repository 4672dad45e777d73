"""Kept events across gaps: the scenario `mule`, and two public traces of contacts.

On `mule` all should arrive, none twice, with a p95 under two laps. On each trace `adaptive` should
deliver 90% of what `epidemic-dtn` does, in a quarter of its event frames.

The stretches and the workload were fixed before any run:

one        All 69 minutes. Events come from the 5th minute to the 25th, and are kept for an hour.
workplace  The first working day, 8:00 to 18:00, as no event can be kept for a second. Events come
           from 9:00 to 11:00, and are kept to the end. It is played five times as fast, which makes
           its shortest contact 4 s: still longer than most of the other trace's.

A tenth of the nodes subscribe, each to a quarter of the events. There are 100 of those, from random
nodes. Each fills a frame, as the ONE's own messages do, so that an event frame is one copy.
"""

import json
import os
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.bench import Bench, Result, average, from_command_line, heading, marked, row

from roamcast_tools.traces import read_trace

DATA = Path(os.environ.get("ROAMCAST_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
STACKS = ("adaptive", "epidemic-dtn", "spray-and-wait")
SEEDS = range(1, 4)
LAP_MS = 501_000
EVENTS = 100


class Stretch(NamedTuple):
    """In the trace's seconds."""

    file: str
    start: int
    publish_from: int
    publish_until: int
    end: int
    keep: int
    speed: int = 1


_HOUR = 3600
STRETCHES = {
    "one": Stretch("one_default_scenario.txt", 0, 300, 1500, 4134, _HOUR),
    "workplace": Stretch(
        "workplace_InVS_tij.dat.zip", *(_HOUR * hour for hour in (8, 9, 11, 18, 24)), speed=5
    ),
}
SCENARIO = """
warmup = {warmup}
duration = {duration}
drain = {drain}

[topology]
model = "trace"
file = {file}
start = 0

[radio]
loss = 0.1

[workload]
model = "patterns"
rate = {rate}
keep = {keep}
subscribers = 0.1
patterns = 4
per_subscriber = 1
per_event = 1
payload = 1000
"""


def scenario(name: str, folder: Path) -> str:
    """Writes a stretch's contacts and its scenario."""
    file, start, begin, stop, end, keep, speed = STRETCHES[name]
    changes = [
        ((min(at, end) - start) / speed, contact.a, contact.b, state)
        for contact in read_trace(DATA / "contacts" / file).contacts
        if start <= contact.start < end
        for at, state in ((contact.start, "up"), (contact.end, "down"))
    ]
    contacts = folder.resolve() / f"{name}.txt"
    contacts.write_text("".join("{:.2f} CONN {} {} {}\n".format(*each) for each in sorted(changes)))
    seconds = {"warmup": begin - start, "duration": stop - begin, "drain": end - stop, "keep": keep}
    seconds = {key: value / speed for key, value in seconds.items()}
    rate = EVENTS / seconds["duration"]
    path = folder / f"{name}.toml"
    path.write_text(SCENARIO.format(file=json.dumps(str(contacts)), rate=rate, **seconds))
    return str(path)


def _p95(runs: list[Result], key: str = "latency_all_ms") -> list[float]:
    return [run[key]["p95"] / 1000 for run in runs]


def mule(bench: Bench) -> None:
    columns = "Delivered (worst)", "Twice", "p95, s (worst)", "Best p95", "Event frames", "Air, s"
    heading("mule, seeds 1 to 3", "Stack", *columns)
    for stack in STACKS:
        runs = bench.runs("mule", stack, seeds=SEEDS)
        worst, slowest = min(run["delivery"] for run in runs), max(_p95(runs))
        twice = sum(run["duplicates"] for run in runs)
        free = stack != "adaptive"  # of targets
        row(
            f"`{stack}`",
            marked(f"{average(runs, 'delivery'):.1%} ({worst:.1%})", free or worst == 1),
            marked(str(twice), not twice),
            marked(f"{mean(_p95(runs)):.0f} ({slowest:.0f})", free or slowest < 2 * LAP_MS / 1000),
            f"{mean(_p95(runs, 'latency_best_ms')):.0f}",
            f"{average(runs, 'event_frames'):,.0f}",
            f"{average(runs, 'airtime_ms') / 1000:,.1f}",
        )


def _against(runs: list[Result], rivals: list[Result], key: str) -> tuple[float, list[float]]:
    shares = [ours[key] / theirs[key] for ours, theirs in zip(runs, rivals, strict=True)]
    return average(runs, key) / average(rivals, key), shares


def trace(bench: Bench, name: str) -> None:
    columns = "Delivered", "Possible", "Of epidemic's (worst)", "Event frames (worst)", "Air, s"
    heading(f"{name}, seeds 1 to 3", "Stack", *columns)
    path = scenario(name, bench.out)
    epidemic = bench.runs(path, "epidemic-dtn", seeds=SEEDS)
    for stack in STACKS:
        runs = bench.runs(path, stack, seeds=SEEDS)
        delivered, each_delivered = _against(runs, epidemic, "delivered")
        frames, each_frames = _against(runs, epidemic, "event_frames")
        free = stack != "adaptive"
        row(
            f"`{stack}`",
            f"{average(runs, 'delivery'):.1%}",
            f"{average(runs, 'best_delivery'):.1%}",
            marked(f"{delivered:.1%} ({min(each_delivered):.1%})", free or delivered >= 0.9),
            marked(f"{frames:.1%} ({max(each_frames):.1%})", free or frames <= 0.25),
            f"{average(runs, 'airtime_ms') / 1000:,.0f}",
        )


if __name__ == "__main__":
    with from_command_line(__doc__, ("mule", *STRETCHES)) as (bench, parts):
        for part in parts:
            mule(bench) if part == "mule" else trace(bench, part)
