"""A store in memory, and content for it."""

from hashlib import sha256


def content(size, seed=0):
    """Bytes of which no two cells are alike."""
    pieces = [sha256(("%d %d" % (seed, n)).encode()).digest() for n in range(size // 32 + 1)]
    return b"".join(pieces)[:size]


class Memory:
    def __init__(self, data=b""):
        self.data = bytearray(data)

    def size(self):
        return len(self.data)

    def read(self, offset, count):
        return bytes(self.data[offset : offset + count])

    def append(self, data):
        self.data.extend(data)

    def clear(self):
        self.data = bytearray()
