"""The fleet's app, on a board that goes on where it would restart into an update."""

import asyncio

import sensor


async def main(driver):
    await asyncio.gather(sensor.main(driver), stay(driver.node.notices))


async def stay(notices):
    while True:
        await asyncio.sleep(1)
        if notices.updates and notices.updates.host.switched:
            notices.updates.host.switched = False
            notices.updates.host.dismiss()
            notices.updates.leaves_at = None
