"""A plan for a terminal, and as the files of --out."""

from collections.abc import Iterator
from pathlib import Path

from roamcast_tools.analysis.sheets import as_csv
from roamcast_tools.common.folder import claim, remove
from roamcast_tools.common.terminal import aligned, printable
from roamcast_tools.common.words import count, percent
from roamcast_tools.study.site.survey import Row, Survey

MAP, RELAYS, OUTAGES = "map", "relays.csv", "outages.csv"
_FORMATS = ("png", "svg", "pdf")
_LISTED = 12  # nodes


def claim_folder(out: Path) -> None:
    claim(out, ".roamcast-plan", [RELAYS, OUTAGES, *(f"{MAP}.{each}" for each in _FORMATS)])


def write(out: Path, survey: Survey, result: Row) -> None:
    from roamcast_tools.study.site import chart  # matplotlib takes a second to load

    chart.draw(survey, [out / f"{MAP}.{each}" for each in _FORMATS])
    # Degrees stay right if a scenario has other tracks, and so another origin.
    place = ["lat", "lon"] if survey.site.plan.origin else ["x", "y"]
    relays = [[repr(relay[key]) for key in place] for relay in result["relays"]]
    if relays:
        (out / RELAYS).write_bytes(as_csv(place, relays).encode())
    else:
        remove(out / RELAYS)  # an earlier plan's
    columns = ["start", "end", *dict.fromkeys(["x", "y", *place])]
    outages = (
        [node["id"], node["name"], *(str(outage.get(key, "")) for key in columns)]
        for node in result["nodes"]
        for outage in node["outages"]
    )
    (out / OUTAGES).write_bytes(as_csv(["node", "name", *columns], outages).encode())


def lines(result: Row) -> Iterator[str]:
    nodes, relays = result["nodes"], result["relays"]
    period = f"from {result['start']:.15g} to {result['end']:.15g} s"
    yield f"{count(len(nodes), 'node')}, {period}{'' if result['exact'] else ', sampled'}"
    yield f"connected  {percent(result['connected'])} of pairs and time have a path"
    yield f"whole      {percent(result['whole'])} of the time, all pairs have one"
    if worst := sorted((n for n in nodes if n["outages"]), key=lambda node: -node["cut_off"]):
        heading = ["node", "longest outage", "outages", "cut off", "with relays"]
        rows = [heading, *map(_node, worst[:_LISTED])]
        yield "\n" + aligned(rows if relays else [row[:-1] for row in rows], labels=2)
    if len(worst) > _LISTED:
        yield f"and {len(worst) - _LISTED:,} more"
    if relays:
        heading = ["relay", "x", "y", *(key for key in ("lat", "lon") if key in relays[0])]
        rows = [_relay(number, relay) for number, relay in enumerate(relays, 1)]
        yield "\n" + aligned([[*heading, "connected", "gain"], *rows])
        yield from _notes([relay["gain"] for relay in relays])


def _node(node: Row) -> list[str]:
    longest = max(node["outages"], key=lambda outage: outage["end"] - outage["start"])
    where = f", around {round(longest['x'])}, {round(longest['y'])}" if "x" in longest else ""
    return [
        printable(f"{node['id']} {node['name'] or ''}"[:30]),
        f"{longest['start']:.1f} to {longest['end']:.1f} s{where}",
        f"{len(node['outages']):,}",
        percent(node["cut_off"]),
        percent(node["cut_off_with_relays"]),
    ]


def _relay(number: int, relay: Row) -> list[str]:
    metres = (f"{relay[key]:.1f}" for key in "xy")
    degrees = (f"{relay[key]:.6f}" for key in ("lat", "lon") if key in relay)
    gain = f"{100 * relay['gain']:+.1f}"
    return [str(number), *metres, *degrees, percent(relay["connected"]), gain]


def _notes(gains: list[float]) -> Iterator[str]:
    useful = max((number for number, gain in enumerate(gains, 1) if gain > 0), default=0)
    for number, gain in enumerate(gains[:useful], 1):
        if gain <= 0:
            yield f"Relay {number} helps only together with a later one."
    if useful < len(gains):
        spares = f"From relay {useful + 1} on" if useful else "Here"
        yield f"{spares}, no place adds a path: a relay would only be a spare."
