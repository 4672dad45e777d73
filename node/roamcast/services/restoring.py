"""Reads back what a store of kept events saved. A board has this code only while it starts."""

from roamcast.errors import Malformed
from roamcast.services.running_time import LONGEST
from roamcast.services.saved_keys import RUNNING_TIME, TIME_OFF
from roamcast.wire import attrs, cbor
from roamcast.wire.origin import KEY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast.services.running_time import RunningTime


def restore(time: "RunningTime", key: bytes, value: bytes) -> "list[Any]":
    """Moves the time on. Of an event it gives what a `Held` is made from, and then its options."""
    saved = cbor.decode(value)
    if key == TIME_OFF:
        time.off, time.gaps = _integers(saved)
        return []
    born = saved if key == RUNNING_TIME else saved[0]
    if type(born) is not int or born < -LONGEST:  # a leaf's event may be older than the node
        raise Malformed("bad time")
    fields = [] if key == RUNNING_TIME else _event(key[1:], saved)
    time.offset = max(time.offset, born - time.node.clock.now)
    return fields


def _event(name: bytes, saved: "list[Any]") -> "list[Any]":
    born, lifetime, body = saved[:3]
    if (len(name), type(lifetime), type(body)) != (KEY_BYTES, int, bytes) or lifetime > LONGEST:
        raise Malformed("bad kept event")
    attrs.decode(body)
    off, gaps = (_integers(saved[3:5]) + [0, 0])[:2]
    options = saved[5] if len(saved) > 5 else b""
    if type(options) is not bytes or len(options) > 0xFF:
        raise Malformed("bad options")
    return [name, born, lifetime, body, off, gaps, options]


def _integers(values: "list[int]") -> "list[int]":
    if not all(type(value) is int for value in values):
        raise Malformed("bad time off")
    return values
