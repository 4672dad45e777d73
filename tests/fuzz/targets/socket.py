"""The local socket: whatever one client sends, the node answers the next, and can restart."""

from roamcast_host.protocol import ERRORS, request

from .bench import daemon, scratch

_REPLIES = {
    "published",
    "subscribed",
    "unsubscribed",
    "status",
    "event",
    "error",
    "replies",
    "replied",
    "ready",
    "progress",
    "decided",
    "data",
}
_NAMED = request("subscribe", filter="a = 1 or c", name="reader")
_KEEP = request("publish", attrs={"a": 1}, keep_ms=5000)


def check(data):
    with scratch() as folder:
        with daemon(folder) as node:
            node.talk(_NAMED)
            [published] = node.talk(_KEEP)
            data = data.replace(b"@id", published["id"].encode())  # which no fuzzer could guess
            half = len(data) // 2
            replies = node.talk(data[:half], data[half:])
            assert {reply["type"] for reply in replies} <= _REPLIES
            assert all(reply["type"] != "error" for reply in replies[:-1])
            assert all(reply["error"] in ERRORS for reply in replies if "error" in reply)
            named = _names(node)
        with daemon(folder) as node:
            assert _names(node) == named


def _names(node):
    [reply] = node.talk(request("status"))
    return {each["name"]: each["filter"] for each in reply["status"]["named"]}


def examples():
    publish = request("publish", attrs={"a": [1, 2.5, "é"], "b": b"\0", "c": True}, wait=False)
    return [
        request("status") + publish + _KEEP,
        request("subscribe", filter="b is not null"),
        _NAMED + b" " * 200 + request("ack", id="@id"),
        request("unsubscribe", name="reader") + _NAMED,
        request("publish", attrs={"a": 1}, urgent=True, expires_ms=500, latest="x"),
        request("request", attrs={"a": 1}, timeout_ms=1),
        request("send", attrs={"a": 1}, name="a", size=2, id="00" * 8, receivers=[{"node": 1}])
        + request("data", data="YWI=")
        + request("offer"),
        request("receive", filter="a = 1")
        + request("decide", file=1, state="refused", reason="no")
        + request("read", file=1, offset=0)
        + request("quit"),
    ]
