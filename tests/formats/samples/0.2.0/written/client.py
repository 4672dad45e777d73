"""Prints what a node gives back to both clients."""

import asyncio
import sys

from roamcast.errors import Refused
from roamcast.filters import matches, parse
from roamcast_host.client import AsyncClient, Client

with Client(sys.argv[1], timeout=60) as client:
    archive = client.subscribe("n > 0", name="client")
    ids = [client.publish({"n": 1}, keep=60, wait=True), *client.publish_all([{"n": 2}], keep=0)]
    for event in (next(archive), archive.get(timeout=60)):
        print(event.id in ids, event.source, event.attrs, event.missed, event.redelivered)
        archive.ack(event)
    client.unsubscribe(archive)
    try:
        client.publish({"n": None})
    except Refused:
        print("refused", matches(parse("id = 7"), {"id": client.status()["id"]}))


async def main():
    async with AsyncClient(state=sys.argv[1]) as client:
        events = await client.subscribe(filter="n = 3")
        await client.publish(attrs={"n": 3})
        async for event in events:
            print(event.attrs)
            await client.unsubscribe(events)


asyncio.run(main())
