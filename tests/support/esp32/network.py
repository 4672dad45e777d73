"""A stand-in for the ESP32's `network`: as much of a station as ESP-NOW needs."""

import gc

STA_IF = 0
_FIRST_HEAP = 56 * 1024  # to grow past this, Python's heap may take all of ESP-IDF's largest block


class WLAN:
    PM_NONE = 0

    initialised = False  # which takes its buffers, and lasts until a hard reset
    on = False
    channel = 1
    pm = 1  # power saving, in which a board misses frames
    # "stuck" (sends fail) and "deaf" last until Wi-Fi is restarted, "dead" until a reset.
    fault = None

    def __init__(self, interface):
        assert interface == STA_IF
        if not WLAN.initialised:
            gc.collect()
            if gc.mem_alloc() > _FIRST_HEAP:
                raise OSError("WiFi Out of Memory")
            WLAN.initialised = True

    def active(self, on):
        WLAN.on = on
        if not on:
            WLAN.channel = WLAN.pm = 1
            if WLAN.fault != "dead":
                WLAN.fault = None

    def config(self, channel, pm):
        if not WLAN.on:
            raise OSError("Wifi Not Started")
        if not 1 <= channel <= 11:
            raise OSError("Wifi Invalid Argument")
        WLAN.channel, WLAN.pm = channel, pm
