"""The app of a board in a fleet that also takes files, and sends each one back."""

import asyncio
import os

import census


async def main(driver):
    census.start(driver.node)
    commands = await driver.subscribe("kind = 'command' AND to = 9")
    await asyncio.gather(report(driver), obey(commands), echo(driver))


async def report(driver):
    while True:
        await asyncio.sleep(10)
        await driver.publish({"kind": "reading", "value": 21.5})


async def obey(commands):
    async for _ in commands:
        pass


async def echo(driver):
    async for file in await driver.receive_files("kind = 'out'", "inbox"):
        await driver.send_file(file.path, {"kind": "back"}, wait=60)
        os.remove(file.path)
