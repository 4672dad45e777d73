"""Links and events that were measured, as `roamcast replay` writes them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host import jsonform
from roamcast_tools.traces.limits import MAX_NODE_ID
from roamcast_tools.traces.proximity import Contact, merged
from roamcast_tools.traces.source import Source, read_sources
from roamcast_tools.traces.table import Row, Table, find_table

from .kinds import Kind, flow_name
from .layout import Layout, LinkInterval, Setting
from .limits import MAX_EVENTS
from .plan import Hearer, Publish, Subscribe
from .schema import Mistake, Section, key, table, text, under, whole
from .values import Selector, files, located, milliseconds, node_ids, seconds
from .workload import WorkloadContext

LINK_COLUMNS = ("start", "stop", "sender", "receiver", "link", "delivery", "signal")
EVENTS_VERSION = 1

_OPTIONAL = {"link", "signal"}
_WINDOW_MS = 10_000


def _source(folder: Path, file: str) -> Source:
    return read_sources(located(file, folder))[0]


class Measured(Section):
    """Each row of a CSV file says for a time what share of one node's frames another hears.

    Several files are draws of the same links, which seeds take in turn.
    """

    file: tuple[str, ...] = key(files)
    ids: Sequence[int] = key(node_ids, ())

    def layout(self, setting: Setting) -> Layout:
        with under("file"):
            source = _source(setting.folder, self.file[(setting.seed - 1) % len(self.file)])
            needed = set(LINK_COLUMNS) - _OPTIONAL
            rows = find_table(source, {name: (name,) for name in LINK_COLUMNS}, needed)
            if rows is None:
                raise source.refuse(None, f"there is no header like {','.join(LINK_COLUMNS)}")
            intervals = [_interval(rows, row) for row in rows.rows()]
            if not intervals:
                raise source.refuse(None, "there are no links under the header")
        nodes = {
            *self.ids,
            *(node for interval in intervals for node in (interval.sender, interval.receiver)),
        }
        return Layout(sorted(nodes), intervals=intervals)


def _interval(rows: Table, row: Row) -> LinkInterval:
    start, stop, delivery = (rows.number(row, name) for name in ("start", "stop", "delivery"))
    sender, receiver = rows.node_id(row, "sender"), rows.node_id(row, "receiver")
    for sound, rule in (
        (0 <= start <= stop, "start must be from 0 to stop"),
        (0 <= delivery <= 1, "delivery must be from 0 to 1"),
        (sender != receiver, "a node doesn't hear itself"),
    ):
        if not sound:
            raise rows.source.refuse(row.line, rule)
    signal = round(rows.number(row, "signal")) if row.cells.get("signal") else None
    link = row.cells.get("link") or None
    return LinkInterval(
        milliseconds(start), milliseconds(stop), sender, receiver, link, delivery, signal
    )


class Intervals:
    """Reception by a list of intervals. Where two of a pair overlap, the later one holds."""

    def __init__(self, intervals: Iterable[LinkInterval], end: int, delivery: float) -> None:
        ways = defaultdict(list)
        for interval in sorted(intervals, key=lambda interval: interval.start):
            ways[interval.sender, interval.receiver].append(interval)
        self._filed: dict[tuple[int, int], list[tuple[int, int, Hearer]]] = defaultdict(list)
        self._good: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for (sender, receiver), own in sorted(ways.items()):
            for interval, later in zip(
                own, [*(each.start for each in own[1:]), end + 1], strict=True
            ):
                start, stop = interval.start, min(interval.stop, later, end + 1)
                hearer = Hearer(receiver, interval.delivery * delivery, interval.signal)
                for window in range(start // _WINDOW_MS, math.ceil(stop / _WINDOW_MS)):
                    self._filed[sender, window].append((start, stop, hearer))
                if interval.delivery >= 0.5:
                    self._good[sender, receiver].append((start, stop))
        self._contacts = merged(sorted(self._both_ways()))

    def hearers(self, node: int, at: float) -> list[Hearer]:
        entries = self._filed.get((node, int(at // _WINDOW_MS)), ())
        return [hearer for start, stop, hearer in entries if start <= at < stop]

    def two_way(self, at: float) -> list[tuple[int, int]]:
        return [(a, b) for a, b, start, stop in self._contacts if start <= at < stop]

    def contacts(self) -> list[Contact]:
        return self._contacts

    def _both_ways(self) -> Iterator[Contact]:
        for (a, b), there in self._good.items():
            for one, other in product(there, self._good.get((b, a), ()) if a < b else ()):
                start, stop = max(one[0], other[0]), min(one[1], other[1])
                if start < stop:
                    yield Contact(a, b, start, stop)


class _Event(Kind):
    v: int = key(whole(1, EVENTS_VERSION), EVENTS_VERSION)
    at: float = key(seconds)
    node: int = key(whole(0, MAX_NODE_ID))
    flow: str = key(flow_name, "")
    attrs: jsonform.Attrs = key(jsonform.from_json)


class Recorded(Section):
    """Events from a file of JSON lines. The script makes the subscriptions."""

    file: str = key(text)

    def subscriptions(self, seed: int, selector: Selector) -> list[Subscribe]:
        return []

    def publications(self, context: WorkloadContext) -> list[Publish]:
        with under("file"):
            source, events = _source(context.folder, self.file), []
            for line, written in source.lines():
                try:
                    events.append(_publish(written, context))
                except Mistake as mistake:
                    cause = f"{'.'.join(map(str, mistake.place))}: {mistake}".lstrip(": ")
                    raise source.refuse(line, cause) from None
                except Refused as error:
                    raise source.refuse(line, str(error)) from None
                if len(events) > MAX_EVENTS:
                    raise source.refuse(line, f"too many events: the limit is {MAX_EVENTS:,}")
        # Either can be changed by --set, to replay a part or to add a crash.
        return [
            each
            for each in events
            if each.at in context.period and context.is_up(each.node, each.at)
        ]


def _publish(written: str, context: WorkloadContext) -> Publish:
    fields = jsonform.parse(written)
    version = fields.get("v") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > EVENTS_VERSION:
        raise Refused(f"this is a newer format (version {version}): upgrade Roamcast")
    event = table(_Event)(fields)
    if event.node not in context.selector.nodes:
        raise Refused(f"there is no node {event.node}")
    context.weigh(event.attrs, [event.node])
    event.check_publishers([context.selector.nodes[event.node]])
    return event.event(milliseconds(event.at), event.node, event.attrs, event.flow)
