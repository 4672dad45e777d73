"""Frames from two neighbours that hold the key and have been admitted, to a node at work.

Random bytes would end at the seal, so an input is a script. Its first byte picks the stack and the
second the node's settings. Then come steps, parted by `SEAM`, each a control byte and a payload:

    bit 0       which neighbour
    bits 1-3    how long to wait first
    bits 4-5    the payload is one message (kind first), a frame's body, a whole frame, or an event
                for the node to publish, whose first byte says of what kind

The node obeys notices, and replies to every request that it is delivered. Afterwards time passes,
since a bad message may do its harm from a timer.
"""

import functools
import itertools
import struct
from contextlib import suppress

from caps import overflows
from network import Network, cipher
from pairings import is_addressed, other_recoveries, repairs
from roamcast.errors import Busy, Refused
from roamcast.stacks import STACKS
from roamcast.wire.event import OPTIONS, Event
from roamcast.wire.frame import describe, pack, seal, split, unseal
from roamcast.wire.kinds import CARRY, EVENT, HEARD, RECOVERED
from roamcast_host.jsonform import dumps
from roamcast_runtime.agent import Agent

from .. import rare

SEAM = b"\xfe\xca"
MESSAGE, BODY, FRAME, PUBLISH = range(4)
_KEEP, _URGENT, _EXPIRES, _LATEST, _ASKS = (1 << bit for bit in range(5))
_WAITS = (0, 1, 10, 60, 300, 1100, 5000, 31_000)
_AFTERWARDS = (50, 300, 1100, 3000, 31_000, 130_000, 1100)
_NEIGHBOURS = ("left", "right")
_CIPHERS = [cipher()]
# Every stack as it is, and every other recovery and route repair on one stack that takes it.
_HOSTS = {recovery: stack for stack in reversed(STACKS) for recovery in other_recoveries(stack)}
VARIANTS = [(stack, "recovery", row["recovery"]) for stack, row in STACKS.items()]
VARIANTS += [(stack, "recovery", recovery) for recovery, stack in _HOSTS.items()]
VARIANTS += [("tree", "router", router) for router in repairs("tree")[2:-1]]


def check(data):
    if len(data) < 2:
        return
    victim = Victim(VARIANTS[data[0] % len(VARIANTS)], data[1])
    for step in data[2:].split(SEAM):
        if len(step) > 1:
            victim.wait(_WAITS[step[0] >> 1 & 7])
            victim.obey(step[0] >> 4 & 3, step[0] & 1, step[1:])
    for wait in _AFTERWARDS:
        victim.wait(wait)
    victim.restart()
    return victim


def examples():
    """What real neighbours said under each stack: each kind of message alone, and in context."""
    found = []
    for index, variant in enumerate(VARIANTS):
        _, _, heard = _conversation(variant)
        steps = [bytes((who | 2 << 1, kind)) + payload for who, kind, payload in heard]
        publish = bytes((PUBLISH << 4, 1, 2))
        alone = {step[1]: step for step in steps}
        scripts = [[publish, step] for step in alone.values()]
        scripts += [[publish, *steps[at : at + 16]] for at in range(0, min(len(steps), 96), 12)]
        ask = bytes((PUBLISH << 4, _ASKS, 2))  # first, so that the replies name its key
        marked = [step for step in steps if _slots(step[1], step[2:])]
        scripts += [[ask, *marked[at : at + 8]] for at in range(0, len(marked), 8)]
        # Only the baselines carry in a connected network, but `adaptive` takes the same messages.
        handed = [step for step in steps if step[1] in (CARRY, RECOVERED)]
        if variant[0] == "spray-and-wait":
            found += [bytes((0, n)) + SEAM.join([publish, *handed[:40]]) for n in (0, 5)]
        found += [bytes((index, n)) + SEAM.join(script) for n, script in enumerate(scripts)]
    return found + rare_examples()


def rare_examples():
    victim, found = Victim(VARIANTS[0], 0), []
    for recovery, steps in rare.scripts(victim.node.context.origin, *victim.origins):
        index = VARIANTS.index(("adaptive", "recovery", recovery))
        script = [
            bytes((who | _WAITS.index(wait) << 1, kind)) + payload
            for who, wait, kind, payload in steps
        ]
        script.insert(1, bytes((PUBLISH << 4, _KEEP, 2)))
        found += [bytes((index, settings)) + SEAM.join(script) for settings in (0, 5)]
    return found


def _slots(kind, payload):
    """Whether a message is an event with options or an order."""
    return kind in (EVENT, RECOVERED) and any(Event.decode(payload, 0).slots[OPTIONS:])


def _publish(network, name, kind, **attrs):
    node, urgent = network[name], bool(kind & _URGENT)
    try:
        if kind & _ASKS:
            node.request(attrs, network.now, 30_000, urgent)
        else:
            keep, expires = 60_000 * (kind & _KEEP), 5000 * bool(kind & _EXPIRES)
            node.publish(attrs, network.now, keep, 0, urgent, expires, "x" * bool(kind & _LATEST))
    except (Busy, Refused):
        node.drop("refused")


def _reply(node, deliveries, now):
    for delivery in deliveries:
        if token := delivery.token:
            delivery.token = b""
            with suppress(Busy, Refused):
                node.reply(token, {"n": 4}, now)


def _boot(variant, settings):
    stack, layer, protocol = variant
    network = Network(
        mtu=128 if settings & 1 else 1400,
        broadcast=not settings & 2,
        stack=stack,
        routed=is_addressed(stack),
        options={layer: protocol},
        profile="board" if settings & 4 else "host",
        log="off" if settings & 8 else "full",
    )
    network.boot("victim")  # first, so that its boot is the same in every network
    network.subscribe("victim", "n > 0")
    return network


@functools.cache
def _conversation(variant):
    """The stack's code, the neighbours' origins, and the messages that they sent."""
    network = _boot(variant, 1).join("far", "left", "victim", "right")
    for name in ("far", "right"):
        network.subscribe(name, "n in (1, 2, 3) or pad like 'x%y'")
    network.run(3000)
    for name in ("victim", "far"):
        _publish(network, name, _ASKS, n=3)
    network.run(500)
    for name in network.names:
        _reply(network[name], network.delivered[name], network.now)
    for kind in (0, _URGENT, _EXPIRES, _LATEST, _LATEST, _LATEST | _KEEP, 0):
        _publish(network.run(100), "left", kind, n=1)
    for loss in (0, 0.4, 0.4):
        network.loss = loss
        for name in network.names:
            network.publish(name, keep=60_000 * (name != "far"), n=1)
        network.publish("left", n=2, pad="x" * 200)
        network.run(3000)
    heard = []
    for _, sender, frame in network.frames:
        _, code, _, _, body = unseal(frame, _CIPHERS)
        if sender in _NEIGHBOURS:
            heard += [(_NEIGHBOURS.index(sender), *message) for message in split(body)]
    return code, [network[name].context.origin for name in _NEIGHBOURS], heard


class Victim:
    def __init__(self, variant, settings):
        self.code, self.origins, _ = _conversation(variant)
        self.network = _boot(variant, settings)
        self.node = self.network["victim"]
        self.link = self.node.links[0]
        Agent(self.node, dict)
        self.counters = [itertools.count(), itertools.count()]
        while not self.link.counter:
            self.wait(250)
        for who in (0, 1):
            proof = struct.pack(">4sIBB", self.node.context.tag, self.link.counter - 1, 0, 255)
            self.obey(BODY, who, pack([(HEARD, proof)]))
        assert len(self.node.stacks[0].link.neighbours.all()) == 2
        self.wait(200)

    def obey(self, mode, who, payload):
        if mode == PUBLISH:
            _publish(self.network, "victim", payload[0], n=1, pad=payload[1:])
            return
        if mode == MESSAGE:
            payload = pack([(payload[0], payload[1:0x7000])])
        if mode != FRAME:
            counter = next(self.counters[who])
            payload = seal(0, self.code, self.origins[who], counter, payload, _CIPHERS)
        describe(payload, _CIPHERS)
        self.node.receive(self.link, payload, self.network.now, who)

    def wait(self, ms):
        """Jumps, so each timer fires once: every second of two minutes would cost too much."""
        now = self.network.now = self.network.now + ms
        self.node.advance(now)
        _reply(self.node, self.node.deliveries[:], now)
        for _ in range(64):
            pulled = self.node.transmit(self.link, now)
            if not pulled:
                break
            assert len(pulled[0]) <= self.link.mtu
        assert not overflows(self.node)

    def restart(self):
        """All that the node has put out must be fit for the host, and for its own next boot."""
        dumps([self.node.status(), self.node.records])
        deliveries = [each for each in self.node.deliveries if each.subscription in (0, 1)]
        assert all(delivery.request or delivery.attrs["n"] > 0 for delivery in deliveries)
        # A key holder that gives one id two `latest` names has made two last known values.
        ids = [(delivery.id, delivery.latest) for delivery in deliveries]
        assert len(set(ids)) == len(ids), "an event was delivered twice"
        self.network.crash("victim")
        node = self.network.boot("victim")
        Agent(node, dict, self.network.stored["victim"].items())
        assert not node.status()["drops"]
