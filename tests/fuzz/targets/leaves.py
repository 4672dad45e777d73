"""A leaf's calls to a parent that has events and updates for it, or a parent's answers to the leaf.

An input is a byte that says which, then the messages' payloads, parted by `SEAM`. Both ends are
seeded, so the tickets and boots of a recorded wake are good again.
"""

import functools
from contextlib import suppress
from hashlib import sha256

from benchmarks.updates import Flash, credentials

from caps import overflows
from network import Network, Random, cipher
from roamcast.errors import Malformed
from roamcast.leaves.leaf import INTERVALS, Leaf
from roamcast.leaves.memory import SIZE, Memory
from roamcast.services.settings import Settings
from roamcast.wire import cbor
from roamcast.wire.frame import pack, seal, split, unseal
from roamcast.wire.kinds import LEAF, PARENT
from roamcast_host.jsonform import dumps
from roamcast_host.updates import HostUpdates
from roamcast_runtime.topics import SET, UPDATE
from roamcast_runtime.updates.leaf import LeafUpdates
from roamcast_runtime.updates.warrants import APP, KEY
from roamcast_tools.field.updates import package

SEAM = b"\xfe\xca\xfe\xca"
KINDS = (LEAF, PARENT)
_ID, _OLD, _NEW, _CODE = 9, bytes(16), bytes(range(16)), b"pass\n" * 40
_CIPHERS = [cipher()]
_ORIGIN = _ID.to_bytes(4) + b"any boot"
_LISTED = {_ID: credentials(_ID)}
_SENT = [package.make(kind, 1, each, _LISTED) for kind, each in ((KEY, _NEW), (APP, _CODE))]


def check(data):
    payloads = [payload[:200] for payload in data[1:].split(SEAM)]
    if data[:1] == b"\0":
        parent = Parent()
        for payload in payloads:
            parent.answer(_frame(LEAF, payload))
        parent.network.run(1100)
        dumps(parent.node.status())
        parent.network.crash("parent")
        assert not parent.network.boot("parent").status()["drops"]
        return parent
    answers = (_frame(PARENT, payload) for payload in payloads)
    leaf, flash = _wake(lambda _: next(answers, b""))
    assert set(flash.held_keys()) <= {_OLD, _NEW}
    assert not flash.attempt() or flash.attempt()[0].packed == _SENT[1].order.packed
    stored = leaf.memory.encode(0)
    assert len(stored) <= SIZE and Memory(_ID, stored, 0).encode(0) == stored
    return leaf, flash


@functools.cache
def examples():
    parent, said = Parent(), ([], [])

    def record(call):
        answer = parent.answer(call)
        for payloads, frame in zip(said, (call, answer), strict=True):
            payloads.append(split(unseal(frame, _CIPHERS)[4])[0][1])
        return answer

    _wake(record)
    return [bytes((side,)) + SEAM.join(payloads) for side, payloads in enumerate(said)]


def _frame(kind, payload):
    return seal(0, 0, _ORIGIN, 0, pack([(kind, payload)]), _CIPHERS)


def _wake(answer_to):
    settings = Settings({"interval": 60}, {"interval": INTERVALS}, b"")
    leaf = Leaf(_ID, 250, Random(1), 0, _CIPHERS, settings, b"", "n > 0")
    flash = Flash(_LISTED[_ID], [_OLD])

    def exchange():
        while leaf.due is not None:
            if call := leaf.transmit(0):
                leaf.receive(answer_to(call), 0)

    def call_again():
        leaf.call_again(0)
        exchange()

    leaf.publish({"n": 1}, 0)
    exchange()
    with suppress(Malformed):  # which the firmware prints
        LeafUpdates(leaf, flash, call_again).attend(0)
    return leaf, flash


class Parent:
    def __init__(self):
        self.network, flash = Network(mtu=250, log="off"), Flash(credentials(0), [_OLD])
        self.node = self.network.boot("parent")
        self.calls, flash.roomy = 0, True
        HostUpdates(self.node, flash)
        self.node.notices.post(SET, cbor.encode([[_ID], {"interval": 30}]), 60_000)
        for topic, made in enumerate(_SENT, UPDATE):
            for file in (made.warrants, made.code):
                flash.store(sha256(file).digest())[:] = file
            body = [made.order.packed, sha256(made.warrants).digest(), made.tokens[1], b"", []]
            self.node.notices.post(topic, cbor.encode(body), 60_000)
        self.network.run(600)

    def answer(self, call):
        network, self.calls = self.network, self.calls + 1
        if self.calls == 3:  # by when it knows the leaf's filter
            self.node.publish({"n": 2}, network.now, 0, 0, True, 9000, "x")
        del network.frames[:]
        network.in_flight.append(("parent", "radio", call, "leaf"))
        frames = [frame for *_, frame in network.run(35).frames]
        assert not overflows(self.node) and all(len(frame) <= 250 for frame in frames)
        answers = (each for each in frames if split(unseal(each, _CIPHERS)[4])[0][0] == PARENT)
        return next(answers, b"")
