"""An app for an ESP32 on a battery: reports two voltages at each wake, and sleeps in between.

    roamcast flash /dev/ttyUSB0 --key network.key --leaf 300 --app leaf.py
    roamcast sub "kind = 'soil'"
    roamcast set NODE interval=600 samples=16

The pins suit a classic ESP32 DevKit.
"""

from machine import ADC, Pin

settings = {"samples": 4}
LIMITS = {"samples": (1, 64)}

probe = ADC(Pin(34), atten=ADC.ATTN_11DB)
cell = ADC(Pin(35), atten=ADC.ATTN_11DB)  # behind two equal resistors


def read():
    count = settings["samples"]
    microvolts = sum(probe.read_uv() for _ in range(count)) // count
    yield {"kind": "soil", "value": microvolts // 1000, "unit": "mV"}
    yield {"kind": "cell", "value": 2 * cell.read_uv() // 1000, "unit": "mV"}
