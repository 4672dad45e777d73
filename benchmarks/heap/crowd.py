"""A crowd around one board, which sends what it takes to fill each of the board's tables.

Events and filters are those of the `crowd` scenario.
"""

import struct

from roamcast.filters import parse
from roamcast.wire import cbor, frame, kinds
from roamcast.wire.event import ASKS, KEPT, LIFETIME, ORDER_WAIT, PATH, URGENT, Event
from roamcast.wire.options import pack_options
from roamcast.wire.order import pack_order

from .neighbours import LIMITS, Neighbours

FEW = 4
KINDS = {"urgent", "expires", "latest", "asks", "answers"}  # as an `Event` has them
_ALL = 199  # of the scenario's other subscribers
_WANTED, _ORDERS, _THEIRS = 0, 1, 100  # patterns: two of the app's subscriptions; everybody else's
_ROUNDS_HELD = 10  # for which the board holds an event that nobody acknowledges
_ROOM = 250 - frame.OVERHEAD - 3


class Crowd(Neighbours):
    """Under the load "few" it has four nodes, and sends no bursts. "crowd" fills the tables that
    the scenario uses and asks for telemetry. "all" fills those, kept events, and the transfers of
    the largest events, and has the board relay every kind of delivery, none of them for its app.
    """

    def __init__(self, board, load):
        count = FEW if load == "few" else LIMITS.publishers + 40
        super().__init__(board, count)
        origins = self.origins
        self.load = load
        self.peers = origins[: LIMITS.neighbours]
        self.subscribers = [origin[4:8] for origin in origins[: 12 + LIMITS.subscribers]]
        self.subscribers = self.subscribers[-LIMITS.subscribers :]  # half of them neighbours
        self.quiet = [origin[4:8] for origin in origins[12:][LIMITS.subscribers : _ALL]]
        self.events = self.passed = 0
        self.recent = []  # short keys
        self.kept = b""  # the origin of the board's kept events
        for stranger in origins[LIMITS.neighbours :][-LIMITS.strangers :]:  # they never answer
            self.say(stranger, [(kinds.HELLO, b"\x20")])

    def overhear(self, kind, payload):
        if kind == kinds.EVENT:
            event = Event.decode(payload, 0)
            if event.slots[KEPT]:
                self.kept = frame.carried(kind, payload)[:12]
            elif event.key.startswith(self.peers[2]):
                self.relayed |= {name for name in KINDS if getattr(event, name)}

    def traffic(self):
        for peer in self.peers:
            self._beacon(peer)
        if self.load == "crowd":
            self.watch()
        if self.load == "all" and self.rounds % _ROUNDS_HELD == 1:
            self._relay_kinds()
        for _ in range(70):
            event = self._event(self.dice.randrange(49))
            for sender in self.dice.sample(self.peers, 3):
                self.say(sender, [(kinds.EVENT, event)])
        if self.load == "all":
            self._fill_kept()
            self._fill_transfers()
        if self.load != "few":
            self._squeeze()

    def _beacon(self, peer):
        self.greet(peer)
        if self.quiet:
            self._quiet_ones(peer)
        routes = [self._route(tag, self.dice.randrange(4, 20)) for tag in self.subscribers]
        self.say(peer, [(kinds.ROUTES, b"".join(routes))])
        tag = self.subscribers[self.peers.index(peer) % len(self.subscribers)]
        self.say(peer, [self._filter(tag)])

    def _quiet_ones(self, peer):
        """Each peer names its own peers, and tells of a few of the other subscribers in turn."""
        self.quiet = self.quiet[8:] + self.quiet[:8]
        around = b"".join(each[4:6] for each in self.dice.sample(self.peers, 13))
        routes = b"".join(self._route(tag, 8, 1) for tag in self.quiet[:8])
        self.say(peer, [(kinds.HELLO, b"\x20" + around), (kinds.ROUTES, routes)])
        for at in (0, 4) if self.rounds <= 2 else ():
            self.say(peer, [self._filter(tag, 1) for tag in self.quiet[at : at + 4]])

    def _filter(self, tag, version=0):
        wanted = f"patterns CONTAINS {_THEIRS} OR patterns CONTAINS {self.dice.randrange(300, 400)}"
        return kinds.FILTERS, self._route(tag, 8, version) + b"\0\0" + cbor.encode(parse(wanted))

    def _route(self, tag, distance, version=0):
        version = version or self.rounds % 255 + 1
        return struct.pack(">4sHBB", tag, self.rounds & 0xFFFF, distance, version)

    def _event(self, size=24, **values):
        """From the next publisher: for the app, by chance, and for the board to relay to three."""
        number, turn = divmod(self.events, len(self.origins))
        self.events += 1
        patterns = [_WANTED, *self.dice.sample(range(101, 480), 25)]
        values = values or {"patterns": patterns, "payload": bytes(size)}
        origin = self.peers[0] if "times" in values else self.origins[turn]
        sequence = self.events if origin is self.peers[0] else 50 * number  # with gaps to remember
        event = Event(origin + struct.pack(">H", sequence & 0xFFFF), 0, cbor.encode(values))
        self.recent = [*self.recent[-3:], event.short]
        return event.encode(0, b"\1" + self._targets(self.dice.sample(self.subscribers, 3)))

    def _targets(self, tags):
        return b"".join(tag + self.tag[:2] + b"\x20" for tag in tags)

    def _passing(self, options):
        """An event that the app doesn't want."""
        self.passed += 1
        key = self.peers[2] + struct.pack(">H", self.passed & 0xFFFF)
        body = cbor.encode(
            {"patterns": self.dice.sample(range(101, 480), 26), "payload": bytes(24)}
        )
        return Event(key, 0, body, options=options)

    def _relay_kinds(self):
        """One so late that the board gives it an order slot, a reply, and each kind with a slot."""
        sender, asker = self.peers[2:4]
        tags = self.subscribers[:3]
        route = b"\1" + self._targets(tags)
        self.say(sender, [(kinds.EVENT, self._passing(b"").encode(ORDER_WAIT + 1, route))])
        reply = self._passing(pack_options(0, LIFETIME, answers=asker + bytes(2)))
        reply.slots[PATH] = self.tag[:2] + asker[4:6]
        self.say(sender, [(kinds.EVENT, reply.encode(0, b"\0" + self._targets([self.tag])))])
        order = pack_order({tag[:2]: (back, 0) for back, tag in enumerate(tags, 1)})
        latest = pack_options(0, latest="position")
        urgent, expiring = pack_options(URGENT), pack_options(0, LIFETIME)
        for options in (b"", latest, latest, urgent, expiring, pack_options(ASKS, LIFETIME)):
            event = self._passing(options).with_order(order)
            self.say(sender, [(kinds.EVENT, event.encode(0, route))])

    def _fill_kept(self):
        size = LIMITS.kept_bytes // LIMITS.kept - 23  # the rest is names and the pattern
        order = self._event(patterns=[_ORDERS], times=LIMITS.kept, bytes=size, keep=3600)
        self.say(self.peers[0], [(kinds.EVENT, order)])
        for tag in self.subscribers if self.kept else ():
            receipt = struct.pack(">4s12sHB", tag, self.kept, 0, 0) + cbor.encode([1])
            path = bytes((kinds.RECEIPT, 2)) + self.tag[:2]
            self.say(self.peers[1], [(kinds.ALONG, path + receipt)])

    def _fragments(self, event):
        size = _ROOM - 7
        pieces = [event[at : at + size] for at in range(0, len(event), size)]
        for index, piece in enumerate(pieces):
            header = struct.pack(">HBBBBB", self.events & 0xFFFF, index, len(pieces), 0, 0xFF, 0)
            yield [(kinds.FRAGMENT, header + piece)]

    def _fill_transfers(self):
        large = LIMITS.event_bytes - 100
        for sender in self.peers[: LIMITS.transfers]:  # to be relayed
            for messages in self._fragments(self._event(large)):
                self.say(sender, messages)
        self.board.hear(b"", 100)
        for sender in self.peers[: LIMITS.transfers]:  # to be left unfinished
            for messages in list(self._fragments(self._event(large)))[:-1]:
                self.say(sender, messages, 1)

    def _squeeze(self):
        """Fills the tables that empty by themselves, in one burst."""
        for _ in range(LIMITS.custody):
            self.say(self.peers[0], [(kinds.EVENT, self._event())], 1)
        # In no time at all, so that the answers use up the board's airtime and then have to wait.
        request = self.recent[-1] + self.tag[:2]
        query = self.subscribers[0] + self.tag[:2] + bytes(3)
        for left in reversed(range(12)):
            asking = [(kinds.REQUEST, request * 12), (kinds.QUERY, query * 12)]
            self.say(self.peers[0], asking, 0, count=not left)
