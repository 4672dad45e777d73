"""Which nodes have a path to each other. A *group* is a connected component at one moment.

The period is cut at every change of a link, so that the figures are exact. Only where that would
take too long is it cut evenly instead, and each part judged by its middle.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roamcast_tools.study.site.ground import Flags, Floats, Site
from roamcast_tools.traces.proximity import Contact

Numbers = NDArray[np.int64]

_WORK = 20_000_000  # nodes and links, over all moments
_AT_ONCE = 1_000_000
_FEWEST_MOMENTS = 200


@dataclass(frozen=True)
class Groups:
    """The arrays are by moment and node."""

    edges: Floats
    """When each moment starts, and when the last one ends."""
    exact: bool
    labels: Numbers
    """The same for the nodes of one group, and for no others at any moment."""
    present: Flags
    """Running, and no relay."""
    running: Flags

    @cached_property
    def sizes(self) -> Numbers:
        """How many of those present are in the node's group, if it is one of them."""
        counts = np.bincount(self.labels[self.present], minlength=self.labels.max() + 1)
        return np.where(self.present, counts[self.labels], 0)

    @cached_property
    def cut_off(self) -> Flags:
        """Alone, or outside the largest group. Of equal groups, that with the lowest id counts."""
        largest = np.take_along_axis(self.labels, self.sizes.argmax(axis=1)[:, None], axis=1)
        company = self.present.sum(axis=1, keepdims=True) > 1
        return np.asarray(self.present & company & ((self.labels != largest) | (self.sizes == 1)))

    def connected(self, node: int | slice = slice(None)) -> float | None:
        """The share of pairs and time with a path: of all pairs, or of those with one node."""
        others = self.present.sum(axis=1, keepdims=True) - 1
        return self._share((self.sizes - self.present)[:, node], (others * self.present)[:, node])

    def whole(self) -> float | None:
        """The share of time in which every pair has a path."""
        return self._share(~self.cut_off.any(axis=1), np.ones(len(self.labels)))

    def time_cut_off(self, node: int) -> float | None:
        return self._share(self.cut_off[:, node], self.present[:, node])

    def outages(self, node: int) -> Floats:
        """The start and end of each stretch of time in which a node is cut off."""
        turns = np.flatnonzero(np.diff(self.cut_off[:, node], prepend=False, append=False))
        return self.edges[turns].reshape(-1, 2)

    def moments(self, times: Floats) -> Numbers:
        return np.searchsorted(self.edges, times, side="right") - 1

    def _share(self, part: ArrayLike, whole: ArrayLike) -> float | None:
        above, below = (np.sum(np.dot(np.diff(self.edges), each)) for each in (part, whole))
        return round(float(above / below), 6) if below else None


def find(site: Site, contacts: Sequence[Contact], relays: int = 0) -> Groups:
    """With the first so many of the further relays that the contacts name."""
    nodes, absences = len(site.ids) + relays, list(site.absences())
    links = np.array([each for each in contacts if each.b < nodes], dtype=float).reshape(-1, 4)
    start, stop = site.plan.measure_from, site.plan.measure_until
    spans = links[:, 2:].clip(start, stop)
    per_moment = nodes + round(np.diff(spans).sum() / (stop - start))
    changes = [start, stop, *spans.flat, *(at for _, *times in absences for at in times)]
    edges = np.unique(np.clip(changes, start, stop)).astype(float)
    most = max(_WORK // per_moment, _FEWEST_MOMENTS)
    if not (exact := len(edges) <= most):
        edges = np.linspace(start, stop, most + 1)
    times = (edges[:-1] + edges[1:]) / 2
    running = np.ones((len(times), nodes), dtype=bool)
    for node, down, up in absences:
        running[slice(*np.searchsorted(times, (down, up))), node] = False
    asleep, step = np.pad(site.asleep, (0, relays)), max(_AT_ONCE // per_moment, 1)
    labels = [
        at * nodes + _label(times[at : at + step], links, running[at : at + step], asleep)
        for at in range(0, len(times), step)
    ]
    present = running & np.pad(site.counted, (0, relays))
    return Groups(edges, exact, np.concatenate(labels), present, running)


def components(count: int, a: Numbers, b: Numbers) -> Numbers:
    """A label for each of so many vertices, given the two ends of each edge."""
    graph = coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def _label(times: Floats, links: Floats, running: Flags, asleep: Flags) -> Numbers:
    """All these moments are one graph, with a vertex for each node at each of them."""
    first, last = np.searchsorted(times, links[:, 2:].T)
    lengths = last - first
    moments = np.arange(lengths.sum()) + np.repeat(last - lengths.cumsum(), lengths)
    a, b = np.repeat(links[:, :2].astype(np.int64), lengths, axis=0).T + moments * len(asleep)
    live, leaf = running.flat[a] & running.flat[b], np.tile(asleep, len(times))
    a, b = a[live], b[live]
    awake = ~(leaf[a] | leaf[b])
    labels = components(running.size, a[awake], b[awake])
    # A leaf belongs to the largest group that it hears, and joins that to no other.
    children, parents = np.where(leaf[a], (a, b), (b, a))[:, leaf[a] != leaf[b]]
    order = np.argsort(-np.bincount(labels)[labels[parents]], kind="stable")
    children, best = np.unique(children[order], return_index=True)
    labels[children] = labels[parents[order][best]]
    return labels.reshape(running.shape)
