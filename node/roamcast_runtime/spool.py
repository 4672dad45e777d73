"""A file on flash or disk, as the store of a copy that is served or fetched."""

from hashlib import sha256

from roamcast.wire.files import PAGE

# Bytes that a power cut may cost. Each flush makes littlefs copy a block, which wears the flash.
_UNFLUSHED = 16384


class Spool:
    """It is made if it is missing, unless it is only to be read."""

    def __init__(self, path: str, writable: bool = True) -> None:
        self.path = path
        self.file = open(path, "a+b" if writable else "rb", 0)  # noqa: SIM115 (until `close`)
        self._unflushed = 0

    def size(self) -> int:
        return self.file.seek(0, 2)

    def read(self, offset: int, count: int) -> bytes:
        self.file.seek(offset)
        data: bytes = self.file.read(count)
        return data

    def append(self, data: "bytes | bytearray") -> None:
        if self.file.write(data) != len(data):
            raise OSError("no space left")
        self._unflushed += len(data)
        if self._unflushed >= _UNFLUSHED:
            self._unflushed = 0
            self.file.flush()

    def clear(self) -> None:
        self.file.close()
        open(self.path, "wb").close()  # MicroPython has no `truncate`
        self.file = open(self.path, "a+b", 0)  # noqa: SIM115

    def digest(self) -> bytes:
        hash = sha256()
        self.file.seek(0)
        while data := self.file.read(PAGE):
            hash.update(data)
        return hash.digest()

    def close(self) -> None:
        self.file.close()
