"""An app that subscribes to patterns, and keeps events when told to."""

import asyncio
import os

import census


async def main(driver):
    census.start(driver.node)
    taken = []
    for number in range(int(os.getenv("SUBSCRIPTIONS"))):
        wanted = f"patterns CONTAINS {number} OR patterns CONTAINS {500 - number}"
        taken.append(await driver.subscribe(wanted))
    await asyncio.gather(read(taken[0]), obey(driver, taken[1]))


async def read(subscription):
    async for _ in subscription:
        pass


async def obey(driver, orders):
    """Publishes what it is told to, for as long as it is taken."""
    async for order in orders:
        try:
            for _ in range(order.attrs["times"]):
                values = {"patterns": [100], "payload": bytes(order.attrs["bytes"])}
                await driver.publish(values, order.attrs["keep"], False)
        except Exception as error:
            if type(error).__name__ != "Busy":
                raise
