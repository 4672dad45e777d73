"""How an urgent, expiring or `latest` event waits for a busy node.

A board loads this when its app first publishes one.
"""

import asyncio

from roamcast.errors import Busy, Refused
from roamcast.wire.options import LONGEST, pack_options
from roamcast_runtime.driving import HURRIED_MS, RETRY_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast_runtime.driving import Driving

# The call that waits with each `latest` name. If an older went on, it could replace a newer.
_waiting: "dict[tuple[Driving, str], object]" = {}


async def accept(
    driver: "Driving",
    attrs: "dict[str, Any]",
    keep: int,
    wait: bool,
    urgent: bool,
    expires: float,
    latest: str,
) -> str:
    """The event's id, or "" if it expired or was replaced before the node had room."""
    if not 0 <= expires <= LONGEST // 1000:
        raise Refused("expires must be from 0 to %d seconds" % (LONGEST // 1000))
    life = max(round(expires * 1000), 1) if expires else 0
    pack_options(0, life, latest)  # a bad name is refused now, and not after the wait
    node = driver.node
    began = now = driver.clock()
    name, call = (driver, latest), object()
    try:
        while True:
            if driver.before_publish:
                driver.before_publish()
            try:
                age = now - began if life else 0
                event = node.publish(attrs, now, keep, age, urgent, life, latest)
                _waiting.pop(name, None)
                return event
            except Busy:
                if not wait:
                    raise
            if latest:
                _waiting[name] = call
            while True:
                await asyncio.sleep((HURRIED_MS if urgent and not keep else RETRY_MS) / 1000)
                now = driver.clock()
                replaced = latest and _waiting.get(name) is not call
                if replaced or 0 < life < now - began:
                    node.drop("superseded" if replaced else "expired")
                    return ""
                if node.ready(now, keep > 0, urgent):
                    break
    finally:
        if _waiting.get(name) is call:
            del _waiting[name]
