"""A frame: a header in the clear, then messages, sealed together.

version:4 sealed:1 link:3 | stack:8 | origin:96 | counter:32 | messages | tag:64
"""

import struct

from roamcast.errors import Malformed
from roamcast.wire import kinds
from roamcast.wire.event import name_in
from roamcast.wire.link import FRAGMENT_BYTES
from roamcast.wire.origin import KEY_BYTES, boot_of, id_of, origin_text, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Protocol

    Messages = list[tuple[int, bytes]]  # kinds and payloads

    class Cipher(Protocol):
        def seal(self, nonce: bytes, plain: bytes, header: bytes) -> bytes: ...
        def open(self, nonce: bytes, sealed: bytes, header: bytes) -> bytes | None: ...


VERSION = 1
OVERHEAD = 26  # the header and the tag
MAX_LINKS = 8
_SEALED = 8
_HEADER = ">BB12sI"
_HEADER_BYTES = 18
_NAME_END = FRAGMENT_BYTES + KEY_BYTES  # in a fragment of an event


def airtime_us(size: int, bitrate: float) -> float:
    """How long a frame is on the air, with 802.11b's long preamble and its own headers."""
    return 192 + (36 + size) * 8e6 / bitrate


def router_code(name: str) -> int:
    """The byte that stands for a router in every frame."""
    code = 0
    for letter in name.encode():
        code = (code * 31 + letter) & 0xFF
    return code


def frame_id(origin: bytes, link: int, counter: int) -> str:
    return "%s-%d-%d" % (origin_text(origin), link, counter)


def sender_id(frame: bytes) -> int:
    """What the header says, even if the frame is cut short or can't be opened."""
    return id_of(frame[2:6] + bytes(4))


def fingerprint(cipher: "Cipher") -> str:
    """A name for a key that is safe to show: its tag on a fixed message."""
    return cipher.seal(b"\xff" * 13, b"", b"fingerprint")[:4].hex()


def _nonce(header: bytes) -> bytes:
    return header[6:] + header[:1]  # boot, counter and link: no two frames share all three


def seal(
    link: int, stack: int, origin: bytes, counter: int, body: bytes, ciphers: "Sequence[Cipher]"
) -> bytes:
    first = VERSION << 4 | (_SEALED if ciphers else 0) | link
    header = struct.pack(_HEADER, first, stack, origin, counter)
    return header + (ciphers[0].seal(_nonce(header), body, header) if ciphers else body)


def unseal(frame: bytes, ciphers: "Sequence[Cipher]") -> tuple[int, int, bytes, int, bytes]:
    """The inverse of `seal`. Raises `Malformed` with the reason under which to count the drop."""
    if len(frame) < _HEADER_BYTES:
        raise Malformed("malformed")
    header = frame[:_HEADER_BYTES]
    first, stack, origin, counter = struct.unpack(_HEADER, header)
    if first >> 4 != VERSION:
        raise Malformed("other_version")
    body = frame[_HEADER_BYTES:]
    if first & _SEALED:
        for cipher in ciphers:
            plain = cipher.open(_nonce(header), body, header)
            if plain is not None:
                return first & 7, stack, origin, counter, plain
    elif not ciphers:
        return first & 7, stack, origin, counter, body
    raise Malformed("other_key")


def pack(messages: "Messages") -> bytes:
    """Each message is its kind, its length in one byte or, from 128 on, in two, and its payload."""
    body = bytearray()
    for kind, payload in messages:
        body.append(kind)
        if len(payload) >= 0x80:
            body.append(0x80 | len(payload) >> 8)
        body.append(len(payload) & 0xFF)
        body.extend(payload)
    return bytes(body)


def packed_size(payload: bytes) -> int:
    return len(payload) + (2 if len(payload) < 0x80 else 3)


def first_kind(body: bytes) -> int:
    return body[0] if body else -1


def split(body: bytes) -> "Messages":
    messages = []
    at = 0
    try:
        while at < len(body):
            kind = body[at]
            size = body[at + 1]
            at += 2
            if size & 0x80:
                size = (size & 0x7F) << 8 | body[at]
                at += 1
            messages.append((kind, body[at : at + size]))
            at += size
    except IndexError:
        at = -1
    if at != len(body):
        raise Malformed("message cut short")
    return messages


def records(layout: str, payload: bytes) -> "list[tuple[Any, ...]]":
    """The fixed-size records that make up a payload, each unpacked with `struct`."""
    size = struct.calcsize(layout)
    if len(payload) % size:
        raise Malformed("record cut short")
    return [struct.unpack_from(layout, payload, at) for at in range(0, len(payload), size)]


def carried(kind: int, payload: bytes) -> bytes:
    """The name of the event that a message carries, whole or in part; empty if there is none."""
    if kind == kinds.ALONG and len(payload) > 1:
        kind, payload = payload[0], payload[2 + payload[1] :]
    if kind <= kinds.RECOVERED:
        return name_in(payload)
    # A fragment's header ends with the length of the name that follows it.
    if kind == kinds.FRAGMENT and len(payload) > _NAME_END and payload[FRAGMENT_BYTES - 1]:
        return payload[FRAGMENT_BYTES:_NAME_END]
    return b""


def event_ids(messages: "Messages") -> list[str]:
    names = [carried(kind, payload) for kind, payload in messages if kind <= kinds.ALONG]
    return [text(name) for name in names if name]


def describe(frame: bytes, ciphers: "Sequence[Cipher]") -> "dict[str, Any] | None":
    """What an onlooker with the key can tell of a frame; None if it can't be read."""
    try:
        link, _, origin, counter, body = unseal(frame, ciphers)
        messages = split(body)
        return {
            "frame": frame_id(origin, link, counter),
            "node": id_of(origin),
            "boot": boot_of(origin).hex(),
            "link": link,
            "counter": counter,
            "kinds": [kinds.name(kind) for kind, _ in messages],
            "events": event_ids(messages),
        }
    except Malformed:
        return None
