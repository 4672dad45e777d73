"""What the records amount to, by boot and by file: one pass, and a few rows for each file."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pyspark.sql import DataFrame

from roamcast.errors import Refused
from roamcast.records import VERSION
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.schemas import Row, Rows, columns
from roamcast_tools.analysis.steps import collect, constant

BootKey = tuple[int, str]

_RECORDS = """
    SELECT type, file, if(type = 'skipped', null, node) AS node,
           if(type = 'skipped', null, boot) AS boot, restated, count(*) AS records,
           max(v) AS version, min(n) AS first_n, max(n) AS last_n, try_sum(n) AS sum_n,
           min(t) AS first_t, max(t) AS last_t, count(latest) AS latest
    FROM records GROUP BY ALL"""
_BOOTS = "SELECT DISTINCT node, boot, t, level, profile FROM records WHERE type = 'boot'"
_TRUTH = """
    SELECT type, file, count(*) AS records, max(v) AS version
    FROM truth WHERE type IN ('skipped', 'newer') GROUP BY ALL"""


@dataclass(frozen=True)
class Log:
    """The log of one boot. Times are on its own clock."""

    records: int
    first_n: int
    last_n: int
    first_t: int
    last_t: int
    regular: bool
    """Whether each number from the first to the last is there once."""
    level: str
    profile: str | None
    booted: int | None = None
    """Known if the `boot` record is there, or was restated."""

    @property
    def missing(self) -> int:
        return max(0, self.last_n + 1 - self.records)

    @property
    def spacing(self) -> float:
        """The usual time between records."""
        return (self.last_t - self.first_t) / self.records


@dataclass(frozen=True)
class Census:
    logs: dict[BootKey, Log]
    types: Counter[str]
    skipped: dict[str, int]
    """By the name of the file."""
    uris: dict[str, str]
    """What Spark calls each file that gave a row."""
    has_latest: bool
    """Whether any event replaces others. If none does, the queries about that are spared."""

    def irregular(self, records: DataFrame) -> DataFrame | None:
        """The records of logs with gaps or repeats, if there are such."""
        boots = [{"node": n, "boot": b} for (n, b), log in self.logs.items() if not log.regular]
        if not boots:
            return None
        own = records.where("type NOT IN ('skipped', 'repeated') AND restated IS NOT true")
        return own.join(
            constant(boots, columns("node long, boot string")), ["node", "boot"], "semi"
        )


def take(run: Run, records: DataFrame, truth: DataFrame | None = None) -> Census:
    queries = {"records": _RECORDS, "boots": _BOOTS} | ({"truth": _TRUTH} if truth else {})
    found = collect(queries, records=records, truth=truth)
    types: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    parts: dict[BootKey, Rows] = defaultdict(list)
    for row in found["records"] + found.get("truth", []):
        types[row["type"]] += row["records"]
        if row["type"] == "newer":
            raise Refused(
                f"{run.name_of(row['file'])} in {run.folder} is in a newer log format (version "
                f"{row['version']}; this Roamcast reads {VERSION}): upgrade Roamcast"
            )
        if row["type"] == "skipped":
            skipped[run.name_of(row["file"])] += row["records"]
        elif row["type"] != "repeated" and not row["restated"]:
            parts[row["node"], row["boot"]].append(row)
    if not parts:
        raise Refused(f"{run.folder}: its .jsonl files hold no Roamcast log records")
    starts = {(row["node"], row["boot"]): row for row in found["boots"]}
    return Census(
        logs={key: _log(parts[key], starts.get(key, {})) for key in sorted(parts)},
        types=types,
        skipped=dict(sorted(skipped.items())),
        uris={run.name_of(row["file"]): row["file"] for row in found["records"]},
        has_latest=any(row["latest"] for row in found["records"]),
    )


def _log(parts: Rows, start: Row) -> Log:
    records = sum(part["records"] for part in parts)
    first, last = min(part["first_n"] for part in parts), max(part["last_n"] for part in parts)
    # A repeat can make up for a gap in the count, but hardly in the sum as well.
    total = sum(part["sum_n"] or 0 for part in parts)
    brief = start.get("level") == "brief" or any(part["type"] == "counters" for part in parts)
    return Log(
        records=records,
        first_n=first,
        last_n=last,
        first_t=min(part["first_t"] for part in parts),
        last_t=max(part["last_t"] for part in parts),
        regular=records == last - first + 1 and 2 * total == records * (first + last),
        level="brief" if brief else "full",
        profile=start.get("profile"),
        booted=start.get("t"),
    )
