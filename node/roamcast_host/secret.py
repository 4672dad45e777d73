"""A Linux node's own secret, by which it knows its owner's updates."""

import re
from pathlib import Path
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_host.files import read_text, refuse_exposed, refuse_newer
from roamcast_host.text import decode_unicode

VERSION = 1
_HEADER = re.compile(r"roamcast-(secret|owner) ([1-9][0-9]{0,8})\b")
_FIELDS = re.compile(r"node ([0-9]{1,10}) since ([0-9]{1,10}) secret ([0-9a-fA-F]{64})")


class Secret(NamedTuple):
    node: int
    since: int
    """The version of the owner's latest update. The node takes only later ones."""
    value: bytes

    def __repr__(self) -> str:
        return f"Secret(node={self.node})"

    def encode(self) -> bytes:
        fields = f"node {self.node}\nsince {self.since}\nsecret {self.value.hex()}"
        return f"roamcast-secret {VERSION}\n{fields}\n".encode()


def read_secret(path: Path) -> Secret:
    fields = read_private(path, "secret", "node's secret", _FIELDS)
    if max(int(fields[1]), int(fields[2])) >= 2**32:
        raise Refused(f"{path} is damaged: restore it")
    return Secret(int(fields[1]), int(fields[2]), bytes.fromhex(fields[3]))


def read_private(path: Path, kind: str, what: str, fields: re.Pattern[str]) -> re.Match[str]:
    """The words after a file's first line, without comments. No message quotes them."""
    lines = read_text(path, what, decode_unicode).split("\n")
    text = " ".join(word for line in lines for word in line.partition("#")[0].split())
    header = _HEADER.match(text)
    if header and (header[1], kind) == ("owner", "secret"):
        raise Refused(
            f"{path} is the owner's file, which no node may have: "
            "make the node's own with `roamcast keygen FILE --secret FILE --id N`"
        )
    if not header or header[1] != kind:
        raise Refused(f"{path} is no {what}: it doesn't start with 'roamcast-{kind} {VERSION}'")
    refuse_newer(path, int(header[2]), VERSION)
    if not (found := fields.fullmatch(text[header.end() :].strip())):
        raise Refused(f"{path} is damaged: restore it")
    refuse_exposed(path, what)
    return found
