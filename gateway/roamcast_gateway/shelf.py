"""The files that the gateway has received, which it holds for download.

They lie under their own names in a folder, beside a hidden index that is rewritten whole.
"""

import hashlib
import logging
import os
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from roamcast import filters
from roamcast.errors import Refused
from roamcast_host.client import Client, NoNode, NotStored
from roamcast_host.destination import Destination, File
from roamcast_host.files import refuse_newer, refusing, write_whole
from roamcast_host.jsonform import dumps, parse
from roamcast_runtime.files.terms import NAME, SIZE

VERSION = 1
FOLDER = "gateway-files"
MOST_FILES = 1000
_INDEX = ".index.json"  # no received name starts with a dot
_RESERVE = 256_000_000  # bytes of the disk that files leave for events, which nobody can send again
_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1.0

Entry = dict[str, Any]


class Shelf(Destination):
    def __init__(self, state: str, filter: str, megabytes: float) -> None:
        """With no `megabytes` it takes nothing more, and still gives out what it has."""
        folder = Path(state, FOLDER)
        with refusing(f"can't make {folder}"):
            folder.mkdir(0o700, exist_ok=True)
        super().__init__(folder)
        self._state = state
        self._filter = filters.parse(filter)
        self._bytes = round(megabytes * 1e6)
        self._index = folder / _INDEX
        self._entries = self._read_index()  # oldest first. Other threads read it, so it's replaced

    def entries(self) -> list[Entry]:
        """Newest first."""
        return [entry for entry in self._entries[::-1] if os.path.isfile(self.path(entry))]

    def path(self, entry: Entry) -> str:
        return os.path.join(self.folder, os.path.basename(entry["name"]))

    def run(self, stop: threading.Event) -> None:
        while self._bytes and not stop.is_set():
            with suppress(NoNode, NotStored, Refused), Client(self._state) as client:
                # To repeat the filter here would double the length of what boards have to hold.
                files = client.receive_files("TRUE", self, refused=_warn)
                while not stop.is_set():
                    files.get(_POLL_SECONDS)
            stop.wait(_RETRY_SECONDS)
        stop.wait()

    def wants(self, offer: File) -> bool:
        return filters.matches(self._filter, offer.attrs | {NAME: offer.name, SIZE: offer.size})

    def check_room(self, offer: File, have: int, promised: int, state: str) -> None:
        if offer.size > self._bytes:
            raise Refused(f"the gateway holds {self._bytes} bytes of files: see --files-mb")
        super().check_room(offer, have, promised + _RESERVE, state)

    def on_kept(self, file: File) -> None:
        entry = file._asdict() | {
            "id": hashlib.sha256(f"{file.sha256}/{file.name}".encode()).hexdigest()[:24],
            "time": datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z"),
        }
        del entry["path"]
        # Those that a user has taken away don't count, or others would be deleted for them.
        entries = [each for each in self.entries()[::-1] if each["name"] != file.name] + [entry]
        total = sum(each["size"] for each in entries)
        while len(entries) > 1 and (total > self._bytes or len(entries) > MOST_FILES):
            oldest = entries.pop(0)
            total -= oldest["size"]
            with suppress(FileNotFoundError):
                os.unlink(self.path(oldest))
        write_whole(self._index, [dumps({"v": VERSION, "files": entries}).encode()])
        self._entries = entries

    def _read_index(self) -> list[Entry]:
        if not self._index.exists():
            return []
        with refusing(f"can't read {self._index}"):
            text = self._index.read_bytes()
        try:
            index = parse(text)
        except Refused:
            index = None
        if isinstance(index, dict):
            refuse_newer(self._index, index.get("v"), VERSION)
            entries = index.get("files")
            if isinstance(entries, list) and all(map(_is_entry, entries)):
                return entries
        raise Refused(f"{self._index} is damaged: remove it to start a new list; the files stay")


def _is_entry(entry: object) -> bool:
    fields = {"id": str, "name": str, "size": int}
    return isinstance(entry, dict) and all(type(entry.get(k)) is t for k, t in fields.items())


def _warn(file: File, reason: str) -> None:
    logging.warning("refused %s from node %d: %s", file.name, file.source, reason)
