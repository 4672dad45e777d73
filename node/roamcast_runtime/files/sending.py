"""`Driver.send_file`. A board loads this when its app first sends one."""

import asyncio

from roamcast.errors import Busy
from roamcast.wire.files import check_size
from roamcast_runtime.files.offer import Offer, describe
from roamcast_runtime.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast_runtime.driving import Driving

_POLL_S = 0.1


async def send_file(
    driver: "Driving", path: str, attrs: "dict[str, Any]", wait: float, timeout: float
) -> list[int]:
    node = driver.node
    spool = Spool(path, False)
    try:
        size = spool.size()
        check_size(size)
        described = describe(attrs, path.split("/")[-1], size, node.limits.event_bytes)
        digest = spool.digest()
        while True:
            try:
                node.advance(driver.clock())
                copy = node.files().serve(digest, size, spool)
                break
            except Busy:
                await asyncio.sleep(_POLL_S)
        id = bytes([node.clock.between(0, 255) for _ in range(8)])
        offer = Offer(driver, copy, described, id, round(wait * 1000), round(timeout * 1000))
        driver.wake()
        try:
            while not offer.over:
                await asyncio.sleep(_POLL_S)
        finally:
            offer.close()
        return offer.result()
    finally:
        spool.close()
