"""The findings that a report leads with: what happened, where, and what might change it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from roamcast_tools.analysis.metrics import causes
from roamcast_tools.analysis.report import comparison, figures
from roamcast_tools.analysis.report.figures import CAUSES
from roamcast_tools.analysis.summary import flows
from roamcast_tools.analysis.summary.findings import Column, Findings
from roamcast_tools.common.words import count, listed, percent

_NOTABLE = 0.05  # of the losses, for a cause to get a finding
_NAMED = 3  # nodes or links in one finding

_MEANINGS = {
    causes.PARTITIONED: (
        "no path led to the subscriber",
        "No routing mends that: add a relay, or publish with --keep.",
    ),
    causes.SUBSCRIBER_DOWN: (
        "the subscriber went down with the event on its way",
        "Check its power, or publish with --keep.",
    ),
    causes.NOT_YET_KNOWN: (
        "the publisher had not yet learned of the subscription",
        "Subscribe earlier, or lengthen the warmup.",
    ),
    causes.LINK: (
        "the next node never heard the event",
        "Shorten those links, or use a stack that retries.",
    ),
    causes.DROPPED: (
        "a node had no room for the event",
        "Publish less at once, or give those nodes a faster link.",
    ),
    causes.EXPIRED: (
        "the event's lifetime ran out on the way",
        "Lighten the load there, or publish with --keep.",
    ),
    causes.UNKNOWN: (
        "the logs don't show why",
        "`roamcast explain` prints an event's journey.",
    ),
}
_OUTDATED = {
    causes.SUPERSEDED: ("superseded", "A newer event of the same --latest name took their place."),
    causes.PAST_EXPIRY: ("expired", "They were given up at the age that their publisher set."),
}


class Headline(NamedTuple):
    claim: str
    detail: str = ""
    colour: str | None = None


def of(run: Findings) -> list[Headline]:
    parts = (_outcome, _carried, _causes, _still_kept, _outdated, _network, _airtime)
    return [*between(run.stacks), *(line for part in parts for line in part(run))]


def between(columns: Sequence[Column]) -> Iterator[Headline]:
    """Calls one better only where `comparison.best` does."""
    leaders = {key: comparison.best(key, columns) for key in comparison.METRICS}
    delivery = _figures("delivery", columns)
    if delivery and leaders["delivery"] is None and leaders["connected_delivery"] is None:
        yield Headline("Delivery has no clear winner.", _with_lead(delivery, "delivery", columns))
    for key, leader in leaders.items():
        detail = _figures(key, columns)
        if leader is None or (key == "connected_delivery" and detail == delivery):
            continue
        detail = _with_lead(detail, key, columns)
        if key == "connected_delivery" and leaders["delivery"] is None:
            detail += f" With partitions counted, there is no clear winner: {delivery}"
        yield Headline(f"{columns[leader].label} {comparison.METRICS[key].won}.", detail)
    if len(columns) > 1 and any(len(column.rounds) == 1 for column in columns):
        yield Headline(
            "One round can't tell a stack from the time at which it ran.",
            "For paired differences, start the trial with --repeat 3 or more.",
        )


def _with_lead(figures: str, key: str, columns: Sequence[Column]) -> str:
    return f"{figures} {comparison.lead(key, columns)}".rstrip()


def _figures(key: str, columns: Sequence[Column]) -> str:
    """Empty unless there are several to compare."""
    values = [column.estimates[key].value for column in columns]
    if len(columns) < 2 or None in values:
        return ""
    show = comparison.METRICS[key].formatter(values)
    return ", ".join(f"{c.label} {show(v)}" for c, v in zip(columns, values, strict=True)) + "."


def _outcome(run: Findings) -> Iterator[Headline]:
    summary = run.summary
    if not summary["wanted"]:
        why = "No other node's logged subscription matched them at the time."
        published = f"{count(summary['events'], 'event')} published, and none was wanted."
        yield Headline(published, why) if summary["events"] else Headline("Nothing was published.")
        return
    missed, lost = summary["wanted"] - summary["delivered"], flows.lost(summary)
    claim = f"All {summary['wanted']:,} wanted deliveries arrived."
    detail = ["That is over all stacks."] if len(run.stacks) > 1 else []
    if lost < missed:
        verb = "were" if lost > 1 else "was"
        claim = f"{f'{lost:,}' if lost else 'None'} of {summary['wanted']:,} wanted deliveries"
        claim += f" {verb} lost."
        detail.append(
            f"{percent(summary['delivery'])} arrived, and {missed - lost:,} became outdated."
        )
    elif missed:
        claim = f"{percent(summary['delivery'])} of wanted deliveries arrived; {missed:,} did not."
    if 0 < lost == missed and summary["connected_delivery"] is not None:
        detail.append(
            f"Where a two-way path existed, {percent(summary['connected_delivery'])} did."
        )
    if summary["recovered"]:
        detail.append(f"Gossip recovered {percent(summary['recovered'])} of those that arrived.")
    if down := summary["published_while_down"]:
        detail.append(f"{down:,} more were published while their subscriber was down.")
    yield Headline(claim, " ".join(detail))
    if summary["duplicates"] or summary["unwanted"]:
        wrong = f"{summary['duplicates']:,} duplicate and {summary['unwanted']:,} unwanted"
        yield Headline(f"There were {wrong} deliveries.")


def _carried(run: Findings) -> Iterator[Headline]:
    summary = run.summary
    if (summary["carried"] or 0) >= max(1, _NOTABLE * summary["delivered"]):
        ours, best = summary["latency_all_ms"]["p95"], summary["latency_best_ms"]["p95"]
        time = figures.in_one_unit([ours, best])
        detail = f"Over all that arrived, the p95 of latency was {time(ours)}."
        if best is not None:
            detail += f" At best {percent(summary['best_delivery'])} of those wanted could have"
            detail += f" arrived, with a p95 of {time(best)}."
        across = f"{summary['carried']:,} of the deliveries"
        yield Headline(f"{across} crossed a gap: no path existed at publication.", detail)


def _causes(run: Findings) -> Iterator[Headline]:
    counts, lost = run.summary["causes"], flows.lost(run.summary)
    kept = {row["cause"]: row["pairs"] for row in run.sheets["kept_losses"]}
    for cause in sorted(causes.LOSSES, key=lambda cause: -counts[cause]):
        if counts[cause] and counts[cause] >= _NOTABLE * lost:
            meaning, advice = _MEANINGS[cause]
            if "--keep" in advice and kept.get(cause) == counts[cause]:
                advice = "The events were kept, but no copy arrived."
            part = f"{counts[cause]:,} of the losses ({percent(counts[cause] / lost)})"
            claim = f"In {part if counts[cause] < lost else 'every loss'}, {meaning}."
            yield Headline(claim, f"{_where(run, cause)} {advice}", CAUSES[cause].colour)


def _still_kept(run: Findings) -> Iterator[Headline]:
    if pairs := sum(row["kept_past_end"] for row in run.sheets["kept_losses"]):
        yield Headline(
            f"{pairs:,} of the losses may only be late: the run ended within the event's --keep.",
            "A longer drain would tell.",
        )


def _outdated(run: Findings) -> Iterator[Headline]:
    """These are no losses, but what held them up is still worth mending."""
    for cause, (word, meaning) in _OUTDATED.items():
        if pairs := run.summary["causes"][cause]:
            held_up = [
                f"For {row['pairs']:,}, {_MEANINGS[row['hindrance']][0]}."
                for row in sorted(run.sheets["hindrances"], key=lambda row: -row["pairs"])
                if row["cause"] == cause and row["pairs"] >= _NOTABLE * pairs
            ]
            claim = f"{pairs:,} {word} ({percent(pairs / run.summary['wanted'])}): not lost."
            yield Headline(claim, " ".join([meaning, *held_up]), CAUSES[cause].colour)


def _where(run: Findings, cause: str) -> str:
    if cause in (causes.LINK, causes.DROPPED, causes.EXPIRED):
        losses = [row for row in run.sheets["losses"] if row["cause"] == cause]
        return _worst([f"{row['misses']:,} at {figures.place(run, row)}" for row in losses])
    worst = sorted((row for row in run.sheets["nodes"] if row[cause]), key=lambda row: -row[cause])
    return _worst([f"{row[cause]:,} for {figures.node(run, row['node'])}" for row in worst])


def _worst(shares: Sequence[str]) -> str:
    named = [*shares[:_NAMED], "the rest elsewhere"] if len(shares) > _NAMED else shares
    return f"Of those, {listed(named)}."


def _network(run: Findings) -> Iterator[Headline]:
    split = run.summary["partitions"]
    if (split["share_of_time"] or 0) >= _NOTABLE:
        yield Headline(
            f"The network was split for {percent(split['share_of_time'])} of the time.",
            f"At worst it was {split['most_groups']} groups.",
        )
    classes = [row for row in run.sheets["links_by_distance"] if row["sent"] >= 100]
    for near, far in pairwise(classes):
        if far["quality"] < 0.5 <= near["quality"]:
            yield Headline(f"Links passed under half their frames from {far['from_metres']:,} m.")
            break


def _airtime(run: Findings) -> Iterator[Headline]:
    key, kinds = figures.cost_key(run), run.sheets["by_kind"]
    what = "airtime" if key == "airtime_ms" else "bytes"
    total = sum(row[key] for row in kinds)
    upkeep = sum(row[key] for row in kinds if row["kind"] != "event")
    if total and upkeep > total / 2:
        yield Headline(f"{percent(upkeep / total)} of the {what} carried none of the workload.")
    costs = {row["node"]: row[key] for row in run.sheets["nodes"] if row[key]}
    if len(costs) > _NAMED and max(costs.values()) > 3 * median(costs.values()):
        node = max(costs, key=costs.__getitem__)
        times = costs[node] / median(costs.values())
        sender = figures.node(run, node)
        yield Headline(f"The busiest, {sender}, sent {times:.1f} times the median node's {what}.")
