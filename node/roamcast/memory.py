"""Where a board spends time to save memory, and a host does the opposite. The results are equal."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Pure = TypeVar("Pure")
    Row = tuple[int, ...]

if sys.implementation.name == "micropython" or TYPE_CHECKING:
    derived = property

    def remembered(function: "Pure") -> "Pure":
        """Marks a function whose results a host keeps."""
        return function

else:
    from functools import lru_cache

    remembered = lru_cache(4096)

    class derived:
        """A property that never changes, and that a host therefore works out only once."""

        def __init__(self, compute):
            self.compute = compute
            self.name = compute.__name__

        def __get__(self, instance, _):
            value = self.compute(instance)
            setattr(instance, self.name, value)
            return value


def unload(module: str) -> None:
    """Lets a board reclaim a module's code once nothing runs it. An import brings it back."""
    if sys.implementation.name == "micropython":
        package, _, name = module.rpartition(".")
        if sys.modules.pop(module, None):
            delattr(sys.modules[package], name)


def table(capacity: int, key_bytes: int, widths: "Row") -> "Any":
    """A mapping to rows of integers that mostly fit in `widths` bytes. The last one is a time."""
    if sys.implementation.name == "micropython":
        return Packed(capacity // 16 + 1, key_bytes, widths)
    else:
        return Plain()


class Plain(dict):  # type: ignore[type-arg]
    def oldest(self) -> "Any":
        return min(self, key=lambda key: self[key][-1])


class Packed:
    """Rows end to end in a few byte strings, which take a fifth of what a dict of tuples does.

    A key's last byte picks its string. A row that is too wide for its place goes in a dict.
    """

    def __init__(self, strings: int, key_bytes: int, widths: "Row") -> None:
        self.key_bytes = key_bytes
        self.widths = widths
        self.size = key_bytes + sum(widths)
        self.strings = [bytearray() for _ in range(strings)]
        self.wide: "dict[bytes, Row]" = {}

    def __len__(self) -> int:
        return sum(map(len, self.strings)) // self.size + len(self.wide)

    def _find(self, key: bytes) -> tuple[bytearray, int]:
        """The string that a key belongs in, and where it is there or else -1."""
        string = self.strings[key[-1] % len(self.strings)]
        at = string.find(key)
        while at > 0 and at % self.size:
            at = string.find(key, at + 1)
        return string, at

    def _key(self, string: bytearray, at: int) -> bytes:
        return bytes(string[at : at + self.key_bytes])

    def get(self, key: bytes) -> "Row | None":
        string, at = self._find(key)
        if at < 0:
            return self.wide.get(key)
        at += self.key_bytes
        row = []
        for width in self.widths:
            row.append(int.from_bytes(string[at : at + width], "big"))
            at += width
        return tuple(row)

    def __delitem__(self, key: bytes) -> None:
        self.wide.pop(key, None)
        string, at = self._find(key)
        if at >= 0:
            string[at : at + self.size] = b""

    def __setitem__(self, key: bytes, row: "Row") -> None:
        del self[key]
        data = key
        for value, width in zip(row, self.widths):
            if value >> 8 * width:
                self.wide[key] = row
                return
            data += value.to_bytes(width, "big")
        self._find(key)[0].extend(data)

    def oldest(self) -> bytes:
        times = [(row[-1], key) for key, row in self.wide.items()]
        for string in self.strings:
            for at in range(0, len(string), self.size):
                end = at + self.size
                time = int.from_bytes(string[end - self.widths[-1] : end], "big")
                if not times or time < times[-1][0]:
                    times.append((time, self._key(string, at)))
        return min(times)[1]

    def items(self) -> "list[tuple[bytes, Any]]":
        keys = list(self.wide)
        for string in self.strings:
            keys += [self._key(string, at) for at in range(0, len(string), self.size)]
        return [(key, self.get(key)) for key in keys]

    def popitem(self) -> None:
        if self.wide:
            self.wide.popitem()
        else:
            max(self.strings, key=len)[-self.size :] = b""
