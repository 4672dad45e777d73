"""What a board's `main.py` calls: reads the config, arms the watchdog and runs the chosen mode.

Whatever goes wrong ends in a reset, since tables that were half updated can't be trusted. What
must outlive that is on flash already.
"""

import gc
import json
import sys
import time

import machine

import network
from roamcast_firmware.radio import Radio
from roamcast_firmware.stage import WATCHDOG_MS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roamcast_firmware.stage import Trial

# An ESP32's watchdog can't be stopped, only given longer. This is time enough for mpremote, and a
# board that a stray Ctrl-C stopped still comes back by itself.
_STOPPED_MS = 900_000


def main(trial: "Trial | None" = None) -> None:
    """The boot stage passes a `trial` at the starts that follow an update."""
    # Left until the heap is full, collection scatters what lasts, and then no frame fits between.
    gc.threshold(gc.mem_free() // 16)  # type: ignore[attr-defined]
    with open("node/config.json") as file:
        config = json.load(file)
    if config["v"] != 1:
        raise ValueError("node/config.json is not version 1")
    try:
        _run(config, trial)
    except KeyboardInterrupt:
        machine.WDT(timeout=_STOPPED_MS)


def _run(config: "dict[str, Any]", trial: "Trial | None") -> None:
    feed = (trial or machine.WDT(timeout=WATCHDOG_MS)).feed
    try:
        # Wi-Fi takes its memory before the core is imported, for which Python's heap grows and may
        # swallow ESP-IDF's largest block whole.
        if config["mode"] == "leaf":
            network.WLAN(network.STA_IF)  # this leaves the radio off
            # By name, so that only a leaf's image needs to have it.
            __import__("roamcast_firmware.leaf").leaf.run(config, feed, trial)
        else:
            radio = Radio(config["channel"])
            if config["mode"] == "modem":
                from roamcast_firmware.modem import run as run_modem

                run_modem(radio, feed)
            else:
                from roamcast_firmware.loop import run

                run(radio, config, feed, trial)
    except Exception as error:
        sys.print_exception(error)  # type: ignore[attr-defined]
        if trial:
            trial.fail(error)
    time.sleep(1)  # lets the console drain, and slows a board that fails at every start
    machine.reset()
