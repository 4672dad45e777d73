"""The choice of relays: as few neighbours as will take an event nearer to all its subscribers.

It is a greedy cover among near-equal next hops. A relay must be the best way to one of its
subscribers, which is a nearer one unless those have probably left. To its others it need only be no
further than this node, since its frame goes out anyway.
"""

import struct

from roamcast.overlay import HOP
from roamcast.routing.adaptive.gradient import DISTANCE, UNREACHABLE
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
_SIDEWAYS = 1  # the worth of a relay that only keeps the distance; any other's is more
_REUSE = 20  # ms for which a choice stands, so that a burst of like events is routed once


def _target(gradient: "Gradient", relay: "Neighbour") -> bytes:
    """A step sideways counts in our distance, or the relay might hand the event back."""
    distance = max(gradient.distance, (gradient.offers[relay] & DISTANCE) + HOP)
    return struct.pack(TARGET, gradient.tag, relay.handle, min(distance, UNREACHABLE))


def direct(peer: "Neighbour") -> "Choice":
    """For an event that is to go to a peer, and no further."""
    return {peer.tag: peer}, [(struct.pack(TARGET, peer.tag, peer.handle, HOP), [peer])]


class Relays:
    def __init__(self, stack: "StackContext", overlay: "Overlay", gradients: "Gradients") -> None:
        self.clock = stack.clock
        self.overlay = overlay
        self.use = gradients.use
        self.forget()

    def forget(self) -> None:
        self.last: "tuple[list[bytes], int, Choice]" = ([], 0, ({}, []))

    def choose(self, tags: list[bytes], in_use: bool) -> "Choice":
        """Relays for those of the subscribers that have a route."""
        before, made, choice = self.last
        if tags == before and self.clock.now - made < _REUSE:
            return choice
        gradients = {tag: gradient for tag in tags if (gradient := self.use(tag, in_use))}
        named = self._cover([gradients[tag] for tag in tags if tag in gradients])
        routed = sorted(named)
        slots = []
        for at in range(0, len(routed), _TARGETS):
            some = routed[at : at + _TARGETS]
            targets = [_target(gradients[tag], named[tag]) for tag in some]
            slots.append((b"".join(targets), [named[tag] for tag in some]))
        if len(named) == len(tags):
            self.last = (tags[:], self.clock.now, (named, slots))
        return named, slots

    def _cover(self, gradients: "list[Gradient]") -> "Named":
        named: "Named" = {}
        worths_named: dict[bytes, int] = {}
        serves: "dict[Neighbour, list[tuple[bytes, int]]]" = {}  # subscribers, and the worth
        for gradient in gradients:
            if gradient.next:
                for peer, worth in self._candidates(gradient):
                    serves.setdefault(peer, []).append((gradient.tag, worth))
        while True:
            best = None
            most = 0
            for peer, served in serves.items():
                worths = [worth for tag, worth in served if tag not in named]
                # It must be more than a step sideways for one of them.
                if sum(worths) > max(most, len(worths)):
                    best = peer
                    most = sum(worths)
            if not best:
                return named
            for tag, worth in serves.pop(best):
                if tag not in named or worth > worths_named[tag] == _SIDEWAYS:
                    named[tag], worths_named[tag] = best, worth

    def _candidates(self, gradient: "Gradient") -> "list[tuple[Neighbour, int]]":
        """The peers that could relay toward a subscriber, each with its worth."""
        peers = self.overlay.peers
        ours = gradient.distance
        costs = []
        for peer, offer in gradient.offers.items():
            distance = offer & DISTANCE
            if distance <= ours and peer in peers:
                cost = distance + peers[peer] + self.overlay.penalty(peer) + (distance == ours)
                costs.append((cost, distance, peer))
        least = min([cost for cost, _, _ in costs] or [0])
        candidates = []
        for cost, distance, peer in costs:
            if cost <= least + (_NEAR if distance < ours else 0):
                candidates.append((peer, 4 * HOP + least - cost))
            elif cost <= least + HOP + 1 and least > 2 * HOP:
                candidates.append((peer, _SIDEWAYS))
        return candidates
