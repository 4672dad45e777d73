"""The app of a board in a fleet: it publishes readings, and listens for its own commands."""

import asyncio

import census


async def main(driver):
    census.start(driver.node)
    commands = await driver.subscribe("kind = 'command' AND to = 9")
    await asyncio.gather(report(driver), obey(commands))


async def report(driver):
    number = 0
    while True:
        await asyncio.sleep(10)
        await driver.publish({"kind": "reading", "value": 21.5, "n": number})
        number += 1


async def obey(commands):
    async for _ in commands:
        pass
