"""Messages of a tree's repairs and recoveries, from peers that keep to their reliable channels.

The target `frame` seldom gets past a channel's sessions, and its tree never changes. Here a link
of four nodes' tree is replaced while they speak. An input's first byte picks the router, and
whether there is a recovery. Then come steps, parted by `SEAM`, each a control byte, a kind of
message and its payload:

    bits 0-1    who speaks
    bit 2       to which of its peers
    bit 3       on the link itself, and not on the channel
    bits 4-5    how long to wait first
"""

from unittest.mock import patch

from caps import overflows
from forest import REPAIRS, break_link, dispatcher, mend_link
from network import Network
from roamcast.link.layer import LinkLayer
from roamcast.link.reliable import Reliable
from roamcast.wire.kinds import DIGEST, ROUTES

SEAM = b"\xfe\xca"
ON_LINK = 8
_NAMES = "abcd"
_HEAD, _TAIL = "ab", "cd"
_WAITS = (0, 5, 100, 2500)
_RECOVERIES = ("none", "pull-source")


def check(data):
    if data:
        network = _repairing(data[0])
        for step in data[1:].split(SEAM):
            if len(step) > 1:
                _say(network.run(_WAITS[step[0] >> 4 & 3]), step[0], step[1], step[2:1000])
        _lose_an_event(network.run(100))
        for name in _NAMES:
            assert not overflows(network[name])
            received = network.received(name)
            assert len(set(received)) == len(received), "an event was delivered twice"


def examples():
    """What is said in a sound repair, and to recover an event: each message alone, then all."""
    found = []
    for variant in range(len(REPAIRS) * len(_RECOVERIES)):
        steps = _overhear(variant)
        alone = {
            (step[0] & ON_LINK, step[1], step[2:3] * (step[1] == DIGEST)): step for step in steps
        }
        found += [bytes((variant,)) + script for script in (*alone.values(), SEAM.join(steps[:24]))]
    return found


def _repairing(variant):
    recovery, router = divmod(variant, len(REPAIRS))
    options = {"router": REPAIRS[router], "recovery": _RECOVERIES[recovery % len(_RECOVERIES)]}
    network = Network(stack="tree", broadcast=False, log="off", options=options).join(*"badc")
    for name, text in zip(_NAMES, ("n > 0", "n > 0", "n > 0", "n = 9"), strict=True):
        network.subscribe(name, text)
    return mend_link(break_link(network.run(3000), _HEAD, _TAIL).run(500), _HEAD, _TAIL)


def _say(network, control, kind, payload):
    speaker = dispatcher(network, _NAMES[control & 3])
    network[_NAMES[control & 3]].advance(network.now)
    for peer in _peers(speaker)[control >> 2 & 1 :][:1]:
        if control & ON_LINK:
            speaker.link.send(kind, payload, 0, peer)
        else:
            speaker.channels.send(peer, kind, payload)


def _peers(speaker):
    return sorted(speaker.peers, key=lambda peer: peer.id)


def _lose_an_event(network):
    network.publish("a", n=1)
    network.run(100).hears.discard(("b", "c"))
    network.publish("a", n=2)
    network.run(100).hears.add(("b", "c"))
    network.publish("a", n=3)
    network.run(3000)


def _overhear(variant):
    said = []

    def on_channel(channels, peer, kind, payload, send=Reliable.send):
        said.append((channels.node.id, peer, 0, kind, payload))
        send(channels, peer, kind, payload)

    def on_link(link, kind, payload, sender, delay=0, dispatch=LinkLayer.dispatch):
        if kind in (ROUTES, DIGEST):
            said.append((sender.id, link.node, ON_LINK, kind, payload))
        dispatch(link, kind, payload, sender, delay)

    with patch.object(Reliable, "send", on_channel), patch.object(LinkLayer, "dispatch", on_link):
        network = _repairing(variant)
        _lose_an_event(network.run(100))
    steps = []
    for sender, receiver, way, kind, payload in said:
        name = network.names[sender]
        peers = [peer.id for peer in _peers(dispatcher(network, name))]
        if receiver.id in peers:
            control = _NAMES.index(name) | peers.index(receiver.id) << 2 | way
            steps.append(bytes((control, kind)) + payload)
    return steps
