"""What a sound state file holds: kept events, copies, deliveries, subscriptions and orders.

Checksums would hide these readers from a fuzzer, so an input is keys and values in turn, parted by
`SEAM`. The daemon must start on them, serve its clients and let time pass.
"""

import shutil
from contextlib import closing

import samples
from roamcast.services.saved_keys import COPY, TIME_OFF
from roamcast.wire import cbor
from roamcast.wire.options import pack_options
from roamcast_host.jsonform import dumps
from roamcast_host.protocol import request
from roamcast_host.store import Store
from roamcast_runtime.topics import SET

from .bench import daemon, scratch

SEAM = b"\xfe\xca"
_SUBSCRIBE = request("subscribe", filter="n > 0", name="reader")
_PUBLISH = request("publish", attrs={"n": 1, "raw": b"\0"}, keep_ms=60_000)


def check(data):
    parts = data.split(SEAM)
    with scratch() as folder:
        with closing(Store(folder / "state")) as store:
            store.update(dict(zip(parts[::2], parts[1::2], strict=False)))
        with daemon(folder) as node:
            node.talk(_SUBSCRIBE)
            node.talk(request("subscribe", filter="kind = 'valve'", name="archive"))  # the samples'
            assert node.talk(_PUBLISH + request("status"))[-1]["type"] == "status"
            # A router that can't name the subscribers makes the node send what it holds.
            node.node.bind("flood", None, [], node.clock())
            for later in (1000, 12_000, 24_000, 100_000):
                node.node.advance(node.clock() + later)
                kept = node.node.on_demand.kept
                for held in kept.store.held if kept else ():
                    kept._local(held).encode(node.node.clock.now)  # as a link would


def examples():
    with scratch() as folder, daemon(folder) as node:
        node.talk(_SUBSCRIBE)
        node.node.publish({"n": 2}, node.clock(), 60_000, urgent=True, expires=50_000, latest="x")
        for _ in range(2):  # the first leaves a hole that is no loss
            node.talk(request("publish", attrs={"n": 4}, latest="y"))
        order = cbor.encode([[7], {"log": "off"}])
        node.talk(_PUBLISH + request("post", topic=SET, body=order, lifetime_ms=60_000))
        state = _pairs(node.store)
    copy = [0, 60_000, cbor.encode({"n": 3}), 0, 0, pack_options(0, 50_000, "z"), 4, b"tag1"]
    state.append(b"core/" + COPY + bytes(14) + SEAM + cbor.encode(copy))
    state.append(b"core/" + TIME_OFF + SEAM + cbor.encode([5000, 1]))
    place = {"filter": "n > 0", "sent": 1, "acked": 0, "last": 3, "ahead": [[1, 2]]}
    place["amnesia"] = ["boot", 5, 1_700_000_000_000]
    found = [SEAM.join(state), *state, b"named/reader" + SEAM + dumps(place).encode()]
    for release in samples.releases():
        with scratch() as folder:
            shutil.copy(release / "linux/subscriber.state", folder / "state")
            with closing(Store(folder / "state")) as store:
                found.append(SEAM.join(_pairs(store)))
    return found


def _pairs(store):
    return [key + SEAM + store[key] for key in store.keys(b"")]
