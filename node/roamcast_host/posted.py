"""The orders and updates that this node has posted, which it stores for their day.

Neighbours would repeat them to a node that restarts. But one that waits for an absent node, or for
its own sleeping leaves, may have no neighbour. A withdrawal is stored too, or a node that missed it
could bring the order back.
"""

import struct
import time
from contextlib import suppress

from roamcast.services.notices import LONGEST, Notice, Notices
from roamcast.wire.notice import pack_notice
from roamcast_host import moments
from roamcast_host.jsonform import dumps, parse
from roamcast_host.store import Store

_PREFIX = b"posted/"
_SAVE_MS = 600_000  # of their age, which a machine that has no clock may lose at each boot


class Posted:
    def __init__(self, notices: Notices, store: Store) -> None:
        self._notices = notices
        self._store = store
        self._own: dict[int, Notice] = {}  # by topic
        for key in store.keys(_PREFIX):
            with suppress(ValueError, TypeError, KeyError, OverflowError, struct.error):
                self._restore(key)
        self._tell_agent, notices.on_adopted = notices.on_adopted, self._on_adopted
        notices.node.clock.every(_SAVE_MS, self._save_all)

    def add(self, notice: Notice) -> None:
        self._own[notice.topic] = notice
        self._save(notice)

    def _restore(self, key: bytes) -> None:
        moment, topic, serial, age, lifetime, body = parse(self._store[key])
        off, perhaps_longer = moments.elapsed(moments.restored(*moment), moments.now())
        age += off
        if perhaps_longer:
            # A serial number is the date of posting. Even a clock that nothing has synchronised
            # is believed here, or a laptop would bring last week's order back to the field.
            age = max(age, (int(time.time()) - serial) * 1000)
        if age < LONGEST:
            body = bytes.fromhex(body)
            self._notices.hear(pack_notice(topic, (b"", 0), serial, age, lifetime, body))
            self.add(self._notices.table[topic])
        else:
            self._forget(topic)

    def _on_adopted(self, notice: Notice) -> None:
        self._forget(notice.topic)  # it has been replaced, perhaps from another node
        self._tell_agent(notice)

    def _save_all(self) -> None:
        for notice in list(self._own.values()):
            self._save(notice)

    def _save(self, notice: Notice) -> None:
        age = notice.clock.now - notice.born
        if age >= LONGEST:
            self._forget(notice.topic)
            return
        fields = notice.topic, notice.serial, age, notice.lifetime, notice.body.hex()
        record = dumps([moments.now(), *fields]).encode()
        self._store.update({_key(notice.topic): record}, durable=True)

    def _forget(self, topic: int) -> None:
        self._own.pop(topic, None)
        self._store.update({_key(topic): None})


def _key(topic: int) -> bytes:
    return _PREFIX + b"%d" % topic
