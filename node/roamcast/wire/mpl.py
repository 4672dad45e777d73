"""The control message of `mpl`, a `digest`: which events its sender holds, seed by seed.

    horizon:16 | (seed:24, lowest number:16, length:8, bitmap)...

A seed is a publisher, named by its origin's last bytes. Bit 0 of the bitmap, which is one
big-endian number, stands for the lowest number. Of the events whose age in ms is below the horizon,
the sender has those listed and no others.
"""

import struct

from roamcast.errors import Malformed

TYPE_CHECKING = False
if TYPE_CHECKING:
    Seeds = dict[bytes, tuple[int, int]]  # for each, its lowest number and its bitmap

HORIZON_BYTES = 2
SEED_BYTES = 7  # a record whose bitmap is one byte
SPAN = 256  # numbers in one bitmap
_RECORD = ">3sHB"


def seed_of(key: bytes) -> bytes:
    return key[9:12]


def pack_summary(horizon: int, numbers: dict[bytes, list[int]]) -> bytes:
    parts = [struct.pack(">H", horizon)]
    for seed in sorted(numbers):
        lowest = min(numbers[seed])
        length = (max(numbers[seed]) - lowest) // 8 + 1
        bits = 0
        for number in numbers[seed]:
            bits |= 1 << number - lowest
        parts.append(struct.pack(_RECORD, seed, lowest, length) + bits.to_bytes(length, "big"))
    return b"".join(parts)


def read_summary(payload: bytes) -> "tuple[int, Seeds, int]":
    """The horizon, the seeds, and how many events they list."""
    seeds = {}
    count = 0
    at = HORIZON_BYTES
    while at + 6 <= len(payload):
        seed, lowest, length = struct.unpack_from(_RECORD, payload, at)
        at += 6 + length
        bits = int.from_bytes(payload[at - length : at], "big")
        seeds[seed] = (lowest, bits)
        count += 1 if bits == 1 else bin(bits).count("1")
    if at != len(payload):
        raise Malformed("summary cut short")
    return payload[0] << 8 | payload[1], seeds, count
