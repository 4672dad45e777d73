"""What a reader has to know about the logs before trusting the figures."""

from roamcast_tools.analysis.metrics.workload import CLOCK_TOLERANCE_MS
from roamcast_tools.analysis.report.figures import node
from roamcast_tools.analysis.summary.findings import Findings
from roamcast_tools.common.words import count, listed

_MOST_NAMED = 6
_LOST = "What they recorded is not counted."
_NOT_LOSSES = "They are left out of wanted, and are not counted as losses."
# key in `quality`: (label, what follows from any but 0)
COUNTS = {
    "records": ("Records read", ""),
    "gateway_events": ("Events in the gateway's database", ""),
    "boots": ("Boots", ""),
    "reboots": ("Reboots", ""),
    "repeated": ("Repeated records, counted once", ""),
    "skipped": ("Unreadable records skipped", _LOST),
    "missing": ("Records missing from the numbering", _LOST),
    "nodes_without_logs": ("Nodes without logs", _NOT_LOSSES),
    "nodes_with_gaps": (
        "Nodes whose logs lack a period",
        "For that time they are left out of wanted.",
    ),
    "pairs_without_log": ("Deliveries that fell in a gap of the subscriber's log", _NOT_LOSSES),
    "brief_nodes": (
        "Nodes with brief logs",
        "They log a sample of frames, so airtime is unknown, and links and causes are rougher.",
    ),
    "twin_sightings": ("Sightings of two nodes with one id", "Such nodes are counted as one."),
    "other_trials": ("Other trials in these logs", "They are left out: choose with --trial."),
    "boots_left_out": (
        "Boots left out",
        "They are of another run, or heard nobody in this one. If the latter, their losses are "
        "not counted, and delivery is too high.",
    ),
    "boots_assumed": (
        "Boots that no frame or clock ties to the rest",
        "They ran about as long, and are taken to have started with the rest.",
    ),
    "pauses": ("Pauses in which no node ran", "These may be the logs of several runs."),
    "unknown_subscriptions": (
        "Subscriptions whose filter is in no log",
        "What they got or missed is not counted.",
    ),
    "unjudged_events": ("Events with unknown contents", "They are left out of wanted."),
    "unjudged_deliveries": ("Deliveries that can't be judged", ""),
    "deliveries_against_clocks": (
        "Deliveries at odds with the clocks",
        f"Their age is over {CLOCK_TOLERANCE_MS:,} ms from the clocks' account, and stands in "
        "for latency.",
    ),
}
GAPS = {
    "start": "Start overwritten",
    "middle": "Records missing",
    "end": "Cut short",
    "all": "Ran, but no log",
    "unheard": "Never heard, and no log",
}
_ANCHORS = {
    "gps": "anchored to GPS",
    "gateway": "anchored to the gateway's clock",
    "trial": "anchored to the trial's start",
    "system": "anchored to the nodes' system clocks",
    "none": "with no wall clock",
}


def caveats(run: Findings) -> list[str]:
    quality = run.summary["quality"]
    return [
        f"{label}: {quality[key]:,}{_which(run, key)}. {consequence}"
        for key, (label, consequence) in COUNTS.items()
        if consequence and quality[key]
    ]


def _which(run: Findings, key: str) -> str:
    """The nodes behind a count of nodes whose logs are lacking, if they are few."""
    nodes = {row["node"] for row in run.sheets["gaps"]}
    logged = {row["node"] for row in run.sheets["boots"] if row["log"]}
    meant = {"nodes_without_logs": nodes - logged, "nodes_with_gaps": nodes & logged}.get(key, ())
    names = [node(run, number) for number in sorted(meant)]
    return f" ({listed(names)})" if 0 < len(names) <= _MOST_NAMED else ""


def basis(run: Findings) -> str:
    """What the figures rest on."""
    quality, clocks = run.summary["quality"], run.summary["clocks"]
    read = f"{count(quality['records'], 'record')}, {count(quality['reboots'], 'reboot')}."
    if quality["truth"]:
        return f"{read} Clocks{' and links' * bool(run.summary['connectivity'])} are ground truth."
    links = "inferred from the frames heard" if run.summary["connectivity"] else "unknown"
    aligned = "no frame aligns the clocks"
    if run.summary["connectivity"] and clocks["uncertainty_ms"]:
        aligned = f"clocks are aligned to ±{clocks['uncertainty_ms']['most']:,.1f} ms"
    return (
        f"{read} No ground truth: links are {links}, and {aligned}, {_ANCHORS[clocks['anchor']]}."
    )
