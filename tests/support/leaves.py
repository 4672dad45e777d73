"""Leaves on the network in memory. Portable."""

from agents import Field
from network import cipher
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.services import saved_keys
from roamcast.services.settings import Settings
from roamcast.wire.frame import describe


class Sensor:
    """A leaf with its RTC memory and flash. It is in range of the nodes that are `near`."""

    def __init__(self, field, *near, node_id=99, filter="", interval=10):
        self.field = field
        self.near = near
        self.id = node_id
        self.filter = filter
        self.interval = interval
        self.rtc = self.flash = b""
        self.writes = 0
        self.calls = []
        self.answers = []
        self.got = []
        self.deaf = 0  # how many of the next answers it misses

    def wake(self, *numbers, calls=1000):
        """Takes a reading for each number. Gives how many calls it made; `calls` cuts it short."""
        field = self.field
        self.settings = Settings({"interval": self.interval}, {"interval": INTERVALS}, self.flash)
        arguments = (field.random, field.now, [cipher()], self.settings, self.rtc, self.filter)
        self.leaf = leaf = Leaf(self.id, 250, *arguments)
        self.ids = [leaf.publish({"n": n}, field.now) for n in numbers]
        before = len(self.calls)
        while leaf.due is not None:
            call = leaf.due <= field.now and leaf.transmit(field.now)
            if call:
                self._remember()
                self.calls.append(call)
                self.play(call)
                if len(self.calls) - before == calls:
                    return calls
            self._listen()
        self._remember()
        self.got += [delivery.attrs["n"] for delivery in leaf.deliveries]
        return len(self.calls) - before

    def play(self, frame):
        self.field.in_flight += [(name, "radio", frame, self.id) for name in self.near]

    def _listen(self):
        field = self.field
        del field.frames[:]
        field.run(2)
        for _, sender, frame in field.frames:
            if sender in self.near and "parent" in describe(frame, [cipher()])["kinds"]:
                self.answers.append(frame)
                if self.deaf:
                    self.deaf -= 1
                else:
                    self.leaf.receive(frame, field.now)

    def _remember(self):
        self.rtc = self.leaf.memory.encode(self.field.now)
        if self.settings.saves:
            self.flash = self.settings.saves.pop(saved_keys.SETTINGS)
            self.writes += 1


def farm(**settings):
    """The gateway, which takes everything, and two relays in a line behind it."""
    field = Field(mtu=250, log="off", **settings).join("gate", "a", "b")
    field.subscribe("gate")
    return field.run(3000)
