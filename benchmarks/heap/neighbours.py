"""The other nodes, as one board hears them. A load says what they send, in `traffic`.

Nobody ever acknowledges the board, which is the worst case for it: every event that it is given
stays in custody, and is sent again and again.
"""

import random
import struct

from roamcast.limits import PROFILES
from roamcast.services.notices import LONGEST
from roamcast.wire import cbor, frame, kinds
from roamcast.wire.notice import pack_notice
from roamcast_host.keys import Cipher
from roamcast_runtime.telemetry import SHORTEST
from roamcast_runtime.topics import WATCH

from .process import KEY

LIMITS = PROFILES["board"]


class Neighbours:
    peers: list[bytes]  # those of `origins` that are in range

    def __init__(self, board, count):
        self.board = board
        self.ciphers = [Cipher(KEY)]
        self.dice = random.Random(1)
        self.origins = [struct.pack(">I", 100 + n) + self.dice.randbytes(8) for n in range(count)]
        self.counters = dict.fromkeys(self.origins, 0)
        self.frames = self.rounds = self.files = 0
        self.relayed = set()  # the kinds of delivery that the board has been heard to pass on
        while not board.sent:
            board.hear(b"", 100)
            board.catch_up()
        self._listen()

    def round(self):
        """About three seconds, which end with the tables at their fullest."""
        self.rounds += 1
        self.say(self.peers[0], [(kinds.HEARD, struct.pack(">4sIBB", self.tag, 0, 0x80, 255))])
        self.board.hear(b"", 50)
        self._listen()  # to learn a counter of the board's that is fresh enough for a proof
        self.traffic()
        self.say(self.peers[0], [(kinds.HELLO, b"\x20")], 1, count=True)
        self.board.hear(b"", 700)
        self._listen()

    def traffic(self):
        raise NotImplementedError

    def overhear(self, kind, payload):
        """Told of each message that the board sends."""

    def say(self, origin, messages, after=10, count=False):
        self.counters[origin] += 1
        body = frame.pack(messages)
        sealed = frame.seal(0, self.stack, origin, self.counters[origin], body, self.ciphers)
        self.board.hear(sealed, after, count)
        self.frames += 1

    def greet(self, peer):
        proof = struct.pack(">4sIBB", self.tag, self.heard, 0x80, 255)
        self.say(peer, [(kinds.HEARD, proof), (kinds.HELLO, b"\x20")])

    def watch(self):
        """Asks for telemetry, as often as a node will give it."""
        order = cbor.encode([SHORTEST, SHORTEST])
        notice = pack_notice(WATCH, (b"", 0), 1, self.board.now, LONGEST, order)
        self.say(self.dice.choice(self.peers), [(kinds.NOTICE, notice)])

    def _listen(self):
        self.board.catch_up()
        for sealed in self.board.sent:
            _, self.stack, origin, self.heard, body = frame.unseal(sealed, self.ciphers)
            self.tag = origin[4:8]
            for kind, payload in frame.split(body):
                self.overhear(kind, payload)
        self.board.sent.clear()
