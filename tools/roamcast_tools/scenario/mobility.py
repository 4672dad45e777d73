"""Topology models in which nodes move.

Each node draws from a stream of its own, so a longer run, or one with more nodes, extends a
smaller one.
"""

import math
from collections.abc import Callable
from random import Random

from roamcast_tools.traces.track import Point, Track

from .chance import stream
from .layout import Layout, Setting, on_run_clock
from .limits import MAX_WAYPOINTS
from .schema import Mistake, Section, Span, key, number, pair, span
from .values import metres, node_count, seconds

_SLOWEST = 0.01  # m/s


class _Moving(Section):
    nodes: int = key(node_count)
    area: Point = key(pair(metres))
    speed: Span = key(span(number(0, 1000)))
    pause: Span = key(span(seconds), (0, 0))

    def __post_init__(self) -> None:
        slowest, fastest = self.speed
        if fastest and slowest < max(_SLOWEST, fastest / 1000):
            raise Mistake(
                f"the lowest speed must be at least {max(_SLOWEST, fastest / 1000):g}: "
                "nodes that may draw a speed near 0 all end up crawling",
                "speed",
            )

    def _layout(self, setting: Setting, track: Callable[[int], Track], legs: float) -> Layout:
        """`legs` is about how many straight moves a node makes each second."""
        if 2 * legs * self.nodes * setting.seconds > MAX_WAYPOINTS:
            raise Mistake(
                f"this movement needs more than {MAX_WAYPOINTS:,} waypoints: "
                "use fewer or slower nodes, a larger area or a shorter run"
            )
        tracks = {node: track(node) for node in range(self.nodes)}
        return Layout(range(self.nodes), tracks=on_run_clock(tracks))

    def _legs(self, length: float) -> float:
        speed = sum(self.speed) / 2
        return speed / (length + speed * sum(self.pause) / 2)


class RandomWaypoint(_Moving):
    """Go straight to a random point, pause, and repeat."""

    def layout(self, setting: Setting) -> Layout:
        def track(node: int) -> Track:
            random = stream(setting.seed, "movement", node)
            return _waypoints(random, self.area, self.speed, self.pause, setting.seconds)

        return self._layout(setting, track, self._legs(max(self.area) / 3))


class RandomDirection(_Moving):
    """Go straight to the border, pause, and leave in a random direction."""

    def layout(self, setting: Setting) -> Layout:
        def track(node: int) -> Track:
            return self._track(stream(setting.seed, "movement", node), setting.seconds)

        return self._layout(setting, track, self._legs(min(self.area) / 2))

    def _track(self, random: Random, until: float) -> Track:
        track = Track([0.0], [anywhere(random, self.area)])
        while self.speed[0] and track.times[-1] < until:
            angle = random.uniform(0, math.tau)
            (x, y), dx, dy = track.points[-1], math.cos(angle), math.sin(angle)
            distance = min(_room(x, dx, self.area[0]), _room(y, dy, self.area[1]))
            if distance > 1e-9:  # otherwise it points out of the area
                border = x + dx * distance, y + dy * distance
                _travel(track, border, random.uniform(*self.speed), random.uniform(*self.pause))
        return track


class GroupMobility(_Moving):
    """Hong, Gerla, Pei and Chiang's reference point group mobility.

    Each party's centre follows random waypoints, and its members wander in a disc around it.
    """

    size: int = key(node_count, 5)
    radius: float = key(metres, 50)
    wander: float = key(number(_SLOWEST, 1000), 0.5)

    def layout(self, setting: Setting) -> Layout:
        if 2 * self.radius >= min(self.area):
            raise Mistake("must be less than half of the area's shorter side", "radius")
        inner = self.area[0] - 2 * self.radius, self.area[1] - 2 * self.radius

        def track(node: int) -> Track:
            party = stream(setting.seed, "party", node // self.size)
            centre = _waypoints(party, inner, self.speed, self.pause, setting.seconds)
            offset = self._offsets(stream(setting.seed, "movement", node), setting.seconds)
            times = sorted({*centre.times, *offset.times})
            parts = ((centre.at(time), offset.at(time)) for time in times)
            return Track(times, [(x + dx, y + dy) for (x, y), (dx, dy) in parts])

        return self._layout(setting, track, self._legs(max(inner) / 3) + self.wander / self.radius)

    def _offsets(self, random: Random, until: float) -> Track:
        """A walk in a disc, measured from the corner of the square around it."""

        def in_disc() -> Point:
            reach, angle = math.sqrt(random.random()), random.uniform(0, math.tau)
            x, y = 1 + reach * math.cos(angle), 1 + reach * math.sin(angle)
            return x * self.radius, y * self.radius

        track = Track([0.0], [in_disc()])
        while track.times[-1] < until:
            _travel(track, in_disc(), self.wander, 0)
        return track


def anywhere(random: Random, area: Point) -> Point:
    return random.uniform(0, area[0]), random.uniform(0, area[1])


def _waypoints(random: Random, area: Point, speed: Span, pause: Span, until: float) -> Track:
    """Random waypoint movement that is in its steady state from time 0.

    An onlooker who arrives at a random moment finds a node on a trip with a chance in proportion
    to the trip's duration, and anywhere within it (Le Boudec and Vojnovic's perfect simulation).
    """
    if not speed[0]:
        return Track([0.0], [anywhere(random, area)])

    def add_trip(track: Track) -> None:
        _travel(track, anywhere(random, area), random.uniform(*speed), random.uniform(*pause))

    longest = math.hypot(*area) / speed[0] + pause[1]
    while True:
        track = Track([0.0], [anywhere(random, area)])
        add_trip(track)
        elapsed = random.uniform(0, longest)
        if elapsed < track.times[-1]:
            break
    track.times = [time - elapsed for time in track.times]
    while track.times[-1] < until:
        add_trip(track)
    return track


def _travel(track: Track, goal: Point, speed: float, pause: float) -> None:
    track.add(track.times[-1] + math.dist(track.points[-1], goal) / speed, goal)
    if pause:
        track.add(track.times[-1] + pause, goal)


def _room(position: float, step: float, size: float) -> float:
    """How far one can go before leaving 0..size, when each metre adds `step`."""
    return ((size if step > 0 else 0) - position) / step if step else math.inf
