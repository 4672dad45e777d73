"""What both clients do to receive files: all that never waits for the node."""

from binascii import a2b_base64
from collections import deque
from collections.abc import Callable

from roamcast import filters
from roamcast.errors import Refused
from roamcast_host import protocol
from roamcast_host.destination import Destination, Draft, File
from roamcast_host.jsonform import from_json
from roamcast_host.protocol import Folder, Message
from roamcast_runtime.files.names import safe_name
from roamcast_runtime.files.terms import DONE, FETCHING, REFUSED, UNWANTED

_REMEMBERED = 256  # offers, which a node that has restarted would tell of again


class Download:
    """`hear` takes the node's lines. It leaves `requests` for the node, and whole `files`."""

    def __init__(
        self,
        state: str,
        filter: str,
        folder: Folder | Destination,
        progress: Callable[[File, int], object] | None,
        refused: Callable[[File, str], object] | None,
    ) -> None:
        filters.parse(filter)  # before a folder is made for it
        self.request = protocol.request("receive", filter=filter)
        self._requests = b""
        self.files: deque[File] = deque()
        self._progress = progress or (lambda file, have: None)
        self._refused = refused or (lambda file, reason: None)
        self._state = state
        self._destination = folder if isinstance(folder, Destination) else Destination(folder)
        self._offers: dict[int, tuple[str, File]] = {}  # by their numbers, with their ids
        self._drafts: dict[int, Draft] = {}
        self._unconfirmed: dict[int, File] = {}
        self._had: deque[str] = deque(maxlen=_REMEMBERED)

    def hear(self, message: Message) -> None:
        """This may wait for the disk."""
        number = message["file"]
        if message["type"] == "offer":
            facts = message["size"], message["sha256"], message["source"]
            offer = File("", safe_name(message["name"]), *facts, from_json(message["attrs"]))
            self._offers[number] = message["id"], offer
        if message["type"] == "decided" and number in self._unconfirmed:
            # Only now, so that a program which exits at once still leaves the sender told.
            self.files.append(self._unconfirmed.pop(number))
        if number not in self._offers:
            return
        offer = self._offers[number][1]
        match message["type"]:
            case "progress":
                self._progress(offer, message["have"])
            case "ended":
                self._forget(number)
                if message["reason"]:
                    self._refused(offer, message["reason"])
            case _:
                try:
                    self._store(number, offer, message)
                except (OSError, Refused, UnicodeError) as error:
                    reason = getattr(error, "strerror", None) or str(error)
                    self._decide(number, REFUSED, reason)
                    self._refused(offer, reason)

    def requests(self) -> bytes:
        requests, self._requests = self._requests, b""
        return requests

    def reset(self) -> None:
        """The connection has ended."""
        for number in list(self._offers):
            self._forget(number)
        self.files.extend(self._unconfirmed.values())
        self._unconfirmed.clear()
        self._requests = b""

    def _store(self, number: int, offer: File, message: Message) -> None:
        match message["type"]:
            case "offer":
                self._consider(number, offer, message["have"])
            case "whole":
                self._drafts[number] = Draft(self._destination.folder)
                self._read_on(number, offer)
            case "data":
                if not (data := a2b_base64(message["data"])):
                    raise Refused("the node lost its copy")
                self._drafts[number].write(data)
                self._read_on(number, offer)

    def _consider(self, number: int, offer: File, have: int) -> None:
        if self._offers[number][0] in self._had:
            self._decide(number, DONE)
        elif not self._destination.wants(offer):
            self._decide(number, UNWANTED)
        elif file := self._destination.find(offer):
            self._done(number, file)
        else:
            promised = sum(file.size for _, file in self._offers.values()) - offer.size
            self._destination.check_room(offer, have, promised, self._state)
            self._decide(number, FETCHING)

    def _read_on(self, number: int, offer: File) -> None:
        draft = self._drafts[number]
        if draft.size < offer.size:
            self._requests += protocol.request("read", file=number, offset=draft.size)
        elif draft.hash.hexdigest() != offer.sha256:
            raise Refused("the node's copy doesn't match its hash")
        else:
            self._done(number, self._destination.keep(offer, draft))

    def _done(self, number: int, file: File) -> None:
        self._destination.on_kept(file)
        self._had.append(self._offers[number][0])
        self._unconfirmed[number] = file
        self._decide(number, DONE)

    def _decide(self, number: int, state: str, reason: str = "") -> None:
        self._requests += protocol.request("decide", file=number, state=state, reason=reason)
        if state != FETCHING:
            self._forget(number)

    def _forget(self, number: int) -> None:
        del self._offers[number]
        if draft := self._drafts.pop(number, None):
            draft.close()
