"""A small ring after Stoica and others' Chord (2001), which is all the DHT that DHTree needs.

A node knows its predecessor, a few successors and a finger for each power of two, and looks keys up
by asking one node after another. It departs from Chord in how it finds those members. In place of
separate steps to join, stabilise and fix fingers, it swaps lists with some of them in each round,
and asks whoever would fill a place better. A member is thus always a node that has answered.

Chord's rings never merge. Here a node that is greeted looks up its own key through the greeter,
which makes it known at the right place of the other ring.
"""

from roamcast.chance import pick
from roamcast.errors import Malformed
from roamcast.overlay.dhtree.reference import Host
from roamcast.wire.rpc import LOOK_UP, MEMBERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from roamcast.link.neighbours import Neighbour
    from roamcast.overlay.rpc import Rpc

_SUCCESSORS = 3
_FINGERS = 16  # the farthest; nearer ones would be successors in any ring of fewer than 65,000
_CHOICES = 3  # named for each step of a lookup, since a finger may have failed unnoticed
_MOST_HOPS = 32


class Ring:
    """Keys run from 1 to `size` - 1. `changed` is called when this node's own keys do."""

    def __init__(
        self, rpc: "Rpc", key: int, size: int, period: int, changed: "Callable[[], None]"
    ) -> None:
        self.rpc = rpc
        self.node = rpc.node
        self.clock = rpc.clock
        self.key = key
        self.size = size
        self.changed = changed
        self.members: list[tuple[int, object]] = []  # keys and addresses, clockwise from here
        self.swapping: list[object] = []
        self.rpc.serve(MEMBERS, self._on_members)
        self.rpc.serve(LOOK_UP, self._on_look_up)
        self.clock.every(period, self._stabilise)

    def predecessor(self) -> int:
        return self.members[-1][0] if self.members else self.key

    def own(self) -> Host:
        return Host(self.rpc.address, self.key, self.predecessor(), self.size)

    def _distance(self, key: int) -> int:
        return (key - self.key) % self.size

    # Members.

    def _useful(self, members: list[tuple[int, object]]) -> list[tuple[int, object]]:
        members = sorted(members, key=lambda member: self._distance(member[0]))
        useful = []
        reach = max(self.size >> _FINGERS, 1)  # the distance at which the next finger starts
        for place, member in enumerate(members):
            distance = self._distance(member[0])
            if place < _SUCCESSORS or distance >= reach or place == len(members) - 1:
                useful.append(member)
            while reach <= distance:
                reach *= 2
        return useful

    def _revise(self, members: list[tuple[int, object]]) -> None:
        before = self.predecessor()
        self.members = self._useful(members)
        if self.predecessor() != before:
            self.changed()

    def _learn(self, key: int, address: object) -> None:
        if key == self.key or not 0 < key < self.size:
            self.node.drop("key_clash")
        elif (key, address) not in self.members:
            others = [each for each in self.members if each[0] != key and each[1] != address]
            self._revise(others + [(key, address)])

    def forget(self, address: object) -> None:
        self._revise([member for member in self.members if member[1] != address])

    def _stabilise(self) -> None:
        members = self.members
        for _, address in (members[0], members[-1], pick(self.clock, members)) if members else ():
            self._swap(address)

    def _swap(self, address: object) -> None:
        def done(answer: "Any", peer: "Neighbour") -> None:
            self.swapping.remove(address)
            if not peer:
                self.forget(address)
                return
            self._learn(answer[0], address)
            known = [self.key] + [key for key, _ in self.members]
            news = [(key, at) for key, at in answer[1] if key not in known]
            for member in self._useful(self.members + news):
                if member in news and member[1] != self.rpc.address:
                    self._swap(member[1])

        if address not in self.swapping and 4 * len(self.swapping) < self.node.limits.queue:
            self.swapping.append(address)
            self.rpc.request(address, MEMBERS, [self.key], done)

    def _on_members(self, sender: "Neighbour", key: int) -> object:
        members = self.members  # as they were: the sender may displace its own predecessor
        self._learn(key, sender.address)
        return [self.key, members]

    # Lookups.

    def _toward(self, key: int) -> list[object]:
        """Whom to ask about a key: the last members short of it, or else the successor."""
        if self.own().owns(key):
            return []
        short = [m for m in self.members if self._distance(m[0]) <= self._distance(key)]
        return [address for _, address in reversed(short[-_CHOICES:] or self.members[:1])]

    def _on_look_up(self, sender: "Neighbour", theirs: int, key: int) -> object:
        if not 0 < key < self.size:
            raise Malformed("no such key")
        answer = [self.key, self.predecessor(), self._toward(key)]
        self._learn(theirs, sender.address)
        return answer

    def look_up(
        self, key: int, done: "Callable[[Host | None], None]", first: object = None
    ) -> None:
        """Finds who else owns a key, or None if the ring has yet to agree on that."""
        asked = [self.rpc.address]

        def ask(choices: list[object]) -> None:
            choices = [address for address in choices if address not in asked]
            if not choices or len(asked) > _MOST_HOPS:
                done(None)
                return
            address = choices[0]
            asked.append(address)

            def answered(answer: "Any", peer: "Neighbour") -> None:
                if not (peer and 0 < answer[0] < self.size):
                    self.forget(address)
                    ask(choices)
                    return
                self._learn(answer[0], address)
                owner = Host(address, answer[0], answer[1], self.size)
                if owner.owns(key):
                    done(owner)
                else:
                    ask(answer[2])

            self.rpc.request(address, LOOK_UP, [self.key, key], answered)

        ask(self._toward(key) if first is None else [first])
