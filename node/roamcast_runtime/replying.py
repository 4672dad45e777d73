"""How a reply waits for a busy node. A board loads this when its app first replies."""

import asyncio

from roamcast.errors import Busy
from roamcast_runtime.driving import HURRIED_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast_runtime.driving import Driving


async def reply(driver: "Driving", token: bytes, attrs: "dict[str, Any]") -> str:
    while True:  # the node gives up at the request's timeout
        try:
            event = driver.node.reply(token, attrs, driver.clock())
            break
        except Busy:
            await asyncio.sleep(HURRIED_MS / 1000)
    driver.wake()
    driver.flush()
    return event
