"""Two drivers on a wire, under ticks that a test moves. Portable."""

import asyncio

from network import Random
from roamcast.link import Link
from roamcast.node import Node
from roamcast.wire.frame import describe
from roamcast_runtime.clock import Clock
from roamcast_runtime.driver import Driver

PERIOD = 1 << 30


class Board:
    """A driver whose ticks the test moves, and whose radio is wired to another board."""

    def __init__(self, number, ticks, save=None):
        self.link = Link("wire")
        self.other = None
        self.broken = False
        self.logged = set()
        self.unlogged = 0
        clock = Clock(lambda: ticks[0] % PERIOD, lambda later, earlier: (later - earlier) % PERIOD)
        node = Node(number, [self.link], Random(number), clock(), profile="board")
        self.driver = Driver(node, [self], clock, save, self.log)

    def log(self, records):
        self.logged.update([record["frame"] for record in records if record["type"] == "tx"])

    def send(self, frame, address):
        self.unlogged += describe(frame, ())["frame"] not in self.logged
        if self.broken:
            raise OSError("no carrier")
        if self.other:
            self.other.driver.receive(self.other.link, frame)


class Pair:
    def __init__(self, start=0):
        self.ticks = [start]
        self.boards = [Board(1, self.ticks), Board(2, self.ticks)]
        self.boards[0].other, self.boards[1].other = self.boards[1], self.boards[0]
        self.sender, self.receiver = [board.driver for board in self.boards]

    def run(self, duration):
        for _ in range(duration // 5):
            self.ticks[0] += 5
            self.sender.turn()
            self.receiver.turn()


def on_asyncio(test):
    return lambda: asyncio.run(test())
