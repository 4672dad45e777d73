settings = {"samples": 4}
LIMITS = {"samples": (1, 64)}


def sensors():
    return {"volts": 3.5}


async def main(node):
    status = await node.status()
    print("samples", settings["samples"], "kept", status["kept"])
    await node.unsubscribe(await node.subscribe("FALSE"))
    await node.publish({"kind": "parcel", "samples": settings["samples"]}, keep=86400, wait=True)
    async for event in await node.subscribe("kind = 'lamp'", capacity=4):
        print("lamp", event.attrs["on"], "from", event.source, event.id, event.age_ms, event.missed)
