"""What a leaf remembers through deep sleep, in the 2 KB of an ESP32's RTC memory.

    CRC-32 | CBOR list, which starts with the version

No nonce depends on it. If it is lost, damaged or of another version, the leaf starts afresh: under
a new origin, so that its new readings aren't taken for old ones.
"""

import struct
from binascii import crc32

from roamcast.wire import cbor, shapes

TYPE_CHECKING = False
if TYPE_CHECKING:
    Reading = tuple[bytes, int, int, bytes]  # name, time of birth, lifetime, body

SIZE = 2048
_VERSION = 1
_SHAPE = (int, int, bytes, bytes, int, bytes, int, int, int, [(bytes, int, int, bytes)])
_FIXED = 100  # bytes beside the readings, at most
ENVELOPE = 28  # bytes around a reading's body, at most: here and in a call


class Memory:
    def __init__(self, node_id: int, stored: bytes, now: int) -> None:
        self.seed = node_id  # of the check, for a board may be flashed with another id
        self.next = b""  # the name of the next reading
        self.ticket = b""  # it starts with the parent's id
        self.joined = now  # when that became its parent
        self.got = b""  # the name of the thing collected last
        self.failures = 0  # searches in a row without an answer
        self.retry = now  # until when a wake makes only one call
        self.drops = 0
        self.readings: "list[Reading]" = []  # oldest first
        if stored[:4] == self._check(stored[4:]):
            try:
                self._restore(stored[4:], now)
            except ValueError:
                return

    def _check(self, data: bytes) -> bytes:
        return struct.pack(">I", crc32(data, self.seed))

    def _restore(self, data: bytes, now: int) -> None:
        version, then, name, ticket, stay, got, failures, pause, drops, readings = shapes.read(
            data, _SHAPE
        )
        if version == _VERSION:
            then = min(then, now)  # a clock that was set back stood still, as far as is known
            self.next, self.ticket, self.got = name, ticket, got
            self.failures, self.drops = failures, drops
            self.joined, self.retry = then - stay, then + pause
            self.readings = [(key, then - age, life, body) for key, age, life, body in readings]

    def add(self, reading: "Reading") -> None:
        """The oldest readings make room."""
        self.readings.append(reading)
        while _FIXED + sum([len(each[3]) + ENVELOPE for each in self.readings]) > SIZE:
            self.readings.pop(0)
            self.drops += 1

    def expire(self, now: int) -> None:
        living = [each for each in self.readings if now - each[1] < each[2]]
        self.drops += len(self.readings) - len(living)
        self.readings = living

    def encode(self, now: int) -> bytes:
        state = [_VERSION, now, self.next, self.ticket, now - self.joined, self.got]
        state += [self.failures, max(self.retry - now, 0), self.drops]
        state.append([(key, now - born, life, body) for key, born, life, body in self.readings])
        data = cbor.encode(state)
        return self._check(data) + data
