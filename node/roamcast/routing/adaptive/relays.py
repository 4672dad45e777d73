"""The choice of relays: as few neighbours as will take an event nearer to all its subscribers.

It is a greedy cover among near-equal next hops. A relay must be nearer than this node to one of its
subscribers. To its others it need only be no further, since its frame goes out anyway.
"""

import struct

from roamcast.overlay import HOP
from roamcast.routing.adaptive.gradient import DISTANCE
from roamcast.wire.adaptive import TARGET

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay import Overlay
    from roamcast.protocol import StackContext
    from roamcast.routing.adaptive.gradient import Gradient
    from roamcast.routing.adaptive.gradients import Gradients

    Named = dict[bytes, Neighbour]  # a relay for each subscriber's tag
    Choice = tuple[Named, list[tuple[bytes, list[Neighbour]]]]  # also as each frame's records

_TARGETS = 24  # in one frame
_NEAR = HOP // 2  # costs this close count as equal
_REUSE = 20  # ms for which a choice stands, so that a burst of like events is routed once


class Relays:
    def __init__(self, stack: "StackContext", overlay: "Overlay", gradients: "Gradients") -> None:
        self.clock = stack.clock
        self.overlay = overlay
        self.use = gradients.use
        self.forget()

    def forget(self) -> None:
        self.last: "tuple[list[bytes], int, Choice]" = ([], 0, ({}, []))

    def choose(self, tags: list[bytes], loyal: "Named | None", in_use: bool) -> "Choice":
        """Relays for those of the subscribers that have a route; the `loyal` ones are kept."""
        before, made, choice = self.last
        if tags == before and self.clock.now - made < _REUSE and not loyal:
            return choice
        gradients = {tag: gradient for tag in tags if (gradient := self.use(tag, in_use))}
        named = self._cover([gradients[tag] for tag in tags if tag in gradients], loyal or {})
        routed = sorted(named)
        slots = []
        for at in range(0, len(routed), _TARGETS):
            some = routed[at : at + _TARGETS]
            targets = [struct.pack(TARGET, t, named[t].handle, gradients[t].distance) for t in some]
            slots.append((b"".join(targets), [named[tag] for tag in some]))
        if len(named) == len(tags) and not loyal:
            self.last = (tags[:], self.clock.now, (named, slots))
        return named, slots

    def _cover(self, gradients: "list[Gradient]", loyal: "Named") -> "Named":
        named: "Named" = {}
        serves: "dict[Neighbour, list[tuple[bytes, int]]]" = {}  # subscribers, and the worth
        for gradient in gradients:
            tag = gradient.tag
            if loyal.get(tag) in self.overlay.peers:
                named[tag] = loyal[tag]
            elif gradient.next:
                for peer, worth in self._candidates(gradient):
                    serves.setdefault(peer, []).append((tag, worth))
        while True:
            best = None
            most = 0
            for peer, served in serves.items():
                worths = [worth for tag, worth in served if tag not in named]
                if sum(worths) > max(most, len(worths)):
                    best = peer
                    most = sum(worths)
            if not best:
                return named
            for tag, _ in serves.pop(best):
                named.setdefault(tag, best)

    def _candidates(self, gradient: "Gradient") -> "list[tuple[Neighbour, int]]":
        """Peers and their worth, which is 1 for those that only keep the distance."""
        peers = self.overlay.peers
        ours = gradient.distance
        costs = []
        for peer, offer in gradient.offers.items():
            distance = offer & DISTANCE
            if distance <= ours and peer in peers:
                costs.append((distance + peers[peer] + self.overlay.penalty(peer), distance, peer))
        least = min([cost for cost, distance, _ in costs if distance < ours] or [0])
        candidates = []
        for cost, distance, peer in costs:
            if distance < ours and cost <= least + _NEAR:
                candidates.append((peer, 4 * HOP + least - cost))
            elif cost <= least + HOP and least > 2 * HOP:
                candidates.append((peer, 1))
        return candidates
