"""What a plan finds, and that as `roamcast plan --json` gives it."""

from dataclasses import dataclass
from typing import Any

from roamcast_tools.study.site import groups
from roamcast_tools.study.site.ground import Site
from roamcast_tools.study.site.groups import Groups
from roamcast_tools.study.site.search import best_places
from roamcast_tools.traces.gps import unproject
from roamcast_tools.traces.track import Point

Row = dict[str, Any]


@dataclass(frozen=True)
class Survey:
    site: Site
    before: Groups
    after: Groups
    """With all the relays."""
    relays: list[Point]
    shares: list[float | None]
    """Of pairs and time with a path: with no relay, with the first, with the first two…"""
    wholes: list[float | None]
    """Likewise, of the time in which every pair has one."""

    def result(self) -> Row:
        site = self.site
        return {
            "connected": self.shares[0],
            "whole": self.wholes[0],
            "start": site.second(site.plan.measure_from),
            "end": site.second(site.plan.measure_until),
            "exact": self.before.exact and self.after.exact,
            "relays": [self._relay(number) for number in range(len(self.relays))],
            "nodes": [self._node(node) for node, counts in enumerate(site.counted) if counts],
        }

    def _relay(self, number: int) -> Row:
        before, after = self.shares[number : number + 2]
        return {
            **self._place(self.relays[number]),
            "connected": after,
            "gain": round((after or 0) - (before or 0), 6),
            "whole": self.wholes[number + 1],
        }

    def _node(self, index: int) -> Row:
        node = self.site.ids[index]
        return {
            "id": node,
            "name": self.site.plan.names.get(node),
            "connected": self.before.connected(index),
            "cut_off": self.before.time_cut_off(index),
            "cut_off_with_relays": self.after.time_cut_off(index),
            "outages": [self._outage(node, *times) for times in self.before.outages(index)],
        }

    def _outage(self, node: int, start: float, end: float) -> Row:
        """Its place is that of halfway through."""
        point = self.site.place(node, (start + end) / 2)
        place = self._place((round(point[0], 2), round(point[1], 2))) if point else {}
        return {"start": self.site.second(start), "end": self.site.second(end), **place}

    def _place(self, point: Point) -> Row:
        place = {"x": point[0], "y": point[1]}
        if origin := self.site.plan.origin:
            latitude, longitude = unproject(point, origin)
            place |= {"lat": round(latitude, 8), "lon": round(longitude, 8)}
        return place


def survey(site: Site, count: int) -> Survey:
    """With so many relays, whose gains are measured on the links that a simulation would have."""
    before = after = groups.find(site, site.contacts())
    relays = best_places(site, before, count) if count else []
    contacts = site.contacts(relays) if relays else []
    shares, wholes = [before.connected()], [before.whole()]
    for number in range(1, len(relays) + 1):
        after = groups.find(site, contacts, number)
        shares.append(after.connected())
        wholes.append(after.whole())
    return Survey(site, before, after, relays, shares, wholes)
