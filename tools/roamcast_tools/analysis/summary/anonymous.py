"""Findings that can be shared: without names, node ids, coordinates, dates or notes."""

from collections import defaultdict
from dataclasses import replace

from roamcast_tools.analysis.schemas import Row
from roamcast_tools.analysis.summary import flows
from roamcast_tools.analysis.summary.findings import Findings
from roamcast_tools.analysis.summary.topology import Moment, Topology

NODE_COLUMNS = ("node", "holder", "peer", "sender", "receiver")


def anonymized(run: Findings, number: int) -> Findings:
    """Nodes are numbered afresh, since an id may come from a radio's address."""
    fresh: dict[int, int] = defaultdict(lambda: len(fresh) + 1)
    labels = {fresh[node]: str(fresh[node]) for node in run.labels}

    def renumbered(row: Row) -> Row:
        return row | {key: fresh[row[key]] for key in NODE_COLUMNS if row.get(key) is not None}

    sheets = {name: list(map(renumbered, rows)) for name, rows in run.sheets.items()}
    sheets["marks"] = [row | {"text": f"mark {n}"} for n, row in enumerate(sheets["marks"], 1)]
    sheets["skipped"] = [row | {"file": f"file {n}"} for n, row in enumerate(sheets["skipped"], 1)]
    by_flow = {f"flow {n}": each for n, each in enumerate(run.summary["flows"].values(), 1)}
    sheets["flows"] = flows.sheet(by_flow)
    period, name = run.summary["period_ms"], f"run {number}"
    summary = run.summary | {
        "scenario": None,
        "flows": by_flow,
        "trial": run.summary["trial"] and {"id": None, "name": None},
        "period_ms": {key: t - period["begin"] for key, t in period.items()},
    }
    return replace(
        run,
        name=name,
        summary=summary,
        sheets=sheets,
        whole=run.whole._replace(label=name),
        topology=run.topology and _topology(run.topology, fresh),
        labels=labels,
    )


def _topology(topology: Topology, fresh: dict[int, int]) -> Topology:
    moments = [
        Moment(
            moment.second,
            [fresh[node] for node in moment.running],
            [[fresh[a], fresh[b], two_way] for a, b, two_way in moment.edges],
            {},
            {fresh[node]: counts for node, counts in moment.wanted.items()},
        )
        for moment in topology.moments
    ]
    return Topology([fresh[node] for node in topology.nodes], moments, False).laid_out()
