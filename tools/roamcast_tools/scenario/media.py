"""`[radio]`, `[wire]` and `[links.NAME]`: what carries frames, and how well."""

from collections.abc import Set

from roamcast.link import MIN_MTU
from roamcast_tools.traces.proximity import Proximity

from .chance import stream
from .layout import Layout
from .plan import LinkSpec
from .reception import Bursty, Graph, PathLoss, Reception, Shadowed, Timetable
from .recorded import Intervals
from .schema import Mistake, Section, flag, key, number, table, whole
from .values import metres, share


class _Medium(Section):
    """What wires and radios share."""

    bitrate: int = key(whole(100, 10**11), 1_000_000)
    mtu: int = key(whole(MIN_MTU, 9000), 1400)
    loss: float = key(share, 0)
    burst: float = key(number(0, 86_400), 0)

    def reception(self, layout: Layout, members: Set[int], end: int, salt: int) -> Reception:
        if self.burst >= 0.001 and 0 < self.loss < 1:
            steady = self._steady(layout, members, end, salt, 1)
            return Bursty(
                steady, stream(salt, "bursts").getrandbits(64), self.loss, self.burst * 1e3
            )
        return self._steady(layout, members, end, salt, 1 - self.loss)

    def _steady(
        self, layout: Layout, members: Set[int], end: int, salt: int, delivery: float
    ) -> Reception:
        if layout.intervals is not None:
            intervals = [
                each for each in layout.intervals if members >= {each.sender, each.receiver}
            ]
            return Intervals(intervals, end, delivery)
        if layout.contacts is not None:
            contacts = [each for each in layout.contacts if members >= {each.a, each.b}]
            return Timetable.of_list(contacts, end, delivery)
        assert layout.graph is not None
        links = {pair: link for pair, link in layout.graph.items() if members >= set(pair)}
        return Graph(links, delivery)


class Wire(_Medium):
    """Point-to-point links."""

    routed: bool = key(flag, False)

    def __post_init__(self) -> None:
        if self.routed and self.burst:
            raise Mistake("can't be set on routed wires", "burst")

    def spec(self, name: str) -> LinkSpec:
        return LinkSpec(
            name, self.mtu, self.bitrate, broadcast=False, collisions=False, routed=self.routed
        )


class Radio(_Medium):
    """A broadcast medium. Its range decides who hears whom wherever nodes have positions."""

    range: float | None = key(metres, None)
    collisions: bool = key(flag, True)
    path_loss: PathLoss | None = key(table(PathLoss), None)

    def spec(self, name: str) -> LinkSpec:
        receiver = self.path_loss.receiver() if self.path_loss else None
        return LinkSpec(
            name,
            self.mtu,
            self.bitrate,
            broadcast=True,
            collisions=self.collisions,
            receiver=receiver,
        )

    def _steady(
        self, layout: Layout, members: Set[int], end: int, salt: int, delivery: float
    ) -> Reception:
        if layout.tracks is None:
            if self.path_loss:
                raise Mistake("needs positions, and this topology has only links", "path_loss")
            return super()._steady(layout, members, end, salt, delivery)
        if self.range is None:
            raise Mistake("is missing: how many metres does a frame carry?", "range")
        tracks = {node: layout.tracks[node] for node in members}
        if self.path_loss:
            return Shadowed(tracks, end, self.range, self.path_loss, salt, delivery)
        return Timetable.of_motion(Proximity(tracks, 0, end, self.range), delivery)
