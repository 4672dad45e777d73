"""A phone's track, attached to the node that was carried with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from roamcast.errors import Refused
from roamcast_host.files import write_whole
from roamcast_host.position import recent
from roamcast_host.roster import Roster, identify
from roamcast_tools.common.terminal import say

Track = list[tuple[int, float, float]]
"""Unix milliseconds, latitude and longitude."""


def read(words: Sequence[str], roster: Roster) -> dict[int, Track]:
    """NODE=FILE[,zone=ZONE] words. Several files for one node make one track."""
    tracks: dict[int, Track] = {}
    for word in words:
        name, equals, file = word.partition("=")
        if not (name and equals and file):
            raise Refused(f"expected --gpx NODE=FILE, not {word!r}")
        tracks.setdefault(identify(name, roster), []).extend(_points(file))
    return {node: sorted(set(track)) for node, track in tracks.items()}


def write(out: Path, node: int, track: Track) -> None:
    (out / "tracks").mkdir(exist_ok=True)
    lines = ["wall,lat,lon\n", *(f"{wall},{lat:.7f},{lon:.7f}\n" for wall, lat, lon in track)]
    write_whole(out / "tracks" / f"{node}.csv", map(str.encode, lines))


def _points(word: str) -> Track:
    # Only here: most commands of a trial read no track.
    from roamcast_tools.traces import times
    from roamcast_tools.traces.recordings import read_recording
    from roamcast_tools.traces.source import Clock, read_sources

    file, zoned, zone = word.partition(",zone=")
    points = []
    for source in read_sources(Path(file).expanduser()):
        source = replace(source, zone=times.zone(zone) if zoned else None)
        logs = read_recording(source)
        if logs is None:
            raise source.refuse(None, "not a GPX, KML or TCX file")
        if Clock.UNDATED in source.clocks:
            raise source.refuse(source.clocks[Clock.UNDATED], "this time has no date")
        if Clock.LOCAL in source.clocks:
            cause = "this time has no time zone, and the nodes' logs are in UTC"
            way_out = "give it as in --gpx NODE=FILE,zone=UTC+2"
            raise source.refuse(source.clocks[Clock.LOCAL], f"{cause}; {way_out}")
        for warning in source.warnings:
            say(f"Warning: {warning}")
        points += [(round(recent(time) * 1000), lat, lon) for time, lat, lon in logs[0].fixes]
    return points
