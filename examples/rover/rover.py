"""A rover on a straight track. It reports where it is, takes orders, and answers requests.

It finds its node through ROAMCAST_STATE, so the same file runs on a Pi and in the emulator.
"""

import asyncio

from roamcast_host.client import AsyncClient

STEP_SECONDS = 0.1


class Rover:
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self.metres = 0.0
        self.speed = 0.0

    async def roll(self) -> None:
        while True:
            await asyncio.sleep(STEP_SECONDS)
            self.metres += self.speed * STEP_SECONDS

    async def report(self) -> None:
        while True:
            # After a gap in coverage, the base gets where the rover is, and not where it has been.
            position = {"kind": "position", "metres": round(self.metres, 1)}
            await self.client.publish(position, latest="position", expires=2)
            await asyncio.sleep(2 * STEP_SECONDS)

    async def obey(self) -> None:
        async for event in await self.client.subscribe("kind IN ('drive', 'stop', 'status')"):
            if event.attrs["kind"] == "stop":
                self.speed = 0.0
            elif event.attrs["kind"] == "drive" and not event.late:  # or a stop may have come first
                self.speed = float(event.attrs["speed"])
            if event.asks:
                await event.reply({"metres": round(self.metres, 1), "speed": self.speed})


async def main() -> None:
    async with AsyncClient() as client:
        rover = Rover(client)
        await asyncio.gather(rover.roll(), rover.report(), rover.obey())


if __name__ == "__main__":
    asyncio.run(main())
