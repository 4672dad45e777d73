"""An update as it leaves the operator: an order, a warrant for each node, and the code."""

import os
import struct
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from roamcast.errors import Refused
from roamcast_runtime.updates.warrants import (
    ENTRY,
    FORMAT,
    KEY,
    LAST_STEP,
    MOST_NODES,
    ORDER,
    TOKEN_BYTES,
    Credentials,
    Order,
    earlier,
)


class Package(NamedTuple):
    order: Order
    warrants: bytes
    code: bytes
    tokens: list[bytes]
    """By step. Each is secret until its step is opened."""

    @property
    def listing(self) -> bytes:
        """The hash by which the notice names the warrants."""
        return sha256(self.warrants).digest()


def make(
    kind: int, version: int, content: bytes, nodes: Mapping[int, Credentials], probation: int = 0
) -> Package:
    """The `content` is code or a key."""
    if len(nodes) > MOST_NODES:
        raise Refused(f"an update goes to at most {MOST_NODES} nodes")
    tokens = [os.urandom(TOKEN_BYTES)]
    for _ in range(LAST_STEP):
        tokens.insert(0, earlier(tokens[0]))
    key, code = (content, b"") if kind == KEY else (b"", content)
    fields = kind, version, probation, len(nodes), len(code), sha256(content).digest(), tokens[0]
    order = Order(struct.pack(ORDER, FORMAT, *fields))
    warrants = b"".join(each.id + each.seal(order, key) for _, each in sorted(nodes.items()))
    return Package(order, warrants, code, tokens)


def archive(files: Mapping[str, bytes]) -> bytes:
    """An image's files, by their paths on the board."""
    entries = [(path.encode(), data) for path, data in sorted(files.items())]
    return b"".join(
        struct.pack(ENTRY, len(path), len(data)) + path + data for path, data in entries
    )
