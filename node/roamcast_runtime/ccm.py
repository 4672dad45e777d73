"""AES-128-CCM (RFC 3610) with a 13-byte nonce and an 8-byte tag, for MicroPython.

`cryptolib` has no CCM, and stock ESP32 images leave out its counter mode, so this builds the tag
from CBC and the key stream from ECB. Hosts use `cryptography` instead.
"""

import struct

import cryptolib

_ECB = 1
_CBC = 2
_TAG = 8
_BLOCK = ">B13sH"  # flags, the nonce, a number
_ZEROS = b"\0" * 16


class Cipher:
    """Seals and opens messages of up to 65,535 bytes under one 16-byte key."""

    def __init__(self, key: bytes) -> None:
        if len(key) != 16:
            raise ValueError("a key has 16 bytes")
        self._key = key
        self._blocks = cryptolib.aes(key, _ECB)

    def seal(self, nonce: bytes, plain: bytes, header: bytes) -> bytes:
        """The encrypted message, then a tag that also covers `header`. Never repeat a nonce."""
        stream = self._stream(nonce, len(plain))
        tag = self._tag(nonce, plain, header)
        for at in range(_TAG):
            tag[at] ^= stream[at]
        return _xor(plain, stream[16:]) + tag

    def open(self, nonce: bytes, sealed: bytes, header: bytes) -> "bytes | None":
        """The message, or None unless it was sealed with this key, nonce and header."""
        size = len(sealed) - _TAG
        if size < 0:
            return None
        stream = self._stream(nonce, size)
        plain = _xor(memoryview(sealed)[:size], stream[16:])
        tag = self._tag(nonce, plain, header)
        difference = 0  # gathered over the whole tag, so that timing doesn't tell where it differs
        for at in range(_TAG):
            difference |= tag[at] ^ stream[at] ^ sealed[size + at]
        return None if difference else plain

    # These two fill one buffer and encrypt it in place, since every frame comes through them.

    def _stream(self, nonce: bytes, size: int) -> memoryview:
        """One block to hide the tag, then `size` bytes."""
        blocks = bytearray(16 + _padded(size))
        for count in range(len(blocks) // 16):
            struct.pack_into(_BLOCK, blocks, 16 * count, 0x01, nonce, count)
        self._blocks.encrypt(blocks, blocks)
        return memoryview(blocks)[: 16 + size]

    def _tag(self, nonce: bytes, plain: bytes, header: bytes) -> bytearray:
        start = 16 + _padded(2 + len(header)) if header else 16
        blocks = bytearray(start + _padded(len(plain)))
        # The flags give the sizes of the tag and of the length field, and whether a header follows.
        struct.pack_into(_BLOCK, blocks, 0, 0x59 if header else 0x19, nonce, len(plain))
        if header:
            struct.pack_into(">H", blocks, 16, len(header))
            blocks[18 : 18 + len(header)] = header
        blocks[start : start + len(plain)] = plain
        cryptolib.aes(self._key, _CBC, _ZEROS).encrypt(blocks, blocks)
        return blocks[-16:-_TAG]


def _padded(size: int) -> int:
    return size + -size % 16


def _xor(data: "bytes | memoryview", stream: memoryview) -> bytes:
    """As two long integers, which keeps the loop over bytes in C."""
    mixed = int.from_bytes(data, "big") ^ int.from_bytes(stream, "big")
    return mixed.to_bytes(len(data), "big")
