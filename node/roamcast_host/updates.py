"""A Linux node's side of an update: it stores new keys, and hands an app to the owner's command."""

import logging
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from roamcast.errors import Refused
from roamcast.node import Node
from roamcast.wire.files import LARGEST
from roamcast_host.files import refusing, write_whole
from roamcast_host.keys import Cipher, KeyFile
from roamcast_host.secret import Secret
from roamcast_runtime.spool import Spool
from roamcast_runtime.updates.recipient import Recipient
from roamcast_runtime.updates.reports import DONE, FAILED, LONGEST_TEXT, STARTING, STORED
from roamcast_runtime.updates.service import Job, Updates
from roamcast_runtime.updates.warrants import APP, Credentials, Order

COMMAND_SECONDS = 600
_DIGEST_BYTES = 32
_FRESH_SECONDS = 600  # for which a file may wait for the notice that names it

Attempt = tuple[Order, int, bytes]


class Installer:
    """The `Host` of a `Recipient`, in the folder `update` of the node's state."""

    roomy = True

    def __init__(
        self,
        state: Path,
        node: Node,
        secret: Secret | None,
        key_file: KeyFile | None,
        command: str | None,
    ) -> None:
        self.credentials = secret and Credentials(secret.node, secret.value, Cipher)
        self.since = secret.since if secret else 0
        self._folder = state.absolute() / "update"
        self._node = node
        self._key_file = key_file
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline = 0.0
        self._attempt: Attempt | None = None
        # Were it run again, a command that restarts the node would never stop doing so.
        with suppress(OSError, ValueError):
            why = b"the node stopped while its command ran"
            self._attempt = Order(self._read("attempt")), FAILED, why
        if secret:
            with suppress(OSError):  # it stays barred, then
                self._mend_record()

    def read_record(self) -> bytes:
        return self._read("record")

    def write_record(self, record: bytes) -> None:
        write_whole(self._place("record"), [record])

    def held_keys(self) -> list[bytes]:
        return list(self._key_file.keys.by_role().values()) if self._key_file else []

    def use_keys(self, keys: list[bytes]) -> None:
        assert self._key_file
        try:
            self._key_file.replace(keys)
        except Refused as error:
            raise OSError(str(error)) from None
        self._node.shared.ciphers = self._key_file.keys.ciphers()
        logging.info("the owner changed the keys: %s", self._key_file.keys)

    def store(self, digest: bytes) -> Spool:
        return Spool(str(self._place("parcels") / digest.hex()))

    def stock(self, digest: bytes, at: int, data: bytes) -> None:
        """Takes a piece of a file from the operator. It may be one that is being served already."""
        if len(digest) != _DIGEST_BYTES or not 0 <= at <= LARGEST - len(data):
            raise Refused("that is no piece of an update")
        with refusing(f"the node can't store the update in {self._folder}"):
            path = self._place("parcels") / digest.hex()
            path.touch()
            with path.open("r+b") as file:
                file.seek(at)
                file.write(data)

    def tidy(self, needed: list[bytes]) -> None:
        names = {digest.hex() for digest in needed}
        for path in self._folder.glob("parcels/*"):
            if path.name not in names and time.time() - path.stat().st_mtime > _FRESH_SECONDS:
                path.unlink()

    def runs(self, order: Order) -> bool:
        return self._read("installed") == order.digest

    def install(self, order: Order, code: Iterator[bytes]) -> None:
        if order.kind != APP:  # the owner's list may have lost what kind of node this is
            self._attempt = order, FAILED, b"it runs Linux, and an image is for boards"
            return
        app = self._place("app")
        self._place("installed").unlink(missing_ok=True)
        write_whole(app, code)
        if not self._command:
            logging.info("the owner sent %s; nothing is run without --on-update", app)
            self._attempt = order, STORED, b""
            return
        write_whole(self._place("attempt"), [order.packed])
        self._attempt = order, STARTING, b""
        self._deadline = time.monotonic() + COMMAND_SECONDS
        try:
            with self._place("output").open("wb") as output:
                self._process = subprocess.Popen(
                    [*shlex.split(self._command), app],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
        except OSError as error:
            self._attempt = order, FAILED, f"its command can't be run: {error}".encode()

    def attempt(self) -> Attempt | None:
        if self._process and self._attempt:
            if time.monotonic() > self._deadline:
                self._process.kill()
            if (status := self._process.poll()) is not None:
                self._process = None
                self._attempt = self._outcome(self._attempt[0], status)
        return self._attempt

    def dismiss(self) -> None:
        self._place("attempt").unlink(missing_ok=True)
        self._attempt = None

    def app(self) -> str:
        """Its name in telemetry."""
        with suppress(OSError):
            return self._read("installed")[:3].hex()
        return ""

    def _mend_record(self) -> None:
        """A damaged one can go once a later secret bars all the orders that it may have held."""
        mark, since = self._folder / "damaged", self.since.to_bytes(4)
        if not Recipient(self).barred:
            mark.unlink(missing_ok=True)
        elif not mark.exists():
            write_whole(mark, [since])
        elif since > mark.read_bytes():
            (self._folder / "record").unlink()
            mark.unlink()

    def _outcome(self, order: Order, status: int) -> Attempt:
        try:
            if not status:
                write_whole(self._place("installed"), [order.digest])
                return order, DONE, b""
            with self._place("output").open("rb") as output:
                output.seek(max(output.seek(0, 2) - LONGEST_TEXT, 0))
                said = output.read(LONGEST_TEXT)
        except OSError as error:
            said = f"{error}\n".encode()
        return order, FAILED, said + f"its command ended with status {status}".encode()

    def _read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            return (self._folder / name).read_bytes()
        return b""

    def _place(self, name: str) -> Path:
        (self._folder / "parcels").mkdir(0o700, parents=True, exist_ok=True)
        return self._folder / name


class HostUpdates(Updates):
    """It serves the files of every announced update that it has, as the operator's node must."""

    def stock(self, job: Job) -> None:
        for parcel in (job.warrants, job.code):
            if not parcel.whole and 0 < parcel.size == parcel.stored().size():
                parcel.fetch()
        super().stock(job)
