"""The `fleet` scenario, as heard by the board that is next to the base on the grid's diagonal.

Each of 63 boards reports to the base every ten seconds, and has a filter for its own commands. The
board is told of every subscriber, and is asked to relay every reading and every command.
"""

import itertools
import struct

from roamcast.filters import parse
from roamcast.overlay import HOP
from roamcast.wire import cbor, kinds
from roamcast.wire.adaptive import ROUTE_RECORD, pack_filter
from roamcast.wire.event import Event

from .neighbours import Neighbours

_SIDE = 8
_BASE, _BOARD = 0, _SIDE + 1  # places in the grid, row by row
_OTHERS = [place for place in range(_SIDE**2) if place != _BOARD]
_READINGS, _COMMANDS = 19, 2  # in a round of three seconds
_ROUTES = 21  # in a frame


def _hops(here, there):
    """The radio reaches along a diagonal too."""
    return max(abs(here // _SIDE - there // _SIDE), abs(here % _SIDE - there % _SIDE))


class Fleet(Neighbours):
    base_wants = "kind = 'reading' OR roamcast = 'telemetry'"

    def __init__(self, board, _):
        super().__init__(board, _SIDE**2)
        self.near = [place for place in _OTHERS if _hops(place, _BOARD) == 1]
        self.peers = [self.origins[place] for place in self.near]
        self.reporters = itertools.cycle(_OTHERS[1:])
        self.published = dict.fromkeys(_OTHERS, 0)

    def traffic(self):
        for place in self.near:
            self._beacon(place)
        if self.rounds % 10 == 1:
            for place in _OTHERS:
                self._filter(place)
        self.watch()
        for place in itertools.islice(self.reporters, _READINGS):
            values = {"value": self.dice.uniform(15, 35), "n": self.published[place]}
            self._event(place, _BASE, kind="reading", **values)
        for to in self.dice.sample(range(1, _SIDE**2), _COMMANDS):
            self._event(_BASE, to, kind="command", to=to, state=self.dice.choice(["open", "shut"]))

    def _tag(self, place):
        return self.tag if place == _BOARD else self.origins[place][4:8]

    def _toward(self, place):
        """The board's neighbours, from the one that is nearest to a place."""
        return sorted(self.near, key=lambda near: _hops(near, place))

    def _route(self, sender, place):
        distance = HOP * _hops(sender, place)
        return struct.pack(ROUTE_RECORD, self._tag(place), self.rounds & 0xFFFF, distance, 1)

    def _beacon(self, sender):
        self.greet(self.origins[sender])
        routes = [self._route(sender, place) for place in _OTHERS]
        for at in range(0, len(routes), _ROUTES):
            self.say(self.origins[sender], [(kinds.ROUTES, b"".join(routes[at : at + _ROUTES]))])

    def _filter(self, place):
        wanted = f"kind = 'command' AND to = {place}"
        if place == _BASE:
            wanted = self.base_wants
        sender = self._toward(place)[0]
        payload = pack_filter(self._route(sender, place), 0, False, cbor.encode(parse(wanted)))
        self.say(self.origins[sender], [(kinds.FILTERS, payload)])

    def _event(self, publisher, subscriber, **values):
        """Heard three times, from the publisher's side."""
        self.published[publisher] += 1
        key = self.origins[publisher] + struct.pack(">H", self.published[publisher] & 0xFFFF)
        event = Event(key, 0, cbor.encode(values))
        for sender in self._toward(publisher)[:3]:
            distance = HOP * (1 + _hops(_BOARD, subscriber))
            slot = b"\0" + self._tag(subscriber) + self.tag[:2] + bytes((distance,))
            self.say(self.origins[sender], [(kinds.EVENT, event.encode(0, slot))], 30)
