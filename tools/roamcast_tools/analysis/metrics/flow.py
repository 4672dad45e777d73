"""The order of the steps: what each one reads, and which results are stored as tables."""

from dataclasses import asdict

from pyspark.sql import DataFrame

from roamcast_tools.analysis.logs.ingest import Ingested
from roamcast_tools.analysis.logs.runs import Run
from roamcast_tools.analysis.metrics import delivery, links, places, series, workload
from roamcast_tools.analysis.schemas import columns
from roamcast_tools.analysis.steps import constant
from roamcast_tools.analysis.tables import Tables
from roamcast_tools.analysis.timing.boots import gaps as find_gaps
from roamcast_tools.analysis.timing.timeline import Timeline
from roamcast_tools.analysis.timing.trials import Plan


def measure(
    tables: Tables, run: Run, read: Ingested, timeline: Timeline, plan: Plan
) -> dict[str, DataFrame]:
    """Gives all the tables, by name. One that must be empty is spared its query."""
    store, put, checkpoint = tables.store, tables.put, tables.checkpoint
    records, truth = read.records, read.truth if timeline.from_truth else None
    boots = put("boots", map(asdict, timeline.boots))
    phases = put("phases", (phase._asdict() for phase in timeline.phases))
    media = put("media", timeline.media)
    put("names", ({"node": n, "name": e.name} for n, e in plan.nodes.items() if e.name))
    irregular = read.census.irregular(records)
    whole = not irregular and all(boot.whole for boot in timeline.boots)
    gaps = put("gaps") if whole else store("gaps", find_gaps(boots, irregular))

    if sources := places.sources(tables, run, read, timeline, plan):
        positions = store("positions", places.positions(timeline, boots, **sources))
        located = checkpoint("places", places.places(timeline, positions))
    else:
        put("positions")
        located = constant([], columns("node long, since long, x double, y double"))

    subscriptions = store("subscriptions", workload.subscriptions(records, boots, truth))
    events = store("events", workload.events(timeline, records, boots, phases, truth))
    handed = store(
        "deliveries", workload.deliveries(timeline, records, boots, subscriptions, events)
    )

    store("frames", links.frames(timeline, records, boots, events, media, truth))
    heard = store("links", links.links(timeline, records, boots, media, located))
    true_links = truth if timeline.connectivity == "truth" else None
    contacts = store("contacts", links.contacts(timeline, records, boots, heard, true_links))
    store("partitions", links.partitions(timeline, boots, contacts))
    if read.census.types["route"]:
        store("repairs", links.repairs(records, boots, contacts))
    else:
        put("repairs")

    candidates = delivery.candidates(timeline, boots, gaps, subscriptions, events, handed)
    candidates = checkpoint("candidates", candidates)
    traced = checkpoint("traced", delivery.traced(timeline, candidates, contacts))
    verdicts = delivery.verdicts(timeline, records, boots, gaps, contacts, traced)
    verdicts = checkpoint("verdicts", verdicts)
    if read.census.has_latest:
        successors = series.successors(subscriptions, events, handed)
    else:
        successors = constant([], series.SUCCESSORS)
    store("pairs", delivery.pairs(timeline, traced, verdicts, successors, located))
    if whole and all(boot.stop >= timeline.end for boot in timeline.boots):
        put("left_out")
    else:
        store("left_out", delivery.left_out(candidates, verdicts))
    return tables.written | {"records": records, "places": located}
