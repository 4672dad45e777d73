"""The `fleet` load, while a real node beside the board sends it files and takes them back."""

import random
import tempfile
from hashlib import sha256
from pathlib import Path

from roamcast.link import Link
from roamcast.node import Node
from roamcast_runtime.driver import Driver
from roamcast_runtime.files.arrivals import UNDECIDED, Taker
from roamcast_runtime.files.offer import Offer, describe
from roamcast_runtime.files.parts import Parts
from roamcast_runtime.files.terms import DONE, FETCHING
from roamcast_runtime.spool import Spool

from .fleet import Fleet

SIZE = 40_000  # bytes, which is more than the tests leave the board free
_STEP_MS, _STEPS = 10, 300  # in each round, beside the fleet's own three seconds


class Files(Fleet):
    def __init__(self, board, name):
        self.link = Link("espnow", 250)
        self.driver = self.offer = None
        super().__init__(board, name)
        node = Node(99, [self.link], random.Random(2), board.now, ciphers=self.ciphers, log="off")
        self.driver = Driver(node, [self], lambda: board.now)
        self.folder = tempfile.TemporaryDirectory()
        self.taker = Taker(
            self.driver, "kind = 'back'", Parts(self.folder.name, 0, 1), lambda: None
        )

    def traffic(self):
        if not self.offer or (self.offer.over and self.files == self.offered):
            self._offer()
        super().traffic()
        for _ in range(_STEPS):
            self.board.hear(b"", _STEP_MS)
            self._listen()

    def send(self, frame, _):
        """As the node's radio."""
        self.board.hear(frame, 1)

    def _offer(self):
        data = self.dice.randbytes(SIZE)
        path = Path(self.folder.name, "out")
        path.write_bytes(data)
        self.digest, self.offered = sha256(data).digest(), self.files + 1
        self.driver.turn()
        copy = self.driver.node.files().serve(self.digest, SIZE, Spool(str(path), False))
        path.unlink()
        described = describe({"kind": "out"}, "out.bin", SIZE, 1024)
        self.offer = Offer(self.driver, copy, described, self.dice.randbytes(8), 10**6, 10**6)

    def _listen(self):
        self.board.catch_up()
        heard = self.board.sent[:]
        super()._listen()
        if self.driver:
            for frame in heard:
                self.driver.receive(self.link, frame)
            self._take()
            self.driver.turn()

    def _take(self):
        """Only once its own offer is over, or the node would copy the file from that."""
        for arrival in self.taker.arrivals() if self.offer and self.offer.over else ():
            if arrival.states[self.taker] == UNDECIDED:
                arrival.decide(self.taker, FETCHING)
            elif arrival.ready(self.taker):
                self.files += arrival.digest == self.digest
                arrival.decide(self.taker, DONE)
