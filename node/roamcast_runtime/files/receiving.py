"""`Driver.receive_files`. A board loads this when its app first calls that."""

import asyncio
import os

from roamcast.errors import Refused
from roamcast_runtime.files.arrivals import UNDECIDED, Taker
from roamcast_runtime.files.names import place
from roamcast_runtime.files.parts import Parts, size_of
from roamcast_runtime.files.terms import DONE, FETCHING, REFUSED
from roamcast_runtime.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roamcast_runtime.files.arrivals import Arrival, Receiving

_RESERVE = 16 * 1024  # bytes of flash, for the node's state and littlefs's own blocks


class File:
    def __init__(self, path: str, arrival: "Arrival") -> None:
        self.path = path
        self.name = path.split("/")[-1]
        self.size = arrival.size
        self.sha256 = arrival.digest.hex()
        self.source = arrival.source
        self.attrs = arrival.attrs


class Receiver:
    """For `async for`. A file is accepted, and later moved into the folder, as this is read."""

    def __init__(self, driver: "Receiving", filter: str, folder: str) -> None:
        self.folder = folder.rstrip("/")
        if self.folder in ("", "."):  # a board runs what it finds there
            raise Refused("files need a folder of their own")
        for path in (self.folder, self.folder + "/.parts"):
            if size_of(path) < 0:
                os.mkdir(path)
        self._changed = asyncio.Event()
        self._closed = False
        parts = Parts(self.folder + "/.parts", _RESERVE, 1)
        self._taker = Taker(driver, filter, parts, self._changed.set)

    def close(self) -> None:
        self._closed = True
        self._taker.close(True)
        self._changed.set()

    def __aiter__(self) -> "Receiver":
        return self

    async def __anext__(self) -> File:
        while not self._closed:
            self._changed.clear()
            for arrival in self._taker.arrivals():
                try:
                    if path := self._attend(arrival):
                        arrival.decide(self._taker, DONE)
                        return File(path, arrival)
                except OSError as error:
                    arrival.decide(self._taker, REFUSED, "the storage failed: %s" % error)
            await self._changed.wait()
        raise StopAsyncIteration

    def _attend(self, arrival: "Arrival") -> str:
        """Gives the file's path, once it is there."""
        whole = arrival.ready(self._taker)
        if not (whole or arrival.states[self._taker] == UNDECIDED):
            return ""
        folder = self.folder + "/"
        name, present = place(
            arrival.name,
            lambda name: size_of(folder + name) >= 0,
            lambda name: _holds(folder + name, arrival),
        )
        if whole:
            arrival.stop(not present)
            if not present:
                os.rename(whole.path, folder + name)
        elif not present:
            arrival.decide(self._taker, FETCHING)
            return ""
        return folder + name


def _holds(path: str, arrival: "Arrival") -> bool:
    if size_of(path) != arrival.size or os.stat(path)[0] & 0x4000:  # a folder
        return False
    spool = Spool(path, False)
    try:
        return spool.digest() == arrival.digest
    finally:
        spool.close()
