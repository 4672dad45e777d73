"""Checks of a Wi-Fi adapter, against the setting that a link wants of it."""

from collections.abc import Iterator

from roamcast_radio.adapter import Cell
from roamcast_radio.obstacles import NO_COUNTRY, SET_COUNTRY, Facts, obstacles
from roamcast_radio.setting import Setting, channel_at
from roamcast_tools.field.doctor.finding import Finding

PI_DRIVER = "brcmfmac"


def adapter(facts: Facts, wanted: Setting, driver: str | None) -> Iterator[Finding]:
    found = list(obstacles(facts, wanted))
    well = {
        "mode": f"{facts.name} has {'ad hoc' if wanted.mode == 'adhoc' else wanted.mode} mode",
        "rfkill": f"nothing blocks {facts.name}",
        "channel": f"channel {wanted.channel} is allowed",
    }
    for topic, text in well.items():
        if not any(obstacle.topic == topic for obstacle in found):
            yield Finding("ok", topic, text)
    yield from (Finding("problem", *obstacle) for obstacle in found)
    if facts.country == NO_COUNTRY:
        yield Finding("warning", "country", "no country is set", f"set it with {SET_COUNTRY}")
    else:
        yield Finding("ok", "country", f"the country is {facts.country}")
    if driver == PI_DRIVER and wanted.mode == "monitor" and "monitor" in facts.modes:
        text = f"{PI_DRIVER}, the driver of a Pi's own Wi-Fi, can't inject frames"
        yield Finding("warning", "mode", text, "use a USB adapter, or --link serial:PORT")
    if facts.setting.mode == wanted.mode == "adhoc" and facts.setting.power_save:
        fix = f"run `iw dev {facts.name} set power_save off`"
        yield Finding("warning", "power", "power saving is on, and may lose broadcasts", fix)


def cell(cells: list[Cell], wanted: Setting) -> Iterator[Finding]:
    """Cells of one name that differ in BSSID or channel don't hear each other."""
    joined = next((each for each in cells if each.joined), None)
    if joined is None:
        return
    text = f"joined {joined.name!r}, {_place(joined)}"
    if (joined.name, joined.frequency) != (wanted.cell, wanted.frequency):
        text += f", but the link wants {wanted.cell!r} on channel {wanted.channel}"
        yield Finding("problem", "cell", text, "restart the node, or give its --state here")
    elif joined.bssid != wanted.bssid:
        fix = f"the driver chose its own: give nodes with other drivers bssid={joined.bssid}"
        yield Finding("warning", "cell", f"{text}, not BSSID {wanted.bssid}", fix)
    else:
        yield Finding("ok", "cell", text)
    for other in cells:
        if other.name == joined.name and _place(other) != _place(joined):
            text = f"the network is split: another cell {other.name!r} has {_place(other)}"
            fix = "give all nodes one channel= and bssid=; restart Pis within range of the rest"
            yield Finding("problem", "cell", text, fix)


def _place(cell: Cell) -> str:
    return f"BSSID {cell.bssid} on channel {channel_at(cell.frequency)}"
