"""Turns a run's measured links, outages and workload into a scenario.

media            which radios and wires there were
counts           what the logs say of each pair of radios
chain            a model of such counts, which draws the links that could have left them
link_intervals   those draws, and the wires, as a scenario has them
outcome          the scenario's delivery over several draws
"""

import json
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import cycle, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

from roamcast.errors import Refused
from roamcast_host.stack_file import is_file
from roamcast_runtime import choice
from roamcast_tools.analysis import udfs
from roamcast_tools.analysis.finished import Finished
from roamcast_tools.analysis.replay import link_intervals
from roamcast_tools.analysis.replay.media import Medium, media_of
from roamcast_tools.analysis.schemas import Row, Rows
from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.common.folder import claim
from roamcast_tools.scenario.layout import LinkInterval
from roamcast_tools.scenario.recorded import EVENTS_VERSION, LINK_COLUMNS

DRAWS = 10
SCENARIO, EVENTS = "replay.toml", "events.jsonl"
LINKS = ("links.csv", *(f"links-draw-{number}.csv" for number in range(2, DRAWS + 1)))
_LONGEST_WARMUP_MS = 120_000  # routes have long since formed; more would only cost time
_QUIET_MS = 30_000  # the longest time between beacons
_TOGETHER_MS = 1000  # a node that starts this close to the run's edge is taken to span it


@dataclass
class Replay:
    """Times are on the original's clock."""

    begin: int
    start: int
    stop: int
    end: int
    stack: str
    delivery: float | None = None
    """The original's, if it ran the same stack throughout."""
    notes: list[str] = field(default_factory=list)
    """Where the scenario departs from the original."""

    def second(self, t: int) -> float:
        return max(0, min(t, self.end) - self.begin) / 1000


def claim_folder(out: Path) -> None:
    claim(out, ".roamcast-replay", (SCENARIO, *LINKS, EVENTS))


def write(report: Finished, out: Path, phase: int | None = None) -> Replay:
    replay = _period(report, phase)
    media = media_of(report)
    lives = _lives(report, replay)
    sheets, senders = [], set()
    for intervals in link_intervals.drawn(report, media, DRAWS):
        links = _links(intervals, replay, lives)
        senders |= {link[2] for link in links}
        if links:  # no scenario can do without, so another draw takes this one's place
            sheets.append(as_csv(LINK_COLUMNS, links).encode())
    if not sheets:
        raise Refused("no node logged a frame from another in that time, so there are no links")
    events = list(_events(report, replay, lives))
    script = [*_outages(replay, lives), *_subscriptions(report, replay, lives)]
    if any(boot["level"] == "brief" for boot in report.boots.values()):
        replay.notes.append("links into nodes with brief logs rest on a sample of frames")
    if left_out := report.summary["quality"]["boots_left_out"]:
        replay.notes.append(f"{left_out:,} boots that can't be placed in time are played as down")
    if unheard := lives.keys() - senders:
        replay.notes.append(
            f"{len(unheard):,} of the nodes reach nobody: no log has heard them, as with leaves"
        )
    scenario = _scenario(report, replay, media, sorted(lives), script)
    claim_folder(out)
    for name, sheet in zip(LINKS, cycle(sheets)):
        (out / name).write_bytes(sheet)
    (out / EVENTS).write_text("".join(events), encoding="utf-8")
    (out / SCENARIO).write_text(scenario, encoding="utf-8")
    return replay


def _links(
    intervals: list[LinkInterval], replay: Replay, lives: Container[int]
) -> list[tuple[Any, ...]]:
    rows = [
        (replay.second(start), replay.second(stop), sender, receiver, *rest)
        for start, stop, sender, receiver, *rest in intervals
        if start < replay.end and stop > replay.begin
        if sender != receiver and sender in lives and receiver in lives  # twins play as one
    ]
    return sorted(rows, key=lambda row: row[:5])


def _period(report: Finished, phase: int | None) -> Replay:
    phases = sorted(report.rows("phases"), key=lambda row: row["start"])
    begin = report.summary["period_ms"]["begin"]
    if phase is not None:
        numbers = [row["phase"] for row in phases if row["phase"]]
        if phase not in numbers:
            known = (
                f"its phases are {numbers[0]} to {numbers[-1]}" if numbers else "it was no trial"
            )
            raise Refused(f"the run has no phase {phase}: {known}")
        begin = max([begin, *(row["end"] for row in phases if row["phase"] < phase)])
        phases = [row for row in phases if row["phase"] == phase]
    first, last = phases[0], phases[-1]
    stacks = list(dict.fromkeys(", ".join(row["stack"] or "" for row in phases).split(", ")))
    stack = stacks[0] if _is_built_in(stacks[0]) else "adaptive"
    begin = min(first["start"], max(begin, first["start"] - _LONGEST_WARMUP_MS))
    replay = Replay(begin, first["start"], last["stop"], max(last["stop"], last["end"]), stack)
    if stacks == [stack]:
        summaries = [row for row in report.summary["phases"] if row["phase"] == phase]
        replay.delivery = (summaries[0] if summaries else report.summary)["delivery"]
    if stacks[0] != stack:
        original = stacks[0] or "an unknown stack"
        replay.notes.append(f"it runs {stack} in place of {original}: choose with --set stack.name")
    if len(stacks) > 1:
        replay.notes.append(f"it runs {stack} throughout: --phase N replays one phase of a trial")
    return replay


def _is_built_in(stack: str) -> bool:
    """A trial's phase names its options too."""
    try:
        return not is_file(choice.resolved(stack)[0])
    except ValueError:
        return False


def _lives(report: Finished, replay: Replay) -> dict[int, list[tuple[int, int]]]:
    """When each node was up. Two boots of a node never overlap here, even if twins did."""
    lives: dict[int, list[tuple[int, int]]] = defaultdict(list)
    # A boot ends with the last sign of it, and once the events have stopped a node may fall quiet.
    still_up = min(replay.end - _TOGETHER_MS, max(replay.stop, replay.end - _QUIET_MS))
    for boot in sorted(report.boots.values(), key=lambda boot: boot["start"]):
        start, stop = max(boot["start"], replay.begin), min(boot["stop"], replay.end)
        if start < stop:
            own = lives[boot["node"]]
            start = replay.begin if start - replay.begin < _TOGETHER_MS else start
            if own and start < own[-1][1]:
                own[-1] = own[-1][0], max(own[-1][0], start)
            own.append((start, replay.end if stop >= still_up else stop))
    return dict(lives)


def _outages(replay: Replay, lives: dict[int, list[tuple[int, int]]]) -> Iterator[Row]:
    for node, spans in lives.items():
        if spans[0][0] > replay.begin:
            spans = [(replay.begin, replay.begin), *spans]
        for (_, down), (up, _) in pairwise(spans):
            yield {"at": replay.second(down), "do": "crash", "nodes": [node]}
            yield {"at": replay.second(up), "do": "reboot", "nodes": [node]}
        if spans[-1][1] < replay.end:
            yield {"at": replay.second(spans[-1][1]), "do": "crash", "nodes": [node]}


def _up(lives: dict[int, list[tuple[int, int]]], node: int, t: int) -> bool:
    return any(start <= t < stop for start, stop in lives.get(node, ()))


def _subscriptions(
    report: Finished, replay: Replay, lives: dict[int, list[tuple[int, int]]]
) -> Iterator[Row]:
    """Each filter of a node once: a scenario repeats it after every reboot, and never ends it."""
    made = defaultdict(list)
    for row in report.rows("subscriptions"):
        if row["filter"] and row["start"] < replay.stop and row["stop"] > replay.start:
            made[row["node"], row["filter"]].append(row)
    ended = 0
    for (node, text), rows in sorted(made.items()):
        at = max(replay.begin, min(row["start"] for row in rows))
        if udfs.is_filter(text) and _up(lives, node, at):
            yield {"at": replay.second(at), "do": "subscribe", "nodes": [node], "filter": text}
            last = max(row["stop"] for row in rows)
            ended += last < replay.stop and _up(lives, node, last + _TOGETHER_MS)
    if ended:
        replay.notes.append(f"{ended:,} subscriptions that ended early last to the end")


def _events(
    report: Finished, replay: Replay, lives: dict[int, list[tuple[int, int]]]
) -> Iterator[str]:
    events = report.rows("events", measured=True)
    if requests := sum(bool(event.get("asks")) for event in events):
        replay.notes.append(f"requests ({requests:,}) are played as events that get no replies")
    # Of two `latest` events in one ms, the record's number says which replaces the other.
    for event in sorted(events, key=lambda row: (row["t"], row.get("n") or 0, row["event"])):
        inside = replay.start - _TOGETHER_MS <= event["t"] < replay.stop + _TOGETHER_MS
        t = max(replay.start, min(event["t"], replay.stop - 1))
        if inside and event["filters"] is not None and _up(lives, event["source"], t):
            head = {"v": EVENTS_VERSION, "at": replay.second(t), "node": event["source"]}
            head["keep"] = (event["keep"] or 0) / 1000
            head |= _options(event)
            yield f'{json.dumps(head)[:-1]}, "attrs": {event["attrs"]}}}\n'


def _options(event: Row) -> Row:
    """Those that are set. The table of an earlier release has no such columns."""
    options = {key: event.get(key) for key in ("flow", "urgent", "latest")}
    options["expires"] = (event.get("expires") or 0) / 1000
    return {key: value for key, value in options.items() if value}


def _scenario(
    report: Finished, replay: Replay, media: list[Medium], nodes: list[int], script: Rows
) -> str:
    stack, options = choice.split(replay.stack)
    lines = [
        "# Measured links, outages and workload. Try another stack with --set stack.name=NAME.",
        "# Each seed plays one draw of the links that the logs allow, so run several seeds.",
        "# The measured losses include the original's collisions, so no more are simulated.",
        *_keys(
            version=1,
            warmup=replay.second(replay.start),
            duration=(replay.stop - replay.start) / 1000,
            drain=(replay.end - replay.stop) / 1000,
        ),
        *_table("[stack]", name=stack, **options),
        *_table("[topology]", model="measured", file=LINKS, ids=nodes),
        *_table("[workload]", model="recorded", file=EVENTS),
    ]
    for medium in media:
        heading = medium.name if medium.name in ("radio", "wire") else f"links.{medium.name}"
        quiet = {} if medium.name == "wire" else {"collisions": False}
        lines += _table(f"[{heading}]", mtu=medium.mtu, bitrate=medium.bitrate, **quiet)
    for number, ((profile, links), ids) in enumerate(_groups(report, media, nodes).items(), 1):
        lines += _table(f"[groups.group{number}]", ids=ids, profile=profile, links=list(links))
    for step in sorted(script, key=itemgetter("at")):
        lines += _table("[[script]]", **step)
    return "\n".join(lines) + "\n"


def _groups(
    report: Finished, media: list[Medium], nodes: list[int]
) -> dict[tuple[str, tuple[str, ...]], list[int]]:
    boards = Counter(boot["node"] for boot in report.boots.values() if boot["profile"] == "board")
    groups = defaultdict(list)
    for node in nodes:
        links = tuple(medium.name for medium in media if node in medium.nodes) or (media[0].name,)
        groups["board" if boards[node] else "host", links].append(node)
    return groups


def _table(heading: str, **values: Any) -> list[str]:
    return ["", heading, *_keys(**values)]


def _keys(**values: Any) -> list[str]:
    """JSON's numbers, lists and text are TOML's too, once DEL is escaped."""
    spelled = {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}
    return [f"{key} = " + value.replace("\x7f", "\\u007f") for key, value in spelled.items()]
