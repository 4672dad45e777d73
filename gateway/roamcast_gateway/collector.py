"""Moves events from the node into the store, and acknowledges them only once they are there.

The node holds what is unacknowledged, and the store ignores an id that it has, so the gateway may
die at any moment.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Sequence

from roamcast import filters
from roamcast.errors import Refused
from roamcast_gateway.database import OWN, Unavailable, now_ms
from roamcast_gateway.network import Network
from roamcast_gateway.store import Store
from roamcast_host.client import Client, Event, NoNode, NotStored, Subscription
from roamcast_runtime.files.terms import OFFER

_NAME = "roamcast-gateway."
_BATCH = 1000
_GATHER_SECONDS = 0.05  # what arrives within this time shares one write to the disk
_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1.0
_RETIRE_SECONDS = 10.0
_TRIM_SECONDS = 1.0
_STALL_SECONDS = 0.5


def joined_filter(texts: Sequence[str]) -> str:
    """One filter for Roamcast's own events and the user's, or for everything if none is given."""
    texts = texts or ["TRUE"]
    for text in texts:
        filters.parse(text)
    joined = " OR ".join([f"{OWN} IS NOT NULL", *(f"({text})" for text in texts)])
    try:
        filters.parse(joined)
    except Refused as error:
        cause = str(error).splitlines()[0]
        raise Refused(f"the filters are too large together: {cause}") from None
    return joined


class _Stalled(Exception):
    """Events may have lain in the socket, where they don't age."""


class _Reader:
    def __init__(self, subscription: Subscription) -> None:
        self.subscription = subscription
        self._read_at = time.monotonic()

    def gather(self, patience: float) -> list[tuple[Event, int]]:
        """The next events, each with its time of arrival."""
        batch: list[tuple[Event, int]] = []
        end = time.monotonic() + patience
        while len(batch) < _BATCH and (event := self._get(max(0, end - time.monotonic()))):
            if not batch:
                end = time.monotonic() + _GATHER_SECONDS
            batch.append((event, now_ms()))
        return batch

    def _get(self, timeout: float) -> Event | None:
        event = self.subscription.get(timeout)
        before, self._read_at = self._read_at, time.monotonic()
        if event and self._read_at - before > timeout + _STALL_SECONDS:
            raise _Stalled
        return event


class Collector:
    def __init__(
        self,
        state: str,
        filter: str,
        store: Store,
        trim: Callable[[], int],
        network: Network,
    ) -> None:
        """`trim` deletes some of what is past the limits, and gives 0 once there is no more."""
        self.node: int | None = None
        """The id of the gateway's node, once it has answered."""
        self.number = 0
        """That of its subscription."""
        self.problem: str | None = None
        """Why nothing is being stored, if so."""
        self._state = state
        self._filter = filter
        # A name has one filter for life, so other filters need another name.
        self._name = _NAME + hashlib.sha256(filter.encode()).hexdigest()[:12]
        self._store = store
        self._trim = trim
        self._network = network
        self._trim_at = 0.0
        self._client = Client(state)
        self._reader: _Reader | None = None

    def subscribe(self) -> _Reader:
        if self._reader is None:
            self.node = self._client.status()["id"]
            self._reader = _Reader(self._client.subscribe(self._filter, self._name))
            self.number = self._reader.subscription.number
        return self._reader

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._collect(stop)
            except _Stalled:
                continue
            except (NoNode, NotStored, Unavailable) as error:
                self._network.current = False
                if self.problem != str(error):
                    waiting = isinstance(error, Unavailable)
                    logging.warning("%s%s", error, "; events wait in the node" if waiting else "")
                self.problem = str(error)
            finally:
                # Events are read afresh afterwards: those left in the socket would seem too young.
                self._client.close()
                self._reader = None
            stop.wait(_RETRY_SECONDS)

    def _collect(self, stop: threading.Event) -> None:
        reader = self.subscribe()
        for named in self._client.status()["named"]:
            if named["name"].startswith(_NAME) and named["name"] != self._name:
                self._retire(named["name"], named["filter"], named["held"])
        while not stop.is_set():
            count = self._move(reader, _POLL_SECONDS)
            if not count:
                self._client.status()  # a subscription would wait for a lost node without a word
            self._network.current |= count < _BATCH
            if self.problem:
                logging.info("storing events again")
                self.problem = None

    def _retire(self, name: str, filter: str, held: int) -> None:
        """Stores what the node holds for an earlier run's filters, and only then drops them."""
        reader = _Reader(self._client.subscribe(filter, name))
        while held > 0 and (count := self._move(reader, _RETIRE_SECONDS)):
            held -= count
        self._client.unsubscribe(reader.subscription)

    def _move(self, reader: _Reader, patience: float) -> int:
        known = self._store.missed
        if batch := reader.gather(patience):
            # The offer of a file is repeated until that has arrived, and is no news.
            news = [each for each in batch if each[0].attrs.get(OWN) != OFFER or each[0].missed]
            self._network.observe(self._store.add(news) if news else [])
            reader.subscription.ack(batch[-1][0])
        if missed := self._store.missed - known:
            logging.warning("%d events are lost: the node's disk had no room to hold them", missed)
        if time.monotonic() >= self._trim_at and not self._trim():
            self._trim_at = time.monotonic() + _TRIM_SECONDS
        return len(batch)
