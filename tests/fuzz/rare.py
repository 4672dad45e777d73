"""Scripts for the target `frame`, of messages that no short conversation brings about."""

import struct

from roamcast.filters import parse
from roamcast.wire import adaptive, carry, cbor, epidemic, event, kinds
from roamcast.wire.notice import pack_notice
from roamcast.wire.options import pack_options
from roamcast.wire.order import pack_order
from roamcast.wire.origin import handle_of, make_key, tag_of
from roamcast.wire.receipt import pack_receipt
from roamcast_runtime import topics
from roamcast_runtime.trial import NUMBERS

_LEFT, _RIGHT = 0, 1
_FAR = b"\0\0\0\x09far away"  # the origin of a node that is never heard
_WANTS = cbor.encode(parse("n > 0"))
_BODY = cbor.encode({"n": 5})


def scripts(here, left, right):
    """From the origins of the node and its neighbours: the recovery under `adaptive`, and steps.

    A step is who speaks, the ms before that, a kind of message and its payload. After the first,
    the node publishes a kept event.
    """
    subscribes = (_RIGHT, 10, kinds.FILTERS, _filter(tag_of(right), 0))
    return [
        ("digest", [subscribes, *_asking(here, right)]),
        ("digest", _crowd(here, left)),
        ("digest", _out_of_order(here, left)),
        ("digest", _ferry(here, left, right)),
        ("push", [subscribes, *_pushing(here, left)]),
        *(("digest", [_notice(*order), _notice(order[0], b"", 2)]) for order in _orders()),
    ]


def _filter(tag, distance):
    route = struct.pack(adaptive.ROUTE_RECORD, tag, 1, distance, 1)
    return adaptive.pack_filter(route, 100, False, _WANTS)


def _short(origin, number):
    return event.Event(make_key(origin, number), 0, b"").short


def _asking(here, right):
    handle = handle_of(here)
    queries = [
        struct.pack(adaptive.QUERY_RECORD, tag_of(whose), handle, what, 5)
        for whose in (here, right)
        for what in (adaptive.WANT_FILTER, adaptive.WANT_NUMBER)
    ]
    return [
        (_LEFT, 60, kinds.DIGEST, struct.pack(adaptive.DIGEST_RECORD, _short(_FAR, 0), handle)),
        (_LEFT, 60, kinds.REQUEST, struct.pack(adaptive.DIGEST_RECORD, _short(here, 0), handle)),
        (_LEFT, 60, kinds.QUERY, b"".join(queries)),
        (_RIGHT, 10, kinds.RECEIPT, pack_receipt(tag_of(right), here, 0, 0, _WANTS)),
        (_RIGHT, 10, kinds.ACK, struct.pack(adaptive.ACK_RECORD, adaptive.PRESSURE, 3)),
    ]


def _crowd(here, left):
    """More subscribers than stay active, then a tally that differs, and a cut."""
    tags = [bytes((number, 1, 2, 3)) for number in range(1, 31)]

    def routes(number, distance):
        return b"".join(struct.pack(adaptive.ROUTE_RECORD, t, number, distance, 1) for t in tags)

    tally = struct.pack(adaptive.ROUTE_RECORD, adaptive.TALLY, 7, 255, 0)
    cut = struct.pack(adaptive.CUT_RECORD, adaptive.CUT, 100, b"\0\0")
    slot = b"\0" + struct.pack(adaptive.TARGET, tags[0], handle_of(here), 12)
    return [
        *((_LEFT, 0, kinds.FILTERS, _filter(tag, 4)) for tag in tags),
        (_LEFT, 5000, kinds.ROUTES, routes(2, 4)),
        (_LEFT, 5000, kinds.ROUTES, routes(3, 4) + tally + cut),
        (_RIGHT, 1100, kinds.ROUTES, routes(4, 8)),
        (_RIGHT, 10, kinds.EVENT, event.Event(make_key(_FAR, 0), 0, _BODY).encode(0, slot)),
        (_LEFT, 10, kinds.ROUTES, routes(5, 255)),
    ]


def _out_of_order(here, left):
    slot = bytes((adaptive.PROMPT,)) + struct.pack(
        adaptive.TARGET, tag_of(here), handle_of(here), 4
    )
    order = pack_order({b"ab": (2, 0), b"cd": (2, 0), handle_of(here): (1, 1)})
    earlier, latest = event.earlier_slot(50), pack_options(0, 9000, "x")
    steps = []
    for number in (3, 2, 1, 0, 6):
        sent = event.Event(make_key(left, number), 0, _BODY, b"", earlier, latest * (number > 1))
        steps.append((_LEFT, 10, kinds.EVENT, sent.with_order(order).encode(0, slot)))
    return steps


def _ferry(here, left, right):
    """One neighbour hands over a value for the other, which then comes to ask for it."""
    name, handle = make_key(_FAR, 0), handle_of(here)
    options = carry.stamped(pack_options(0, 0, "x"), name)
    copy = event.Event(make_key(left, 0), 0, _BODY, event.kept_slot(name, 9, 60_000), b"", options)
    receipt = carry.pack_carried_receipt(tag_of(right), 1, _FAR, 0, 0)
    news = [[tag_of(left), 1, 0, b""], [tag_of(right), 1, 40, _WANTS], [b"gone", 1, 40, _WANTS]]

    def offer(who, flags, *lists):
        return who, 60, kinds.CARRY, cbor.encode([carry.OFFER, handle, 1, flags, 3, *lists])

    def wishes(who, wish):
        """With each serial number that the node's offer may have."""
        said = [[carry.WISH, handle, serial, bytes((wish, wish)), []] for serial in range(1, 5)]
        return [(who, 60, kinds.CARRY, cbor.encode(each)) for each in said]

    return [
        offer(_LEFT, carry.ROOM | carry.PASSING, news, [], [[name, len(_BODY), 4, True]]),
        (_LEFT, 10, kinds.RECOVERED, copy.encode(0, carry.pack_grant(handle, 4))),
        offer(_RIGHT, carry.ROOM | carry.PASSING, [[tag_of(right), 1, 0, _WANTS]], [], []),
        *wishes(_RIGHT, carry.TO_DELIVER | carry.TO_CARRY),
        offer(_RIGHT, carry.STRANGER, [[tag_of(right), 2, 0, b""]], [receipt], []),
    ]


def _pushing(here, left):
    gossip = epidemic.Gossip(epidemic.PUSH, tag_of(here), b"abc", _short(_FAR, 0))
    request = epidemic.pack_request(handle_of(left), [_short(here, 0)])
    return [
        (_LEFT, 60, kinds.DIGEST, gossip.encode(handle_of(here))),
        (_LEFT, 60, kinds.REQUEST, request),
    ]


def _orders():
    stacks = ["gossip,probability=0.5", "mpl"]
    numbers = struct.pack(NUMBERS, 0, 1, 2, 1, 1, 500, 8, 3, 2, 2)
    orders = {
        topics.WATCH: [5, 5],
        topics.CALL: [100, [], [*stacks, "mine.py"]],
        topics.PLAN: ["trial", stacks, b"\0\1", [0], numbers],
        topics.SET: [True, {"log": "brief"}],
        topics.MARK: "gate opened",
    }
    return [(topic, cbor.encode(order), 1) for topic, order in orders.items()]


def _notice(topic, body, serial):
    wait = 5000 if serial > 1 else 10
    return _LEFT, wait, kinds.NOTICE, pack_notice(topic, (b"", 0), serial, 0, 60_000, body)
