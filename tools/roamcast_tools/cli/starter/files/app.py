"""An app that publishes a made-up temperature, and prints those that it hears of.

The same file runs beside a Linux node, on an ESP32, and on the emulated nodes of scenario.toml:

    python3 app.py
    roamcast flash /dev/ttyUSB0 --key network.key --app app.py
    roamcast emulate scenario.toml --out runs/emulated
"""

import asyncio
import random

EVERY_S = 5


async def report(node):
    while True:
        await node.publish({"kind": "temp", "value": random.randint(150, 350) / 10})
        await asyncio.sleep(EVERY_S)


async def main(node):
    readings = await node.subscribe("kind = 'temp' and value > 0")
    await asyncio.gather(report(node), show(readings))


async def show(readings):
    async for event in readings:
        print(f"node {event.source} reads {event.attrs['value']:.1f}")


if __name__ == "__main__":  # A board imports this file instead, and calls `main` with its node.
    from roamcast_host.client import AsyncClient, NoNode

    async def on_linux():
        async with AsyncClient() as node:  # at $ROAMCAST_STATE, else in the usual state folder
            await main(node)

    try:
        asyncio.run(on_linux())
    except NoNode as error:
        raise SystemExit(error) from None
    except KeyboardInterrupt:
        pass
