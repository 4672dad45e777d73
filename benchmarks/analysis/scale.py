"""Times `roamcast analyze`, from start to exit, on many records, a tenth of them, and a few.

It should take at most 10 times as long as a warm Spark takes to read the same files with a schema
and count them by type, and at most 10 times as long as on the tenth. The driver has 2 GB.
The smallest run, five seconds of `demo`, should take at most 20 s. It is then added as a second day
to the report on the many, which should cost about as much as it did alone.

The logs are those of a simulated `walk`, repeated end to end as one long run of the same boots,
with clocks that are apart and drift, and no ground truth.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.analysis.injection import CLOCKS
from pyspark.sql import SparkSession

from roamcast_tools.analysis.schemas import NODE_FIELDS, ddl
from roamcast_tools.analysis.settings import LOCAL
from roamcast_tools.scenario import build, load
from roamcast_tools.sim import simulate

_ONCE = re.compile(r'"type":"(boot|link|stack|subscribe)"')
# What moves on with each repetition: a record's number and time, and the end of each id.
_MOVING = re.compile(r'"n":(\d+)|"t":(\d+)|"(\d+-[0-9a-f]{16}(?:-\d+)?)-(\d+)"')
_REPEATS_IN_A_FILE = 20


class Walk:
    def __init__(self, folder: Path) -> None:
        self.plan = build(load("walk", [*CLOCKS, "warmup=10", "duration=80"]))
        self.result = simulate(self.plan, folder)
        self.drifts = {node.id: node.clock_drift for node in self.plan.nodes}
        self.logs = {
            node: next((folder / f"nodes/{node}/log").iterdir()).read_text().splitlines(True)
            for node in self.drifts
        }
        self.used: Counter[str] = Counter()
        """How many numbers each link's frames, and each boot's events, take up."""
        for lines in self.logs.values():
            for *_, series, number in _MOVING.findall("".join(lines)):
                self.used[series] = max(self.used[series], int(number or 0) + 1)

    def repeat(self, folder: Path, records: int) -> int:
        """Writes at least that many records, and gives the number of repetitions."""
        each = sum(not _ONCE.search(line) for lines in self.logs.values() for line in lines)
        repeats = -(-records // each)
        for node, lines in self.logs.items():
            template, values = self._template(lines, self.plan.end * (1 + self.drifts[node]))
            log = folder / f"nodes/{node}/log"
            log.mkdir(parents=True)
            (log / "00000000.jsonl").write_text("".join(lines))
            for repeat in range(1, repeats):
                with (log / f"{repeat // _REPEATS_IN_A_FILE:08}.jsonl").open("a") as file:
                    file.write(template % tuple([first + step * repeat for first, step in values]))
        return repeats

    def _template(self, lines: list[str], period: float) -> tuple[str, list[tuple[int, float]]]:
        """A repetition with `%d` for each number that moves, and each one's origin and step."""
        repeated = [line for line in lines if not _ONCE.search(line)]
        numbers, values = iter(range(len(lines) - len(repeated), len(lines))), []

        def blank(found: re.Match[str]) -> str:
            n, t, series, number = found.groups()
            if n:
                values.append((next(numbers), len(repeated)))
                return '"n":%d'
            values.append((int(t), period) if t else (int(number), self.used[series]))
            return '"t":%d' if t else f'"{series}-%d"'

        return _MOVING.sub(blank, "".join(repeated).replace("%", "%%")), values


def timed(out: Path, *runs: Path) -> tuple[dict[str, Any], float]:
    """Each run's summary by name, and the seconds that the command took."""
    command = [sys.executable, "-m", "roamcast_tools.cli", "analyze", *runs, "--json"]
    began = time.perf_counter()
    done = subprocess.run([*command, "--out", out], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout), round(time.perf_counter() - began, 1)


def analyse(logs: Path, walk: Walk, repeats: int) -> dict[str, Any]:
    summaries, seconds = timed(logs.with_suffix(".report"), logs)
    summary = summaries[logs.name]
    for key in ("events", "wanted", "delivered"):
        assert summary[key] == repeats * walk.result[key], (key, summary[key])
    return {"records": summary["quality"]["records"], "seconds": seconds}


def smallest_and_added(scratch: Path) -> tuple[float, float]:
    """The seconds for a small day alone, and for adding it to the report on all the records."""
    day = scratch / "day"
    simulate(build(load("demo", ["warmup=5", "duration=5", "drain=2"])), day)
    (day / "truth.jsonl").unlink()
    alone, first = timed(scratch / "day.report", day)
    both, second = timed(scratch / "all.report", scratch / "all", day)
    assert both["day"]["delivered"] == alone["day"]["delivered"] > 0
    return first, second


def read_and_count(logs: Path, warming: Path) -> float:
    """In a Spark without the analysis's Java options, which might slow it and so flatter us."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",  # the quicker listing
    }
    with SparkSession.builder.master(LOCAL).config(map=settings).getOrCreate() as spark:
        times = []
        for folder in (warming, warming, logs, logs):
            files = [str(path) for path in folder.rglob("*.jsonl")]
            began = time.perf_counter()
            spark.read.schema(ddl(NODE_FIELDS)).json(files).groupBy("type").count().collect()
            times.append(time.perf_counter() - began)
    return min(times[2:])


def measure(scratch: Path, records: int) -> dict[str, Any]:
    walk, found = Walk(scratch / "walk"), {}
    for name, size in (("tenth", records // 10), ("all", records)):
        found[name] = analyse(scratch / name, walk, walk.repeat(scratch / name, size))
    smallest, added = smallest_and_added(scratch)
    reading = read_and_count(scratch / "all", scratch / "tenth")
    over_reading = found["all"]["seconds"] / reading
    over_tenth = found["all"]["seconds"] / found["tenth"]["seconds"]
    return found | {
        "read_and_count_seconds": round(reading, 1),
        "times_read_and_count": round(over_reading, 1),
        "times_the_tenth": round(over_tenth, 1),
        "smallest_run_seconds": smallest,
        "add_a_day_seconds": added,
        "holds": over_reading <= 10 and over_tenth <= 10 and smallest <= 20,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="roamcast-scale-") as scratch:
        print(json.dumps(measure(Path(scratch), args.records), indent=2))
