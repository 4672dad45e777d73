"""The local socket: whatever some clients send, the node answers the next, and can restart.

An input is steps, parted by `SEAM`, each a control byte and what a client sends:

    bits 0-1    which of four clients
    bits 2-3    how long to wait afterwards

`@id` and `@token` stand for the last that the node has given, which no fuzzer could guess.
"""

import re

from roamcast.wire import cbor
from roamcast_host.protocol import ERRORS, request
from roamcast_runtime.topics import MARK, SET, UPDATE

from .bench import Client, daemon, scratch

SEAM = b"\xfe\xca"
REPLIES = {
    *("published", "subscribed", "unsubscribed", "status", "event", "error", "replies", "replied"),
    *("ready", "progress", "sent", "offer", "whole", "data", "decided", "ended"),
    *("posted", "reloaded", "stocked"),
}
_WAITS = (0, 120, 2100, 31_000)
_NAMED = request("subscribe", filter="a = 1 or c", name="reader")
_KEEP = request("publish", attrs={"a": 1}, keep_ms=5000)
_OFFER = {"roamcast": "file", "a": 2, "file.offer": b"12345678", "file.name": "b", "file.size": 9}
_OFFER["file.sha256"] = bytes(32)


def check(data):
    with scratch() as folder:
        with daemon(folder) as node:
            node.talk(_NAMED)
            [published] = node.talk(_KEEP)
            given = {b"id": published["id"].encode(), b"token": b""}
            clients = [Client(node) for _ in range(4)]
            for step in filter(None, data.split(SEAM)):
                text = re.sub(rb"@(id|token)", lambda name: given[name[1]], step[1:])
                clients[step[0] & 3].send(text[: len(text) // 2], text[len(text) // 2 :])
                node.wait(_WAITS[step[0] >> 2 & 3])
                for client in clients:
                    given.update(re.findall(rb'"(id|token)":"([^"]+)"', client.news()))
            heard = [client.finish() for client in clients]
            for replies in heard:
                assert {reply["type"] for reply in replies} <= REPLIES
                assert all(reply["type"] != "error" for reply in replies[:-1])
                assert all(reply["error"] in ERRORS for reply in replies if "error" in reply)
            node.wait(1100)
            named = _names(node)
        with daemon(folder) as node:
            assert _names(node) == named
    return [reply for replies in heard for reply in replies]


def _names(node):
    [reply] = node.talk(request("status"))
    return {each["name"]: each["filter"] for each in reply["status"]["named"]}


def _script(*steps):
    """Each step is a client, the ms to wait afterwards, and its lines."""
    return SEAM.join(bytes((who | _WAITS.index(wait) << 2,)) + text for who, wait, text in steps)


def examples():
    publish = request("publish", attrs={"a": [1, 2.5, "é"], "b": b"\0", "c": True}, wait=False)
    value = request("publish", attrs={"a": 1}, urgent=True, expires_ms=500, latest="x", age_ms=5)
    ask = request("request", attrs={"a": 1}, timeout_ms=2000, count=2, stream=True, besides=9)
    alone = [
        request("status") + publish + _KEEP,
        request("subscribe", filter="b is not null"),
        _NAMED + b" " * 200 + request("ack", id="@id"),
        request("unsubscribe", name="reader") + _NAMED,
        request("request", attrs={"a": 1}, timeout_ms=1, asked_ns=0),
        request("post", topic=MARK, body=cbor.encode("gate opened"), lifetime_ms=5000)
        + request("post", topic=SET, body=cbor.encode([True, {"log": "off"}]), lifetime_ms=5000)
        + request("post", topic=SET, body=cbor.encode([True, {"log": "full"}]), lifetime_ms=5000)
        + request("post", topic=UPDATE, body=b"", lifetime_ms=0),
        request("stock", digest=bytes(32), at=0, data=b"pass") + request("reload"),
        request("subscribe", filter="a ="),
    ]
    send = request("send", attrs={"a": 2}, name="a", size=2, id="00" * 8, receivers=[{"node": 1}])
    send += request("data", data="YWI=") + request("offer")
    offered = [(0, 0, request("receive", filter="a = 2")), (1, 120, send)]
    return [
        *(_script((0, 120, lines)) for lines in alone),
        _script(
            (0, 0, _NAMED),
            (1, 0, value + value),
            (0, 0, request("ack", id="@id", only=True)),
            (1, 0, value),
            (0, 0, request("drop", id="@id", reason="superseded")),
            (1, 2100, value),
        ),
        _script(
            (0, 0, request("subscribe", filter="a = 1")),
            (1, 0, ask + _KEEP + value),
            (2, 2100, request("reply", token="@token", attrs={"b": 1})),
        ),
        _script(
            *offered,
            (0, 120, request("decide", file=1, state="fetching")),
            (0, 2100, request("read", file=1, offset=0)),
            (0, 2100, request("decide", file=1, state="done")),
            (0, 31_000, request("quit")),
        ),
        _script(*offered, (0, 2100, request("decide", file=1, state="refused", reason="no"))),
        _script(  # a program of its own at each end of an offer
            *offered,
            (2, 2100, request("subscribe", filter="roamcast = 'file'")),
            (3, 120, request("reply", token="@token", attrs={"state": "left", "have": 1})),
            (3, 120, request("request", attrs=_OFFER, timeout_ms=2000)),
            (0, 2100, request("decide", file=2, state="fetching")),
        ),
    ]
