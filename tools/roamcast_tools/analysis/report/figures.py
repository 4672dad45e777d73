"""How the report formats its numbers, and names the causes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.summary.findings import Findings
from roamcast_tools.common.words import UNKNOWN, count

_MOST_BARS = 8


class Cause(NamedTuple):
    label: str
    colour: str


# What is no loss is pale, and comes first so that plots have it next to what was delivered.
CAUSES = {
    causes.SUPERSEDED: Cause("Superseded", "#d9e7f9"),
    causes.PAST_EXPIRY: Cause("Expired", "#e3d9c6"),
    causes.PARTITIONED: Cause("Partitioned", "#e69f00"),
    causes.SUBSCRIBER_DOWN: Cause("Subscriber down", "#344054"),
    causes.NOT_YET_KNOWN: Cause("Subscription not yet known", "#009e73"),
    causes.LINK: Cause("Lost on a link", "#d1452b"),
    causes.DROPPED: Cause("Queue or budget drop", "#b44fa0"),
    causes.EXPIRED: Cause("Lifetime ran out", "#7a5c2e"),
    causes.UNKNOWN: Cause("Unknown", "#98a2b3"),
}


def number(value: float | None, unit: str = "", places: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{places}f} {unit}".rstrip()


def in_one_unit(times: Iterable[float | None]) -> Callable[[float | None], str]:
    """Formats milliseconds in a way that suits all of these, so that they can be compared."""
    known = [ms for ms in times if ms] or [0]
    if max(known) >= 10_000 and min(known) >= 100:
        return lambda ms: number(None if ms is None else ms / 1000, "s", 1)
    places = 2 if max(known) < 100 and any(ms % 1 for ms in known) else 0
    return lambda ms: number(ms, "ms", places)


def duration(ms: float | None) -> str:
    if ms and ms >= 600_000:
        return number(ms / 60_000, "min")
    return in_one_unit([ms])(ms)


def about(run: Findings) -> str:
    summary, period = run.summary, run.summary["period_ms"]
    # Between a trial's phases lie drains and warmups.
    phases = sum(row["stop"] - row["start"] for row in run.sheets["by_phase"])
    measured = round(1000 * phases) or period["stop"] - period["start"]
    trial = summary["trial"] and f"trial {summary['trial']['name'] or ''}".strip()
    parts = [
        summary["scenario"] or trial,
        summary["stack"],
        {"sim": "simulated", "emulate": "emulated"}.get(summary["mode"], "from node logs"),
        count(summary["quality"]["nodes"], "node"),
        run.phases and count(len(run.phases), "phase"),
        f"{duration(measured)} measured",
        summary["seed"] is not None and f"seed {summary['seed']}",
    ]
    return " · ".join(str(part) for part in parts if part)


class Bar(NamedTuple):
    label: str
    value: float
    share: float
    colour: str | None = None


def bars(values: Mapping[str, float]) -> list[Bar]:
    """The largest first, with the tail gathered into one."""
    ranked = sorted(values.items(), key=lambda item: -item[1])
    if len(ranked) > _MOST_BARS:
        tail = ranked[_MOST_BARS - 1 :]
        ranked[_MOST_BARS - 1 :] = [(f"{len(tail)} others", sum(value for _, value in tail))]
    total = sum(values.values())
    return [Bar(name, value, value / total) for name, value in ranked if value]


def cause_bars(run: Findings) -> list[Bar]:
    return [
        bar._replace(label=CAUSES[bar.label].label, colour=CAUSES[bar.label].colour)
        for bar in bars({cause: run.summary["causes"][cause] for cause in causes.LOSSES})
    ]


def cost_key(run: Findings) -> str:
    """Bytes stand in for airtime where no bitrate is known."""
    return "airtime_ms" if any(row["airtime_ms"] for row in run.sheets["nodes"]) else "bytes"


def cost_bars(run: Findings) -> list[Bar]:
    return bars({row["kind"]: row[cost_key(run)] for row in run.sheets["by_kind"]})


def node(run: Findings, number: int) -> str:
    """What a sentence calls it: its name, or else "node 7"."""
    label = run.labels.get(number, str(number))
    return f"node {label}" if label.isdecimal() else label


def place(run: Findings, loss: Mapping[str, Any]) -> str:
    """Of a row of the sheet `losses`."""
    holder, peer = (run.labels.get(loss[key]) for key in ("holder", "peer"))
    where = f"link {holder} → {peer}" if peer else node(run, loss["holder"])
    return f"{where} ({loss['reason']})" if loss["reason"] else where
