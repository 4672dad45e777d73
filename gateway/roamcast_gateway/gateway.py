"""The gateway's parts, and the threads that run them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from roamcast_gateway import database
from roamcast_gateway.collector import Collector
from roamcast_gateway.mqtt import Bridge, BridgeSettings
from roamcast_gateway.network import Network
from roamcast_gateway.publisher import Publisher
from roamcast_gateway.retention import Retention
from roamcast_gateway.shelf import Shelf
from roamcast_gateway.store import Store
from roamcast_gateway.trials import Trials
from roamcast_host.client import Client, NoNode
from roamcast_host.jsonform import Attrs
from roamcast_host.roster import Roster

_NODE_SECONDS = 5  # a node that was started at the same moment is up by then
_SIGNAL_SECONDS = 0.5

Work = Callable[[threading.Event], None]
"""Runs until the event is set."""


@dataclass(frozen=True)
class Settings:
    state: str
    filter: str
    roster: Roster
    retention: Retention
    publish_rate: float
    bridge: BridgeSettings | None
    file_megabytes: float = 1024


class Gateway:
    def __init__(self, settings: Settings) -> None:
        self.stop = threading.Event()
        self._retention = settings.retention
        path = Path(settings.state, database.FILE)
        if not path.exists():  # with one, there is something to show even without a node
            _await_node(settings.state)
        self.shelf = Shelf(settings.state, settings.filter, settings.file_megabytes)
        self.store = Store(path)
        self.network = Network(self.store, settings.roster)
        self.trials = Trials(settings.state, self.store, self.network)
        self.publisher = Publisher(settings.state, settings.publish_rate)
        self.bridge = settings.bridge and Bridge(
            settings.bridge, self.store, self.network, self.publisher
        )
        self.collector = Collector(
            settings.state, settings.filter, self.store, self._trim, self.network
        )
        self.publisher.bystander = self._bystander

    def __enter__(self) -> Self:
        with suppress(NoNode):  # the collector will say so, and try again
            self.collector.subscribe()
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def run(self, *others: Work) -> None:
        """Until `stop` is set. If one part fails, all stop and its error is raised."""
        failures: list[Exception] = []

        def guarded(work: Work) -> None:
            try:
                work(self.stop)
            except Exception as error:
                failures.append(error)
            finally:
                self.stop.set()

        parts = [self.collector.run, self.trials.run, self.shelf.run, *others]
        parts += [self.bridge.run] if self.bridge else []
        threads = [threading.Thread(target=guarded, args=(part,), daemon=True) for part in parts]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():  # a signal that another thread takes wouldn't end a plain join
                thread.join(_SIGNAL_SECONDS)
        if failures:
            raise failures[0]
        self.network.save()

    def status(self) -> dict[str, Any]:
        problems = [self.collector.problem, *(self.bridge.problems() if self.bridge else ())]
        return {
            "node": self.collector.node,
            "storing": self.collector.problem is None,
            "stored": self.store.last,
            "missed": self.store.missed,
            "bytes": self.store.used_bytes,
            "untracked": self.network.untracked,
            "mqtt": self.bridge and self.bridge.status(),
            "problems": [problem for problem in problems if problem],
            "warnings": self.network.warnings(),
        }

    def _bystander(self, attrs: Attrs) -> int:
        """The gateway only stores a request, unless it passes it on to a broker's clients."""
        request = database.Stored(0, "", self.collector.node or 0, 0, 0, attrs)
        forwarded = self.bridge and self.bridge.outbound.is_for_broker(request)
        return 0 if forwarded else self.collector.number

    def _trim(self) -> int:
        if self.bridge:
            return self.bridge.outbound.trim(self._retention)
        return self.store.trim(self._retention, database.now_ms())


def _await_node(state: str) -> None:
    end = time.monotonic() + _NODE_SECONDS
    with Client(state) as client:
        while time.monotonic() < end:
            with suppress(NoNode):
                client.status()
                return
            time.sleep(0.1)
        client.status()
