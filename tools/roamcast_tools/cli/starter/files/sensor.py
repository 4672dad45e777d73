"""An app for an ESP32: reports a voltage each minute, and switches a lamp when told to.

    roamcast flash /dev/ttyUSB0 --key network.key --app sensor.py
    roamcast sub "kind = 'soil'"
    roamcast pub kind=lamp on=true

The pins are those of a classic ESP32, which needs PSRAM to run a node.
"""

import asyncio

from machine import ADC, Pin

EVERY_S = 60
KEEP_S = 1800  # a board holds 64 events, so half an hour of readings fits with room to spare

# Pins of the first converter, 32 to 39: Wi-Fi takes the second.
probe = ADC(Pin(34), atten=ADC.ATTN_11DB)
cell = ADC(Pin(35), atten=ADC.ATTN_11DB)  # behind two equal resistors
lamp = Pin(2, Pin.OUT)


def sensors():
    """Optional, for the node's telemetry: any of `volts`, `battery` (percent), `lat` and `lon`."""
    return {"volts": 2 * cell.read_uv() / 1e6}


async def report(node):
    while True:
        reading = {"kind": "soil", "value": probe.read_uv() // 1000, "unit": "mV"}
        await node.publish(reading, keep=KEEP_S)
        await asyncio.sleep(EVERY_S)


async def obey(node):
    async for event in await node.subscribe("kind = 'lamp'"):
        lamp.value(event.attrs.get("on") is True)


async def main(node):
    await asyncio.gather(report(node), obey(node))
