"""The owner's file, from which each node's secret is derived, and the fleet's list beside it.

The file is written once. The list holds no secret, but it says whose secret has been revoked, so
neither is of use without the other.
"""

import fcntl
import json
import os
import re
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

from roamcast.errors import Refused
from roamcast_host.files import private, read_text, refuse_newer, refusing, write_whole
from roamcast_host.keys import Cipher
from roamcast_host.secret import VERSION as FILE_VERSION
from roamcast_host.secret import Secret, read_private
from roamcast_runtime.updates.warrants import Credentials, Order, derive
from roamcast_tools.common.terminal import say

VERSION = 1  # of the list
SECRET_BYTES = 32
_FIELDS = re.compile(r"secret ([0-9a-fA-F]{64})")

Kind = Literal["board", "leaf", "linux"]


@dataclass(frozen=True)
class Member:
    kind: Kind | None
    """None once it has been left out, until it is given a new secret."""
    chip: str = ""
    stacks: list[str] = field(default_factory=list)
    """Those that its image must have."""
    generation: int = 0
    """Of its secret. It rises when the id goes to other hardware."""


@dataclass(frozen=True)
class Pending:
    """An update that isn't over. The last three are its notice's, in hex."""

    kind: int
    nodes: list[int]
    until: int
    first: int | None
    order: str
    listing: str
    token: str


@dataclass
class Fleet:
    version: int = 0
    """Of the latest order."""
    nodes: dict[int, Member] = field(default_factory=dict)
    exposed: list[str] = field(default_factory=list)
    """The fingerprints of network keys that a node which was left out may know."""
    pending: dict[int, Pending] = field(default_factory=dict)
    """By the topic of their notice."""


def beside(key: Path) -> Path:
    """Where the owner's file of a network is, unless the user says."""
    return key.resolve().with_suffix(".owner")


def obtain(given: Path | None, key: Path | None) -> "Owner | None":
    """For setting nodes up: made if there is none yet. An open network has one only if `given`."""
    path = given or (key and beside(key))
    if not path or path.exists():
        return Owner(path) if path else None
    owner = Owner.create(path)
    say(f"made the owner's file {path}: back it up with {_list_of(path).name}, and give it no node")
    return owner


def node_secret(master: bytes, node: int, generation: int) -> bytes:
    return derive(master, b"node" + struct.pack(">II", node, generation))


class Owner:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.master = bytes.fromhex(read_private(path, "owner", "owner's file", _FIELDS)[1])
        self._list = _list_of(path)
        self.fleet = self._read()

    @staticmethod
    def create(path: Path) -> "Owner":
        """Never over an existing file. Under sudo both files belong to the folder's owner."""
        text = f"roamcast-owner {FILE_VERSION}\nsecret {os.urandom(SECRET_BYTES).hex()}\n"
        if _list_of(path).exists():
            raise Refused(
                f"{path} is missing, and {_list_of(path)} lists nodes that rely on it: "
                "restore it, or remove that list and flash them all again"
            )
        with refusing(f"can't write the owner's file {path}"):
            with open(path, "x", opener=private) as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            write_whole(_list_of(path), [_encode(Fleet())])
            if os.geteuid() == 0:
                folder = path.parent.stat()
                for each in (path, _list_of(path)):
                    os.chown(each, folder.st_uid, folder.st_gid)
        return Owner(path)

    def credentials(self, node: int) -> Credentials:
        generation = self.fleet.nodes.get(node, Member(None)).generation
        return Credentials(node, node_secret(self.master, node, generation), Cipher)

    def secret(self, node: int, member: Member) -> Secret:
        """For a node that is being set up. Once it has this, `enrol` it."""
        generation = self._successor(node, member).generation
        return Secret(node, self.fleet.version, node_secret(self.master, node, generation))

    def fresh_secret(self, node: int, member: Member) -> Secret:
        """It also bars the orders that a list restored from a backup has forgotten."""
        return self.secret(node, member)._replace(since=self.next_version())

    def enrol(self, node: int, member: Member) -> None:
        with self.changing() as fleet:
            for other, known in fleet.nodes.items():  # the board may have had another id
                if member.chip and known.chip == member.chip and other != node:
                    fleet.nodes[other] = Member(None, generation=known.generation + 1)
            fleet.nodes[node] = self._successor(node, member)

    def leave_out(self, nodes: Iterable[int], keys: Iterable[str]) -> None:
        """Revokes their secrets for good. `keys` are the fingerprints of those they may know."""
        with self.changing() as fleet:
            for node in nodes:
                known = fleet.nodes.get(node, Member("linux"))
                if known.kind:
                    fleet.nodes[node] = Member(None, generation=known.generation + 1)
                    fleet.exposed = sorted({*fleet.exposed, *keys})

    def pending(self) -> dict[int, Pending]:
        pending = self.fleet.pending
        return {topic: each for topic, each in pending.items() if each.until > time.time()}

    def next_version(self) -> int:
        """From the date, so that a list restored from a backup doesn't fall behind the nodes."""
        with self.changing() as fleet:
            fleet.version = max(fleet.version + 1, int(time.time()))
        return fleet.version

    @contextmanager
    def changing(self) -> Iterator[Fleet]:
        """The list as it is now, which is stored afterwards. Others wait meanwhile."""
        with self.path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.fleet = self._read()
            yield self.fleet
            with refusing(f"can't write {self._list}"):
                write_whole(self._list, [_encode(self.fleet)])

    def _successor(self, node: int, member: Member) -> Member:
        known = self.fleet.nodes.get(node, Member(None))
        replaced = known.kind is not None and known.chip != member.chip
        return replace(member, generation=known.generation + replaced)

    def _read(self) -> Fleet:
        if not self._list.exists():
            raise Refused(
                f"{self._list} is missing, and says which nodes were stolen: restore it. "
                f'If none was, and no id has changed boards, write {{"v": {VERSION}}} there'
            )
        text = read_text(self._list, "fleet's list")
        with suppress(json.JSONDecodeError, AttributeError):
            refuse_newer(self._list, json.loads(text).get("v"), VERSION)
        try:
            return _decode(json.loads(text))
        except (ValueError, TypeError, LookupError, AttributeError):
            raise Refused(f"{self._list} is damaged: restore it") from None


def _list_of(owner: Path) -> Path:
    return owner.with_name(owner.name + ".json")


def _encode(fleet: Fleet) -> bytes:
    return json.dumps({"v": VERSION} | asdict(fleet), indent=1).encode() + b"\n"


def _decode(stored: dict[str, Any]) -> Fleet:
    nodes = {
        int(node): Member(each["kind"], each["chip"], list(each["stacks"]), each["generation"])
        for node, each in stored.get("nodes", {}).items()
    }
    pending = {int(topic): Pending(**each) for topic, each in stored.get("pending", {}).items()}
    fleet = Fleet(stored.get("version", 0), nodes, list(stored.get("exposed", [])), pending)
    numbers = [fleet.version, *nodes, *(each.generation for each in nodes.values())]
    for each in pending.values():
        numbers += [each.kind, each.until, each.first or 0, *each.nodes]
        order, _, _ = map(bytes.fromhex, (each.order, each.listing, each.token))
        Order(order)  # which checks it
    if not all(type(number) is int and 0 <= number < 2**32 for number in numbers):
        raise ValueError("a number is out of range")
    if not {each.kind for each in nodes.values()} <= {None, *get_args(Kind)}:
        raise ValueError("a node is of no known kind")
    return fleet
