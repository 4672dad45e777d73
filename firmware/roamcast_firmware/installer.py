"""A board's side of an update: it lays new code out for the boot stage, and stores new keys."""

import gc
import json
import os
import struct

from roamcast_firmware.stage import (
    FAILED,
    LIMIT,
    NEW,
    READY,
    TRIAL,
    WHY,
    discard,
    exists,
    remove,
)
from roamcast_firmware.versions import app_digest
from roamcast_runtime.ccm import Cipher
from roamcast_runtime.spool import Spool
from roamcast_runtime.updates.reports import DONE, ROLLED_BACK, STARTING
from roamcast_runtime.updates.warrants import APP, ENTRY, Credentials, Order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from roamcast_firmware.stage import Trial
    from roamcast_runtime.updates.recipient import Attempt

CONFIG = "node/config.json"
RECORD = "node/updated"
PARCELS = "node/parcels"
_ENTRY_BYTES = 5
_ORDER = "/order"
_IMAGE_DIGEST = "lib/roamcast.sha256"
_SPARE = 28 * 1024  # of heap, for the file transfer. The rest of an update's code is loaded now
_REJOIN_S = 45  # after its probation, for an idle neighbour's next beacon


class Installer:
    """The `Board` of a `Recipient`. `on_keys` is given the new ciphers."""

    roomy = False

    def __init__(
        self,
        config: "dict[str, Any]",
        feed: "Callable[[], None]",
        trial: "Trial | None",
        on_keys: "Callable[[list[Any]], None]",
    ) -> None:
        self.on_keys = on_keys
        self.config = config
        self.feed = feed
        self.trial = trial
        self.since: int = config.get("since", 0)
        # Without the boot stage nothing would roll back, so a secret alone isn't enough.
        secret = exists("roamcast_stage.mpy") and config.get("secret")
        self.credentials = (
            Credentials(config["id"], bytes.fromhex(secret), Cipher) if secret else None
        )
        self.switched = False
        self._attempt: "Attempt | None" = None
        if trial and trial.running:
            self._attempt = Order(_read(TRIAL + _ORDER)), STARTING, b""
        elif exists(FAILED):
            self._attempt = Order(_read(FAILED + _ORDER)), ROLLED_BACK, _read(FAILED + WHY)

    def read_record(self) -> bytes:
        return _read(RECORD)

    def write_record(self, record: bytes) -> None:
        _replace(RECORD, record)

    def held_keys(self) -> list[bytes]:
        return [bytes.fromhex(key) for key in self.config["keys"]]

    def use_keys(self, keys: list[bytes]) -> None:
        config = dict(self.config)
        config["keys"] = [key.hex() for key in keys]
        _replace(CONFIG, json.dumps(config).encode())
        self.config.update(config)
        self.on_keys([Cipher(key) for key in keys])

    def store(self, digest: bytes) -> Spool:
        path = PARCELS + "/" + digest[:12].hex()
        _make_folders(path)
        return Spool(path)

    def tidy(self, needed: list[bytes]) -> None:
        names = [digest[:12].hex() for digest in needed]
        for name in os.listdir(PARCELS) if exists(PARCELS) else ():
            if name not in names:
                remove(PARCELS + "/" + name)

    def runs(self, order: Order) -> bool:
        if order.kind == APP:
            return app_digest() == order.digest
        return (_read(TRIAL + "/" + _IMAGE_DIGEST) or _read(_IMAGE_DIGEST)) == order.digest

    def install(self, order: Order, code: "Iterator[bytes]") -> None:
        if exists(READY):  # one that the boot stage had no room to begin
            discard(READY)
        remove(NEW)
        try:
            _write(NEW + _ORDER, order.packed)
            _write(NEW + LIMIT, b"%d" % (order.probation + _REJOIN_S))
            if order.kind == APP:
                self._copy(code, b"", order.size, NEW + "/app.py")
            else:
                self._unpack(code)
                _write(NEW + "/" + _IMAGE_DIGEST, order.digest)
            os.rename(NEW, READY)
        finally:
            remove(NEW)
        self._attempt = order, STARTING, b""
        self.switched = True

    def attempt(self) -> "Attempt | None":
        return self._attempt

    def dismiss(self) -> None:
        self._attempt = None
        if exists(FAILED):
            discard(FAILED)

    def advance(self, state: int) -> None:
        if self.trial and self._attempt:
            if state == DONE:
                gc.collect()
                if gc.mem_free() < _SPARE:  # type: ignore[attr-defined]
                    self.trial.fail("it leaves too little heap for the next update")
                self.trial.keep()
            self._attempt = self._attempt[0], state, b""

    def _unpack(self, pieces: "Iterator[bytes]") -> None:
        held = b""
        for piece in pieces:
            held += piece
            while len(held) >= _ENTRY_BYTES and len(held) >= _ENTRY_BYTES + held[0]:
                length, size = struct.unpack_from(ENTRY, held)
                start = _ENTRY_BYTES + length
                path = NEW + "/" + held[_ENTRY_BYTES:start].decode()
                held = self._copy(pieces, held[start:], size, path)

    def _copy(self, pieces: "Iterator[bytes]", held: bytes, size: int, path: str) -> bytes:
        """Writes the next `size` bytes, and gives what was read beyond them."""
        _make_folders(path)
        with open(path, "wb") as file:
            while len(held) < size:
                self.feed()
                size -= file.write(held)
                held = next(pieces)
            file.write(held[:size])
        return held[size:]


def _make_folders(path: str) -> None:
    folder = path.rpartition("/")[0]
    if folder and not exists(folder):
        _make_folders(folder)
        os.mkdir(folder)


def _read(path: str) -> bytes:
    if not exists(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def _write(path: str, data: bytes) -> None:
    _make_folders(path)
    with open(path, "wb") as file:
        file.write(data)


def _replace(path: str, data: bytes) -> None:
    _write(path + ".new", data)
    os.rename(path + ".new", path)
