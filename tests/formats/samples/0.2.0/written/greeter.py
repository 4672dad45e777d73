"""Floods for a few hops, marks each copy, and greets its peers."""

from roamcast.errors import Malformed
from roamcast.routing import Router
from roamcast.wire.kinds import ROUTES


class Greeter(Router):
    options = {"hops": (2, 1, 100)}
    needs = ("two-way links",)

    def start(self):
        self.greeted = set()
        self.link.handlers[ROUTES] = self.on_greeting
        self.clock.every(500, self.greet)

    def on_peer(self, peer):
        self.clock.after(self.clock.between(1, 20), self.greet)

    def greet(self):
        self.link.send(ROUTES, b"hello", wait=10)

    def on_greeting(self, payload, sender):
        if payload != b"hello":
            raise Malformed("no greeting")
        self.greeted.add(sender.id)

    def on_event(self, event, sender, first):
        if sender and event.slots[0] != bytes([sender.id]):
            raise AssertionError("the mark was lost")
        if first and event.hops >= self.stack.options["hops"]:
            self.node.drop("too_far", event.name)
        elif first and self.greeted and "kind" in event.attrs:
            self.link.forward(event, route=bytes([self.node.id]), wait=5, but=sender)
