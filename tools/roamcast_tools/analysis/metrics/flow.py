"""The order of the steps: what each one reads, and which results are stored as tables."""

from dataclasses import asdict
from functools import partial

from pyspark.sql import DataFrame

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.metrics import delivery, links, places, series, workload
from roamcast_tools.analysis.schemas import columns
from roamcast_tools.analysis.steps import constant
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.threads import together
from roamcast_tools.analysis.timing.boots import gaps as find_gaps
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.analysis.timing.trials import Plan


def measure(
    tables: Tables, run: Run, read: Ingested, timeline: Timeline, plan: Plan
) -> dict[str, DataFrame]:
    """Gives all the tables, by name."""
    flow = _Flow(tables, read, timeline, plan)
    together(partial(flow.network, run, plan), flow.workload)
    together(flow.outcomes, flow.traffic)
    return tables.written | {"records": read.records, "places": flow.places}


class _Flow:
    """A table that must be empty is spared its query."""

    def __init__(self, tables: Tables, read: Ingested, timeline: Timeline, plan: Plan) -> None:
        self._tables, self._read, self._timeline = tables, read, timeline
        self._records, self._truth = read.records, read.truth if timeline.from_truth else None
        self._irregular = read.census.irregular(read.records)
        self._whole = not self._irregular and all(boot.whole for boot in timeline.boots)
        tables.phases = timeline.phases
        tables.put("phases", (phase._asdict() for phase in timeline.phases))
        tables.put("names", ({"node": n, "name": e.name} for n, e in plan.nodes.items() if e.name))
        self._boots = tables.put("boots", map(asdict, timeline.boots))
        self._media = tables.put("media", timeline.media)

    def network(self, run: Run, plan: Plan) -> None:
        tables, timeline, records, boots = self._tables, self._timeline, self._records, self._boots
        if sources := places.sources(tables, run, self._read, timeline, plan):
            positions = tables.store("positions", places.positions(timeline, boots, **sources))
            self.places = tables.checkpoint("places", places.places(timeline, positions))
        else:
            tables.put("positions")
            self.places = constant([], columns("node long, since long, x double, y double"))
        heard = links.links(timeline, records, boots, self._media, self.places)
        heard = tables.store("links", heard)
        true_links = self._truth if timeline.connectivity == "truth" else None
        contacts = links.contacts(timeline, records, boots, heard, true_links)
        self._contacts = tables.store("contacts", contacts)

    def workload(self) -> None:
        tables, timeline, records, boots = self._tables, self._timeline, self._records, self._boots
        if self._whole:
            self._gaps = tables.put("gaps")
        else:
            self._gaps = tables.store("gaps", find_gaps(boots, self._irregular))
        asked = tables.store("subscriptions", workload.subscriptions(records, boots, self._truth))
        events = workload.events(timeline, records, boots, tables.written["phases"], self._truth)
        self._events = events = tables.store("events", events)
        handed = workload.deliveries(timeline, records, boots, asked, events)
        handed = tables.store("deliveries", handed)
        candidates = delivery.candidates(timeline, boots, self._gaps, asked, events, handed)
        self._candidates = tables.checkpoint("candidates", candidates)
        if self._read.census.has_latest:
            self._successors = series.successors(asked, events, handed)
        else:
            self._successors = constant([], series.SUCCESSORS)

    def outcomes(self) -> None:
        tables, timeline, records, boots = self._tables, self._timeline, self._records, self._boots
        traced = delivery.traced(timeline, self._candidates, self._contacts)
        traced = tables.checkpoint("traced", traced)
        verdicts = delivery.verdicts(timeline, records, boots, self._gaps, self._contacts, traced)
        verdicts = tables.checkpoint("verdicts", verdicts)
        pairs = delivery.pairs(timeline, traced, verdicts, self._successors, self.places)
        tables.store("pairs", pairs)
        if self._whole and all(boot.stop >= timeline.end for boot in timeline.boots):
            tables.put("left_out")
        else:
            tables.store("left_out", delivery.left_out(self._candidates, verdicts))

    def traffic(self) -> None:
        tables, timeline, records, boots = self._tables, self._timeline, self._records, self._boots
        frames = links.frames(timeline, records, boots, self._events, self._media, self._truth)
        tables.store("frames", frames)
        tables.store("partitions", links.partitions(timeline, boots, self._contacts))
        if self._read.census.types["route"]:
            tables.store("repairs", links.repairs(records, boots, self._contacts))
        else:
            tables.put("repairs")
