"""User-defined functions. Executors have only the standard library and our own code."""

import bz2
import gzip
import io
import zlib
from functools import cached_property

from roamcast.errors import Refused
from roamcast.filters import parse
from roamcast.filters.index import Index
from roamcast_host import jsonform


class Matching:
    """Gives the filters that an event matches, by the code that the nodes run."""

    def __init__(self, filters: list[str]) -> None:
        self._filters = filters

    def __call__(self, attrs: str | None) -> list[str] | None:
        if attrs is None:
            return None
        try:
            return sorted(self._index.match(jsonform.loads(attrs)))
        except Refused:
            return None

    @cached_property
    def _index(self) -> Index:
        index = Index()
        for text in self._filters:
            index.add(text, parse(text))
        return index


def is_filter(text: str) -> bool:
    try:
        parse(text)
    except Refused:
        return False
    return True


def is_damaged_archive(name: str, content: bytes) -> bool:
    unpack = gzip.open if name.endswith(".gz") else bz2.open
    try:
        with unpack(io.BytesIO(content)) as unpacked:
            while unpacked.read(1 << 20):
                pass
    except (OSError, EOFError, zlib.error):
        return True
    return False
