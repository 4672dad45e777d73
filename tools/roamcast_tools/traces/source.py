"""A user's file as text, however it was packed and encoded, and complaints that name the place."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import Enum, auto
from pathlib import Path, PurePosixPath
from typing import IO, cast

from roamcast.errors import Refused
from roamcast_host.text import decode

from .limits import MAX_LINES, MAX_MAGNITUDE, MAX_NODE_ID, MAX_NODES, MAX_UNPACKED_BYTES

_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_NODE_ID = re.compile(r"(\d{1,10})(?:[.,]00?)?", re.ASCII)
_SCIENTIFIC = re.compile(r"\d(\.\d+)?[eE]\+?0?\d", re.ASCII)  # as numpy.savetxt writes any number
_DAMAGED = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, ValueError)


class Clock(Enum):
    UTC = auto()
    LOCAL = auto()
    """Dated, in an unknown zone."""
    UNDATED = auto()


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    zone: tzinfo | None = None
    """Of the times that name none."""
    nodes: set[int] = field(default_factory=set)
    """The nodes met so far."""
    clocks: dict[Clock, int | None] = field(default_factory=dict)
    """The kinds of time met so far, each with its first line."""
    facts: dict[str, object] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered and stripped lines, without the blank ones and the `#` comments."""
        for number, match in enumerate(re.finditer(r"(?m)^.*$", self.text), 1):
            line = match[0].strip()
            if line and line[0] != "#":
                yield number, line

    def refuse(self, line: int | None, cause: str) -> Refused:
        return Refused(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")

    def warn(self, cause: str) -> None:
        if (warning := f"{self.name}: {cause}") not in self.warnings:
            self.warnings.append(warning)

    def number(self, line: int, text: str, what: str, limit: float = MAX_MAGNITUDE) -> float:
        if not _NUMBER.fullmatch(text):
            raise self.refuse(line, f"{what} must be a number such as 12.5, not {quoted(text)}")
        value = float(text)
        if abs(value) > limit:
            raise self.refuse(line, f"{what} is {quoted(text)}; the limit is {limit:g}")
        return value

    def node_id(self, line: int, text: str) -> int:
        whole = _SCIENTIFIC.fullmatch(text) and float(text).is_integer()
        match = _NODE_ID.fullmatch(f"{float(text):.0f}" if whole else text)
        if not match or int(match[1]) > MAX_NODE_ID:
            raise self.refuse(
                line, f"a node id is a whole number from 0 to {MAX_NODE_ID}, not {quoted(text)}"
            )
        return self.admit(int(match[1]))

    def numbered(self, names: Iterable[str]) -> dict[str, int]:
        """The node of each name. Unless all are whole numbers, they are numbered as they come."""
        distinct = list(dict.fromkeys(names))
        if all(re.fullmatch(r"0|[1-9][0-9]{0,8}", name) for name in distinct):
            return {name: self.admit(int(name)) for name in distinct}
        self.facts["names"] = distinct
        return {name: self.admit(node) for node, name in enumerate(distinct)}

    def names(self) -> dict[int, str]:
        """Of the nodes that were `numbered`."""
        return dict(enumerate(cast(list[str], self.facts.get("names", []))))

    def admit(self, node: int) -> int:
        self.nodes.add(node)
        if len(self.nodes) > MAX_NODES:
            raise self.refuse(None, f"too many nodes: the limit is {MAX_NODES:,}")
        return node


def quoted(value: object) -> str:
    """A user's value, short enough and safe enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def read_sources(path: Path, limit: int = MAX_UNPACKED_BYTES) -> list[Source]:
    """The file's text; for a zip archive, that of each file in it."""
    try:
        with path.open("rb") as file:
            members = _unpack(str(path), _bounded(str(path), file, limit), limit)
    except Refused:
        raise
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or encrypted ({error})"
        raise Refused(f"cannot read {path}: {cause}") from None
    if not members:
        raise Refused(f"{path}: the archive is empty")
    sources = [Source(name, decode(data)) for name, data in members]
    if sum(source.text.count("\n") for source in sources) > MAX_LINES:
        raise Refused(f"{path} is too long: the limit is {MAX_LINES:,} lines")
    return sources


def _unpack(name: str, data: bytes, limit: int) -> list[tuple[str, bytes]]:
    if not data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return [(name, _gunzip(name, data, limit))]
    members = []
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "[Content_Types].xml" in archive.namelist():
            raise Refused(f"{name} is an office document: save it as CSV")
        if len(archive.namelist()) > 2 * MAX_NODES:
            raise Refused(f"{name} holds too many files: the limit is {MAX_NODES:,} nodes")
        room = limit
        for member in sorted(filter(_is_content, archive.namelist())):
            with archive.open(member) as file:
                content = _gunzip(name, _bounded(name, file, limit), limit)
            room -= len(content)
            if room < 0:
                raise _too_large(name, limit)
            members.append((f"{name}:{member}", content))
    return members


def _is_content(member: str) -> bool:
    """Leaves out folders, what macOS adds, and the notes and icons that travel with a trace."""
    path = PurePosixPath(member.lower())
    hidden = any(part.startswith((".", "__macosx")) for part in path.parts)
    notes = path.suffix in (".params", ".png", ".jpg", ".jpeg", ".gif") or path.stem in (
        "readme",
        "license",
        "licence",
    )
    return not (member.endswith("/") or hidden or notes)


def _gunzip(name: str, data: bytes, limit: int) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    return _bounded(name, gzip.GzipFile(fileobj=io.BytesIO(data)), limit)


def _bounded(name: str, file: IO[bytes] | gzip.GzipFile, limit: int) -> bytes:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise _too_large(name, limit)
    return data


def _too_large(name: str, limit: int) -> Refused:
    return Refused(f"{name} is too large: the limit is {limit // 2**20} MiB, unpacked")
