"""What a sound state file holds: kept events, copies, deliveries made and named subscriptions.

Checksums would hide these readers from a fuzzer, so an input is keys and values in turn, parted by
`SEAM`. The daemon must start on them, serve its clients and let time pass.
"""

from contextlib import closing

from roamcast.services.saved_keys import COPY
from roamcast.wire import cbor
from roamcast_host.protocol import request
from roamcast_host.store import Store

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
        node.talk(_PUBLISH)
        pairs = [key + SEAM + node.store[key] for key in node.store.keys(b"")]
    assert len(pairs) == 9  # the subscription, two events held twice, two ledgers and two times
    copy = [0, 60_000, cbor.encode({"n": 3}), 0, 0, b"", 4, b"tag1"]
    pairs.append(b"core/" + COPY + bytes(14) + SEAM + cbor.encode(copy))
    return [SEAM.join(pairs), *pairs]
